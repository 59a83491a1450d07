// Branches, loops, calls and resource variables.
#include "formats/tflite/converters.h"
#include "ops/control.h"
#include "ops/reshape.h"

namespace ulna::tflite {
namespace {

Operands operands_from(const Operation& op, std::size_t first) {
  Operands operands;
  for (std::size_t i = first; i < op.input_count(); ++i) operands.push_back(op.operand(i));
  return operands;
}

Refs set_outputs(const Operation& op, const Operands& outputs) {
  require(outputs.size() == op.output_count(), "it gives {} outputs, but the file lists {}", outputs.size(),
          op.output_count());
  for (std::size_t i = 0; i < outputs.size(); ++i) op.set_output(i, outputs[i]);
  return {};
}

Refs call(const Operation& op, std::int64_t subgraph, const Operands& arguments) {
  return set_outputs(op, op.frame().reader().read(subgraph, arguments, op.frame().scope()));
}

/// A subgraph's arguments followed by the variables, as one list: all that crosses into or out of it.
Operands with_variables(Operands operands, const Scope& names, const Scope& scope) {
  for (const auto& entry : names.variables) operands.push_back({scope.variables.at(entry.first)});
  return operands;
}

/// The inverse: sets the variables of `scope` from the end of the list, and gives the rest.
Operands without_variables(Operands operands, const Scope& names, Scope& scope) {
  const std::size_t count = operands.size() - names.variables.size();
  std::size_t next = count;
  for (const auto& entry : names.variables) scope.variables[entry.first] = operands[next++].value;
  operands.resize(count);
  return operands;
}

/// Handles and constants are built into a subgraph, where weights can then be packed, rather than passed to
/// it.
bool is_built_in(const Operand& operand) { return !operand.value || operand.value.is_constant(); }

Operand built_into(ir::Graph& graph, const Operand& operand) {
  return operand.value ? Operand{graph.constant(operand.value.constant())} : operand;
}

// ---- IF

ir::Subgraph read_branch(const Operation& op, std::int64_t subgraph, const Operands& passed,
                         bool gives_variables, bool keeps_shapes) {
  const Scope& outer = op.frame().scope();
  auto graph = std::make_shared<ir::Graph>();
  Operands inputs;
  for (const Operand& operand : passed) {
    if (is_built_in(operand)) {
      inputs.push_back(built_into(*graph, operand));
      continue;
    }
    TensorType type = operand.value.type();
    if (!keeps_shapes && type.shape.has_rank()) type.shape = open_shape(type.shape.rank());
    inputs.push_back({graph->input("", type)});
  }
  Scope scope{*graph};
  Operands outputs = op.frame().reader().read(subgraph, without_variables(inputs, outer, scope), scope);
  if (gives_variables) outputs = with_variables(std::move(outputs), outer, scope);
  for (const Operand& output : outputs) {
    require_supported(static_cast<bool>(output.value), "a branch that gives a handle on a variable");
    graph->output("", output.value);
  }
  return graph;
}

Refs branch(const Operation& op) {
  const auto& options = op.options<schema::If>();
  const Ref condition = op.input(0);
  const Operands arguments = operands_from(op, 1);
  if (const std::optional<double> known = condition.scalar()) {
    return call(op, *known != 0 ? options.then_subgraph() : options.else_subgraph(), arguments);
  }

  Scope& scope = op.frame().scope();
  const Reader& reader = op.frame().reader();
  const bool gives_variables =
      reader.changes_variables(options.then_subgraph()) || reader.changes_variables(options.else_subgraph());
  const Operands passed = with_variables(arguments, scope, scope);
  const auto read = [&](std::int64_t subgraph) {
    try {
      return read_branch(op, subgraph, passed, gives_variables, true);
    } catch (const Error& error) {
      // A branch may be invalid for shapes with which it is never taken.
      if (error.kind() != ErrorKind::invalid_model) throw;
      return read_branch(op, subgraph, passed, gives_variables, false);
    }
  };
  const ops::If choice{read(options.then_subgraph()), read(options.else_subgraph())};

  Refs inputs{condition};
  for (const Operand& operand : passed) {
    if (!is_built_in(operand)) inputs.push_back(operand.value);
  }
  Operands outputs;
  for (const Ref output : op.graph().add_all(choice, inputs)) outputs.push_back({output});
  return set_outputs(op, gives_variables ? without_variables(outputs, scope, scope) : outputs);
}

// ---- WHILE

/// One of a loop's arguments or variables.
struct LoopValue {
  Operand first;
  /// False if the body passes it on unchanged.
  bool is_carried;
  /// For a carried value, what its shape is in every turn.
  Shape shape;
};

std::vector<LoopValue> loop_values(const Operation& op, const Operands& operands) {
  const auto& options = op.options<schema::While>();
  const Reader& reader = op.frame().reader();
  const schema::Subgraph& body = reader.file().subgraph(options.body_subgraph());
  const Ints taken = numbers(body.inputs());
  const Ints given = numbers(body.outputs());
  require(taken.size() == op.input_count() && given.size() == taken.size(),
          "its body takes {} values and gives {}, but it has {}", taken.size(), given.size(),
          op.input_count());
  const bool changes_variables = reader.changes_variables(options.condition_subgraph()) ||
                                 reader.changes_variables(options.body_subgraph());
  std::vector<LoopValue> values;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const Ref value = operands[i].value;
    const bool is_carried = value && (i < taken.size() ? taken[i] != given[i] : changes_variables);
    values.push_back({operands[i], is_carried, is_carried ? value.shape() : Shape()});
  }
  return values;
}

Ref read_condition(const Operation& op, const Operands& arguments, Scope& scope) {
  const Operands outputs =
      op.frame().reader().read(op.options<schema::While>().condition_subgraph(), arguments, scope);
  require(outputs.size() == 1 && outputs[0].value, "its condition must give one value");
  return outputs[0].value;
}

/// The body followed by the condition. Null if a carried value's shape had to be opened, which calls for
/// another try.
ir::Subgraph read_turn(const Operation& op, std::vector<LoopValue>& values) {
  const Scope& outer = op.frame().scope();
  auto graph = std::make_shared<ir::Graph>();
  graph->input("turn", {DType::i64});
  Operands inputs(values.size());
  for (const bool carried : {true, false}) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      const auto& [first, is_carried, shape] = values[i];
      if (is_carried != carried) continue;
      if (is_carried) {
        inputs[i] = {graph->input("", ops::with_shape(first.value, shape))};
      } else {
        inputs[i] =
            is_built_in(first) ? built_into(*graph, first) : Operand{graph->input("", first.value.type())};
      }
    }
  }

  Scope scope{*graph};
  const std::int64_t body = op.options<schema::While>().body_subgraph();
  const Operands results = op.frame().reader().read(body, without_variables(inputs, outer, scope), scope);
  graph->output("go on", read_condition(op, results, scope));
  const Operands next = with_variables(results, outer, scope);
  bool shapes_hold = true;
  for (std::size_t i = 0; i < values.size(); ++i) {
    require_supported(next[i].variable == inputs[i].variable, "a loop that exchanges handles on variables");
    if (!values[i].is_carried) continue;
    graph->output("", next[i].value);
    const Shape opened = either(values[i].shape, next[i].value.shape());
    shapes_hold &= std::exchange(values[i].shape, opened) == opened;
  }
  return shapes_hold ? graph : nullptr;
}

Refs loop(const Operation& op) {
  Scope& scope = op.frame().scope();
  const Operands arguments = operands_from(op, 0);
  Refs inputs{Ref(), read_condition(op, arguments, scope)};
  Operands operands = with_variables(arguments, scope, scope);
  std::vector<LoopValue> values = loop_values(op, operands);
  ir::Subgraph turn;
  while (!turn) turn = read_turn(op, values);

  for (const LoopValue& value : values) {
    if (value.is_carried) inputs.push_back(value.first.value);
  }
  const std::int64_t carried = std::ssize(inputs) - 2;
  for (const LoopValue& value : values) {
    if (!value.is_carried && !is_built_in(value.first)) inputs.push_back(value.first.value);
  }
  const Refs last = op.graph().add_all(ops::Loop{turn, carried}, inputs);
  for (std::size_t i = 0, next = 0; i < values.size(); ++i) {
    if (values[i].is_carried) operands[i] = {last[next++]};
  }
  return set_outputs(op, without_variables(operands, scope, scope));
}

// ---- Calls and variables

/// A composite names an operator that some engines have a kernel for, and spells it out for the others.
Refs composite(const Operation& op) {
  return call(op, op.more_options<schema::Composite>().decomposition_subgraph(), operands_from(op, 0));
}

Refs variable_handle(const Operation& op) {
  const auto& options = op.options<schema::VarHandle>();
  op.set_output(0, {.variable = text("'{}/{}'", string_of(options.container()), string_of(options.name()))});
  return {};
}

std::string variable_of(const Operation& op) {
  std::string name = op.operand(0).variable;
  require(!name.empty(), "input 0 is not a handle on a variable");
  return name;
}

Refs read_variable(const Operation& op) {
  const auto& variables = op.frame().scope().variables;
  const auto variable = variables.find(variable_of(op));
  require_supported(variable != variables.end(), "variable {} is read before it has a value",
                    variable_of(op));
  return {variable->second};
}

Refs assign_variable(const Operation& op) {
  Ref& variable = op.frame().scope().variables[variable_of(op)];
  // Converters state a variable's quantization anew wherever it is used.
  variable = variable ? stored_like(op.input(1), variable) : op.input(1);
  return {};
}

}  // namespace

Converters control_flow_converters() {
  return {
      {Builtin::ASSIGN_VARIABLE, assign_variable},
      // It has been run by the time that the operators are read, to give the variables their first values.
      {Builtin::CALL_ONCE, [](const Operation&) { return Refs{}; }},
      {Builtin::IF, branch},
      {Builtin::READ_VARIABLE, read_variable},
      {Builtin::STABLEHLO_COMPOSITE, composite},
      {Builtin::VAR_HANDLE, variable_handle},
      {Builtin::WHILE, loop},
  };
}

}  // namespace ulna::tflite
