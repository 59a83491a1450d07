// Nested loops over tensors with strides, cut into blocks of rows for the kernels.
#pragma once

#include "backends/cpu/packing/packer.h"
#include "core/function_ref.h"

namespace ulna::cpu {

class Nest {
 public:
  static constexpr std::size_t most_tensors = 8;
  using Offsets = std::array<Size, most_tensors>;
  /// It is given the offsets of a block's first element, and its rows and columns.
  using Visitor = FunctionRef<void(const Offsets&, Size, Size)>;
  /// For threads, the whole is counted in this many equal shares. Most numbers of threads divide it.
  static constexpr Size shares = 960;

  Nest() = default;
  /// Loops over `shape`. Each tensor has a stride, in elements, for each axis. Axes merge where all allow it,
  /// except that with `keeps_last_axis` the columns are just that axis.
  Nest(const Shape& shape, std::span<const PerAxis> strides, bool keeps_last_axis = false);

  /// Columns are the innermost loop, and rows the one around it.
  Size column_stride(std::size_t tensor) const { return stride(0, tensor); }
  Size row_stride(std::size_t tensor) const { return stride(1, tensor); }
  Size elements() const { return count(0) * all_rows_; }
  bool is_one_row() const { return all_rows_ == 1; }
  /// If some outer loop steps through `tensor` one element at a time, makes that the loop over rows.
  bool try_make_rows_dense(std::size_t tensor);
  /// Swaps a short loop over rows with a longer one around it, so that there are fewer and larger blocks.
  void lengthen_rows();

  /// `rows` counts through all the loops but the innermost.
  void for_each_block(Interval rows, Interval columns, Visitor visit) const;
  /// The same, for a run of the elements in their order.
  void for_each_element_block(Interval elements, Visitor visit) const;
  /// The same, for some of the shares.
  void for_each_block(Interval own_shares, Visitor visit) const;

 private:
  std::size_t loops() const { return table_.size() / width_; }
  Size count(std::size_t loop) const { return table_[loop * width_]; }
  Size stride(std::size_t loop, std::size_t tensor) const { return table_[loop * width_ + 1 + tensor]; }

  /// Each loop's count and then its strides, innermost first. There are at least two loops.
  std::vector<Size> table_;
  std::size_t width_ = 1;
  Size all_rows_ = 1;
};

}  // namespace ulna::cpu
