#include "backends/cpu/packing/gemm.h"

#include "backends/cpu/kernels/dispatch.h"
#include "backends/cpu/packing/stored_types.h"
#include "core/arithmetic.h"
#include "core/memory.h"

namespace ulna::cpu {
namespace {

constexpr Size no_offset = 0;

template <typename T>
const T* advanced(const T* array, Size count) {
  return array == nullptr ? nullptr : array + count;
}

/// The size of the fewest nearly equal pieces of `total` that are at most `most`.
Size even_piece(Size total, Size most) { return divide_up(total, divide_up(total, most)); }

}  // namespace

GemmRows plain_rows(const void* data, Size stride, Size words) {
  constexpr Size never = std::numeric_limits<Size>::max();
  return {data, stride, never, never, 0, &no_offset, 1, words};
}

GemmArgs plain_gemm(const GemmRows& input, Size rows, const Panel& panel, const void* packed,
                    MutableRows output) {
  return {.input = input,
          .rows = rows,
          .columns = panel.columns,
          .panel = packed,
          .upcoming = packed,
          .output = output,
          .real = {unbounded, unbounded}};
}

Gemm::Gemm(const GemmProblem& problem, const GemmScheme& scheme)
    : kernels_(problem.packer.kernels),
      scheme_(scheme),
      panels_(kernels_, problem.product.weights.outputs, problem.product.weights.groups, scheme.word),
      depth_(problem.product.weights.depth()),
      segments_(problem.product.weights.taps / problem.taps_per_segment),
      group_size_(problem.product.weights.inputs *
                  (scheme.conversion != nullptr ? 2 : element_size(problem.product.x))),
      input_element_(element_size(problem.product.x)),
      output_element_(element_size(problem.product.result)),
      zero_point_(problem.product.x.quantization ? problem.product.x.quantization.zero_point() : 0),
      node_(problem.product.node) {
  const auto& microkernels = kernels_.gemm[static_cast<int>(word())];
  microkernels_ = output_element_ == 1 ? microkernels.to_bytes : microkernels.to_words;
  const Size unit = std::max<Size>(elements_in(word()), panel_format(kernels_, word()).run);
  segment_words_ = round_up(problem.segment_depth(), unit) / elements_in(word());
  overreads_ = problem.segment_depth() % unit != 0;
  const Size deepest = scheme.deepest_block != 0 ? scheme.deepest_block : words();
  block_words_ = even_piece(segment_words_, deepest);
  block_segments_ = even_piece(segments_, std::max<Size>(deepest / segment_words_, 1));
  if (problem.product.feed) fed_ = problem.product;
  if (!problem.product.feed.has_weights()) weights_ = pack_weights(problem);
  parameters_ = scheme.pack_parameters(problem, *this);
}

void Gemm::pack_segments(const float* rows, Size width, std::byte* packed) const {
  const Size segment_depth = depth_ / segments_;
  for (Size segment = 0; segment < segments_; ++segment) {
    pack_words(word(), panel_format(kernels_, word()).run, rows + segment * segment_depth * width,
               segment_depth, width, packed + segment * segment_words_ * width * weight_size_of(word()));
  }
}

PackedWeights Gemm::pack_weights(const GemmProblem& problem) const {
  const WeightView& weights = problem.product.weights;
  if (word() == Word::f32) return pack_float_panels(problem.packer, weights, panels_);
  const std::string layout = text("{} panels of words {} {} {} {} {}", kernels_.isa, static_cast<int>(word()),
                                  static_cast<int>(scheme_.values), weights.key(), panels_.key(),
                                  weights.inputs % 8 == 0 ? 0 : segments_);
  return problem.packer.store.get_cached({&weights.tensor, 1}, layout, weight_size(), [&](std::byte* packed) {
    std::vector<float> rows(depth_ * panels_.widest());
    for (Size index = 0; index < panels_.size(); ++index) {
      const Panel panel = panels_[index];
      const Size width = panel.vectors * kernels_.lanes;
      if (panel.columns < width) std::ranges::fill(rows, 0.0F);
      read_columns(kernels_, weights, scheme_.values, panel.first_column, panel.columns, rows.data(), width);
      pack_segments(rows.data(), width, packed + panel_size(panel.first_vector * kernels_.lanes));
    }
  });
}

Size Gemm::row_scratch_size(Size rows) const {
  return round_up<Size>(rows * scheme_.row_scratch(*this), memory_alignment);
}

/// After the scheme's own scratch come a panel's bias, its weights as floats, and those as words.
std::size_t Gemm::scratch_size(Size rows) const {
  const Size width = panels_.widest();
  const Size weights = !fed_ || !fed_->feed.has_weights()
                           ? 0
                           : depth_ * width * 4 + (word() == Word::f32 ? 0 : panel_size(width));
  return row_scratch_size(rows) + (fed_ ? round_up<Size>(width * 4 + weights, memory_alignment) : 0);
}

Gemm::FedPanel Gemm::pack_fed(const Panel& panel, const GemmCall& call) const {
  const Size width = panel.vectors * kernels_.lanes;
  std::byte* bias = call.scratch + row_scratch_size(call.rows);
  float* rows = nullptr;
  FedPanel packed;
  if (fed_->feed.has_weights()) {
    rows = reinterpret_cast<float*>(bias) + width;
    // Whatever was there before might be subnormal, which is slow even in lanes that are never stored.
    if (panel.columns < width) std::fill_n(rows, depth_ * width, 0.0F);
    read_fed_columns(kernels_, *fed_, call.fed.weights, scheme_.values, panel.first_column, panel.columns,
                     rows, width);
    packed.weights = reinterpret_cast<std::byte*>(rows);
    if (word() != Word::f32) {
      auto* words = reinterpret_cast<std::byte*>(rows + depth_ * width);
      if (overreads_) std::fill_n(words, panel_size(width), std::byte{0});
      pack_segments(rows, width, words);
      packed.weights = words;
    }
  }
  if (!fed_->feed.has_bias() && word() != Word::i8x4) return packed;
  pack_fed_bias(panel, call.fed.bias, word() == Word::i8x4 ? rows : nullptr, bias);
  packed.bias = bias;
  return packed;
}

/// If there are `rows`, the left side still has its zero point, whose share of the sums is taken out of the
/// bias.
void Gemm::pack_fed_bias(const Panel& panel, const std::byte* fed, const float* rows,
                         std::byte* packed) const {
  const Size width = panel.vectors * kernels_.lanes;
  const auto* constant = static_cast<const std::byte*>(parameters_.epilogue.bias);
  constant != nullptr ? std::copy_n(constant + panel.first_vector * kernels_.lanes * 4, width * 4, packed)
                      : std::fill_n(packed, width * 4, std::byte{0});
  const Feed& feed = fed_->feed;
  const auto add = [&](Size column, std::int64_t term) {
    store(packed, column, static_cast<std::uint32_t>(load<std::uint32_t>(packed, column) + term));
  };
  const std::int64_t room =
      fed_->result.dtype == DType::i32 ? std::numeric_limits<std::int64_t>::max() : room_for_bias(depth_);
  for (Size i = 0; feed.has_bias() && i < panel.columns; ++i) {
    const Size place = feed.bias_places[panel.first_column + i];
    if (feed.bias_type == DType::f32) {
      store(packed, i, load<float>(fed, place));
    } else {
      add(i, std::clamp(feed.bias_type == DType::i32 ? load<std::int32_t>(fed, place)
                                                     : load<std::int64_t>(fed, place),
                        -room, room));
    }
  }
  if (rows == nullptr || zero_point_ == 0) return;
  // Floats hold the sums of this many bytes exactly.
  constexpr Size exact_rows = 1 << 16;
  std::array<float, Size{16} * max_panel_vectors> sums;
  for (Size first = 0; first < depth_; first += exact_rows) {
    float_pool(kernels_, Reduction::sum)({{rows + first * width, 0},
                                          {sums.data(), 0},
                                          1,
                                          width,
                                          1,
                                          0,
                                          std::min(exact_rows, depth_ - first),
                                          width * 4,
                                          1,
                                          0,
                                          unbounded});
    for (Size i = 0; i < panel.columns; ++i) add(i, -zero_point_ * static_cast<std::int64_t>(sums[i]));
  }
  for (Size i = 0; i < panel.columns; ++i)
    add(i, depth_ * zero_point_ *
               (scheme_.values == WeightValues::signed_bytes
                    ? zero_point_of(fed_->weights, panel.first_column + i)
                    : 0));
}

Size Gemm::blocks() const {
  return divide_up(segments_, block_segments_) * divide_up(segment_words_, block_words_);
}

const std::byte* Gemm::panel_data(const Panel& panel, Size word) const {
  return weights_.get() + (panel.first_vector * words() + word * panel.vectors) * kernels_.lanes *
                              weight_size_of(scheme_.word);
}

void Gemm::for_each_block(const GemmRows& input, FunctionRef<void(GemmRows, Size)> visit) const {
  for (Size segment = 0; segment < segments_; segment += block_segments_) {
    for (Size word = 0; word < segment_words_; word += block_words_) {
      GemmRows block = input;
      block.data = static_cast<const std::byte*>(input.data) + word * 4;
      block.segment_offsets += segment;
      block.segments = std::min(block_segments_, segments_ - segment);
      block.segment_words = std::min(block_words_, segment_words_ - word);
      visit(block, segment * segment_words_ + word);
    }
  }
}

void Gemm::accumulate_blocks(GemmArgs& args, const GemmCall& call) const {
  args.rows = call.rows;
  args.output.stride = call.output.stride;
  args.residual.stride = call.residual.stride;
  const auto accumulate = [&](const GemmCall& part, const FedPanel& fed) {
    for_each_block(part.input, [&](const GemmRows& block, Size first_word) {
      multiply_block(args, block, first_word, part, fed);
    });
  };
  if (!fed_) return accumulate(call, {});
  GemmCall part = call;
  for (Size index = call.panels.first; index < call.panels.end; ++index) {
    part.panels = {index, index + 1};
    accumulate(part, pack_fed(panels_[index], call));
  }
}

void Gemm::multiply_block(GemmArgs& args, const GemmRows& input, Size first_word, const GemmCall& call,
                          const FedPanel& fed) const {
  // Weights of this size stay in the L1 or L2 cache from one band of rows to the next, and need no prefetch.
  constexpr Size cached_weights = Size{32} << 10;
  const GemmArgs& epilogue = parameters_.epilogue;
  const Size block_words = input.segments * input.segment_words;
  const bool is_last_block = first_word + block_words == words();
  const auto* residual = is_last_block ? static_cast<const std::byte*>(call.residual.data) : nullptr;
  const Size upcoming_vector =
      weights_ && weight_size() > cached_weights ? block_words * kernels_.lanes * weight_size_of(word()) : 0;
  args.input = input;
  args.accumulate = first_word > 0;
  args.real.range = is_last_block ? epilogue.real.range : unbounded;
  Panel next = panels_[call.panels.first];
  for (Size index = call.panels.first; index < call.panels.end; ++index) {
    const Panel panel = next;
    const Size column = panel.first_vector * kernels_.lanes;
    args.input.data = static_cast<const std::byte*>(input.data) + panel.group * group_size_;
    args.columns = panel.columns;
    args.panel = fed.weights != nullptr
                     ? fed.weights + first_word * panel.vectors * kernels_.lanes * weight_size_of(word())
                     : panel_data(panel, first_word);
    args.bias =
        fed.bias != nullptr ? fed.bias : advanced(static_cast<const std::int32_t*>(epilogue.bias), column);
    args.integer.multipliers = advanced(epilogue.integer.multipliers, column);
    args.integer.column_terms = advanced(epilogue.integer.column_terms, column);
    args.integer.real_bias = advanced(epilogue.integer.real_bias, column);
    args.output.data = static_cast<std::byte*>(call.output.data) + panel.first_column * output_element_;
    args.residual.data = advanced(residual, panel.first_column * output_element_);

    const bool wraps = index + 1 == call.panels.end;
    next = panels_[wraps ? call.panels.first : index + 1];
    args.upcoming = fed.weights != nullptr ? args.panel
                                           : panel_data(next, !wraps          ? first_word
                                                              : is_last_block ? 0
                                                                              : first_word + block_words);
    args.upcoming_size = upcoming_vector * next.vectors;
    if (!call.upcoming.empty() && weight_size() < cache_size() / 4) {
      const Interval share =
          Interval{0, std::ssize(call.upcoming)}.piece(index - call.panels.first, call.panels.size());
      args.upcoming = call.upcoming.data() + share.first;
      args.upcoming_size = first_word == 0 ? share.size() : 0;
    }
    microkernels_[panel.vectors - 1](args);
  }
}

}  // namespace ulna::cpu
