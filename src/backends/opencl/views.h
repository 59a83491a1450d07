// Sees through the nodes that only rearrange a value, so that a kernel can step through what lies under them.
#pragma once

#include "backends/opencl/expression.h"

namespace ulna::opencl {

bool is_view(const ir::Node& node);

/// A value's elements are those of `base` at `view`.
struct ValueView {
  ir::ValueId base;
  Strided view;
  /// Those that were seen through.
  std::vector<const ir::Node*> nodes = {};
};

/// It stops at a value that is stored, or that strides cannot describe.
ValueView view_under(const Lowering& lowering, ir::ValueId value);

/// A value that lies in a buffer as rows of its last axis, which may be part of longer rows.
struct StoredRows {
  ir::ValueId buffer;
  Size start;
  Size pitch;
};

/// Nothing unless the value lies so, with rows that all start at a multiple of `alignment` elements.
std::optional<StoredRows> stored_rows(const Lowering& lowering, ir::ValueId value, std::int64_t alignment);

}  // namespace ulna::opencl
