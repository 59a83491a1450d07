#include "backends/cpu/layers/gemm.h"

#include <cmath>

#include "backends/cpu/steps/activation.h"
#include "core/arithmetic.h"
#include "core/memory.h"
#include "ops/binary.h"
#include "ops/products.h"

namespace ulna::cpu {
namespace {

constexpr Size deepest_float_block = 768;
/// Sums in halves gather rounding error quickly, so they soon move on to floats.
constexpr Size deepest_block_of_halves = 64;
/// The most pairs of shorts whose products with signed bytes are sure to sum to 32 bits.
constexpr Size deepest_block_of_shorts = 255;
constexpr Size no_offset = 0;

template <typename T>
const T* advanced(const T* array, Size count) {
  return array == nullptr ? nullptr : array + count;
}

bool is_narrow_float(std::optional<Word> word) { return word == Word::f16_pair || word == Word::bf16_pair; }

/// The greatest weight must be far from overflow, and far enough above the subnormals for the rest to count.
bool suits_halves(Lowering& lowering, const WeightMatrix& matrix) {
  const auto judge = [&](std::byte* verdict) {
    double greatest = 0;
    for (const double weight : read_real(matrix.tensor)) greatest = std::max(greatest, std::abs(weight));
    *verdict = static_cast<std::byte>(greatest >= 0x1p-9 && greatest <= 0x1p9);
  };
  return *lowering.weights.get({&matrix.tensor, 1}, "suits halves", 1, judge) != std::byte{0};
}

std::optional<Word> word_for(Lowering& lowering, const Product& product, const WeightMatrix& matrix,
                             Size segment_rows) {
  if (is_f32(product.x) && !product.quantize_rows) {
    // Half a word would take in a neighbour, and an infinity there times zero is not zero.
    if (!product.reduced || segment_rows % 2 != 0) return std::nullopt;
    if (product.reduced == Word::bf16_pair || suits_halves(lowering, matrix)) return product.reduced;
    lowering.note("weights that are too large or too small for fp16 stay in fp32");
    return std::nullopt;
  }
  const Kernels& kernels = lowering.kernels;
  if (product.x.dtype == DType::i16) return Word::pair;
  if (!multiplies(kernels, Word::narrow_pair)) return Word::quad;
  if (matrix.has_zero_points()) return Word::pair;
  const ColumnSummary weights = WeightSummary(lowering, matrix).whole();
  return kernels.dot_saturates && weights.least >= -64 && weights.greatest <= 64 ? Word::quad
                                                                                 : Word::narrow_pair;
}

bool is_symmetric(const TensorType& type) {
  return is_signed(type.dtype) && std::ranges::all_of(type.quantization.zero_points(), std::logical_not());
}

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

std::string refuse_constant_product(const ir::Graph& graph, const ir::Node& node) {
  const std::vector<Tensor> constants = graph.constants_of(node);
  const ir::Tensors in(constants);
  if (!in[1] || (node.inputs.size() > 2 && node.inputs[2] != ir::none && !in[2]))
    return "the weights or the bias are not constant";
  const TensorType& x = graph.type(node.inputs[0]);
  if (is_f32(x)) return "";
  const TensorType& result = graph.type(node.outputs[0]);
  const bool of_shorts =
      is_quantized_short(x) && is_quantized_short(result) && is_symmetric(x) && is_symmetric(in[1].type());
  const bool of_bytes = is_quantized_byte(x) && (!result.quantization || is_byte(result.dtype));
  if (bits_of(in[1].dtype()) > 8 || (!of_shorts && !of_bytes))
    return text("no kernel for {} times {} to {}", x.dtype, in[1].dtype(), result.dtype);
  const std::int64_t depth = in[1].shape().elements() / result.shape[-1];
  const std::int64_t room = of_shorts ? (std::int64_t{1} << 46) - (depth << 22)
                                      : std::numeric_limits<std::int32_t>::max() - depth * 255 * 255;
  const auto fits = [&](std::int64_t bias) { return bias <= room && bias >= -room; };
  return room >= 0 && std::ranges::all_of(read<std::int64_t>(in[2]), fits) ? "" : "the sums might overflow";
}

// The kernel has room for one zero point that varies: here that of each row, so the weights may have none.
bool suits_quantized_rows(const TensorType& x, const WeightMatrix& matrix) {
  constexpr Size deepest_exact_sum = 1 << 15;
  return is_f32(x) && bits_of(matrix.tensor.dtype()) <= 8 && matrix.has_scale_for_each_column() &&
         !matrix.has_zero_points() && matrix.taps == 1 && matrix.inputs <= deepest_exact_sum;
}

Product Product::of(const Lowering& lowering, const Fusion& fusion, const ops::Bounds& bounds) {
  Product product{lowering.type(fusion.input(0)), lowering.type(fusion.node->outputs[0]),
                  lowering.constant(fusion.input(2)), bounds};
  if (is_f32(product.x)) product.reduced = lowering.reduced_word();
  if (fusion.sum == nullptr) return product;
  const ops::Bounds& sum_bounds = fusion.sum->op.as<ops::Binary>()->bounds;
  product.sum_range = float_range(sum_bounds);
  if (product.result.quantization) {
    const TensorType centred{DType::i8, {}, {product.result.quantization.scale(), 0}};
    product.byte_sum = cpu::byte_sum(centred, lowering.type(fusion.residual),
                                     lowering.type(fusion.sum->outputs[0]), sum_bounds);
  }
  return product;
}

Gemm::Gemm(Lowering& lowering, const Product& product, const WeightMatrix& matrix, Size groups,
           Size taps_per_segment)
    : table_(lowering.kernels),
      quantize_rows_(product.quantize_rows),
      wide_sums_(product.x.dtype == DType::i16),
      word_(word_for(lowering, product, matrix, taps_per_segment * matrix.inputs)),
      panels_(table_, matrix.outputs, groups, word_),
      segments_(matrix.taps / taps_per_segment),
      segment_words_(taps_per_segment * matrix.inputs),
      group_size_(matrix.inputs * element_size(product.x)),
      output_element_(element_size(product.result)),
      depth_(matrix.taps * matrix.inputs) {
  epilogue_.prefetch_output = true;
  epilogue_.real = {float_range(product.bounds), product.sum_range};
  if (!word_) {
    kernels_ = table_.gemm_floats;
    cut_into_blocks(deepest_float_block);
    weights_ = pack_float_panels(lowering, matrix, panels_);
    parameters_ = pack_float_bias(lowering, product.bias, panels_);
    epilogue_.bias = parameters_.get();
    return;
  }
  const Size segment_rows = taps_per_segment * matrix.inputs;
  const Size unit = std::max<Size>(elements_in(*word_), panel_format(table_, word_).run);
  word_size_ = weight_size_of(*word_);
  segment_words_ = round_up(segment_rows, unit) / elements_in(*word_);
  overreads_ = segment_rows % unit != 0;
  if (conversion() != nullptr) group_size_ = matrix.inputs * 2;
  const auto& kernels = table_.gemm_words[static_cast<int>(*word_)];
  kernels_ = is_byte(product.result.dtype) ? kernels.to_bytes : kernels.to_words;
  cut_into_blocks(wide_sums_                 ? deepest_block_of_shorts
                  : word_ == Word::f16_pair  ? deepest_block_of_halves
                  : word_ == Word::bf16_pair ? deepest_float_block
                                             : words());
  pack_weights(lowering, matrix, segment_rows);
  if (!is_narrow_float(word_)) {
    pack_parameters(lowering, product, matrix);
    return;
  }
  parameters_ = pack_float_bias(lowering, product.bias, panels_);
  epilogue_.bias = parameters_.get();
}

const Kernel<MapArgs>* Gemm::conversion() const {
  if (is_narrow_float(word_)) return word_ == Word::f16_pair ? &table_.narrow_to_f16 : &table_.narrow_to_bf16;
  return is_widened() && !quantize_rows_ ? &table_.widen_bytes : nullptr;
}

void Gemm::cut_into_blocks(Size most_words) {
  block_words_ = divide_up(segment_words_, divide_up(segment_words_, most_words));
  block_segments_ =
      divide_up(segments_, divide_up(segments_, std::max<Size>(most_words / segment_words_, 1)));
}

Size Gemm::blocks() const {
  return divide_up(segments_, block_segments_) * divide_up(segment_words_, block_words_);
}

void Gemm::pack_weights(Lowering& lowering, const WeightMatrix& matrix, Size segment_rows) {
  const int lanes = table_.lanes;
  const bool needs_ones = word_ == Word::quad && matrix.has_zero_points();
  const auto values = is_narrow_float(word_) ? WeightMatrix::Values::real
                      : needs_ones           ? WeightMatrix::Values::signed_bytes
                                             : WeightMatrix::Values::centred;
  const std::string layout = text("{} panels of words {} {} {} {}", table_.isa, static_cast<int>(*word_),
                                  matrix.key(), panels_.key(), matrix.inputs % 8 == 0 ? 0 : segments_);
  weights_ = lowering.weights.get_cached(
      matrix.tensor, layout, weight_size() + (needs_ones ? words() * lanes * 4 : 0), [&](std::byte* packed) {
        std::vector<float> rows(depth_ * panels_.widest());
        const auto append = [&](Size width) {
          for (Size segment = 0; segment < segments_;
               ++segment, packed += segment_words_ * width * word_size_)
            pack_words(*word_, panel_format(table_, word_).run, &rows[segment * segment_rows * width],
                       segment_rows, width, packed);
        };
        for (Size index = 0; index < panels_.size(); ++index) {
          const Panel panel = panels_[index];
          if (panel.columns < panel.vectors * lanes) std::ranges::fill(rows, 0.0F);
          matrix.read(table_, values, panel.first_column, panel.columns, rows.data(), panel.vectors * lanes);
          append(panel.vectors * lanes);
        }
        if (!needs_ones) return;
        std::ranges::fill(rows, 1.0F);
        append(lanes);
      });
  if (needs_ones) ones_ = weights_.get() + weight_size();
}

// With s for a weight as it is packed and z for its zero point, the kernel sums x * s, and
//   sum (x - x_zero) * (s - z)  =  sum x * s  -  z * sum x  -  x_zero * sum (s - z).
// A fixed x_zero goes into the bias. Whichever of the last two terms remains is a row term times a column
// term.
void Gemm::pack_parameters(Lowering& lowering, const Product& product, const WeightMatrix& matrix) {
  const WeightSummary summary(lowering, matrix);
  const Size padded = panels_.padded_columns();
  const TensorType x = quantize_rows_ ? TensorType{DType::i8, {}, {1, 0}} : product.x;
  const std::int32_t x_zero = is_widened() ? 0 : x.quantization.zero_point();
  const std::array sources{matrix.tensor, product.bias};
  const std::string layout =
      text("parameters {} {} for {} {} to {}", matrix.key(), panels_.key(),
           quantize_rows_ ? "rows" : to_string(x.dtype), x.quantization, product.result.quantization);
  // Multipliers, biases and column terms; the last two make room for biases as doubles.
  parameters_ = lowering.weights.get(sources, layout, 3 * padded * 4, [&](std::byte* packed) {
    const std::vector<float> multipliers =
        ops::product_multipliers(x, matrix.tensor.type(), product.result, matrix.outputs);
    const std::vector<double> biases =
        product.bias ? read<double>(product.bias) : std::vector<double>(matrix.outputs);
    auto* integers = reinterpret_cast<std::int32_t*>(packed);
    auto* floats = reinterpret_cast<float*>(packed);
    for (Size column = 0; column < matrix.outputs; ++column) {
      const Size at = panels_.padded(column);
      floats[at] = multipliers[column];
      if (wide_sums_) {
        reinterpret_cast<double*>(floats + padded)[at] = biases[column];
      } else if (quantize_rows_) {
        floats[padded + at] = static_cast<float>(biases[column]);
        integers[2 * padded + at] = static_cast<std::int32_t>(-summary[column].sum());
      } else {
        integers[padded + at] = static_cast<std::int32_t>(static_cast<std::int64_t>(biases[column]) -
                                                          x_zero * summary[column].sum());
        integers[2 * padded + at] = -matrix.zero_point(column);
      }
    }
  });
  auto& integer = epilogue_.integer;
  if (product.result.quantization) integer.range = byte_range(product.result, product.bounds);
  if (wide_sums_) return;
  const auto* floats = reinterpret_cast<const float*>(parameters_.get());
  epilogue_.bias = quantize_rows_ ? nullptr : floats + padded;
  integer.real_bias = quantize_rows_ ? floats + padded : nullptr;
  integer.multipliers = product.result.dtype == DType::i32 ? nullptr : floats;
  integer.column_terms = reinterpret_cast<const std::int32_t*>(parameters_.get()) + 2 * padded;
  integer.residual_sum = product.byte_sum;
}

std::size_t Gemm::scratch_size(Size rows) const {
  const Size per_row = wide_sums_         ? blocks() * panels_.padded_columns() * 4
                       : quantize_rows_   ? 8 + (is_widened() ? 6 : 4) * segment_words_
                       : ones_ != nullptr ? 4
                                          : 0;
  return round_up<std::size_t>(rows * per_row, memory_alignment);
}

const std::byte* Gemm::panel_data(const Panel& panel, Size word) const {
  return weights_.get() + (panel.first_vector * words() + word * panel.vectors) * table_.lanes * word_size_;
}

GemmRows Gemm::quantize(const GemmRows& input, GemmArgs& args, std::byte* scratch) const {
  auto* zero_points = reinterpret_cast<std::int32_t*>(scratch);
  auto* scales = reinterpret_cast<float*>(scratch) + args.rows;
  const MutableRows words{scratch + 8 * args.rows, 4 * segment_words_};
  const MutableRows bytes =
      is_widened() ? MutableRows{scratch + (8 + words.stride) * args.rows, words.stride / 2} : words;
  table_.quantize_rows({.input = {input.data, input.step},
                        .output = bytes,
                        .rows = args.rows,
                        .columns = depth_,
                        .row_scales = scales,
                        .row_zero_points = zero_points});
  if (is_widened())
    table_.widen_bytes(
        {.input = {bytes.data, bytes.stride}, .output = words, .rows = args.rows, .columns = depth_});
  args.integer.row_terms = zero_points;
  args.integer.row_multipliers = scales;
  return plain_rows(words.data, words.stride, segment_words_);
}

void Gemm::multiply(GemmRows input, Size rows, Interval panels, MutableRows output, const std::byte* residual,
                    std::byte* scratch) const {
  GemmArgs args = epilogue_;
  args.rows = rows;
  args.output.stride = args.residual.stride = wide_sums_ ? panels_.padded_columns() * 4 : output.stride;
  if (quantize_rows_) input = quantize(input, args, scratch);
  std::byte* target = wide_sums_ ? scratch : static_cast<std::byte*>(output.data);
  for (Size segment = 0; segment < segments_; segment += block_segments_) {
    for (Size word = 0; word < segment_words_; word += block_words_) {
      GemmRows block = input;
      block.data = static_cast<const std::byte*>(input.data) + word * 4;
      block.segment_offsets += segment;
      block.segments = std::min(block_segments_, segments_ - segment);
      block.segment_words = std::min(block_words_, segment_words_ - word);
      const bool is_last = segment + block_segments_ >= segments_ && word + block_words_ >= segment_words_;
      args.accumulate = !wide_sums_ && (segment > 0 || word > 0);
      args.real.range = is_last ? epilogue_.real.range : unbounded;
      multiply_block(args, block, segment * segment_words_ + word, panels, target,
                     is_last ? residual : nullptr, scratch);
      if (wide_sums_) target += rows * args.output.stride;
    }
  }
  if (wide_sums_) finish_wide_sums({scratch, args.output.stride}, rows, panels, output);
}

void Gemm::multiply_block(GemmArgs& args, const GemmRows& input, Size first_word, Interval panels,
                          std::byte* output, const std::byte* residual, std::byte* scratch) const {
  // Small weights stay in the cache from one band of rows to the next.
  constexpr Size cached_weights = Size{32} << 10;
  const Size block_words = input.segments * input.segment_words;
  const bool is_last_block = first_word + block_words == words();
  args.input = input;
  Panel next = panels_[panels.first];
  for (Size index = panels.first, group = -1; index < panels.end; ++index) {
    const Panel panel = next;
    if (std::exchange(group, panel.group) != panel.group) {
      args.input.data = static_cast<const std::byte*>(input.data) + group * group_size_;
      if (ones_ != nullptr) {
        table_.gemm_words[static_cast<int>(Word::quad)].to_words[0](
            {.input = args.input, .rows = args.rows, .columns = 1, .panel = ones_, .output = {scratch, 4}});
        args.integer.row_terms = reinterpret_cast<const std::int32_t*>(scratch);
      }
    }
    const Size column = panel.first_vector * table_.lanes;
    args.columns = wide_sums_ ? panel.vectors * table_.lanes : panel.columns;
    args.panel = panel_data(panel, first_word);
    args.bias = advanced(static_cast<const std::int32_t*>(epilogue_.bias), column);
    args.integer.multipliers = advanced(epilogue_.integer.multipliers, column);
    args.integer.column_terms = advanced(epilogue_.integer.column_terms, column);
    args.integer.real_bias = advanced(epilogue_.integer.real_bias, column);
    args.output.data = output + (wide_sums_ ? column * 4 : panel.first_column * output_element_);
    args.residual.data = advanced(residual, panel.first_column * output_element_);

    const bool wraps = index + 1 == panels.end;
    next = panels_[wraps ? panels.first : index + 1];
    args.upcoming = panel_data(next, !wraps ? first_word : is_last_block ? 0 : first_word + block_words);
    args.upcoming_size =
        weight_size() > cached_weights ? block_words * next.vectors * table_.lanes * word_size_ : 0;
    kernels_[panel.vectors - 1](args);
  }
}

void Gemm::finish_wide_sums(Rows sums, Size rows, Interval panels, MutableRows output) const {
  const auto* multipliers = reinterpret_cast<const float*>(parameters_.get());
  const auto* biases = reinterpret_cast<const double*>(multipliers + panels_.padded_columns());
  for (Size index = panels.first; index < panels.end; ++index) {
    const Panel panel = panels_[index];
    const Size column = panel.first_vector * table_.lanes;
    table_.requantize_wide_sums(
        {.sums = {static_cast<const std::int32_t*>(sums.data) + column, sums.stride},
         .planes = blocks(),
         .plane_stride = rows * sums.stride,
         .bias = biases + column,
         .multipliers = multipliers + column,
         .output = {static_cast<std::int16_t*>(output.data) + panel.first_column, output.stride},
         .rows = rows,
         .columns = panel.columns,
         .range = epilogue_.integer.range});
  }
}

}  // namespace ulna::cpu
