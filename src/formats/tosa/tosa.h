// Lowers a graph to TOSA 1.0, the operator set that Arm's NPU tools take.
#pragma once

#include "graph/graph.h"

namespace ulna::tosa {

/// Why the node cannot be lowered; empty if it can.
std::string refusal(const ir::Graph& graph, const ir::Node& node);

/// The content of a .tosa file, whose inputs and outputs have the graph's names. TOSA has neither u8 nor i64:
/// there the first is an i8 with the same bits, and the second an i32.
std::string write(const ir::Graph& graph);

/// The same, with inputs and outputs named by these functions of their positions.
std::string write_numbered(const ir::Graph& graph);
inline std::string input_name(std::size_t position) { return text("input_{}", position); }
inline std::string output_name(std::size_t position) { return text("output_{}", position); }

/// The element type that an input or output has in the file.
DType held_as(DType dtype);

}  // namespace ulna::tosa
