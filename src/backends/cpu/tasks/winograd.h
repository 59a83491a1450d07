#pragma once

#include <list>

#include "backends/cpu/packing/winograd_weights.h"
#include "backends/cpu/tasks/conv.h"
#include "backends/cpu/tasks/lazy.h"

namespace ulna::cpu {

/// The forms of Winograd's algorithm that suit a convolution. There are none unless its stride is 1.
class Winograd {
 public:
  Winograd(const Context& context, const ConvTask& task);

  /// What a plain GEMM would take for one output pixel.
  Size gemm_pixel_cycles() const;
  /// Null unless it is expected to be quicker at these sizes than a rival that takes so many cycles for a
  /// pixel.
  std::unique_ptr<WindowJob> try_reshape(const Operands& operands, const Geometry& geometry,
                                         Size rival) const;

 private:
  struct Tiling;
  struct Blocking;
  struct Scratch;
  class TileJob;

  struct Packed {
    PackedWeights filters;
    PackedWeights parameters;
  };
  struct Form {
    explicit Form(const WinogradLayout& layout) : layout(layout) {}

    WinogradLayout layout;
    Lazy<Packed> packed;
  };

  const ConvTask& task_;
  Packer packer_;
  /// How many multiply-adds a GEMM would do in each lane at once.
  Size gemm_products_per_word_ = 1;
  /// For a residual of bytes, which is added after the transform.
  ByteSum residual_sum_{};
  /// Smaller tiles first.
  std::list<Form> forms_;
};

}  // namespace ulna::cpu
