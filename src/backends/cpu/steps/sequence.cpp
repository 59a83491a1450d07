// Recurrent layers. The products with the input are made for many time steps at once, which leaves each step
// only the product with its own last output.
#include <cstring>

#include "backends/cpu/layers/gemm.h"
#include "backends/cpu/steps/rules.h"
#include "ops/recurrent.h"

namespace ulna::cpu {
namespace {

namespace at = ops::recurrent;

std::string refuse_lstm(const ir::Graph& graph, const ir::Node& node) {
  const Fusion operands{&node};
  ops::Lstm usual = *node.op.as<ops::Lstm>();
  usual.recurrence.reverse = false;
  usual.cell_bounds = usual.projection_bounds = {};
  const auto is_given = [&](at::Operand operand) { return operands.input(operand) != ir::none; };
  if (ir::Op(usual) != ops::Lstm{} ||
      std::ranges::any_of(std::array{at::lengths, at::peepholes, at::projection, at::layer_norm}, is_given)) {
    return "no kernel for an LSTM with lengths, peepholes, projection, layer norm, coupled gates or unusual "
           "activations";
  }
  for (const at::Operand operand : {at::input_weights, at::recurrent_weights, at::bias}) {
    if (is_given(operand) && !graph.value(operands.input(operand)).constant)
      return "the weights or the bias are not constant";
  }
  for (const at::Operand operand : {at::first_output, at::first_cell}) {
    if (is_given(operand) && !is_f32(graph.type(operands.input(operand))))
      return "no kernel for a state that is not f32";
  }
  return unless_f32(graph, node);
}

class Lstm {
 public:
  Lstm(Lowering& lowering, const Fusion& fusion)
      : kernels_(lowering.kernels),
        shape_(lowering.shape(fusion.input(at::x))),
        units_(lowering.shape(fusion.output())[2]),
        steps_at_once_(std::clamp<Size>(64 / shape_[1], 1, shape_[0])),
        reverse_(fusion.op<ops::Lstm>().recurrence.reverse),
        cell_range_(float_range(fusion.op<ops::Lstm>().cell_bounds)),
        panels_(kernels_, 4 * units_) {
    const WeightMatrix input_weights(lowering.constant(fusion.input(at::input_weights)), true);
    input_weights_ = pack_float_panels(lowering, input_weights, panels_);
    recurrent_weights_ =
        pack_float_panels(lowering, {lowering.constant(fusion.input(at::recurrent_weights)), true}, panels_);
    bias_ = pack_float_bias(lowering, lowering.constant(fusion.input(at::bias)), panels_);
  }

  std::int64_t operations() const { return 2 * shape_[0] * shape_[1] * (shape_[2] + units_) * 4 * units_; }
  std::size_t scratch_size() const { return steps_at_once_ * 4 * state_size(); }

  /// Inputs: x, the first output, the first cell state.
  void operator()(const Frame& frame) const {
    const Size time = shape_[0];
    const Size batch = shape_[1];
    std::byte* output = frame.output(1);
    std::byte* cell = frame.output(2);
    for (const auto& [state, first] : {std::pair(output, frame.input(1)), std::pair(cell, frame.input(2))}) {
      first != nullptr ? std::memcpy(state, first, state_size()) : std::memset(state, 0, state_size());
    }
    for (Size done = 0; done < time; done += steps_at_once_) {
      const Size steps = std::min(steps_at_once_, time - done);
      const Size first = reverse_ ? time - done - steps : done;
      multiply(frame.input(0) + first * batch * shape_[2] * 4, steps * batch, shape_[2], input_weights_.get(),
               frame.scratch(), false);
      for (Size turn = 0; turn < steps; ++turn) {
        const Size step = reverse_ ? steps - 1 - turn : turn;
        std::byte* gates = frame.scratch() + step * 4 * state_size();
        multiply(output, batch, units_, recurrent_weights_.get(), gates, true);
        kernels_.lstm_cell({gates, cell, output, batch, units_, cell_range_});
        std::memcpy(frame.output(0) + (first + step) * state_size(), output, state_size());
      }
    }
  }

 private:
  Size state_size() const { return shape_[1] * units_ * 4; }

  void multiply(const std::byte* input, Size rows, Size depth, const std::byte* weights, std::byte* gates,
                bool accumulate) const {
    for (Size index = 0; index < panels_.size(); ++index) {
      const Panel panel = panels_[index];
      GemmArgs args = plain_gemm(plain_rows(input, depth * 4, depth), rows, panel,
                                 weights + panel.first_column * depth * 4,
                                 {gates + panel.first_column * 4, 4 * units_ * 4});
      args.bias = bias_.get() + panel.first_column * 4;
      args.accumulate = accumulate;
      kernels_.gemm_floats[panel.vectors - 1](args);
    }
  }

  const Kernels& kernels_;
  /// Time, batch, inputs.
  Shape shape_;
  Size units_;
  Size steps_at_once_;
  bool reverse_;
  FloatRange cell_range_;
  Panels panels_;
  backend::PackedWeights input_weights_;
  backend::PackedWeights recurrent_weights_;
  backend::PackedWeights bias_;
};

void lower_lstm(Lowering& lowering, const Fusion& fusion) {
  const Lstm lstm(lowering, fusion);
  backend::StepInfo info = lowering.describe(fusion, lowering.kernels.lstm_cell.entry.name);
  info.operations = lstm.operations();
  lowering.add_step(std::move(info),
                    {{fusion.input(at::x), fusion.input(at::first_output), fusion.input(at::first_cell)},
                     fusion.node->outputs,
                     lstm,
                     lstm.scratch_size()});
}

constexpr std::array rules{Rule{ops::Lstm::name, refuse_lstm, lower_lstm}};

}  // namespace

std::span<const Rule> sequence_rules() { return rules; }

}  // namespace ulna::cpu
