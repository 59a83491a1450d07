#include "backends/opencl/rules/recurrent.h"

#include "backends/opencl/rules/sums.h"
#include "ops/integer_lstm.h"

namespace ulna::opencl {
namespace {

using ops::IntegerLstm;
namespace at = ops::recurrent;

/// A work-group takes a sequence, with a work-item for each of its `rows` as far as they go.
std::vector<Tile> sequence_tiles(const Device& device, std::int64_t rows) {
  std::vector<Tile> tiles;
  for (std::int32_t size = 256; size > 0; size /= 2) {
    if (size <= device.most_group_size && size < 2 * rows) tiles.push_back({.group_x = size});
  }
  return tiles;
}

Tensor constant_operand(const Lowering& lowering, const ir::Node& node, std::size_t index) {
  return operand(node, index) == ir::none ? Tensor() : lowering.graph.value(node.inputs[index]).constant;
}

/// Defines a reader of a matrix as [depth, rows], and returns the stride between its rows.
std::int64_t matrix_reader(KernelWriter& kernel, Lowering& lowering, std::string_view name,
                           const Tensor& matrix, DType dtype) {
  if (!matrix) return 0;
  // The integer LSTM takes no notice of its weights' zero points.
  const WeightView weights =
      WeightView::of_matrix(is_float(dtype) ? matrix : matrix.view_as({dtype, matrix.shape()}), true);
  kernel.reader(name, pack_weights(lowering, weights, dtype));
  return packed_stride(weights.outputs);
}

void vector_reader(KernelWriter& kernel, Lowering& lowering, std::string_view name, const Tensor& vector) {
  const auto as_reals = [&] { return make_tensor({DType::f32, vector.shape()}, read_real(vector)); };
  kernel.reader(name, {vector ? lowering.shared({&vector, 1}, "reals", {DType::f32, vector.shape()}, as_reals)
                              : nullptr,
                       DType::f32});
}

void define_activation(KernelWriter& kernel, std::string_view name, const ops::Unary& function) {
  kernel.define_function("float", text("{}_activation", name), "float x",
                         text("  return {};\n", apply(function, "x")));
}

void define_bounds(KernelWriter& kernel, Lowering& lowering, std::string_view name,
                   const ops::Bounds& bounds) {
  Expression code(lowering, kernel);
  code.line("return " + code.bounded("x", bounds));
  kernel.define_function("float", text("bound_{}", name), "float x", code.body());
}

void define_recurrence(KernelWriter& kernel, Lowering& lowering, const ops::Recurrence& recurrence) {
  kernel.define_flags({{"REVERSE", recurrence.reverse}});
  define_activation(kernel, "gate", recurrence.gate_activation);
  define_activation(kernel, "candidate", recurrence.activation);
  define_bounds(kernel, lowering, "gate", recurrence.gate_bounds);
}

/// Every operand but the first must be a constant, unless it is one of the states.
std::string unless_constant(const ir::Graph& graph, const ir::Node& node,
                            std::initializer_list<std::size_t> states) {
  for (std::size_t i = 1; i < node.inputs.size(); ++i) {
    if (node.inputs[i] != ir::none && std::ranges::count(states, i) == 0 &&
        !graph.value(node.inputs[i]).constant)
      return "no kernel for a recurrent layer whose weights are not constants";
  }
  return "";
}

void define_output(KernelWriter& kernel, const ir::Node& node, std::size_t first_output) {
  kernel.reader("x", node.inputs[0]);
  kernel.reader("first_output", operand(node, first_output));
  kernel.writer("y", node.outputs[0]);
  kernel.writer("last_output", node.outputs[1]);
}

void define_state(KernelWriter& kernel, const ir::Node& node, std::size_t first_output,
                  std::size_t first_cell) {
  define_output(kernel, node, first_output);
  kernel.reader("first_cell", operand(node, first_cell));
  kernel.writer("last_cell", node.outputs[2]);
}

template <std::size_t... states>
std::string refuse_layer(const ir::Graph& graph, const ir::Node& node) {
  if (operand(node, at::lengths) != ir::none) return "no kernel for sequences of different lengths";
  for (const std::size_t state : {states...}) {
    if (operand(node, state) != ir::none && graph.type(node.inputs[state]).dtype != DType::f32)
      return "no kernel for a state that is not f32";
  }
  return unless_constant(graph, node, {states...});
}

Step lower_gru(Lowering& lowering, const ir::Node& node) {
  const ops::Gru& op = node.op.as<GruRecurrence>()->gru;
  const Sizes y = lowering.sizes(node.outputs[0]);
  const std::int64_t units = y[2].value;
  const Place scratch = lowering.add_scratch(sizeof(float) * y[1].value * 4 * units);
  return {sequence_tiles(lowering.device, 2 * units), [=, &lowering, &node, &op](const Tile& tile) {
            KernelWriter kernel(lowering, node);
            const auto constant = [&](std::size_t index) { return constant_operand(lowering, node, index); };
            const std::int64_t stride =
                matrix_reader(kernel, lowering, "recurrent", constant(at::recurrent_weights), DType::f32);
            kernel.define_sizes(
                {{"TIME", y[0]}, {"BATCH", y[1]}, {"UNITS", units}, {"RECURRENT_STRIDE", stride}});
            kernel.define_flags({{"RESET_AFTER", op.reset_after}});
            vector_reader(kernel, lowering, "bias", constant(at::bias));
            vector_reader(kernel, lowering, "recurrent_bias", constant(at::recurrent_bias));
            define_recurrence(kernel, lowering, op.recurrence);
            kernel.define("SCRATCH", kernel.pointer(scratch, "float", true));
            define_output(kernel, node, at::first_output);
            return std::move(kernel).finish({"gru"}, tile.group_x, y[1].value);
          }};
}

Step lower_lstm(Lowering& lowering, const ir::Node& node) {
  const ops::Lstm& op = node.op.as<LstmRecurrence>()->lstm;
  const Sizes y = lowering.sizes(node.outputs[0]);
  const std::int64_t units = lowering.type(node.outputs[2]).shape[1];
  const Place scratch = lowering.add_scratch(sizeof(float) * y[1].value * (6 * units + y[2].value));
  return {sequence_tiles(lowering.device, 4 * units), [=, &lowering, &node, &op](const Tile& tile) {
            KernelWriter kernel(lowering, node);
            const auto constant = [&](std::size_t index) { return constant_operand(lowering, node, index); };
            kernel.define_sizes(
                {{"TIME", y[0]},
                 {"BATCH", y[1]},
                 {"OUTPUTS", y[2].value},
                 {"UNITS", units},
                 {"RECURRENT_STRIDE",
                  matrix_reader(kernel, lowering, "recurrent", constant(at::recurrent_weights), DType::f32)},
                 {"PROJECTION_STRIDE",
                  matrix_reader(kernel, lowering, "projection", constant(at::projection), DType::f32)}});
            kernel.define_flags({{"HAS_PEEPHOLES", static_cast<bool>(constant(at::peepholes))},
                                 {"HAS_LAYER_NORM", static_cast<bool>(constant(at::layer_norm))},
                                 {"HAS_PROJECTION", static_cast<bool>(constant(at::projection))},
                                 {"ADMIT_IS_COUPLED", op.coupling == ops::Coupling::input_from_forget},
                                 {"KEEP_IS_COUPLED", op.coupling == ops::Coupling::forget_from_input}});
            for (const auto& [name, index] : {std::pair("bias", at::bias),
                                              {"peepholes", at::peepholes},
                                              {"layer_norm", at::layer_norm},
                                              {"projection_bias", at::projection_bias}})
              vector_reader(kernel, lowering, name, constant(index));
            define_recurrence(kernel, lowering, op.recurrence);
            define_activation(kernel, "output", op.output_activation);
            define_bounds(kernel, lowering, "cell", op.cell_bounds);
            define_bounds(kernel, lowering, "projection", op.projection_bounds);
            kernel.define("SCRATCH", kernel.pointer(scratch, "float", true));
            define_state(kernel, node, at::first_output, at::first_cell);
            return std::move(kernel).finish({"lstm"}, tile.group_x, y[1].value);
          }};
}

std::string refuse_integer_lstm(const ir::Graph& graph, const ir::Node& node) {
  return unless_constant(graph, node, {IntegerLstm::state, IntegerLstm::cell});
}

void define_multiplier(Kernel& kernel, const std::string& name,
                       const ops::fixed_point::Multiplier& multiplier) {
  kernel.define(name, text("((int2)({}, {}))", multiplier.fraction, multiplier.exponent));
}

Table activation_table(Lowering& lowering, std::string_view name, std::int64_t (*function)(std::int64_t, int),
                       int integer_bits) {
  const TensorType type{DType::i16, {65536}};
  const auto tabulate = [&] {
    Ints values;
    for (std::int64_t x = -32768; x < 32768; ++x) values.push_back(function(x, integer_bits));
    return make_tensor(type, values);
  };
  return {lowering.shared({}, text("{} of {} integer bits", name, integer_bits), type, tabulate), type.dtype};
}

void define_gates(KernelWriter& kernel, Lowering& lowering, const ir::Node& node) {
  const auto scale_of = [&](std::size_t index) {
    return operand(node, index) == ir::none ? 0.0F : lowering.type(node.inputs[index]).quantization.scale();
  };
  for (int gate = 0; gate < IntegerLstm::gates; ++gate) {
    const std::size_t norm = IntegerLstm::position(gate, IntegerLstm::norm_weights);
    const bool has_norm = operand(node, norm) != ir::none;
    constexpr float gate_scale = ops::IntegerLstmUnit::gate_scale;
    const float sum_scale =
        has_norm ? static_cast<float>(node.op.as<IntegerLstm>()->sum_scales[gate]) : gate_scale;
    kernel.define_flags({{text("HAS_NORM_{}", gate), has_norm}});
    kernel.stored_reader(text("norm_{}", gate), operand(node, norm));
    define_multiplier(kernel, text("NORM_SCALE_{}", gate),
                      ops::fixed_point::Multiplier(scale_of(norm) / gate_scale));
    const auto define_scale = [&](std::string_view name, IntegerLstm::GateOperand weights,
                                  IntegerLstm::Operand other) {
      const float ratio = scale_of(IntegerLstm::position(gate, weights)) * scale_of(other) / sum_scale;
      define_multiplier(kernel, text("{}_SCALE_{}", name, gate), ops::fixed_point::Multiplier(ratio));
    };
    define_scale("INPUT", IntegerLstm::input_weights, IntegerLstm::x);
    define_scale("STATE", IntegerLstm::state_weights, IntegerLstm::state);
    define_scale("PEEPHOLE", IntegerLstm::peephole, IntegerLstm::cell);
    for (const auto& [name, which] :
         {std::pair("input", IntegerLstm::input_weights), {"state", IntegerLstm::state_weights}})
      matrix_reader(kernel, lowering, text("{}_weights_{}", name, gate),
                    constant_operand(lowering, node, IntegerLstm::position(gate, which)), DType::i8);
    kernel.stored_reader(text("bias_{}", gate),
                         operand(node, IntegerLstm::position(gate, IntegerLstm::bias)));
    kernel.stored_reader(text("peephole_{}", gate),
                         operand(node, IntegerLstm::position(gate, IntegerLstm::peephole)));
  }
}

Step lower_integer_lstm(Lowering& lowering, const ir::Node& node) {
  const auto& op = *node.op.as<IntegerLstm>();
  const Sizes x = lowering.sizes(node.inputs[IntegerLstm::x]);
  const TensorType& state = lowering.type(node.inputs[IntegerLstm::state]);
  const TensorType& cell = lowering.type(node.inputs[IntegerLstm::cell]);
  const std::int64_t units = cell.shape[1];
  const Place scratch =
      lowering.add_scratch(sizeof(std::int32_t) * x[0].value * (6 * units + state.shape[1]));
  return {
      sequence_tiles(lowering.device, units), [=, &lowering, &node, &op](const Tile& tile) {
        using ops::IntegerLstmUnit;
        KernelWriter kernel(lowering, node);
        const IntegerLstmUnit unit(op, cell.quantization);
        const Tensor projection = constant_operand(lowering, node, IntegerLstm::projection);
        kernel.define_sizes(
            {{"TIME", x[1]},
             {"FEATURES", x[2].value},
             {"UNITS", units},
             {"OUTPUTS", state.shape[1]},
             {"UNITS_STRIDE", packed_stride(units)},
             {"PROJECTION_STRIDE", matrix_reader(kernel, lowering, "projection", projection, DType::i8)},
             {"PROJECTION_LIMIT", ops::clip_stored(32767, op.projection_clip, state.quantization.scale())},
             {"CELL_BITS", unit.cell_integer_bits()},
             {"CELL_ZERO", zero_point_of(cell)},
             {"LEAST_CELL", ops::clip_stored(-32768, op.cell_clip, cell.quantization.scale())},
             {"GREATEST_CELL", ops::clip_stored(32767, op.cell_clip, cell.quantization.scale())},
             {"HIDDEN_ZERO", op.hidden.zero_point()},
             {"STATE_ZERO", zero_point_of(state)}});
        kernel.define_flags({{"HAS_PROJECTION", static_cast<bool>(projection)},
                             {"ADMIT_IS_COUPLED",
                              operand(node, IntegerLstm::position(IntegerLstm::input_gate,
                                                                  IntegerLstm::input_weights)) == ir::none}});
        define_multiplier(kernel, "HIDDEN_SCALE", unit.hidden_multiplier());
        if (projection) {
          define_multiplier(kernel, "PROJECTION_SCALE",
                            ops::fixed_point::Multiplier(projection.quantization().scale() *
                                                         op.hidden.scale() / state.quantization.scale()));
        }
        kernel.stored_reader("projection_bias", operand(node, IntegerLstm::projection_bias));
        kernel.reader("sigmoid", activation_table(lowering, "sigmoid", ops::fixed_point::sigmoid,
                                                  IntegerLstmUnit::gate_integer_bits));
        kernel.reader("tanh", activation_table(lowering, "tanh", ops::fixed_point::tanh,
                                               IntegerLstmUnit::gate_integer_bits));
        kernel.reader("cell_tanh",
                      activation_table(lowering, "tanh", ops::fixed_point::tanh, unit.cell_integer_bits()));
        define_gates(kernel, lowering, node);
        kernel.define("SCRATCH", kernel.pointer(scratch, "int", true));
        define_state(kernel, node, IntegerLstm::state, IntegerLstm::cell);
        return std::move(kernel).finish({"integer_lstm"}, tile.group_x, x[0].value);
      }};
}

}  // namespace

ir::Types LstmRecurrence::infer(ir::Inputs in) const {
  const Shape& x = in[at::x].shape();
  const std::int64_t outputs = in[at::recurrent_weights].shape()[1];
  return {ops::with_shape(in[0], {x[0], x[1], outputs}), ops::with_shape(in[0], {x[1], outputs}),
          ops::with_shape(in[0], {x[1], x[2] / 4})};
}

ir::Types GruRecurrence::infer(ir::Inputs in) const {
  const Shape& x = in[at::x].shape();
  return {ops::with_shape(in[0], {x[0], x[1], x[2] / 3}), ops::with_shape(in[0], {x[1], x[2] / 3})};
}

std::span<const Rule> recurrent_rules() {
  static constexpr std::array rules{
      // `prepare` turns each layer into its recurrence.
      Rule{.op = ops::Gru::name, .refuse = refuse_layer<at::first_output>, .packs_weights = true},
      Rule{.op = GruRecurrence::name, .lower = lower_gru},
      Rule{.op = ops::Lstm::name,
           .refuse = refuse_layer<at::first_output, at::first_cell>,
           .packs_weights = true},
      Rule{.op = LstmRecurrence::name, .lower = lower_lstm},
      Rule{.op = IntegerLstm::name,
           .refuse = refuse_integer_lstm,
           .lower = lower_integer_lstm,
           .rereads = [](const ir::Graph&, const ir::Node&) -> std::int64_t { return 256; },
           .packs_weights = true},
  };
  return rules;
}

}  // namespace ulna::opencl
