// Elementwise work that is a step by itself, or the end of another step.
#pragma once

#include "backends/cpu/lowering.h"

namespace ulna::cpu {

/// A node that maps each element to one of the same size: a kernel for floats, and a table for bytes.
class Activation {
 public:
  static bool can_follow(const ir::Graph& graph, const ir::Node& node);

  /// `node` is one that `can_follow`, or null for no activation.
  Activation(Lowering& lowering, const ir::Node* node);

  explicit operator bool() const { return kernel_ != nullptr; }
  bool is_identity() const;
  const char* kernel_name() const { return kernel_->entry.name; }

  /// The output may be the input.
  void operator()(Rows input, MutableRows output, Size rows, Size columns) const;

 private:
  const Kernel<MapArgs>* kernel_ = nullptr;
  float alpha_ = 0;
  float beta_ = 0;
  backend::PackedWeights table_;
};

/// A quantized addition or subtraction as the kernels take it.
ByteSum byte_sum(const TensorType& a, const TensorType& b, const TensorType& result,
                 const ops::Bounds& bounds, bool subtract = false);

}  // namespace ulna::cpu
