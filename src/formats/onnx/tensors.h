#pragma once

#include "formats/formats.h"
#include "formats/onnx/messages.h"

namespace ulna::onnx {

/// The element type with this ONNX code. Those that Ulna lacks are refused by name.
DType element_type(std::int64_t code);

/// Turns tensor messages into tensors that view the model's file, or the files of external data beside it.
class TensorReader {
 public:
  explicit TensorReader(const formats::Source& source) : source_(source) {}

  Tensor read(const TensorMessage& message);

 private:
  Tensor read_dense(const TensorMessage& message, const Shape& shape);
  Tensor read_sparse(const TensorMessage& message, const Shape& shape);
  SharedBytes external_bytes(const TensorMessage& message, std::size_t size);

  const formats::Source& source_;
  std::map<std::string_view, SharedBytes> external_files_;
};

}  // namespace ulna::onnx
