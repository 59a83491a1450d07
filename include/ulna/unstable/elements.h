// Reading and writing elements of any type as plain numbers. Not a stable interface.
#pragma once

#include <span>
#include <vector>

#include "ulna/tensor.h"

namespace ulna::unstable {

/// The stored elements, without applying any quantization.
std::vector<double> stored_values(const Tensor& tensor);
/// The real numbers that the elements stand for.
std::vector<double> real_values(const Tensor& tensor);

/// A tensor that stores `values`. For an integer type they are truncated and saturated.
Tensor from_stored_values(const TensorType& type, std::span<const double> values);
/// A tensor whose elements stand for `values`, quantized if the type says so.
Tensor from_real_values(const TensorType& type, std::span<const double> values);

}  // namespace ulna::unstable
