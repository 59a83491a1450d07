#include "core/arithmetic.h"
#include "core/limits.h"
#include "passes/passes.h"

namespace ulna::passes {

void check_constants(const Graph& graph) {
  std::vector<bool> is_folded(graph.values().size());
  const auto is_known = [&](ir::ValueId value) {
    // Quantized weights are mostly used as they are.
    return value == ir::none || is_folded[value] ||
           (graph.value(value).constant && !graph.type(value).quantization);
  };
  std::int64_t bytes = 0;
  for (const ir::Node& node : graph.nodes()) {
    if (!std::ranges::all_of(node.inputs, is_known)) continue;
    for (const ir::ValueId output : node.outputs) {
      is_folded[output] = true;
      const TensorType& type = graph.type(output);
      if (type.shape.is_static()) bytes = checked_sum(bytes, static_cast<std::int64_t>(type.byte_size()));
    }
  }
  require_within(Limit::total_bytes, bytes, "the constants that the model computes take {} bytes", bytes);
}

}  // namespace ulna::passes
