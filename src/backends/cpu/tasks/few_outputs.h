// A convolution of floats with so few output channels that they would leave most lanes of a GEMM unused, as
// the last layer of a generator does. The taps along the width become further columns of the product, and
// each output is a sum of those, from neighbouring pixels.
#pragma once

#include "backends/cpu/tasks/conv.h"
#include "backends/cpu/tasks/lazy.h"

namespace ulna::cpu {

class FewOutputs {
 public:
  /// It takes on no residual.
  static bool suits(const Context& context, const ir::Node& node, const WeightView& weights);

  FewOutputs(const Packer& packer, const ConvTask& task) : packer_(packer), task_(task) {}

  /// A rough figure for one output pixel.
  Size pixel_cycles() const;
  /// If the image has been stood on end, its taps run down.
  std::unique_ptr<WindowJob> reshape(const Operands& operands, const Geometry& geometry,
                                     bool stands_on_end) const;

 private:
  class TapJob;

  Product product_by_taps() const;

  Packer packer_;
  const ConvTask& task_;
  Lazy<Gemm> gemm_;
};

}  // namespace ulna::cpu
