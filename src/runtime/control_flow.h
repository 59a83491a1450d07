#pragma once

#include "runtime/program.h"

namespace ulna::runtime {

/// Executes a Loop, or an If that cannot be inlined. The program takes the node's operands.
std::unique_ptr<const Program> make_control_flow(const ir::Node& node, const Environment& environment);

}  // namespace ulna::runtime
