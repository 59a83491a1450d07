// Reads the matrices that NarrowWeights packs, in either of the ways that a graph has them.
#pragma once

#include "backends/cpu/packing/packer.h"
#include "ops/blocks.h"

namespace ulna::cpu {

class NarrowSource {
 public:
  virtual ~NarrowSource() = default;

  /// Writes `count` columns from `first` on as the rows of a panel: words of codes, or halves. There is room
  /// for whole units of the depth, and it is zeroed.
  virtual void read_rows(Size first, Size count, MutableRows rows) const = 0;
  /// Each span has an entry for each block of the source. The zero points are those of unsigned codes.
  virtual void read_parameters(Size column, std::span<float> scales, std::span<float> zero_points) const = 0;

  Narrow format{};
  Size depth = 0;
  Size columns = 0;
  /// How many of a column's weights share a scale.
  Size block_depth = 0;
  /// The constants that are read, and what tells apart the matrices that they can stand for.
  std::vector<Tensor> tensors;
  std::string key;
};

/// Nothing if the matrix is of another type, or its scales do not lie along its columns.
std::optional<Narrow> narrow_format_of(const WeightView& matrix);
/// The halves that hold every element of a matrix of f32 exactly, if there are any.
std::optional<Narrow> exact_halves_of(const Packer& packer, const Tensor& matrix);
/// Whether that type holds all these values exactly.
bool holds(const Kernels& kernels, Real type, std::span<const float> values);
/// Blocks must be whole units of a panel, unless there is only one.
inline bool suits_panels(Size block_depth, Size depth) {
  return block_depth % narrow_unit == 0 || block_depth >= depth;
}

/// The arguments must outlive the result.
std::unique_ptr<NarrowSource> narrow_source(const Kernels& kernels, const WeightView& matrix, Narrow format);
std::unique_ptr<NarrowSource> narrow_source(const Kernels& kernels, const ops::BlockedMatrix& matrix);

}  // namespace ulna::cpu
