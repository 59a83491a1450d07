#pragma once

#include "backends/cpu/lowering.h"

namespace ulna::cpu {

/// For a Binary node that no vector kernel covers.
bool has_binary_loop(const ir::Graph& graph, const ir::Node& node);
void lower_binary_loop(Lowering& lowering, const Fusion& fusion);

}  // namespace ulna::cpu
