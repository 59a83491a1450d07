#include "backends/cpu/layers/gemm.h"

#include <cstring>

#include "backends/cpu/steps/activation.h"
#include "core/arithmetic.h"
#include "core/memory.h"
#include "ops/binary.h"
#include "ops/products.h"

namespace ulna::cpu {
namespace {

constexpr Size deepest_block = 768;
constexpr FloatRange unbounded{-std::numeric_limits<float>::infinity(),
                               std::numeric_limits<float>::infinity()};
constexpr Size no_offset = 0;

/// Calls `visit(column, padded_column)` for every column.
void for_each_column(const Panels& panels, int lanes, const auto& visit) {
  for (Size index = 0; index < panels.size(); ++index) {
    const Panel panel = panels[index];
    for (Size i = 0; i < panel.columns; ++i) visit(panel.first_column + i, panel.first_vector * lanes + i);
  }
}

/// What is subtracted from stored weights to make them signed bytes.
std::int32_t signed_offset(const WeightMatrix& matrix) {
  return matrix.tensor.dtype() == DType::u8 ? 128 : 0;
}

template <typename T>
const T* advanced(const T* array, Size count) {
  return array == nullptr ? nullptr : array + count;
}

/// Packs one panel's words, and adds each column's signed bytes to `sums`.
void pack_byte_panel(const float* rows, Size width, Size columns, Size segments, Size segment_rows,
                     std::int32_t offset, std::uint32_t* words, std::int32_t* sums) {
  for (Size segment = 0; segment < segments; ++segment, words += divide_up<Size>(segment_rows, 4) * width) {
    for (Size row = 0; row < segment_rows; ++row, rows += width) {
      std::uint32_t* target = words + row / 4 * width;
      const auto shift = static_cast<unsigned>(row % 4 * 8);
      for (Size i = 0; i < columns; ++i) {
        const std::int32_t weight = static_cast<std::int32_t>(rows[i]) - offset;
        target[i] |= static_cast<std::uint32_t>(weight & 0xff) << shift;
        sums[i] += weight;
      }
    }
  }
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
          .real = {false, unbounded, unbounded}};
}

std::string refuse_constant_product(const ir::Graph& graph, const ir::Node& node) {
  const std::vector<Tensor> constants = graph.constants_of(node);
  const ir::Tensors in(constants);
  if (!in[1] || (node.inputs.size() > 2 && node.inputs[2] != ir::none && !in[2]))
    return "the weights or the bias are not constant";
  if (is_f32(graph.type(node.inputs[0]))) return "";
  const TensorType& result = graph.type(node.outputs[0]);
  if (!is_quantized_byte(graph.type(node.inputs[0])) || bits_of(in[1].dtype()) > 8 ||
      (result.quantization && !is_byte(result.dtype))) {
    return text("no kernel for {} times {} to {}", graph.type(node.inputs[0]).dtype, in[1].dtype(),
                result.dtype);
  }
  const std::int64_t depth = in[1].shape().elements() / result.shape[-1];
  const std::int64_t room = std::numeric_limits<std::int32_t>::max() - depth * 255 * 255;
  const auto fits = [&](std::int64_t bias) { return bias <= room && bias >= -room; };
  return room >= 0 && std::ranges::all_of(read<std::int64_t>(in[2]), fits)
             ? ""
             : "the sums might not fit in 32 bits";
}

backend::PackedWeights pack_float_bias(Lowering& lowering, const Tensor& weights, const Tensor& bias,
                                       const Panels& panels) {
  const int lanes = lowering.kernels.lanes;
  const std::array sources{weights, bias};
  return lowering.weights.get(sources, text("bias {} {}", panels.size(), panels.padded_columns()),
                              panels.padded_columns() * 4, [&](std::byte* packed) {
                                const std::vector<float> values = read<float>(bias);
                                if (bias)
                                  for_each_column(panels, lanes, [&](Size column, Size padded) {
                                    reinterpret_cast<float*>(packed)[padded] = values[column];
                                  });
                              });
}

backend::PackedWeights pack_float_panels(Lowering& lowering, const WeightMatrix& matrix,
                                         const Panels& panels) {
  const Kernels& kernels = lowering.kernels;
  const Size depth = matrix.taps * matrix.inputs;
  return lowering.weights.get(
      {&matrix.tensor, 1}, text("float panels {} {}", matrix.key(), panels.size()),
      depth * panels.padded_columns() * 4, [&](std::byte* packed) {
        for (Size index = 0; index < panels.size(); ++index) {
          const Panel panel = panels[index];
          matrix.read(kernels, WeightMatrix::Values::real, panel.first_column, panel.columns,
                      reinterpret_cast<float*>(packed) + panel.first_vector * kernels.lanes * depth,
                      panel.vectors * kernels.lanes);
        }
      });
}

Gemm::Gemm(Lowering& lowering, const Fusion& fusion, const ops::Bounds& bounds, const WeightMatrix& matrix,
           Size groups, Size taps_per_segment, bool quantize_rows)
    : table_(lowering.kernels),
      panels_(table_, matrix.outputs, groups),
      segments_(matrix.taps / taps_per_segment),
      output_element_(element_size(lowering.graph.type(fusion.node->outputs[0]))),
      quantize_rows_(quantize_rows),
      depth_(matrix.taps * matrix.inputs) {
  const TensorType x = lowering.type(fusion.input(0));
  const TensorType result = lowering.type(fusion.node->outputs[0]);
  group_size_ = matrix.inputs * element_size(x);
  const ops::Bounds sum_bounds =
      fusion.sum != nullptr ? fusion.sum->op.as<ops::Binary>()->bounds : ops::Bounds{};
  epilogue_.real = {false, float_range(bounds), float_range(sum_bounds)};
  if (result.quantization) {
    epilogue_.integer.range = byte_range(result, bounds);
    if (fusion.sum != nullptr) {
      const TensorType centred{DType::i8, {}, {result.quantization.scale(), 0}};
      epilogue_.integer.residual_sum = byte_sum(centred, lowering.type(fusion.residual),
                                                lowering.type(fusion.sum->outputs[0]), sum_bounds);
    }
  }
  if (is_f32(x) && !quantize_rows) {
    segment_words_ = taps_per_segment * matrix.inputs;
    prepare_floats(lowering, fusion, matrix);
  } else {
    segment_words_ = divide_up<Size>(taps_per_segment * matrix.inputs, 4);
    prepare_bytes(lowering, fusion, matrix, taps_per_segment);
  }
}

void Gemm::prepare_floats(Lowering& lowering, const Fusion& fusion, const WeightMatrix& matrix) {
  kernels_ = table_.gemm_floats;
  block_words_ = divide_up(segment_words_, divide_up(segment_words_, deepest_block));
  block_segments_ =
      divide_up(segments_, divide_up(segments_, std::max<Size>(deepest_block / segment_words_, 1)));
  weights_ = pack_float_panels(lowering, matrix, panels_);
  parameters_ = pack_float_bias(lowering, matrix.tensor, lowering.constant(fusion.input(2)), panels_);
  epilogue_.bias = parameters_.get();
}

// With s for a weight as a signed byte and z for its zero point, the kernel sums x * s, and
//   sum (x - x_zero) * (s - z)  =  sum x * s  -  z * sum x  -  x_zero * sum (s - z).
// A fixed x_zero goes into the bias. Whichever of the last two terms remains is a row term times a column
// term.
void Gemm::prepare_bytes(Lowering& lowering, const Fusion& fusion, const WeightMatrix& matrix,
                         Size taps_per_segment) {
  const TensorType result = lowering.type(fusion.node->outputs[0]);
  kernels_ = result.quantization ? table_.gemm_bytes : table_.gemm_bytes_to_words;
  block_words_ = segment_words_;
  block_segments_ = segments_;
  const int lanes = table_.lanes;
  const Size padded = panels_.padded_columns();
  const Size words = segments_ * segment_words_;
  const Size segment_rows = taps_per_segment * matrix.inputs;
  const std::int32_t offset = signed_offset(matrix);
  const bool has_zero_points = std::ranges::any_of(matrix.tensor.quantization().zero_points(),
                                                   [&](std::int32_t zero) { return zero != offset; });

  // The panels, each column's sum, and the ones.
  const Size ones_size = has_zero_points ? words * lanes * 4 : 0;
  const std::string layout =
      text("byte panels {} {} {}", matrix.key(), panels_.size(), matrix.inputs % 4 == 0 ? 0 : segments_);
  weights_ = lowering.weights.get(
      {&matrix.tensor, 1}, layout, weight_size() + padded * 4 + ones_size, [&](std::byte* packed) {
        auto* panel_words = reinterpret_cast<std::uint32_t*>(packed);
        auto* sums = reinterpret_cast<std::int32_t*>(packed + weight_size());
        std::vector<float> rows(depth_ * panels_.widest());
        for (Size index = 0; index < panels_.size(); ++index) {
          const Panel panel = panels_[index];
          matrix.read(table_, WeightMatrix::Values::stored, panel.first_column, panel.columns, rows.data(),
                      panel.vectors * lanes);
          pack_byte_panel(rows.data(), panel.vectors * lanes, panel.columns, segments_, segment_rows, offset,
                          panel_words + panel.first_vector * lanes * words,
                          sums + panel.first_vector * lanes);
        }
        if (!has_zero_points) return;
        std::ranges::fill(rows, 1.0F);
        std::int32_t count = 0;
        pack_byte_panel(rows.data(), lanes, 1, segments_, segment_rows, 0, panel_words + (words + 1) * padded,
                        &count);
      });
  if (has_zero_points) ones_ = weights_.get() + weight_size() + padded * 4;

  // Biases, multipliers and column terms.
  const Tensor bias = lowering.constant(fusion.input(2));
  const TensorType x = quantize_rows_ ? TensorType{DType::i8, {}, {1, 0}} : lowering.type(fusion.input(0));
  const std::array sources{matrix.tensor, bias};
  parameters_ = lowering.weights.get(
      sources, text("{} for {} to {} {}", layout, x.quantization, result.quantization, quantize_rows_),
      3 * padded * 4, [&](std::byte* packed) {
        const auto* sums = reinterpret_cast<const std::int32_t*>(weights_.get() + weight_size());
        const std::vector<float> multipliers =
            ops::product_multipliers(x, matrix.tensor.type(), result, matrix.outputs);
        const std::vector<double> biases = bias ? read<double>(bias) : std::vector<double>(matrix.outputs);
        auto* integers = reinterpret_cast<std::int32_t*>(packed);
        auto* floats = reinterpret_cast<float*>(packed);
        for_each_column(panels_, lanes, [&](Size column, Size at) {
          const std::int64_t zero = matrix.zero_point(column) - offset;
          const std::int64_t centred_sum = sums[at] - depth_ * zero;
          if (quantize_rows_) {
            floats[at] = static_cast<float>(biases[column]);
          } else {
            integers[at] = static_cast<std::int32_t>(static_cast<std::int64_t>(biases[column]) -
                                                     x.quantization.zero_point() * centred_sum);
          }
          floats[padded + at] = multipliers[column];
          integers[2 * padded + at] = static_cast<std::int32_t>(quantize_rows_ ? -centred_sum : -zero);
        });
      });
  const auto* floats = reinterpret_cast<const float*>(parameters_.get());
  epilogue_.bias = quantize_rows_ ? nullptr : floats;
  epilogue_.integer.real_bias = quantize_rows_ ? floats : nullptr;
  epilogue_.integer.multipliers = result.quantization || is_f32(result) ? floats + padded : nullptr;
  epilogue_.integer.column_terms = reinterpret_cast<const std::int32_t*>(parameters_.get()) + 2 * padded;
}

std::size_t Gemm::scratch_size(Size rows) const {
  const Size per_row = quantize_rows_ ? 8 + 4 * segment_words_ : ones_ != nullptr ? 4 : 0;
  return round_up<std::size_t>(rows * per_row, memory_alignment);
}

const std::byte* Gemm::panel_data(const Panel& panel, Size word) const {
  return weights_.get() +
         (panel.first_vector * segments_ * segment_words_ + word * panel.vectors) * table_.lanes * 4;
}

void Gemm::multiply(GemmRows input, Size rows, Interval panels, MutableRows output, const std::byte* residual,
                    std::byte* scratch) const {
  GemmArgs args = epilogue_;
  args.rows = rows;
  args.output.stride = args.residual.stride = output.stride;
  if (quantize_rows_) {
    auto* zero_points = reinterpret_cast<std::int32_t*>(scratch);
    auto* scales = reinterpret_cast<float*>(scratch) + rows;
    const MutableRows bytes{scratch + 8 * rows, 4 * segment_words_};
    table_.quantize_rows({.input = {input.data, input.step},
                          .output = bytes,
                          .rows = rows,
                          .columns = depth_,
                          .row_scales = scales,
                          .row_zero_points = zero_points});
    input = plain_rows(bytes.data, bytes.stride, segment_words_);
    args.integer.row_terms = zero_points;
    args.integer.row_multipliers = scales;
  }
  for (Size segment = 0; segment < segments_; segment += block_segments_) {
    for (Size word = 0; word < segment_words_; word += block_words_) {
      GemmRows block = input;
      block.data = static_cast<const std::byte*>(input.data) + word * 4;
      block.segment_offsets += segment;
      block.segments = std::min(block_segments_, segments_ - segment);
      block.segment_words = std::min(block_words_, segment_words_ - word);
      const bool is_last = segment + block_segments_ >= segments_ && word + block_words_ >= segment_words_;
      args.real.accumulate = segment > 0 || word > 0;
      args.real.range = is_last ? epilogue_.real.range : unbounded;
      multiply_block(args, block, segment * segment_words_ + word, panels,
                     static_cast<std::byte*>(output.data), is_last ? residual : nullptr, scratch);
    }
  }
}

void Gemm::multiply_block(GemmArgs& args, const GemmRows& input, Size first_word, Interval panels,
                          std::byte* output, const std::byte* residual, std::byte* scratch) const {
  // Small weights stay in the cache from one band of rows to the next.
  constexpr Size cached_weights = Size{32} << 10;
  const Size words = input.segments * input.segment_words;
  const bool is_last_block = first_word + words == segments_ * segment_words_;
  args.input = input;
  Panel next = panels_[panels.first];
  for (Size index = panels.first, group = -1; index < panels.end; ++index) {
    const Panel panel = next;
    if (std::exchange(group, panel.group) != panel.group) {
      args.input.data = static_cast<const std::byte*>(input.data) + group * group_size_;
      if (ones_ != nullptr) {
        table_.gemm_bytes_to_words[0](
            {.input = args.input, .rows = args.rows, .columns = 1, .panel = ones_, .output = {scratch, 4}});
        args.integer.row_terms = reinterpret_cast<const std::int32_t*>(scratch);
      }
    }
    const Size column = panel.first_vector * table_.lanes;
    args.columns = panel.columns;
    args.panel = panel_data(panel, first_word);
    args.bias = advanced(static_cast<const std::int32_t*>(epilogue_.bias), column);
    args.integer.multipliers = advanced(epilogue_.integer.multipliers, column);
    args.integer.column_terms = advanced(epilogue_.integer.column_terms, column);
    args.integer.real_bias = advanced(epilogue_.integer.real_bias, column);
    args.output.data = output + panel.first_column * output_element_;
    args.residual.data = advanced(residual, panel.first_column * output_element_);

    const bool wraps = index + 1 == panels.end;
    next = panels_[wraps ? panels.first : index + 1];
    args.upcoming = panel_data(next, !wraps ? first_word : is_last_block ? 0 : first_word + words);
    args.upcoming_size = weight_size() > cached_weights ? words * next.vectors * table_.lanes * 4 : 0;
    kernels_[panel.vectors - 1](args);
  }
}

}  // namespace ulna::cpu
