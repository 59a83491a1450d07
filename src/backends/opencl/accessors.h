// The read_NAME and write_NAME functions through which templates reach their operands; see
// kernels/prelude.cl.
#pragma once

#include "backends/opencl/expression.h"

namespace ulna::opencl {

/// How many elements an accessor takes at a time. Unless they are always all there, and start at a multiple
/// of their number, it takes them one by one.
struct Access {
  int width = 1;
  bool is_aligned = true;

  /// For rows of this length.
  static Access rows(int width, Size length) { return {width, length.value % width == 0}; }
};

class KernelWriter : public Kernel {
 public:
  KernelWriter(Lowering& lowering, const ir::Node& node) : Kernel(lowering.ports), lowering_(lowering) {
    credit(node);
  }

  /// An operand that is left out reads as zeros.
  void reader(std::string_view name, ir::ValueId value, Access access = {});
  /// The same without regard to any quantization.
  void stored_reader(std::string_view name, ir::ValueId value, Access access = {});
  void reader(std::string_view name, const Table& table, Access access = {});
  /// read_NAME(place) for a place among four axes, to which the value broadcasts. It gives `width` elements
  /// along the last from a multiple of `width` on, with zeros past its end.
  void place_reader(std::string_view name, ir::ValueId value, int width);
  /// `value` is the node's own result. The accessor clamps it, and applies what is fused after it.
  void writer(std::string_view name, ir::ValueId value, Access access = {}, const ops::Bounds& bounds = {});
  /// NAME(index, floats) gives `width` elements of `to`, which elementwise nodes make of those of `from`.
  void converter(std::string_view name, ir::ValueId from, ir::ValueId to, int width);
  /// compute_NAME(index, count) computes and stores a value that has no kernel of its own.
  void computer(std::string_view name, ir::ValueId value, Access access);

 private:
  void define_reader(std::string_view name, std::string_view scalar, Access access,
                     FunctionRef<Lanes(Expression&, const Run&)> read);

  Lowering& lowering_;
};

/// The step that stores a value which is made by fusible nodes alone.
Step map_step(Lowering& lowering, const ir::Node& node);

}  // namespace ulna::opencl
