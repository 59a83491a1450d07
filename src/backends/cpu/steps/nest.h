// Nested loops over tensors with strides, cut into blocks of rows for the kernels and shared among threads.
#pragma once

#include "backends/cpu/lowering.h"
#include "core/function_ref.h"

namespace ulna::cpu {

class Nest {
 public:
  static constexpr std::size_t most_tensors = 4;
  using Offsets = std::array<Size, most_tensors>;

  /// Loops over `shape`. Each tensor has a stride, in elements, for each axis. Axes merge where all allow it.
  Nest(const Shape& shape, std::span<const PerAxis> strides);
  /// One loop, over dense tensors.
  explicit Nest(Size count);

  /// Of the innermost loop and the one around it.
  Size column_stride(std::size_t tensor) const { return loops_[0].strides[tensor]; }
  Size row_stride(std::size_t tensor) const { return loops_[1].strides[tensor]; }
  /// If some outer loop steps through `tensor` one element at a time, makes that the loop over rows.
  bool try_make_rows_dense(std::size_t tensor);

  /// Decides the threads and the blocks, given roughly what 64 elements cost. Call it last.
  void share(const Lowering& lowering, Size cycles_per_64);
  /// `visit(offsets, rows, columns)`, with offsets in elements.
  void for_each_block(FunctionRef<void(const Offsets&, Size, Size)> visit) const;

 private:
  struct Loop {
    Size count = 1;
    Offsets strides{};
  };

  /// Innermost first.
  std::array<Loop, Shape::max_rank> loops_{};
  Size outer_ = 1;
  Size row_pieces_ = 1;
  Size column_pieces_ = 1;
  int threads_ = 1;
};

}  // namespace ulna::cpu
