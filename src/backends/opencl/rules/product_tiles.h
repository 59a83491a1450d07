// Chooses among the tiles of the three matrix products, by a model of where each would spend its time.
#pragma once

#include "backends/opencl/lowering.h"

namespace ulna::opencl {

struct ProductShape {
  std::int64_t batch;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t depth;
  /// Rows are gathered from a window, and perhaps element by element.
  bool has_window;
  bool is_gathered_singly;
  bool on_tensor_cores;
  std::int64_t sum_bytes;
  /// Of each element of the left operand, if it is computed as it is read.
  std::int64_t operand_cost;
  /// Each work-group first measures its rows, for a norm.
  bool measures_rows;
};

/// Those that the device can run, the most promising first.
std::vector<Tile> product_tiles(const Device& device, const ProductShape& shape);

}  // namespace ulna::opencl
