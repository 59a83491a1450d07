// Reads weights out of a model's constants and lays them out in panels.
#pragma once

#include "backends/cpu/kernels/table.h"
#include "ops/conv.h"

namespace ulna::cpu {

/// A constant seen as a matrix with a column for each output channel and a row for each tap and input
/// channel.
class WeightMatrix {
 public:
  WeightMatrix(Tensor tensor, const ops::Filter& filter);
  /// The right side of a matmul: [depth, columns], or if `transposed` [columns, depth].
  WeightMatrix(Tensor tensor, bool transposed);

  Tensor tensor;
  Size outputs;
  Size inputs;
  Size taps;

  /// What `read` gives for quantized weights.
  enum class Values : std::uint8_t { real, stored };

  /// Writes `count` columns from `first` on, as rows that are `stride` floats apart, in the order tap, input.
  void read(const Kernels& kernels, Values values, Size first, Size count, float* rows, Size stride) const;
  /// Tells apart the matrices that one tensor can stand for.
  std::string key() const;

  std::int32_t zero_point(Size output) const;

 private:
  void read_run(Values values, Size position, std::span<float> run) const;

  Size output_stride_;
  Size input_stride_;
  Size tap_stride_;
};

/// Columns of a matrix that one call of a GEMM kernel covers.
struct Panel {
  Size first_column;
  Size columns;
  Size vectors;
  /// The vectors in all the panels before it.
  Size first_vector;
  Size group;
};

/// Cuts each group's columns into panels of nearly equal width, since a very narrow one would run slowly.
class Panels {
 public:
  Panels(const Kernels& kernels, Size columns, Size groups = 1);

  Size size() const { return groups_ * per_group_; }
  Panel operator[](Size index) const;
  /// All the columns, with each group's padded to whole vectors.
  Size padded_columns() const { return groups_ * group_vectors_ * lanes_; }
  Size widest() const { return (*this)[0].vectors * lanes_; }

 private:
  Size lanes_;
  Size groups_;
  Size group_columns_;
  Size group_vectors_;
  Size per_group_;
};

/// Packs one panel of a float matrix that is in memory: `depth` rows, or if `transposed`, `depth` columns.
void pack_panel(const Kernels& kernels, Rows matrix, bool transposed, Size depth, const Panel& panel,
                void* packed);

}  // namespace ulna::cpu
