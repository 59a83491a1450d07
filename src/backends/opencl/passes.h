// What happens to a graph before its kernels are written.
#pragma once

#include "backends/opencl/lowering.h"

namespace ulna::opencl {

/// Rewrites the nodes whose kernels take only a simpler form of them. Inputs and outputs stay as they are.
ir::Graph prepare(const ir::Graph& given, const Device& device, const compiler::CompileContext& context);

/// Makes one product of those that multiply the same input by constants.
ir::Graph join_products(const ir::Graph& graph, compiler::WeightStore& weights);

/// A copy in which each live node is what `rule` gives for its new operands, or itself if that is nothing.
ir::Graph rewritten(const ir::Graph& graph, FunctionRef<ir::Refs(const ir::Node&, ir::Inputs)> rule);

/// Decides what is stored, and gives the nodes that get a kernel in the order in which those run.
std::vector<const ir::Node*> plan_fusion(Lowering& lowering);

/// For fp16: decides which of the stored values are halves and which products round their operands to halves.
/// Gives a note on each place from which values stay in fp32.
std::set<std::string> plan_halves(Lowering& lowering, const compiler::CompileContext& context);

}  // namespace ulna::opencl
