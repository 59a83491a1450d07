#pragma once

#include "formats/tflite/file.h"

namespace ulna::tflite {

/// The type that the file declares, open where its shape signature says so. Ulna has no complex type, so a
/// complex tensor is real and imaginary parts along one more axis.
TensorType declared_type(const File& file, const schema::Subgraph& subgraph, const schema::Tensor& tensor);

/// A view of the tensor's bytes in the file, or a dense copy of a sparse one. Absent unless it is a constant.
Tensor constant_of(const File& file, const schema::Subgraph& subgraph, const schema::Tensor& tensor);

Tensor densify(const TensorType& type, const schema::Sparsity& sparsity, std::span<const std::byte> stored);

inline bool is_complex(const schema::Tensor& tensor) {
  return tensor.type() == schema::ElementType::COMPLEX64 || tensor.type() == schema::ElementType::COMPLEX128;
}

/// The segments or the indices of a level of a sparse tensor, whichever width they are stored in.
Ints index_list(schema::Indices kind, const void* table);

}  // namespace ulna::tflite
