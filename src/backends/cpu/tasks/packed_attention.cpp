// Attention for many queries. It packs a head's keys and values, and takes a block of queries at a time
// through both products and the softmax, as flash attention does, so that it never stores all its scores.
#include <cmath>

#include "backends/cpu/packing/gemm.h"
#include "backends/cpu/tasks/attention.h"
#include "core/arithmetic.h"

namespace ulna::cpu {
namespace {

/// Its images are the heads of the keys in the whole batch, and its rows are blocks of queries.
class PackedAttentionJob final : public AttentionJob {
 public:
  PackedAttentionJob(const Task& task, const Operands& operands)
      : AttentionJob(task, operands),
        multiply_(binary_kernel(kernels_, ops::BinaryFunction::multiply)),
        value_panels_(kernels_, value_size_),
        score_row_(round_up<Size>(most_keys_, kernels_.lanes) * 4) {}

  Extent extent() const override { return {batch_ * heads_ / op_.group, blocks()}; }
  /// Packing the keys and values costs about as much as eight queries do.
  Cost cost() const override {
    return {batch_ * heads_ * (queries_ + 8) * most_keys_ * (size_ + value_size_) / kernels_.lanes / 2};
  }
  std::size_t scratch_size(Size) const override { return scores_offset() + block_rows * score_row_; }
  std::string kernel_name() const override { return "attention f32"; }

  void run(const Frame& frame, const Region& region, std::byte* scratch) const override {
    const Head first_head{region.image * op_.group / heads_, region.image * op_.group % heads_};
    const Sequence own = sequence(frame, first_head.batch);
    Packed packed{frame,
                  own,
                  first_head,
                  Panels(kernels_, std::max<Size>(own.length, 1)),
                  scratch,
                  scratch + values_offset(),
                  {scratch + scores_offset(), score_row_}};
    pack(packed);
    for (Size turn = region.rows.first; turn < region.rows.end; ++turn) {
      // Later queries see more keys, so early and late blocks alternate, and threads get equal work.
      const Size block = turn % 2 == 0 ? turn / 2 : blocks() - 1 - turn / 2;
      const Interval queries{block * block_rows, std::min((block + 1) * block_rows, queries_)};
      const Interval visible{visible_keys(own, queries.first).first, visible_keys(own, queries.end - 1).end};
      for (Head head = first_head; head.index < first_head.index + op_.group; ++head.index) {
        const Interval unmasked = unmasked_keys(packed, head, queries, visible);
        if (!attend(packed, head, queries, unmasked) && unmasked.size() < visible.size())
          attend(packed, head, queries, visible);
      }
    }
  }

 private:
  /// This is a multiple of the microkernels' MR.
  static constexpr Size block_rows = 24;
  /// A key whose mask is below this gets a weight of exactly 0, if its query sees some key and no operand is
  /// vast.
  static constexpr float hidden = -1e30F;

  /// One head of the keys and values in a thread's scratch.
  struct Packed {
    const Frame& frame;
    const Sequence& sequence;
    Head head;
    Panels key_panels;
    std::byte* keys;
    std::byte* values;
    MutableRows scores;
    /// It is found when it is first needed.
    std::optional<bool> is_moderate = {};
  };

  Size blocks() const { return divide_up(queries_, block_rows); }
  Size values_offset() const { return size_ * score_row_; }
  Size scores_offset() const { return values_offset() + most_keys_ * value_panels_.padded_columns() * 4; }
  std::byte* value_panel(const Packed& packed, const Panel& panel, Size key) const {
    return packed.values +
           (panel.first_column * packed.sequence.length + key * panel.vectors * kernels_.lanes) * 4;
  }

  void pack(const Packed& packed) const {
    const Size length = packed.sequence.length;
    for (Size index = 0; length > 0 && index < packed.key_panels.size(); ++index) {
      const Panel panel = packed.key_panels[index];
      const MutableRows target{packed.keys + panel.first_column * size_ * 4,
                               panel.vectors * kernels_.lanes * 4};
      // Whatever was there before might be subnormal, which is slow even in lanes that are never stored.
      if (panel.columns * 4 < target.stride) std::memset(target.data, 0, size_ * target.stride);
      for_each_run(
          packed.frame, Operand::keys, packed.sequence, packed.head,
          {panel.first_column, panel.first_column + panel.columns}, [&](const Run& run) {
            kernels_.transpose_words(
                {run.rows,
                 {static_cast<float*>(target.data) + run.keys.first - panel.first_column, target.stride},
                 run.keys.size(),
                 size_});
          });
    }
    for_each_run(packed.frame, Operand::values, packed.sequence, packed.head, {0, length},
                 [&](const Run& run) {
                   for (Size index = 0; index < value_panels_.size(); ++index) {
                     const Panel panel = value_panels_[index];
                     pack_panel(kernels_, run.rows, false, run.keys.size(), panel,
                                value_panel(packed, panel, run.keys.first));
                   }
                 });
  }

  FloatRange extremes(Rows input, Size rows, Size columns) const {
    FloatRange range{};
    kernels_.extremes({input, rows, columns, &range});
    return range;
  }

  /// True if no product of two such rows can come near `hidden`.
  bool is_moderate(Rows input, Size rows, Size columns) const {
    const float most =
        std::sqrt(1e28F / static_cast<float>(size_) / std::max(std::abs(op_.plain.scale), 1.0F));
    const FloatRange range = extremes(input, rows, columns);
    return range.low > -most && range.high < most;
  }

  /// Leaves out the keys at either end that the mask hides from all these queries, as a causal mask that an
  /// exporter has spelled out does. A NaN among those would reach the results, so then none is left out.
  Interval unmasked_keys(Packed& packed, Head head, Interval queries, Interval visible) const {
    constexpr Size step = 32;
    const Rows mask = rows_of(packed.frame, Operand::mask, head, queries.first);
    const auto is_hidden = [&](Size first, Size end) {
      return extremes({static_cast<const float*>(mask.data) + first, mask.stride},
                      mask.stride == 0 ? 1 : queries.size(), end - first)
                 .high < hidden;
    };
    Interval keys = visible;
    if (mask.data == nullptr || op_.softcap != 0) return keys;
    while (keys.size() > step && is_hidden(keys.end - step, keys.end)) keys.end -= step;
    while (keys.size() > step && is_hidden(keys.first, keys.first + step)) keys.first += step;
    if (keys.size() == visible.size()) return keys;
    if (!packed.is_moderate) {
      const Size length = packed.sequence.length;
      packed.is_moderate = is_moderate({packed.keys, 0}, 1, packed.key_panels.padded_columns() * size_) &&
                           is_moderate({packed.values, 0}, 1, value_panels_.padded_columns() * length);
    }
    const Rows own = rows_of(packed.frame, Operand::queries, head, queries.first);
    return *packed.is_moderate && is_moderate(own, queries.size(), size_) ? keys : visible;
  }

  void multiply(const GemmRows& input, Size rows, const Panel& panel, const std::byte* weights,
                MutableRows output) const {
    GemmArgs args = plain_gemm(input, rows, panel, weights,
                               {static_cast<float*>(output.data) + panel.first_column, output.stride});
    args.upcoming_size = panel.vectors * kernels_.lanes * input.segment_words * 4;
    args.upcoming = weights + args.upcoming_size;
    gemm_microkernel(kernels_, Word::f32, panel)(args);
  }

  /// Attends to `keys` alone. Returns false if the mask hides all those from some query, or its weights are
  /// NaN.
  bool attend(const Packed& packed, Head head, Interval queries, Interval keys) const {
    const Frame& frame = packed.frame;
    const Size rows = queries.size();
    const MutableRows result = result_rows(frame, head, queries.first);
    if (keys.size() == 0) {
      for (Size row = 0; row < rows; ++row)
        std::memset(static_cast<std::byte*>(result.data) + row * result.stride, 0, value_size_ * 4);
      return true;
    }
    const Rows own = rows_of(frame, Operand::queries, head, queries.first);
    for (Size index = 0; index < packed.key_panels.size(); ++index) {
      const Panel panel = packed.key_panels[index];
      if (panel.first_column >= keys.end) break;
      if (panel.first_column + panel.columns <= keys.first) continue;
      multiply(plain_rows(own.data, own.stride, size_), rows, panel,
               packed.keys + panel.first_column * size_ * 4, packed.scores);
    }
    std::array<float, block_rows> factors;
    const bool sees_keys = weigh_block(packed, head, queries, keys, factors);
    const GemmRows weights =
        plain_rows(static_cast<float*>(packed.scores.data) + keys.first, score_row_, keys.size());
    for (Size index = 0; index < value_panels_.size(); ++index)
      multiply(weights, rows, value_panels_[index], value_panel(packed, value_panels_[index], keys.first),
               result);
    // The results have fewer elements to normalise than the weights do.
    multiply_({read_only(result), {factors.data(), 4}, false, true, result, rows, value_size_, unbounded});
    return sees_keys;
  }

  /// Leaves the weights of `keys` in the scores, and gives what each row of them has yet to be multiplied by.
  bool weigh_block(const Packed& packed, Head head, Interval queries, Interval keys,
                   std::span<float> factors) const {
    const Frame& frame = packed.frame;
    const SoftmaxPart sink = sink_of(frame, head);
    const Size at_once = packed.sequence.position ? 1 : queries.size();
    std::array<SoftmaxPart, block_rows> parts;
    bool sees_keys = true;
    for (Size row = 0; row < queries.size(); ++row) {
      const Size query = queries.first + row;
      auto* weights = static_cast<float*>(packed.scores.data) + row * score_row_ / 4;
      const Interval visible = visible_keys(packed.sequence, query);
      const Interval own{std::clamp(visible.first, keys.first, keys.end),
                         std::clamp(visible.end, keys.first, keys.end)};
      if (row % at_once == 0) {
        weigh({weights + own.first, score_row_}, at_once, own, rows_of(frame, Operand::mask, head, query),
              rows_of(frame, Operand::keep, head, query), &parts[row]);
      }
      std::fill(weights + keys.first, weights + own.first, 0.0F);
      std::fill(weights + own.end, weights + keys.end, 0.0F);
      const auto [greatest, total] = parts[row];
      sees_keys = sees_keys && greatest > hidden / 10 && !std::isnan(total);
      factors[row] =
          visible.size() == 0 ? 0 : 1 / (total + (sink.total == 0 ? 0 : std::exp(sink.greatest - greatest)));
      if (op_.plain.nan_weight && !std::isfinite(factors[row])) {
        std::fill(weights + own.first, weights + own.end, *op_.plain.nan_weight);
        factors[row] = 1;
      }
    }
    return sees_keys;
  }

  const Kernel<BinaryArgs>& multiply_;
  Panels value_panels_;
  Size score_row_;
};

}  // namespace

std::unique_ptr<Job> make_packed_attention(const Task& task, const Operands& operands) {
  return std::make_unique<PackedAttentionJob>(task, operands);
}

}  // namespace ulna::cpu
