#include "passes/pair_state.h"

#include "graph/copier.h"
#include "graph/internals.h"

namespace ulna::passes {
namespace {

/// The names that exporters give the output which carries an input on.
std::vector<std::string> successor_names(const std::string& input) {
  constexpr std::pair<std::string_view, std::string_view> prefixes[] = {
      {"past_key_values", "present"}, {"past", "present"}, {"in_", "out_"}, {"", "new_"}, {"", "next_"}};
  constexpr std::pair<std::string_view, std::string_view> suffixes[] = {
      {"_in", "_out"}, {"", "_out"}, {"", "_next"}, {"", "_new"}};
  std::vector<std::string> names;
  for (const auto& [from, to] : prefixes) {
    if (input.starts_with(from)) names.push_back(text("{}{}", to, input.substr(from.size())));
  }
  for (const auto& [from, to] : suffixes) {
    if (input.ends_with(from)) names.push_back(text("{}{}", input.substr(0, input.size() - from.size()), to));
  }
  // A signature of LiteRT's gives a cache the same name on both sides.
  if (input.find("cache") != std::string::npos) names.push_back(input);
  // A recurrent layer's last state is called after its n steps.
  if (input == "state") names.emplace_back("stateN");
  for (const std::string_view stem : {"h", "c"}) {
    if (input == stem || input == text("{}0", stem)) names.push_back(text("{}n", stem));
  }
  return names;
}

/// For each of the visible inputs, the position of the output that it is paired with.
class Pairing {
 public:
  explicit Pairing(const ir::Graph& graph)
      : inputs_(visible_inputs(graph)),
        outputs_(visible_outputs(graph)),
        successors(inputs_.size()),
        is_taken(outputs_.size()) {
    for (std::size_t i = 0; i < outputs_.size(); ++i) by_name_.emplace(outputs_[i].name, i);
  }

  void add(const std::string& input, const std::string& output) {
    const auto found = std::ranges::find(inputs_, input, &Port::name);
    require_argument(found != inputs_.end(), "state {}={}: the model has no input '{}'", input, output,
                     input);
    require_argument(by_name_.contains(output), "state {}={}: the model has no output '{}'", input, output,
                     output);
    add(found - inputs_.begin(), by_name_.at(output));
  }

  void add_by_names() {
    for (std::size_t input = 0; input < inputs_.size(); ++input) {
      for (const std::string& name : successor_names(inputs_[input].name)) {
        const auto found = by_name_.find(name);
        if (!successors[input] && found != by_name_.end() && !is_taken[found->second])
          add(input, found->second);
      }
    }
    require_argument(
        std::ranges::count(is_taken, true) > 0,
        "no input is named like the state of an output, as past_key_values.0.key is for present.0.key; "
        "name the pairs instead");
  }

 private:
  void add(std::size_t input, std::size_t output) {
    const auto& [name, type] = inputs_[input];
    const auto& [next_name, next_type] = outputs_[output];
    require_argument(!is_taken[output], "state {}={}: that output is in two pairs", name, next_name);
    require_argument(type.shape.has_rank(), "state {}={}: the model does not say what shape the input has",
                     name, next_name);
    require_argument(type.dtype == next_type.dtype && type.quantization == next_type.quantization &&
                         may_equal(type.shape, next_type.shape),
                     "state {}={}: the input is {}, but the output is {}", name, next_name, type, next_type);
    successors[input] = output;
    is_taken[output] = true;
  }

  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  std::map<std::string, std::size_t> by_name_;

 public:
  std::vector<std::optional<std::size_t>> successors;
  std::vector<bool> is_taken;
};

}  // namespace

ir::Graph pair_state(const ir::Graph& graph, const StateOptions& options) {
  Pairing pairing(graph);
  for (const auto& [input, output] : options.pairs) pairing.add(input, output);
  if (options.automatic) pairing.add_by_names();

  std::vector<std::size_t> inputs;
  std::vector<std::size_t> outputs;
  const auto is_paired = [&](std::size_t input) {
    return input < pairing.successors.size() && pairing.successors[input];
  };
  for (std::size_t i = 0; i < graph.inputs().size(); ++i) {
    if (!is_paired(i)) inputs.push_back(i);
  }
  for (std::size_t i = 0; i < graph.outputs().size(); ++i) {
    if (i >= pairing.is_taken.size() || !pairing.is_taken[i]) outputs.push_back(i);
  }
  ir::Graph result;
  result.source = graph.source;
  result.state = graph.state;
  for (std::size_t i = 0; i < graph.inputs().size(); ++i) {
    if (!is_paired(i)) continue;
    inputs.push_back(i);
    outputs.push_back(pairing.successors[i].value());
    result.state.emplace_back();
  }

  ir::Copier copier(graph, result);
  for (const std::size_t i : inputs) {
    const ir::Value& input = graph.value(graph.inputs()[i]);
    copier.bind(graph.inputs()[i], result.input(input.name, input.type));
  }
  for (const ir::Node& node : graph.nodes()) copier.copy_node(node);
  for (const std::size_t i : outputs)
    result.output(graph.outputs()[i].name, copier[graph.outputs()[i].value]);
  return result;
}

}  // namespace ulna::passes
