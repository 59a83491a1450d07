#include "formats/onnx/scope.h"

#include "core/limits.h"
#include "plugin/custom.h"

namespace ulna::onnx {
namespace {

/// A later opset may change what an operator means.
constexpr std::int64_t newest_opset = 29;

/// Adds every name that the graph or its subgraphs use but do not define.
void add_free_names(const GraphMessage& graph, std::set<std::string_view>& names) {
  std::set<std::string_view> used;
  for (const ValueMessage& output : graph.outputs) used.insert(output.name);
  for (const NodeMessage& node : graph.nodes) {
    used.insert(node.inputs.begin(), node.inputs.end());
    for (const AttributeMessage& attribute : node.attributes) {
      for (const GraphMessage& inner : attribute.graphs) add_free_names(inner, used);
    }
  }
  for (const ValueMessage& input : graph.inputs) used.erase(input.name);
  for (const TensorMessage& initializer : graph.initializers) used.erase(initializer.name);
  for (const NodeMessage& node : graph.nodes) {
    for (const std::string_view output : node.outputs) used.erase(output);
  }
  names.merge(used);
}

/// Indices of the nodes such that each follows those that it needs. ONNX asks for that order, but tools that
/// edit graphs do not always keep it.
std::vector<std::size_t> dependency_order(const std::vector<NodeMessage>& nodes) {
  std::unordered_map<std::string_view, std::size_t> makers;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    for (const std::string_view output : nodes[i].outputs) makers.emplace(output, i);
  }
  makers.erase("");
  enum class Visit : std::uint8_t { none, begun, done };
  std::vector<Visit> visits(nodes.size());
  std::vector<std::size_t> order;
  std::vector<std::size_t> pending;
  for (std::size_t i = nodes.size(); i-- > 0;) pending.push_back(i);
  while (!pending.empty()) {
    const std::size_t node = pending.back();
    if (visits[node] != Visit::none) {
      if (std::exchange(visits[node], Visit::done) == Visit::begun) order.push_back(node);
      pending.pop_back();
      continue;
    }
    visits[node] = Visit::begun;
    std::set<std::string_view> needed(nodes[node].inputs.begin(), nodes[node].inputs.end());
    for (const AttributeMessage& attribute : nodes[node].attributes) {
      for (const GraphMessage& inner : attribute.graphs) add_free_names(inner, needed);
    }
    for (const std::string_view name : needed) {
      const auto maker = makers.find(name);
      if (maker != makers.end() && visits[maker->second] == Visit::none) pending.push_back(maker->second);
    }
  }
  return order;
}

plugin::Attributes plain_attributes(const Node::Attributes& attributes) {
  plugin::Attributes plain;
  for (const auto& [name, given] : attributes) {
    require_supported(given->tensors.empty() && given->graphs.empty() && given->strings.size() <= 1,
                      "the attribute {}, which is neither numbers nor one string", name);
    ir::Attribute& attribute = plain.list.emplace_back(ir::Attribute{std::string(name), given->integers});
    if (!given->reals.empty()) attribute.value = given->reals;
    if (!given->strings.empty()) attribute.value = std::string(given->strings.front());
  }
  return plain;
}

}  // namespace

void Reading::throw_refusals() const {
  if (refusals.empty()) return;
  std::string lines;
  for (const auto& [reason, place] : refusals) lines += text("\n  {} (first at {})", reason, place);
  fail(ErrorKind::unsupported, "the model needs what Ulna does not support:{}", lines);
}

Scope::Scope(Reading& reading, ir::Graph& graph)
    : reading_(reading), graph_(graph), opsets_(&reading.model.opsets) {}

Scope::Scope(const Scope& outer, ir::Graph& graph)
    : reading_(outer.reading_),
      graph_(graph),
      outer_(&outer),
      opsets_(outer.opsets_),
      call_attributes_(outer.call_attributes_),
      depth_(outer.depth_ + 1) {
  require_within(Limit::nesting, depth_, "subgraphs and functions nest {} deep", depth_);
}

Ref Scope::find(std::string_view name) const {
  for (const Scope* scope = this; scope != nullptr; scope = scope->outer_) {
    if (const auto found = scope->values_.find(name); found != scope->values_.end()) return found->second;
  }
  fail(ErrorKind::invalid_model, "no input, initializer or earlier node gives '{}'", name);
}

Ref Scope::operator[](std::string_view name) const {
  const Ref value = name.empty() ? Ref() : find(name);
  return value && &value.graph() != &graph_ ? graph_.constant(value.constant(), std::string(name)) : value;
}

Ref Scope::stand_in(std::string reason, std::string place, Ref like) {
  reading_.refusals.emplace(std::move(reason), std::move(place));
  const bool has_rank = like && like.shape().has_rank();
  return graph_.input("", {like ? like.dtype() : DType::f32, open_shape(has_rank ? like.rank() : any)});
}

void Scope::declare_inputs(const GraphMessage& message) {
  std::set<std::string_view> initialized;
  for (const TensorMessage& initializer : message.initializers) initialized.insert(initializer.name);
  for (const ValueMessage& input : message.inputs) {
    if (initialized.contains(input.name)) continue;
    try {
      require_supported(input.container.empty(), "values of the type {}", input.container);
      values_[input.name] = graph_.input(std::string(input.name), {element_type(input.type), input.shape});
    } catch (const Error& error) {
      const std::string place = text("input '{}'", input.name);
      if (error.kind() != ErrorKind::unsupported) throw in_context(place, error);
      values_[input.name] = stand_in(error.what(), place);
    }
  }
}

Refs Scope::convert(const GraphMessage& message) {
  for (const TensorMessage& initializer : message.initializers) {
    try {
      values_.emplace(initializer.name,
                      graph_.constant(read_tensor(initializer), std::string(initializer.name)));
    } catch (const Error& error) {
      const std::string place = text("initializer '{}'", initializer.name);
      if (error.kind() != ErrorKind::unsupported) throw in_context(place, error);
      values_[initializer.name] = stand_in(error.what(), place);
    }
  }
  for (const std::size_t node : dependency_order(message.nodes)) convert_node(message.nodes[node]);
  Refs outputs;
  for (const ValueMessage& output : message.outputs) {
    if (!output.container.empty())
      stand_in(text("values of the type {}", output.container), text("output '{}'", output.name));
    outputs.push_back((*this)[output.name]);
  }
  return outputs;
}

Names Scope::captured_by(std::initializer_list<const GraphMessage*> subgraphs) const {
  std::set<std::string_view> used;
  for (const GraphMessage* subgraph : subgraphs) add_free_names(*subgraph, used);
  Names captured;
  for (const std::string_view name : used) {
    if (!name.empty() && find(name) && !find(name).is_constant()) captured.push_back(name);
  }
  return captured;
}

Refs Scope::convert_subgraph(const GraphMessage& message, ir::Graph& target, Inputs arguments,
                             const Names& captured) const {
  // Old files list initializers among the inputs, after the true ones.
  require(arguments.size() <= message.inputs.size(), "a subgraph takes {} inputs, but is given {}",
          message.inputs.size(), arguments.size());
  Scope inner(*this, target);
  for (const std::string_view name : captured)
    inner.values_[name] = target.input(std::string(name), find(name).type());
  --inner.depth_;  // The two scopes are one level.
  Scope own(inner, target);
  for (std::size_t i = 0; i < arguments.size(); ++i) own.values_[message.inputs[i].name] = arguments[i];
  return own.convert(message);
}

Node::Attributes Scope::attributes_of(const NodeMessage& message) const {
  Node::Attributes attributes;
  for (const AttributeMessage& attribute : message.attributes) {
    if (attribute.reference.empty()) {
      attributes[attribute.name] = &attribute;
    } else if (call_attributes_.contains(attribute.reference)) {
      attributes[attribute.name] = call_attributes_.at(attribute.reference);
    }
  }
  return attributes;
}

Refs Scope::call(const FunctionMessage& function, const NodeMessage& message, Inputs inputs) const {
  Scope body(*this, graph_);
  body.outer_ = nullptr;
  body.opsets_ = &function.opsets;
  body.call_attributes_ = attributes_of(message);
  for (const AttributeMessage& fallback : function.signature.attributes)
    body.call_attributes_.emplace(fallback.name, &fallback);
  for (std::size_t i = 0; i < function.signature.inputs.size(); ++i)
    body.values_[function.signature.inputs[i]] = inputs[i];
  for (const std::size_t node : dependency_order(function.nodes)) body.convert_node(function.nodes[node]);
  Refs outputs;
  for (const std::string_view name : function.signature.outputs) outputs.push_back(body[name]);
  return outputs;
}

Refs Scope::outputs_of(const NodeMessage& message, const std::string& type, Inputs inputs) {
  if (const FunctionMessage* function = reading_.model.function_for(message))
    return call(*function, message, inputs);
  if (plugin::Library definer = plugin::find_definer(reading_.plugins, type)) {
    return graph_.add_all(plugin::Custom{type, plain_attributes(attributes_of(message)),
                                         std::ssize(message.outputs), std::move(definer)},
                          inputs);
  }
  const Converter* converter = find_converter(type);
  require_supported(converter != nullptr, "the operator");
  require(opsets_->contains(message.domain), "the model does not say which version of '{}' it uses",
          message.domain.empty() ? "ai.onnx" : message.domain);
  const std::int64_t opset = opsets_->at(message.domain);
  if (opset > newest_opset) stand_in(text("opset {}", opset), text("a node of the type {}", type));
  Node node(*this, message, attributes_of(message), inputs, opset);
  const Refs outputs = converter->convert(node);
  require_supported(node.unread_attributes().empty(), "the attribute {}", join(node.unread_attributes()));
  for (std::size_t i = 0; i < node.output_count(); ++i)
    require_supported(!node.wants(i) || (i < outputs.size() && outputs[i]), "output {}", i);
  return outputs;
}

void Scope::convert_node(const NodeMessage& message) {
  // Loops are read until their types settle, and functions can be given subgraphs, so the first count may be
  // low.
  require_within(Limit::nodes, ++reading_.nodes_converted, "the model has too many nodes");
  const std::string type =
      message.domain.empty() ? std::string(message.type) : text("{}.{}", message.domain, message.type);
  const std::string name(message.name.empty() && !message.outputs.empty() ? message.outputs[0]
                                                                          : message.name);
  graph_.begin_source_node(name, type);
  Refs inputs;
  Refs outputs;
  try {
    for (const std::string_view input : message.inputs) inputs.push_back((*this)[input]);
    outputs = outputs_of(message, type, inputs);
  } catch (const Error& error) {
    const std::string place = text("node {} ({})", name, type);
    std::string_view reason = error.what();
    if (reason.starts_with(place + ": ")) reason.remove_prefix(place.size() + 2);
    const Ref like = Inputs(inputs)[0];
    if (error.kind() == ErrorKind::unsupported) {
      const std::string what =
          reason == "the operator" ? text("the operator {}", type) : text("{}: {}", type, reason);
      outputs.assign(message.outputs.size(), stand_in(what, text("node '{}'", name), like));
    } else if (error.kind() == ErrorKind::invalid_model && !reading_.refusals.empty()) {
      // The fault may lie in a stand-in, and the model is refused anyway.
      outputs.assign(message.outputs.size(), stand_in(reading_.refusals.begin()->first, "", like));
    } else {
      fail(error.kind(), "{}: {}", place, reason);
    }
  }
  for (std::size_t i = 0; i < std::min(outputs.size(), message.outputs.size()); ++i) {
    const std::string_view output = message.outputs[i];
    if (output.empty()) continue;
    values_[output] = outputs[i];
    if (outputs[i] && graph_.value(outputs[i].id()).name.empty())
      graph_.set_name(outputs[i], std::string(output));
  }
}

}  // namespace ulna::onnx
