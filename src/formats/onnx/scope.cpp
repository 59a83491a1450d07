#include "formats/onnx/scope.h"

#include "abi/custom.h"
#include "core/limits.h"
#include "formats/onnx/formulas.h"
#include "formats/onnx/names.h"

namespace ulna::onnx {
namespace {

/// A later opset may change what an operator means.
constexpr std::int64_t newest_opset = 29;

/// Subgraphs and functions receive `Scope::draw_index` under this name, which no exporter writes.
constexpr std::string_view draw_index_name = "(the index of the random draw)";

std::string type_of(const NodeMessage& message) {
  return message.domain.empty() ? std::string(message.type) : text("{}.{}", message.domain, message.type);
}

std::string name_of(const NodeMessage& message) {
  return std::string(message.name.empty() && !message.outputs.empty() ? message.outputs[0] : message.name);
}

Values as_values(const Refs& tensors) { return {tensors.begin(), tensors.end()}; }

abi::Attributes plain_attributes(const Node::Attributes& attributes) {
  abi::Attributes plain;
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

const Value* Scope::look_up(std::string_view name) const {
  for (const Scope* scope = this; scope != nullptr; scope = scope->outer_) {
    if (const auto found = scope->values_.find(name); found != scope->values_.end()) return &found->second;
  }
  return nullptr;
}

const Value& Scope::find(std::string_view name) const {
  const Value* value = look_up(name);
  if (value == nullptr)
    fail(ErrorKind::invalid_model, "no input, initializer or earlier node gives '{}'", name);
  return *value;
}

std::int64_t Scope::opset_of(std::string_view domain) const {
  for (const Opsets* opsets : {opsets_, &reading_.model.opsets}) {
    if (opsets->contains(domain)) return opsets->at(domain);
  }
  // ONNX Runtime's own domain has only one version, and its tools do not always import it.
  require(domain == "com.microsoft", "the model does not say which version of '{}' it uses",
          domain.empty() ? "ai.onnx" : domain);
  return 1;
}

Value Scope::operator[](std::string_view name) const {
  Value value = name.empty() ? Value() : find(name);
  for (Ref& part : value.parts()) {
    if (&part.graph() != &graph_) part = graph_.constant(part.constant(), std::string(name));
  }
  return value;
}

Ref Scope::made_up_value(Ref like) {
  const bool has_rank = like && like.shape().has_rank();
  return graph_.input("", {like ? like.dtype() : DType::f32, open_shape(has_rank ? like.rank() : any)});
}

Ref Scope::stand_in(std::string reason, std::string place) {
  reading_.refusals.emplace(std::move(reason), std::move(place));
  return made_up_value();
}

bool Scope::may_read_guesses(const NodeMessage& message) const {
  if (reading_.refusals.empty()) return false;
  // Guesses are not traced into subgraphs and functions, or out of them.
  const auto has_graph = [](const AttributeMessage& attribute) { return !attribute.graphs.empty(); };
  return depth_ > 0 || reading_.model.function_for(message) != nullptr ||
         std::ranges::any_of(message.attributes, has_graph) ||
         std::ranges::any_of(message.inputs,
                             [&](std::string_view name) { return !name.empty() && guesses_.contains(name); });
}

void Scope::note_operators_inside(const NodeMessage& message) {
  for (const AttributeMessage& attribute : message.attributes) {
    for (const GraphMessage& graph : attribute.graphs) {
      for (const NodeMessage& inner : graph.nodes) {
        const std::string type = type_of(inner);
        if (find_converter(type) == nullptr && reading_.model.function_for(inner) == nullptr &&
            !abi::find_definer(reading_.plugins, type)) {
          reading_.refusals.emplace(text("the operator {}", type), text("node '{}'", name_of(inner)));
        }
        note_operators_inside(inner);
      }
    }
  }
}

Ref Scope::count_runs() {
  const Tensor none_yet({1}, Ints{0});
  graph_.state.push_back(none_yet);
  const Ref runs = graph_.input("runs", none_yet.type());
  values_[draw_index_name] = runs;
  return runs + 1;
}

Ref Scope::draw_index() {
  reading_.has_seeds = true;
  // Until the first seed is met, nothing counts the runs. The model is then read again.
  return look_up(draw_index_name) != nullptr ? find(draw_index_name).tensor : integer_list(graph_, {0});
}

void Scope::declare_inputs(const GraphMessage& message, const LoadOptions& options) {
  std::set<std::string_view> initialized;
  for (const TensorMessage& initializer : message.initializers) initialized.insert(initializer.name);
  for (const std::string& name : options.overridden) initialized.erase(name);
  for (const ValueMessage& input : message.inputs) {
    if (initialized.contains(input.name)) continue;
    require(!values_.contains(input.name), "'{}' is defined twice", input.name);
    try {
      require_supported(input.container.empty(), "inputs and outputs of the type {}", input.container);
      const Shape shape = formats::input_shape(options, graph_.inputs().size(), input.shape);
      values_[input.name] = graph_.input(std::string(input.name), {element_type(input.type), shape});
    } catch (const Error& error) {
      const std::string place = text("input '{}'", input.name);
      if (error.kind() != ErrorKind::unsupported) throw in_context(place, error);
      values_[input.name] = stand_in(error.what(), place);
      guesses_.insert(input.name);
    }
  }
}

Values Scope::convert(const GraphMessage& message) {
  Given given;
  for (const ValueMessage& input : message.inputs) given.inputs.insert(input.name);
  // Backwards, so that the last of several initializers of one name counts.
  for (const TensorMessage& initializer : message.initializers | std::views::reverse) {
    given.initializers.insert(initializer.name);
    try {
      values_.emplace(initializer.name,
                      graph_.constant(read_tensor(initializer), std::string(initializer.name)));
    } catch (const Error& error) {
      const std::string place = text("initializer '{}'", initializer.name);
      if (error.kind() != ErrorKind::unsupported) throw in_context(place, error);
      values_[initializer.name] = stand_in(error.what(), place);
      guesses_.insert(initializer.name);
    }
  }
  for (const std::size_t node : dependency_order(message.nodes, given)) convert_node(message.nodes[node]);
  Values outputs;
  for (const ValueMessage& output : message.outputs) outputs.push_back((*this)[output.name]);
  return outputs;
}

Refs Scope::convert_main(const GraphMessage& message) {
  Refs outputs;
  for (const Value& value : convert(message)) {
    const ValueMessage& output = message.outputs[outputs.size()];
    const std::string_view container = value.sequence ? "sequence" : output.container;
    outputs.push_back(container.empty() ? value.tensor
                                        : stand_in(text("inputs and outputs of the type {}", container),
                                                   text("output '{}'", output.name)));
  }
  return outputs;
}

Names Scope::captured_by(std::initializer_list<const GraphMessage*> subgraphs) const {
  std::set<std::string_view> used;
  for (const GraphMessage* subgraph : subgraphs) add_free_names(*subgraph, used);
  if (look_up(draw_index_name) != nullptr) used.insert(draw_index_name);
  Names captured;
  for (const std::string_view name : used) {
    if (!name.empty() && !std::ranges::all_of(find(name).parts(), &Ref::is_constant))
      captured.push_back(name);
  }
  return captured;
}

Refs Scope::operands_for(const Names& captured) const {
  Refs operands;
  for (const std::string_view name : captured)
    std::ranges::remove_copy_if(find(name).parts(), std::back_inserter(operands), &Ref::is_constant);
  return operands;
}

Values Scope::convert_subgraph(const GraphMessage& message, ir::Graph& target, const Values& arguments,
                               const Names& captured, Ref turn) const {
  // Old files list initializers among the inputs, after the true ones.
  require(arguments.size() <= message.inputs.size(), "a subgraph takes {} inputs, but is given {}",
          message.inputs.size(), arguments.size());
  Scope inner(*this, target);
  for (const std::string_view name : captured) {
    for (Ref& part : (inner.values_[name] = find(name)).parts()) {
      if (!part.is_constant()) part = target.input(std::string(name), part.type());
    }
  }
  if (turn && inner.values_.contains(draw_index_name))
    inner.values_[draw_index_name] = concat({inner[draw_index_name].tensor, reshape(turn, {1})}, 0);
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

Values Scope::call(const FunctionMessage& function, const NodeMessage& message,
                   ir::Operands<Value> inputs) const {
  Scope body(*this, graph_);
  body.outer_ = nullptr;
  body.opsets_ = &function.opsets;
  body.call_attributes_ = attributes_of(message);
  for (const AttributeMessage& fallback : function.signature.attributes)
    body.call_attributes_.emplace(fallback.name, &fallback);
  for (std::size_t i = 0; i < function.signature.inputs.size(); ++i)
    body.values_[function.signature.inputs[i]] = inputs[i];
  if (const Value* index = look_up(draw_index_name)) body.values_[draw_index_name] = *index;
  const Given given{{function.signature.inputs.begin(), function.signature.inputs.end()}, {}};
  for (const std::size_t node : dependency_order(function.nodes, given))
    body.convert_node(function.nodes[node]);
  Values outputs;
  for (const std::string_view name : function.signature.outputs) outputs.push_back(body[name]);
  return outputs;
}

Values Scope::outputs_of(const NodeMessage& message, const std::string& type, ir::Operands<Value> values) {
  if (const FunctionMessage* function = reading_.model.function_for(message))
    return call(*function, message, values);
  abi::Library definer = abi::find_definer(reading_.plugins, type);
  const Converter* converter = definer ? nullptr : find_converter(type);
  if (!definer && converter == nullptr) throw Refusal("the operator");
  const bool takes_sequences = converter != nullptr && converter->convert_values != nullptr;
  Refs inputs;
  for (const Value& value : values) {
    require(takes_sequences || !value.sequence, "input {} cannot be a sequence", inputs.size());
    inputs.push_back(value.tensor);
  }
  if (definer) {
    return as_values(graph_.add_all(abi::Custom{type, plain_attributes(attributes_of(message)),
                                                std::ssize(message.outputs), std::move(definer)},
                                    inputs));
  }
  const std::int64_t opset = opset_of(message.domain);
  if (opset > newest_opset) stand_in(text("opset {}", opset), text("a node of the type {}", type));
  Node node(*this, message, attributes_of(message), values, inputs, opset);
  Values outputs = takes_sequences ? converter->convert_values(node) : as_values(converter->convert(node));
  if (!node.unread_attributes().empty()) throw Refusal("the attribute {}", join(node.unread_attributes()));
  for (std::size_t i = 0; i < node.output_count(); ++i) {
    if (node.wants(i) && (i >= outputs.size() || (!outputs[i].tensor && !outputs[i].sequence)))
      throw Refusal("output {}", i);
  }
  return outputs;
}

void Scope::convert_node(const NodeMessage& message) {
  // Loops are read until their types settle, and functions can be given subgraphs, so the first count may be
  // low.
  require_within(Limit::nodes, ++reading_.nodes_converted, "the model has too many nodes");
  const std::string type = type_of(message);
  const std::string name = name_of(message);
  graph_.begin_source_node(name, type);
  Values inputs;
  Values outputs;
  try {
    for (const std::string_view input : message.inputs) inputs.push_back((*this)[input]);
    outputs = outputs_of(message, type, inputs);
  } catch (const Error& error) {
    const std::string place = text("node {} ({})", name, type);
    std::string_view reason = error.what();
    if (reason.starts_with(place + ": ")) reason.remove_prefix(place.size() + 2);
    const bool is_certain = dynamic_cast<const Refusal*>(&error) != nullptr || !may_read_guesses(message);
    if (error.kind() == ErrorKind::unsupported && is_certain) {
      const std::string what =
          reason == "the operator" ? text("the operator {}", type) : text("{}: {}", type, reason);
      reading_.refusals.emplace(what, text("node '{}'", name));
    }
    // Once the model is refused, any other fault may lie in a guess, and must not hide the refusal.
    if (reading_.refusals.empty()) fail(error.kind(), "{}: {}", place, reason);
    note_operators_inside(message);
    outputs.assign(message.outputs.size(), made_up_value(inputs.empty() ? Ref() : inputs[0].tensor));
    guesses_.insert(message.outputs.begin(), message.outputs.end());
  }
  if (may_read_guesses(message)) guesses_.insert(message.outputs.begin(), message.outputs.end());
  for (std::size_t i = 0; i < std::min(outputs.size(), message.outputs.size()); ++i) {
    const std::string_view output = message.outputs[i];
    if (output.empty()) continue;
    values_[output] = outputs[i];
    const Ref tensor = outputs[i].tensor;
    if (tensor && graph_.value(tensor.id()).name.empty()) graph_.set_name(tensor, std::string(output));
  }
}

}  // namespace ulna::onnx
