// Attention for a few queries, as when a decoder takes a step. It reads each key and value once, where it
// lies, for all the heads that share it. The keys are cut into parts, so that there is work for every thread
// even with one head, and the parts' softmaxes are merged at the end. The cuts follow from the number of keys
// alone.
#include <cmath>

#include "backends/cpu/tasks/attention.h"
#include "core/arithmetic.h"

namespace ulna::cpu {
namespace {

/// Its images are the sequences of the batch. Its slices are equal shares of the pairs of a part and a head
/// of the keys, since how many of those there are is data.
class StreamedAttentionJob final : public AttentionJob {
 public:
  StreamedAttentionJob(const Task& task, const Operands& operands)
      : AttentionJob(task, operands), key_heads_(heads_ / op_.group), most_parts_(count_parts(most_keys_)) {}

  Extent extent() const override { return {batch_, 1, most_parts_ * key_heads_}; }
  Cost cost() const override {
    const Size elements = batch_ * most_keys_ * (size_ + value_size_);
    return {.cycles = elements * heads_ * queries_ / kernels_.lanes,
            .weight_size = elements * key_heads_ * 4};
  }
  std::size_t scratch_size(Size) const override { return heads_ * score_row(); }
  std::size_t shared_size() const override {
    return count_results() * (sizeof(SoftmaxPart) + value_size_ * 4);
  }
  std::string kernel_name() const override { return "streamed attention f32"; }

  void run(const Frame& frame, const Region& region, std::byte* scratch) const override {
    const Sequence own = sequence(frame, region.image);
    const Parts parts = parts_of(own);
    const Size pieces = parts.count * key_heads_;
    const Size slices = extent().slices;
    const Size end = region.slices.end * pieces / slices;
    for (Size piece = region.slices.first * pieces / slices; piece < end;) {
      const Size part = piece / key_heads_;
      const Size heads = std::min(end, (part + 1) * key_heads_) - piece;
      const Interval all = parts[part];
      for (Size query = 0; query < queries_; ++query) {
        const Interval visible = visible_keys(own, query);
        const Interval keys{std::clamp(visible.first, all.first, all.end),
                            std::clamp(visible.end, all.first, all.end)};
        attend(frame, {own, {region.image, piece % key_heads_ * op_.group}, heads, keys}, query, part,
               scratch);
      }
      piece += heads;
    }
  }

  void finish(const Frame& frame) const override {
    for (Size batch = 0; batch < batch_; ++batch) {
      const Sequence own = sequence(frame, batch);
      for (Size query = 0; query < queries_; ++query) {
        for (Size head = 0; head < heads_; ++head) merge(frame, own, {batch, head}, query);
      }
    }
  }

 private:
  static constexpr Size greatest_part_count = 32;
  /// Shorter parts would turn from the keys to the values too often for memory to keep up.
  static constexpr Size shortest_part = 256;
  static constexpr Size unit = 16;

  struct Parts {
    Interval keys;
    Size count;

    /// All but the last are whole vectors on any instruction set.
    Interval operator[](Size index) const {
      const Interval units = Interval{0, divide_up(keys.size(), unit)}.piece(index, count);
      return {keys.first + units.first * unit, std::min(keys.first + units.end * unit, keys.end)};
    }
  };

  static Size count_parts(Size keys) {
    return std::clamp<Size>(keys / shortest_part, 1, greatest_part_count);
  }
  /// It has room for the longest part.
  Size score_row() const {
    return (round_up(std::max(2 * shortest_part, most_keys_ / greatest_part_count), unit) + unit) * 4;
  }
  Parts parts_of(const Sequence& own) const {
    const Interval keys{visible_keys(own, 0).first, visible_keys(own, queries_ - 1).end};
    return {keys, count_parts(keys.size())};
  }

  /// The memory that threads share has the softmax of each part, and then its weighted sum of the values.
  Size count_results() const { return batch_ * queries_ * most_parts_ * heads_; }
  Size result_index(Head head, Size query, Size part) const {
    return ((head.batch * queries_ + query) * most_parts_ + part) * heads_ + head.index;
  }
  static SoftmaxPart* softmax_at(const Frame& frame, Size index) {
    return reinterpret_cast<SoftmaxPart*>(frame.output(1)) + index;
  }
  float* sum_at(const Frame& frame, Size index) const {
    return reinterpret_cast<float*>(softmax_at(frame, count_results())) + index * value_size_;
  }

  /// Some keys, for consecutive heads of the keys from that of `head` on.
  struct Piece {
    const Sequence& sequence;
    Head head;
    Size key_heads;
    Interval keys;
  };

  /// Calls `visit(run, row, heads)`, where `row` counts the piece's heads of the queries. Heads that lie side
  /// by side come in one call.
  void for_each_stream(const Frame& frame, Operand operand, const Piece& piece, Size size,
                       const auto& visit) const {
    for_each_run(frame, operand, piece.sequence, piece.head, piece.keys, [&](Run run) {
      if (run.head_stride == size * 4) return visit(run, 0, piece.key_heads);
      for (Size i = 0; i < piece.key_heads; ++i) {
        visit(run, i * op_.group, 1);
        run.rows.data = static_cast<const std::byte*>(run.rows.data) + run.head_stride;
      }
    });
  }

  void attend(const Frame& frame, const Piece& piece, Size query, Size part, std::byte* scratch) const {
    const Size index = result_index(piece.head, query, part);
    const Size rows = piece.key_heads * op_.group;
    const auto scores = [&](Size row, Size key) {
      return MutableRows{scratch + row * score_row() + (key - piece.keys.first) * 4, score_row()};
    };
    for_each_stream(frame, Operand::keys, piece, size_, [&](const Run& run, Size row, Size heads) {
      kernels_.score_keys(
          {.input = heads_of(frame, Operand::queries, {piece.head.batch, piece.head.index + row}, query),
           .rows = op_.group,
           .cache = run.rows,
           .count = run.keys.size(),
           .size = size_,
           .output = scores(row, run.keys.first),
           .heads = heads});
    });
    weigh(scores(0, piece.keys.first), rows, piece.keys, heads_of(frame, Operand::mask, piece.head, query),
          heads_of(frame, Operand::keep, piece.head, query), softmax_at(frame, index));
    if (piece.keys.size() == 0) std::fill_n(sum_at(frame, index), rows * value_size_, 0.0F);
    for_each_stream(frame, Operand::values, piece, value_size_, [&](const Run& run, Size row, Size heads) {
      kernels_.mix_values({.input = read_only(scores(row, run.keys.first)),
                           .rows = op_.group,
                           .cache = run.rows,
                           .count = run.keys.size(),
                           .size = value_size_,
                           .output = {sum_at(frame, index + row), value_size_ * 4},
                           .accumulate = run.keys.first > piece.keys.first,
                           .heads = heads});
    });
  }

  void merge(const Frame& frame, const Sequence& own, Head head, Size query) const {
    const Size count = parts_of(own).count;
    const Size first = result_index(head, query, 0);
    const SoftmaxPart sink = sink_of(frame, head);
    float greatest = sink.greatest;
    for (Size part = 0; part < count; ++part)
      greatest = std::max(greatest, softmax_at(frame, first + part * heads_)->greatest);
    std::array<float, greatest_part_count> factors;
    float total = sink.total == 0 ? 0 : std::exp(sink.greatest - greatest);
    for (Size part = 0; part < count; ++part) {
      const SoftmaxPart& softmax = *softmax_at(frame, first + part * heads_);
      factors[part] = std::exp(softmax.greatest - greatest);
      total += factors[part] * softmax.total;
    }
    const Interval visible = visible_keys(own, query);
    const float inverse = visible.size() == 0 ? 0 : 1 / total;
    for (float& factor : std::span(factors).first(count)) factor *= inverse;
    const MutableRows result = result_rows(frame, head, query);
    if (!op_.plain.nan_weight || std::isfinite(inverse)) {
      return kernels_.mix_values({{factors.data(), 0},
                                  1,
                                  {sum_at(frame, first), heads_ * value_size_ * 4},
                                  count,
                                  value_size_,
                                  result});
    }
    factors.fill(*op_.plain.nan_weight);
    for (Size key = visible.first; key < visible.end;) {
      const Run run = first_run(frame, Operand::values, own, head,
                                {key, std::min(key + std::ssize(factors), visible.end)});
      kernels_.mix_values(
          {{factors.data(), 0}, 1, run.rows, run.keys.size(), value_size_, result, key > visible.first});
      key = run.keys.end;
    }
  }

  Size key_heads_;
  Size most_parts_;
};

}  // namespace

std::unique_ptr<Job> make_streamed_attention(const Task& task, const Operands& operands) {
  return std::make_unique<StreamedAttentionJob>(task, operands);
}

}  // namespace ulna::cpu
