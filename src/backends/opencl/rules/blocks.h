// Weights that are quantized in blocks. They stay as narrow on the device as in the file.
#pragma once

#include "backends/opencl/rules/sums.h"
#include "ops/blocks.h"

namespace ulna::opencl {

/// The matrix of a BlockMatMul or a BlockGather. Each table has a column for each of the matrix's rows.
struct BlockTables {
  BlockTables(Lowering& lowering, const ir::Node& node, const ops::BlockFormat& format);

  /// Defines what kernels/weights.cl needs.
  void define(KernelWriter& kernel) const;

  ops::BlockFormat format;
  std::int64_t rows;
  /// A word for every four codes.
  Table codes;
  /// A number for each block. Without a table of zero points, they are all `zero_point`.
  Table scales;
  Table zero_points = {};
  float zero_point = 0;
};

}  // namespace ulna::opencl
