// The integer LSTM: exact sums from the matrix product, and activations from tables. The products with the
// input are made for many time steps at once.
#include "ops/integer_lstm.h"

#include <cstring>

#include "backends/cpu/layers/gemm.h"
#include "backends/cpu/steps/rules.h"
#include "core/arithmetic.h"

namespace ulna::cpu {
namespace {

using Op = ops::IntegerLstm;
using ops::fixed_point::saturate;
constexpr int gates = Op::gates;

std::string refuse_integer_lstm(const ir::Graph& graph, const ir::Node& node) {
  const std::vector<Tensor> constants = graph.constants_of(node);
  const auto is_given = [&](std::size_t position) { return Fusion{&node}.input(position) != ir::none; };
  for (int gate = 0; gate < gates; ++gate) {
    if (is_given(Op::projection) || !is_given(Op::position(gate, Op::input_weights)) ||
        is_given(Op::position(gate, Op::peephole)) || is_given(Op::position(gate, Op::norm_weights))) {
      return "no kernel for an integer LSTM with peepholes, projection, layer norm or coupled gates";
    }
    for (const Op::GateOperand operand : {Op::input_weights, Op::state_weights, Op::bias}) {
      if (!is_given(Op::position(gate, operand))) continue;
      const Tensor& constant = constants[Op::position(gate, operand)];
      if (!constant) return "the weights or the bias are not constant";
      if (operand != Op::bias && (constant.quantization().zero_point() != 0 || constant.shape()[1] > 1 << 15))
        return "no kernel for weights with a zero point, or whose sums might overflow";
    }
  }
  return "";
}

/// A fixed-point activation of every short.
class Table {
 public:
  Table(Lowering& lowering, std::string_view name, std::int64_t (*function)(std::int64_t, int),
        int integer_bits)
      : entries_(
            lowering.weights.get({}, text("{} {}", name, integer_bits), 2 << 16, [&](std::byte* entries) {
              for (std::int64_t x = -32768; x < 32768; ++x)
                reinterpret_cast<std::int16_t*>(entries)[x + 32768] =
                    static_cast<std::int16_t>(function(x, integer_bits));
            })) {}

  std::int64_t operator()(std::int64_t x) const {
    return reinterpret_cast<const std::int16_t*>(entries_.get())[x + 32768];
  }

 private:
  backend::PackedWeights entries_;
};

/// The products of x or the state with each gate's weights.
class GateProducts {
 public:
  GateProducts(Lowering& lowering, const Fusion& fusion, Op::Operand source, Op::GateOperand weights)
      : kernels_(lowering.kernels), type_(lowering.type(fusion.input(source))) {
    for (int gate = 0; gate < gates; ++gate) {
      const WeightMatrix matrix(lowering.constant(fusion.input(Op::position(gate, weights))), true);
      gemms_.emplace_back(lowering, Product{type_, {DType::i32}}, matrix);
      multipliers[gate] =
          ops::fixed_point::Multiplier(matrix.tensor.quantization().scale() * type_.quantization.scale() /
                                       ops::IntegerLstmUnit::gate_scale);
    }
  }

  std::array<ops::fixed_point::Multiplier, gates> multipliers;

  Size scratch_size(Size rows) const { return rows * row_size(); }

  /// Gives `sums` as [rows][gates][units].
  void operator()(const std::byte* input, Size rows, Size units, std::int32_t* sums,
                  std::byte* scratch) const {
    const Size depth = type_.shape[-1];
    for (int gate = 0; gate < gates; ++gate) {
      const Gemm& gemm = gemms_[gate];
      // The copy ends in whole words. Each gate's weights may want it in another form.
      if (gate == 0 || gemm.conversion() != gemms_[gate - 1].conversion()) {
        (gemm.conversion() != nullptr ? *gemm.conversion() : kernels_.copy)(
            {.input = {input, depth},
             .output = {scratch, row_size()},
             .rows = rows,
             .columns = depth,
             .range = {.zero_point = type_.quantization.zero_point()}});
      }
      gemm.multiply(plain_rows(scratch, row_size(), 0), rows, {0, gemm.panels().size()},
                    {sums + gate * units, gates * units * 4}, nullptr, nullptr);
    }
  }

 private:
  Size row_size() const { return round_up<Size>(2 * type_.shape[-1], Gemm::overread); }

  const Kernels& kernels_;
  TensorType type_;
  std::vector<Gemm> gemms_;
};

class IntegerLstm {
 public:
  IntegerLstm(Lowering& lowering, const Fusion& fusion)
      : shape_(lowering.shape(fusion.input(Op::x))),
        units_(lowering.shape(fusion.input(Op::cell))[1]),
        steps_at_once_(std::min<Size>(shape_[1], 64)),
        flip_(lowering.is_flipped(fusion.input(Op::state)) ? 0x80 : 0),
        unit_(fusion.op<Op>(), lowering.graph.type(fusion.input(Op::cell)).quantization),
        from_input_(lowering, fusion, Op::x, Op::input_weights),
        from_state_(lowering, fusion, Op::state, Op::state_weights),
        sigmoid_(lowering, "sigmoid", ops::fixed_point::sigmoid, ops::IntegerLstmUnit::gate_integer_bits),
        tanh_(lowering, "tanh", ops::fixed_point::tanh, ops::IntegerLstmUnit::gate_integer_bits),
        cell_tanh_(lowering, "tanh", ops::fixed_point::tanh, unit_.cell_integer_bits()),
        biases_(gates * units_) {
    for (int gate = 0; gate < gates; ++gate)
      std::ranges::copy(read<std::int64_t>(lowering.constant(fusion.input(Op::position(gate, Op::bias)))),
                        &biases_[gate * units_]);
  }

  std::int64_t operations() const {
    return 2 * shape_[0] * shape_[1] * (shape_[2] + units_) * gates * units_;
  }
  std::size_t scratch_size() const {
    return rows_offset() + std::max(from_input_.scratch_size(steps_at_once_), from_state_.scratch_size(1));
  }

  void operator()(const Frame& frame) const {
    const Size time = shape_[1];
    std::memcpy(frame.output(1), frame.input(Op::state), shape_[0] * units_);
    std::memcpy(frame.output(2), frame.input(Op::cell), shape_[0] * units_ * 2);
    auto* state_sums = reinterpret_cast<std::int32_t*>(frame.scratch());
    std::int32_t* input_sums = state_sums + gates * units_;
    std::byte* rows = frame.scratch() + rows_offset();
    for (Size item = 0; item < shape_[0]; ++item) {
      std::byte* state = frame.output(1) + item * units_;
      for (Size step = 0; step < time; ++step) {
        const Size row = item * time + step;
        if (step % steps_at_once_ == 0)
          from_input_(frame.input(Op::x) + row * shape_[2], std::min(steps_at_once_, time - step), units_,
                      input_sums, rows);
        from_state_(state, 1, units_, state_sums, rows);
        update(input_sums + step % steps_at_once_ * gates * units_, state_sums, state,
               reinterpret_cast<std::int16_t*>(frame.output(2)) + item * units_);
        std::memcpy(frame.output(0) + row * units_, state, units_);
      }
    }
  }

 private:
  Size rows_offset() const { return (1 + steps_at_once_) * gates * units_ * 4; }

  void update(const std::int32_t* input_sums, const std::int32_t* state_sums, std::byte* state,
              std::int16_t* cell) const {
    for (Size i = 0; i < units_; ++i) {
      const auto sum = [&](Op::Gate gate) {
        const Size at = gate * units_ + i;
        return saturate(saturate(from_input_.multipliers[gate](input_sums[at] + biases_[at]), 16) +
                            from_state_.multipliers[gate](state_sums[at]),
                        16);
      };
      cell[i] = static_cast<std::int16_t>(unit_.next_cell(
          cell[i], sigmoid_(sum(Op::forget_gate)), sigmoid_(sum(Op::input_gate)), tanh_(sum(Op::cell_gate))));
      state[i] =
          static_cast<std::byte>(unit_.hidden(sigmoid_(sum(Op::output_gate)), cell_tanh_(cell[i])) ^ flip_);
    }
  }

  /// Batch, time, features.
  Shape shape_;
  Size units_;
  Size steps_at_once_;
  int flip_;
  ops::IntegerLstmUnit unit_;
  GateProducts from_input_;
  GateProducts from_state_;
  Table sigmoid_;
  Table tanh_;
  Table cell_tanh_;
  Ints biases_;
};

void lower_integer_lstm(Lowering& lowering, const Fusion& fusion) {
  const IntegerLstm lstm(lowering, fusion);
  backend::StepInfo info = lowering.describe(fusion, "lstm i8");
  info.operations = lstm.operations();
  info.integer = true;
  lowering.add_step(std::move(info), {{fusion.input(Op::x), fusion.input(Op::state), fusion.input(Op::cell)},
                                      fusion.node->outputs,
                                      lstm,
                                      lstm.scratch_size()});
}

constexpr std::array rules{Rule{Op::name, refuse_integer_lstm, lower_integer_lstm}};

}  // namespace

std::span<const Rule> integer_lstm_rules() { return rules; }

}  // namespace ulna::cpu
