#include "formats/tflite/reader.h"

#include <set>

#include "abi/custom.h"
#include "core/arithmetic.h"
#include "core/limits.h"
#include "formats/tflite/converters.h"
#include "formats/tflite/tensors.h"
#include "ops/convert.h"

namespace ulna::tflite {
namespace {

Ints subgraphs_run_by(const schema::Operator& op) {
  if (const auto* options = op.options_as_If()) return {options->then_subgraph(), options->else_subgraph()};
  if (const auto* options = op.options_as_While())
    return {options->condition_subgraph(), options->body_subgraph()};
  if (const auto* options = op.more_options_as_Composite()) return {options->decomposition_subgraph()};
  return {};
}

/// A subgraph is read again for each call, so a small file can describe more operators than any memory holds.
std::int64_t count_operators(const File& file, std::int64_t subgraph, int depth,
                             std::map<std::int64_t, std::int64_t>& counts) {
  require_within(Limit::nesting, depth, "subgraphs nest {} deep", depth);
  const auto [known, is_new] = counts.emplace(subgraph, 0);
  if (!is_new) return known->second;
  const auto* operators = file.subgraph(subgraph).operators();
  std::int64_t count = length(operators);
  for (std::int64_t position = 0; position < length(operators); ++position) {
    for (const std::int64_t inner : subgraphs_run_by(item(operators, position, "operator")))
      count = checked_sum(count, count_operators(file, inner, depth + 1, counts));
  }
  require_within(Limit::nodes, count, "the model has at least {} nodes", count);
  return known->second = count;
}

/// Operators have no names, so one goes by that of its first output.
std::string node_name(const Frame& frame, const schema::Operator& op, std::int64_t position) {
  const std::string name =
      length(op.outputs()) > 0 ? string_of(frame.tensor(op.outputs()->Get(0)).name()) : "";
  // The converter joins the names of all that it has fused. The first is the last to be computed.
  return name.empty() ? text("#{}", position) : name.substr(0, name.find(';'));
}

/// Stands in for the outputs of an operator that is unsupported, so that the later ones can still be checked.
void bind_placeholders(Frame& frame, const schema::Operator& op) {
  for (const std::int64_t index : numbers(op.outputs())) {
    try {
      frame.bind(index,
                 {.value = frame.scope().graph.input("", frame.declared_type(index)), .is_guess = true});
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::unsupported) throw;
    }
  }
}

Refs convert_custom(const Operation& op) {
  const Reader& reader = op.frame().reader();
  const std::span<const std::byte> bytes = op.custom_options();
  const ir::Attribute options{"options",
                              std::string(reinterpret_cast<const char*>(bytes.data()), bytes.size())};
  Refs inputs;
  for (std::size_t i = 0; i < op.input_count(); ++i) inputs.push_back(op.optional_input(i));
  const auto outputs = static_cast<std::int64_t>(op.output_count());
  return op.graph().add_all(
      abi::Custom{reader.file().name_of(op.source()), {{options}}, outputs, reader.definer_of(op.source())},
      inputs);
}

void convert(Frame& frame, const schema::Operator& op, std::int64_t position) {
  const File& file = frame.reader().file();
  const ir::Origin origin{node_name(frame, op, position), file.name_of(op)};
  frame.scope().graph.begin_source_node(origin.name, origin.type);
  const Convert converter =
      frame.reader().definer_of(op) ? convert_custom : find_converter(file.code_of(op), origin.type);
  if (converter == nullptr) return bind_placeholders(frame, op);
  try {
    Operation operation(frame, op);
    operation.finish(converter(operation));
  } catch (const Error& error) {
    // An error from the graph names the node already, and one from the converter does not.
    const std::string label = text("node {}: ", origin);
    std::string_view reason = error.what();
    if (reason.starts_with(label)) reason.remove_prefix(label.size());
    if (error.kind() == ErrorKind::unsupported)
      frame.reader().note_unsupported(text("{}: {}", origin.type, reason), origin.name);
    // Once the model is refused, any other fault may lie in a placeholder, and must not end the list.
    if (!frame.reader().has_unsupported()) throw Error(error.kind(), label + std::string(reason));
    bind_placeholders(frame, op);
  }
}

class Call {
 public:
  Call(Ints& callers, std::int64_t subgraph) : callers_(callers) {
    require_supported(std::ranges::count(callers, subgraph) == 0, "subgraph {} calls itself", subgraph);
    require_within(Limit::nesting, std::ssize(callers), "subgraphs nest {} deep", callers.size());
    callers.push_back(subgraph);
  }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() { callers_.pop_back(); }

 private:
  Ints& callers_;
};

}  // namespace

std::string variable_name(std::int64_t subgraph, std::int64_t tensor) {
  return text("tensor {} of subgraph {}", tensor, subgraph);
}

abi::Library Reader::definer_of(const schema::Operator& op) const {
  return file_.code_of(op) == Builtin::CUSTOM ? abi::find_definer(plugins_, file_.name_of(op)) : nullptr;
}

Operands Reader::read(std::int64_t subgraph, const Operands& arguments, Scope& scope) {
  if (std::map<std::int64_t, std::int64_t> counts; callers_.empty())
    count_operators(file_, subgraph, 0, counts);
  const Call call(callers_, subgraph);
  const schema::Subgraph& source = file_.subgraph(subgraph);
  const Ints inputs = numbers(source.inputs());
  require(inputs.size() == arguments.size(), "subgraph {} takes {} inputs, but is given {}", subgraph,
          inputs.size(), arguments.size());
  Frame frame(*this, subgraph, scope);
  for (std::size_t i = 0; i < inputs.size(); ++i) frame.bind(inputs[i], arguments[i]);
  for (std::int64_t position = 0; position < length(source.operators()); ++position) {
    // Loops are read until their types settle, so the first count may be low.
    require_within(Limit::nodes, ++operators_read_, "the model has too many nodes");
    convert(frame, item(source.operators(), position, "operator"), position);
  }
  Operands outputs;
  for (const std::int64_t index : numbers(source.outputs())) outputs.push_back(frame.operand(index));
  return outputs;
}

void Reader::for_each_operator(std::int64_t subgraph,
                               FunctionRef<void(std::int64_t, const schema::Operator&)> visit) const {
  std::set<std::int64_t> found{subgraph};
  for (Ints waiting{subgraph}; !waiting.empty();) {
    const std::int64_t index = waiting.back();
    waiting.pop_back();
    const auto* operators = file_.subgraph(index).operators();
    for (std::int64_t position = 0; position < length(operators); ++position) {
      const schema::Operator& op = item(operators, position, "operator");
      visit(index, op);
      for (const std::int64_t next : subgraphs_run_by(op)) {
        if (found.insert(next).second) waiting.push_back(next);
      }
    }
  }
}

bool Reader::reads_variable_tensor(std::int64_t subgraph, const schema::Operator& op) const {
  return std::ranges::any_of(numbers(op.inputs()), [&](std::int64_t input) {
    return input >= 0 && item(file_.subgraph(subgraph).tensors(), input, "tensor").is_variable();
  });
}

bool Reader::changes_variables(std::int64_t subgraph) const {
  bool changes = false;
  for_each_operator(subgraph, [&](std::int64_t index, const schema::Operator& op) {
    changes |= file_.code_of(op) == Builtin::ASSIGN_VARIABLE || reads_variable_tensor(index, op);
  });
  return changes;
}

void Reader::note_unsupported(const std::string& what, const std::string& node) {
  unsupported_.emplace(what, node);
}

void Reader::throw_if_any_unsupported() const {
  if (unsupported_.empty()) return;
  std::string list;
  for (const auto& [what, node] : unsupported_) {
    list += node.empty() ? text("\n  {}", what) : text("\n  {} (first at node {})", what, node);
  }
  fail(ErrorKind::unsupported, "the model needs what Ulna does not support:{}", list);
}

Frame::Frame(Reader& reader, std::int64_t subgraph, Scope& scope)
    : reader_(reader),
      index_(subgraph),
      subgraph_(reader.file().subgraph(subgraph)),
      scope_(scope),
      operands_(length(subgraph_.tensors())) {}

TensorType Frame::declared_type(std::int64_t index) const {
  return tflite::declared_type(reader_.file(), subgraph_, tensor(index));
}

Operand Frame::operand(std::int64_t index) {
  const schema::Tensor& source = tensor(index);
  Operand& operand = operands_[index];
  if (operand.value || !operand.variable.empty()) return operand;
  const auto variable =
      source.is_variable() ? scope_.variables.find(variable_name(index_, index)) : scope_.variables.end();
  if (variable != scope_.variables.end()) return {variable->second};
  Tensor constant = constant_of(reader_.file(), subgraph_, source);
  require(static_cast<bool>(constant), "tensor '{}' is read before anything computes it",
          string_of(source.name()));
  operand.value = scope_.graph.constant(std::move(constant), string_of(source.name()));
  return operand;
}

void Frame::bind(std::int64_t index, Operand operand) {
  const schema::Tensor& source = tensor(index);
  if (ir::Ref& value = operand.value) {
    const ops::Encoding declared = ops::Encoding::of(declared_type(index));
    require(value.dtype() == declared.dtype, "tensor '{}' is declared as {}, but gets {}",
            string_of(source.name()), declared.dtype, value.type());
    value = ops::reinterpret(value, declared);
    if (scope_.graph.value(value.id()).name.empty()) scope_.graph.set_name(value, string_of(source.name()));
  }
  if (source.is_variable() && operand.value) {
    scope_.variables[variable_name(index_, index)] = operand.value;
  } else {
    operands_[index] = std::move(operand);
  }
}

}  // namespace ulna::tflite
