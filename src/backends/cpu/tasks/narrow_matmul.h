// Matrix products whose weights stay as narrow in memory as in their file.
#pragma once

#include "backends/cpu/packing/narrow_weights.h"
#include "backends/cpu/tasks/task.h"

namespace ulna::cpu {

/// Whether a MatMul with constant weights is such a product.
bool has_narrow_weights(const Context& context, const ir::Node& node);
/// For such a MatMul, or for a BlockMatMul.
NarrowWeights pack_narrow_weights(const Context& context, const ir::Node& node);
std::unique_ptr<Task> prepare_narrow_matmul(Context& context, const Fusion& fusion);

}  // namespace ulna::cpu
