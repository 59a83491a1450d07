// The right side of a matrix product in panels that are as narrow as its file: codes of 2, 4 or 8 bits with
// their scales, or halves.
#pragma once

#include "backends/cpu/packing/packer.h"
#include "ops/blocks.h"

namespace ulna::cpu {

class NarrowSource;

class NarrowWeights {
 public:
  /// `meets_bytes` says that the left side will be rounded to bytes. The codes of a BlockedMatrix must be u8.
  NarrowWeights(const Packer& packer, const WeightView& matrix, Narrow format, bool meets_bytes);
  NarrowWeights(const Packer& packer, const ops::BlockedMatrix& matrix, bool meets_bytes);

  /// An index into the arrays of kernels.
  int format() const { return static_cast<int>(format_); }
  bool has_codes() const { return format() < code_formats; }
  bool meets_bytes() const { return meets_bytes_; }
  Size depth() const { return depth_; }
  Size padded_depth() const { return layout_.blocks * layout_.block_depth; }
  Size columns() const { return columns_; }
  /// The columns in a panel.
  Size width() const { return width_; }
  Size panels() const;
  Size panel_size() const { return layout_.blocks * layout_.block_size; }
  /// The panels from this one on.
  NarrowPanels from(Size panel) const;

  /// Writes one column as floats. `scratch` must hold a panel of those.
  void read_column(Size column, float* values, float* scratch) const;

 private:
  NarrowWeights(const Packer& packer, const NarrowSource& source, bool meets_bytes);
  void choose_parameters(const Packer& packer, const NarrowSource& source);
  void pack_panel(const NarrowSource& source, Size panel, std::byte* packed) const;

  const Kernels& kernels_;
  Narrow format_;
  bool meets_bytes_;
  Size depth_;
  Size columns_;
  Size width_;
  NarrowPanels layout_{};
  PackedWeights packed_;
};

}  // namespace ulna::cpu
