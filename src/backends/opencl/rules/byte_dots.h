// Products of bytes, four to an instruction: the counterpart of kernels/byte_rows.cl.
#pragma once

#include "backends/opencl/executor.h"
#include "backends/opencl/rules/sums.h"

namespace ulna::opencl {

/// The first of the device's instructions that builds and gives the right sum. Some drivers' do neither. The
/// executor's mutex must be held.
std::optional<ByteDot> working_byte_dot(Executor& executor, const Device& device);

class ByteProduct {
 public:
  /// Nothing unless the device has an instruction for the node's operands.
  static std::optional<ByteProduct> of(const Lowering& lowering, const ir::Node& node,
                                       const WeightView& weights, Sums& sums);

  bool is_on_tensor_cores() const { return !dot_; }
  /// Defines the instruction, the weights and the zero points, for results in rows that `access` suits.
  void define(KernelWriter& kernel, Lowering& lowering, Access access, bool has_padding) const;

 private:
  ByteProduct(WeightView weights, std::optional<ByteDot> dot) : weights_(std::move(weights)), dot_(dot) {}

  Table offsets(Lowering& lowering) const;

  WeightView weights_;
  Tensor bias_;
  std::optional<ByteDot> dot_;
  /// The instruction takes x as signed or as unsigned bytes, which have this zero point.
  bool is_unsigned_ = false;
  std::int32_t x_zero_ = 0;
  /// Whether x is stored with the other sign.
  bool flips_ = false;
  /// The zero point of the weights as signed bytes.
  std::int32_t w_zero_ = 0;
};

}  // namespace ulna::opencl
