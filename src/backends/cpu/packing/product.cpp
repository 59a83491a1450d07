#include "backends/cpu/packing/product.h"

#include <numeric>

#include "backends/cpu/packing/stored_types.h"
#include "core/half.h"
#include "core/memory.h"

namespace ulna::cpu {
namespace {

Size column_offset(const WeightView& weights, Size column) {
  return column / weights.group_outputs() * weights.group_stride +
         column % weights.group_outputs() * weights.output_stride;
}

template <typename Values>
auto picked(const Values& values, const Ints& places) {
  std::vector<std::ranges::range_value_t<Values>> result;
  if (values.empty()) return result;
  for (const Size place : places) result.push_back(values[place]);
  return result;
}

Quantization of_columns(const Quantization& quantization, const Ints& columns) {
  if (quantization.scales().size() <= 1) return quantization;
  return {picked(quantization.scales(), columns), picked(quantization.zero_points(), columns), 0};
}

/// Copies the weights that `places` names, as [columns, rows]. They become real numbers for a product of
/// floats.
Tensor copy_of(const Tensor& tensor, const Feed& places, TensorType type, bool as_reals) {
  std::vector<float> source = read<float>(tensor);
  if (as_reals && tensor.quantization()) std::ranges::copy(read_real(tensor), source.begin());
  std::vector<float> values;
  values.reserve(places.rows.size() * places.columns.size());
  for (const Size column : places.columns) {
    for (const Size row : places.rows) values.push_back(source[column + row]);
  }
  return as_reals ? Tensor(type.shape, values) : make_tensor(std::move(type), values);
}

/// The step between these offsets, if it is always the same.
std::optional<Size> step_of(std::span<const Size> offsets) {
  const Size step = offsets.size() > 1 ? offsets[1] - offsets[0] : 1;
  const bool is_even =
      std::ranges::adjacent_find(offsets, [&](Size a, Size b) { return b - a != step; }) == offsets.end();
  return is_even ? std::optional(step) : std::nullopt;
}

template <typename T>
void convert_columns(const std::byte* data, std::span<const Size> rows, std::span<const Size> columns,
                     float* target, Size stride, const auto& to_float) {
  const bool is_dense = step_of(columns) == 1;
  for (const Size row : rows) {
    if (is_dense) {
      for_each_loop_block(std::ssize(columns), [&](Size first, auto length) {
        std::array<T, length> values;
        std::memcpy(values.data(), data + (row + columns[first]) * Size{sizeof(T)}, sizeof values);
        for (Size i = 0; i < length; ++i) target[first + i] = to_float(values[i]);
      });
    } else {
      for (std::size_t i = 0; i < columns.size(); ++i) target[i] = to_float(load<T>(data, row + columns[i]));
    }
    target += stride;
  }
}

void read_fed_weights(const Kernels& kernels, DType dtype, const std::byte* data, std::span<const Size> rows,
                      std::span<const Size> columns, float* target, Size stride) {
  const std::optional<Size> row_step = dtype == DType::f32 ? step_of(rows) : std::nullopt;
  const std::optional<Size> column_step = step_of(columns);
  const std::byte* corner = data + (rows.front() + columns.front()) * static_cast<Size>(size_of(dtype));
  if (row_step && column_step == 1) {
    kernels.copy({{corner, *row_step * 4}, {target, stride * 4}, std::ssize(rows), std::ssize(columns) * 4});
  } else if (row_step == 1 && column_step) {
    kernels.transpose_words(
        {{corner, *column_step * 4}, {target, stride * 4}, std::ssize(columns), std::ssize(rows)});
  } else if (dtype == DType::f16 || dtype == DType::bf16) {
    convert_columns<std::uint16_t>(data, rows, columns, target, stride,
                                   dtype == DType::f16 ? from_f16 : from_bf16);
  } else {
    with_number_type(dtype, [&]<typename T>(T) {
      convert_columns<T>(data, rows, columns, target, stride, [](T x) { return static_cast<float>(x); });
    });
  }
}

}  // namespace

void Product::feed_weights() {
  feed.rows.resize(weights.depth());
  feed.columns.resize(weights.outputs);
  for (Size tap = 0; tap < weights.taps; ++tap) {
    for (Size input = 0; input < weights.inputs; ++input)
      feed.rows[tap * weights.inputs + input] = tap * weights.tap_stride + input * weights.input_stride;
  }
  for (Size column = 0; column < weights.outputs; ++column)
    feed.columns[column] =
        weights.groups == 1 ? column * weights.output_stride : column_offset(weights, column);
}

void Product::feed_bias(DType dtype) {
  feed.bias_places.resize(weights.outputs);
  std::iota(feed.bias_places.begin(), feed.bias_places.end(), 0);
  feed.bias_type = dtype;
}

Product Product::select(std::span<const Ints> rows, Size taps, Interval columns) const {
  Feed places;
  Ints sources;
  for (const Size row : rows.front()) places.rows.push_back(weights.row_offset(row));
  for (const Ints& own : rows) {
    for (Size column = columns.first; column < columns.end; ++column) {
      sources.push_back(column);
      places.columns.push_back(column_offset(weights, column) + weights.row_offset(own.front()) -
                               places.rows.front());
    }
  }
  const Tensor& tensor = weights.tensor;
  const bool as_reals = is_f32(x) && !feed.has_weights();
  const TensorType type{tensor.dtype(),
                        {std::ssize(sources), taps, std::ssize(places.rows) / taps},
                        as_reals ? Quantization() : of_columns(tensor.quantization(), sources)};
  Product part = *this;
  part.weights = WeightView::of_filter(
      feed.has_weights() ? placeholder_for(type) : copy_of(tensor, places, type, as_reals),
      ops::FilterLayout::oti, weights.groups);
  part.feed = feed.has_weights() ? std::move(places) : Feed();
  part.feed.bias_places = picked(feed.bias_places, sources);
  part.feed.bias_type = feed.bias_type;
  if (bias)
    part.bias = make_tensor({bias.dtype(), {std::ssize(sources)}}, picked(read<double>(bias), sources));
  return part;
}

Product Product::with_wider_groups(Size most_outputs) const {
  Size merged = most_outputs / weights.group_outputs();
  while (weights.groups % merged != 0) --merged;
  const Size inputs = merged * weights.inputs;
  const Quantization& quantization = weights.tensor.quantization();
  const std::vector<float> source = read<float>(weights.tensor);
  std::vector<float> values;
  Ints columns;
  for (Size column = 0; column < weights.outputs; ++column) {
    columns.push_back(column);
    const Size first = std::ssize(values) + column / weights.group_outputs() % merged * weights.inputs;
    const std::int32_t zero = quantization.zero_points()[quantization.scales().size() > 1 ? column : 0];
    values.resize(values.size() + weights.taps * inputs, static_cast<float>(zero));
    for (Size row = 0; row < weights.depth(); ++row)
      values[first + row / weights.inputs * inputs + row % weights.inputs] =
          source[column_offset(weights, column) + weights.row_offset(row)];
  }
  const TensorType type{
      weights.tensor.dtype(), {weights.outputs, weights.taps, inputs}, of_columns(quantization, columns)};
  Product wider = *this;
  wider.weights =
      WeightView::of_filter(make_tensor(type, values), ops::FilterLayout::oti, weights.groups / merged);
  return wider;
}

Tensor placeholder_for(const TensorType& type) {
  static const std::max_align_t nowhere{};
  return Tensor::borrow(type, &nowhere);
}

void read_fed_columns(const Kernels& kernels, const Product& product, const std::byte* data,
                      WeightValues values, Size first, Size count, float* rows, Size stride) {
  const WeightView& weights = product.weights;
  read_fed_weights(kernels, weights.tensor.dtype(), data, product.feed.rows,
                   std::span(product.feed.columns).subspan(first, count), rows, stride);
  const std::span scales = weights.tensor.quantization().scales();
  if (scales.empty()) return;
  constexpr Size widest_panel = Size{16} * max_panel_vectors;
  std::array<float, widest_panel> terms;
  const auto apply = [&](ops::BinaryFunction function) {
    binary_kernel(kernels, function)({{rows, stride * 4},
                                      {terms.data(), 0},
                                      false,
                                      false,
                                      {rows, stride * 4},
                                      weights.depth(),
                                      count,
                                      unbounded});
  };
  for (Size i = 0; i < count; ++i)
    terms[i] = static_cast<float>(offset_of_values(weights, values, first + i));
  if (std::ranges::any_of(std::span(terms).first(count), std::identity()))
    apply(ops::BinaryFunction::subtract);
  if (values != WeightValues::real) return;
  for (Size i = 0; i < count; ++i) terms[i] = scales[scales.size() == 1 ? 0 : first + i];
  apply(ops::BinaryFunction::multiply);
}

}  // namespace ulna::cpu
