// Functions that add nodes to a Graph. Each checks its operands at once. Images are channels last:
// [batch, height, width, channels]. A negative axis counts from the end.
#pragma once

#include <cstdint>
#include <vector>

#include "ulna/graph.h"

namespace ulna {

/// Elementwise arithmetic, which broadcasts as NumPy does.
Value operator+(const Value& a, const Value& b);
Value operator-(const Value& a, const Value& b);
Value operator*(const Value& a, const Value& b);
Value operator/(const Value& a, const Value& b);
Value minimum(const Value& a, const Value& b);
Value maximum(const Value& a, const Value& b);

Value clamp(const Value& x, double low, double high);
Value relu(const Value& x);
Value sigmoid(const Value& x);
Value tanh(const Value& x);
Value gelu(const Value& x);
Value softmax(const Value& x, int axis = -1);

/// NumPy's matmul.
Value matmul(const Value& a, const Value& b);

/// How a filter or a pool slides. Each list has an entry for each spatial axis, or is empty for the default.
struct Window {
  std::vector<std::int64_t> strides = {};
  std::vector<std::int64_t> dilations = {};
  std::vector<std::int64_t> pad_before = {};
  std::vector<std::int64_t> pad_after = {};
};

/// Convolution over 1 to 3 spatial axes. The filter is [outputs, spatial..., channels / groups].
Value conv(const Value& x, const Value& filter, const Value& bias = {}, const Window& window = {},
           int groups = 1);
Value max_pool(const Value& x, const std::vector<std::int64_t>& size, const Window& window = {});
/// Padding does not count towards the average.
Value average_pool(const Value& x, const std::vector<std::int64_t>& size, const Window& window = {});

Value sum(const Value& x, const std::vector<std::int64_t>& axes, bool keep_dims = false);
Value mean(const Value& x, const std::vector<std::int64_t>& axes, bool keep_dims = false);

/// One dimension may be -1, for what remains.
Value reshape(const Value& x, const std::vector<std::int64_t>& dims);
/// Axis i of the result is axis `permutation[i]` of x.
Value transpose(const Value& x, const std::vector<std::int64_t>& permutation);
/// As x[start:end:step] along `axis` in Python.
Value slice(const Value& x, int axis, std::int64_t start, std::int64_t end, std::int64_t step = 1);
Value concat(const std::vector<Value>& pieces, int axis);

/// Converts stored values. Floats are truncated to fit an integer type.
Value cast(const Value& x, DType dtype);
/// Takes floats, or a tensor that is quantized another way.
Value quantize(const Value& x, DType dtype, const Quantization& quantization);
Value dequantize(const Value& x);

}  // namespace ulna
