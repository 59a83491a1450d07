#include "formats/tosa/tosa.h"

#include "formats/tosa/rules.h"
#include "passes/rewrite.h"

namespace ulna::tosa {
namespace {

const Rule& rule_for(const ir::Op& op) {
  for (const std::span<const Rule> rules :
       {elementwise_rules(), movement_rules(), product_rules(), reduction_rules(), resize_rules()}) {
    const auto found = std::ranges::find(rules, op.name(), &Rule::op);
    if (found != rules.end()) return *found;
  }
  fail(ErrorKind::unsupported, "{} has no lowering to TOSA", op.name());
}

/// Declares an input of the file, and gives it as it is held.
Term enter(Builder& builder, const std::string& name, const TensorType& type) {
  require_supported(bits_of(type.dtype) >= 8, "TOSA has no inputs of {}", type.dtype);
  const Term x = builder.input(name, held_as(type.dtype), type.shape);
  return type.dtype == DType::u8
             ? rescale(x, 0, {1}, {DType::i8, held_offset(type.dtype)}, {.input_unsigned = true})
             : x;
}

Term leave(const Term& x, DType dtype) {
  require_supported(bits_of(dtype) >= 8, "TOSA has no outputs of {}", dtype);
  return dtype == DType::u8 ? rescale(x, held_offset(dtype), {1}, {DType::i8}, {.output_unsigned = true}) : x;
}

void require_static(const ir::Graph& graph, const ir::Node& node) {
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i] == ir::none) continue;
    const ir::Value& operand = graph.value(node.inputs[i]);
    require_supported(
        operand.type.shape.is_static() && (operand.constant || !node.op.traits().deciding.contains(i)),
        "its shapes depend on data");
  }
}

/// Lists every node that cannot be lowered, not just the first.
void require_lowerable(const ir::Graph& graph, const std::vector<bool>& live) {
  std::vector<std::string> problems;
  for (std::size_t id = 0; id < live.size(); ++id) {
    const ir::Node& node = graph.nodes()[id];
    const std::string reason = live[id] ? refusal(graph, node) : "";
    if (reason.empty()) continue;
    // One node of the model may have become several.
    const std::string problem = text("\n  {}: {}", node.label(), reason);
    if (problems.empty() || problems.back() != problem) problems.push_back(problem);
  }
  require_supported(problems.empty(), "these nodes cannot be lowered to TOSA:{}", join(problems, ""));
}

std::string write_file(const ir::Graph& graph, const std::vector<bool>& live, bool numbered) {
  Builder builder;
  Terms terms;
  for (std::size_t i = 0; i < graph.inputs().size(); ++i) {
    const ir::Value& input = graph.value(graph.inputs()[i]);
    terms[graph.inputs()[i]] =
        enter(builder, numbered || input.name.empty() ? input_name(i) : input.name, input.type);
  }
  for (std::size_t id = 0; id < live.size(); ++id) {
    const ir::Node& node = graph.nodes()[id];
    if (live[id])
      terms[node.outputs.front()] = rule_for(node.op).lower(node.op, {graph, node, builder, terms});
  }
  for (std::size_t i = 0; i < graph.outputs().size(); ++i) {
    const auto& [name, id] = graph.outputs()[i];
    const ir::Value& output = graph.value(id);
    const Term held = output.constant ? builder.constant(held_elements(output.constant)) : terms.at(id);
    builder.output(numbered || name.empty() ? output_name(i) : name, leave(held, output.type.dtype));
  }
  return builder.finish();
}

}  // namespace

std::string refusal(const ir::Graph& graph, const ir::Node& node) {
  // Trying is the one answer that cannot drift from the lowering.
  try {
    const Rule& rule = rule_for(node.op);
    require_static(graph, node);
    Builder builder;
    Terms terms;
    for (const ir::ValueId id : node.inputs) {
      if (id != ir::none && !graph.value(id).constant) terms[id] = enter(builder, "x", graph.type(id));
    }
    const Site site(graph, node, builder, terms);
    builder.output("y", leave(rule.lower(node.op, site), site.result.dtype));
    return {};
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::unsupported) throw;
    return error.what();
  }
}

std::string write(const ir::Graph& graph) {
  const std::vector<bool> live = passes::live_nodes(graph);
  require_lowerable(graph, live);
  for (const Tensor& first : graph.state) {
    require_supported(std::ranges::count(read_real(first), 0.0) == first.shape().elements(),
                      "the model's state does not start at zero, which a TOSA file could not tell its user");
  }
  return write_file(graph, live, false);
}

std::string write_numbered(const ir::Graph& graph) {
  return write_file(graph, passes::live_nodes(graph), true);
}

}  // namespace ulna::tosa
