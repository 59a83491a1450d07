// Layers with weights: convolutions, matrix products and the LSTMs.
#include <cmath>

#include "formats/armnn/functions.h"
#include "formats/armnn/operation.h"
#include "ops/conv_transpose.h"
#include "ops/integer_lstm.h"
#include "ops/matmul.h"
#include "ops/recurrent.h"
#include "ops/reshape.h"

namespace ulna::arm {
namespace {

using ops::FilterLayout;

/// An integer bias in steps of the product of the scales of x and the weights, which is what it should have
/// been given in. A scale of 0 or 1 is one that was never set.
Ref in_product_steps(Ref bias, const TensorInfo& info, Ref x, Ref weights) {
  const std::vector<float> own = info.GetQuantizationScales();
  const std::span<const float> scales = weights.quantization().scales();
  if (!x.quantization() || scales.empty() || bias.dtype() != DType::i32) return bias;
  if (own.empty() || (own.size() == 1 && (own[0] == 0 || own[0] == 1))) return bias;
  std::vector<double> ratios;
  for (std::size_t i = 0; i < std::max(own.size(), scales.size()); ++i)
    ratios.push_back(own[i % own.size()] / (double{x.quantization().scale()} * scales[i % scales.size()]));
  if (std::ranges::all_of(ratios, [](double ratio) { return std::abs(ratio - 1) < 1e-4; })) return bias;
  const Ref factors = x.graph().constant(Tensor({std::ssize(ratios)}, ratios));
  return ops::cast(ops::unary(ops::UnaryFunction::round, ops::multiply(ops::cast(bias, DType::f64), factors)),
                   DType::i32);
}

Ref bias_input(const Operation& op) {
  return op.input(2) ? in_product_steps(op.input(2), *op.infos[2], op.input(0), op.input(1)) : Ref();
}

Refs convolve(const Operation& op, const auto& d, FilterLayout layout) {
  return channels_last(op.input(), d.m_DataLayout, [&](Ref x) {
    const std::int64_t groups = layout == FilterLayout::ito ? x.shape()[-1] : 1;
    return emit(ops::Conv{window_of(d), layout, groups, {}, op.result()}, {x, op.input(1), bias_input(op)});
  });
}

FilterLayout filter_layout(DataLayout layout) {
  return is_channels_first(layout) ? FilterLayout::oit : FilterLayout::oti;
}

Refs convolution_2d(const Operation& op) {
  const auto& d = op.descriptor<Convolution2dDescriptor>();
  return convolve(op, d, filter_layout(d.m_DataLayout));
}

Refs depthwise_convolution(const Operation& op) {
  return convolve(op, op.descriptor<DepthwiseConvolution2dDescriptor>(), FilterLayout::ito);
}

Refs convolution_3d(const Operation& op) {
  return convolve(op, op.descriptor<Convolution3dDescriptor>(), FilterLayout::tio);
}

Refs transpose_convolution(const Operation& op) {
  const auto& d = op.descriptor<TransposeConvolution2dDescriptor>();
  const Ref weights = op.held(0);
  const Ref given = d.m_BiasEnabled ? op.held(1) : Ref();
  const Ref bias = given ? in_product_steps(given, op.layer.held[1]->info, op.input(), weights) : given;
  const Shape wanted = d.m_OutputShapeEnabled ? Shape(Ints(d.m_OutputShape.begin(), d.m_OutputShape.end()))
                                              : op.declared().shape;
  Refs results = channels_last(op.input(), d.m_DataLayout, [&](Ref x) {
    ops::ConvTranspose conv{
        .window = window_of(d), .layout = filter_layout(d.m_DataLayout), .result = op.result()};
    // A stride leaves the output's size open by that much, and the wanted shape settles it.
    const Shape least = conv.infer(Refs{x, weights, bias})[0].shape;
    for (int axis = 0; wanted.is_static() && least.is_static() && axis < 2; ++axis) {
      const std::int64_t more = wanted[axis + (is_channels_first(d.m_DataLayout) ? 2 : 1)] - least[axis + 1];
      conv.extra.push_back(std::clamp<std::int64_t>(more, 0, conv.window.strides[axis] - 1));
    }
    if (conv.extra == Ints{0, 0}) conv.extra.clear();
    return emit(conv, {x, weights, bias});
  });
  require(!d.m_OutputShapeEnabled || may_equal(results[0].shape(), wanted),
          "it gives shape {}, but its OutputShape is {}", results[0].shape(), wanted);
  return results;
}

Refs fully_connected(const Operation& op) {
  const bool transposed = op.descriptor<FullyConnectedDescriptor>().m_TransposeWeightMatrix;
  const Ref weights = op.input(1);
  const std::int64_t depth = with_rank(weights.shape(), 2)[transposed ? 1 : 0];
  const Shape& shape = op.input().shape();
  const std::int64_t rows = shape.is_static() && depth > 0 ? shape.elements() / depth : -1;
  const Ref x = ops::reshape(op.input(), {rows, depth});
  return {emit(ops::MatMul{transposed, {}, op.result()}, {x, weights, bias_input(op)})};
}

/// By Faddeev and LeVerrier's recurrence, which loses too many digits for large matrices.
Ref adjugate(Ref x) {
  constexpr std::int64_t largest = 12;
  const std::int64_t size = x.shape()[-1];
  require(size == x.shape()[-2], "the adjoint needs square matrices, not {}", x.shape());
  require_supported(size >= 1 && size <= largest, "the adjoint of matrices of more than {} rows", largest);
  std::vector<double> ones(size * size);
  for (std::int64_t i = 0; i < size; ++i) ones[i * size + i] = 1;
  const Ref identity = x.graph().constant(Tensor({size, size}, ones));
  const Ref a = ops::cast(real(x), DType::f64);
  Ref term = ops::broadcast_to(identity, ops::shape_of(a));
  for (std::int64_t k = 1; k < size; ++k) {
    const Ref product = emit(ops::MatMul{}, {a, term});
    const Ref trace = ops::reduce(ops::ReduceFunction::sum, ops::multiply(product, identity), {-2, -1}, true);
    term = ops::subtract(ops::multiply(ops::divide(trace, ops::scalar_like(a, k)), identity), product);
  }
  return ops::cast(term, DType::f32);
}

Refs batch_matmul(const Operation& op) {
  const auto& d = op.descriptor<BatchMatMulDescriptor>();
  require(is_channels_first(d.m_DataLayoutX) == is_channels_first(d.m_DataLayoutY),
          "its operands differ in layout");
  const bool channels_trail = !is_channels_first(d.m_DataLayoutX);
  const bool in_floats = d.m_AdjointX || d.m_AdjointY;
  const auto matrices = [&](Ref x, bool transpose, bool adjoint) {
    require(!transpose || !adjoint, "an operand cannot be both transposed and adjoint");
    if (channels_trail) x = move_axis(x, -1, -3);
    if (in_floats) x = adjoint ? adjugate(x) : real(x);
    return x;
  };
  const Ref a = matrices(op.input(0), d.m_TransposeX, d.m_AdjointX);
  const Ref b = matrices(op.input(1), d.m_TransposeY, d.m_AdjointY);
  const Ref y = emit(ops::MatMul{d.m_TransposeY, {}, in_floats ? std::nullopt : op.result()},
                     {d.m_TransposeX ? move_axis(a, -1, -2) : a, b});
  return {channels_trail ? move_axis(y, -3, -1) : y};
}

// ---- LSTM

enum Gate : std::size_t { input_gate, forget_gate, cell_gate, output_gate };

/// A layer's tensors, each absent if its descriptor's flags leave it out.
class LstmTensors {
 public:
  LstmTensors(const Operation& op, const auto& d) : tensors_(lstm::positions) {
    const auto take = [&](std::size_t position) { tensors_[position] = op.held(position); };
    for (std::size_t gate = d.m_CifgEnabled ? forget_gate : input_gate; gate <= output_gate; ++gate) {
      for (const std::size_t run : {lstm::input_weights, lstm::state_weights, lstm::biases}) take(run + gate);
      if (d.m_PeepholeEnabled && gate != cell_gate) take(peephole_position(gate));
      if (d.m_LayerNormEnabled) take(lstm::norm_weights + gate);
    }
    if (d.m_ProjectionEnabled) take(lstm::projection);
    if (d.m_ProjectionEnabled && op.holds(lstm::projection_bias)) take(lstm::projection_bias);
  }

  Ref& operator[](std::size_t position) { return tensors_[position]; }
  Ref peephole(std::size_t gate) const {
    return gate == cell_gate ? Ref() : tensors_[peephole_position(gate)];
  }
  /// The run that starts at `first`, as one operand of Ulna's float LSTM.
  Ref joined(std::size_t first) const {
    const Ref* run = &tensors_[first];
    return ops::join_gates({run[input_gate], run[output_gate], run[forget_gate], run[cell_gate]});
  }

 private:
  static std::size_t peephole_position(std::size_t gate) {
    return lstm::peepholes + std::min<std::size_t>(gate, 2);
  }

  Refs tensors_;
};

ops::Unary lstm_activation(std::uint32_t code) {
  switch (code) {
    case 0: return {ops::UnaryFunction::leaky_relu, 1};
    case 1: return {ops::UnaryFunction::leaky_relu, 0};
    case 4: return {ops::UnaryFunction::tanh};
    case 6: return {ops::UnaryFunction::sigmoid};
    default: fail(ErrorKind::unsupported, "the LSTM activation {}", code);
  }
}

/// Takes x as [time, batch, features]. Gives every output, the last one and the last cell.
Refs float_lstm(const LstmDescriptor& d, LstmTensors& tensors, Ref x, Ref state, Ref cell) {
  const auto clip = [](float limit) { return limit > 0 ? ops::Bounds{-limit, limit} : ops::Bounds{}; };
  const auto optional_real = [](Ref value) { return value ? real(value) : value; };
  ops::Lstm layer;
  layer.recurrence.activation = layer.output_activation = lstm_activation(d.m_ActivationFunc);
  if (d.m_CifgEnabled) layer.coupling = ops::Coupling::input_from_forget;
  layer.cell_bounds = clip(d.m_ClippingThresCell);
  if (d.m_ProjectionEnabled) layer.projection_bounds = clip(d.m_ClippingThresProj);
  const Ref peepholes = ops::join_gates(
      {tensors.peephole(input_gate), tensors.peephole(output_gate), tensors.peephole(forget_gate)});
  return x.graph().add_all(
      layer, Refs{real(x), tensors.joined(lstm::input_weights), tensors.joined(lstm::state_weights),
                  tensors.joined(lstm::biases), Ref(), real(state), real(cell), optional_real(peepholes),
                  optional_real(tensors[lstm::projection]), optional_real(tensors[lstm::projection_bias]),
                  optional_real(tensors.joined(lstm::norm_weights))});
}

/// The same in integers, for x as [batch, time, features].
Refs integer_lstm(const Operation& op, const auto& d, Ref x, float cell_clip, float projection_clip) {
  LstmTensors tensors(op, d);
  const ops::IntegerLstm layer{cell_clip,
                               projection_clip,
                               {d.m_InputIntermediateScale, d.m_ForgetIntermediateScale,
                                d.m_CellIntermediateScale, d.m_OutputIntermediateScale},
                               {d.m_HiddenStateScale, d.m_HiddenStateZeroPoint}};
  Refs inputs{x, op.input(1), op.input(2), tensors[lstm::projection], tensors[lstm::projection_bias]};
  for (std::size_t gate = input_gate; gate <= output_gate; ++gate) {
    inputs.insert(inputs.end(),
                  {tensors[lstm::input_weights + gate], tensors[lstm::state_weights + gate],
                   tensors.peephole(gate), tensors[lstm::biases + gate], tensors[lstm::norm_weights + gate]});
  }
  return op.graph.add_all(layer, inputs);
}

Refs lstm_step(const Operation& op) {
  const auto& d = op.descriptor<LstmDescriptor>();
  require_supported(!op.input().quantization(), "quantized inputs, for which there is QLstm");
  LstmTensors tensors(op, d);
  const Refs results = float_lstm(d, tensors, ops::unsqueeze(op.input(), {0}), op.input(1), op.input(2));
  // What Arm NN leaves in the scratch buffer is no result.
  const Shape cell = results[2].shape();
  const Ref scratch = op.graph.constant(Tensor({DType::f32, {cell[0], cell[1] * (d.m_CifgEnabled ? 3 : 4)}}));
  return {scratch, results[1], results[2], results[1]};
}

Refs sequence_lstm(const Operation& op) {
  const auto& d = op.descriptor<LstmDescriptor>();
  const bool is_integer = static_cast<bool>(op.input().quantization());
  const auto reordered = [&](Ref x) { return d.m_TimeMajor == is_integer ? move_axis(x, 0, 1) : x; };
  require_supported(!is_integer || d.m_ActivationFunc == 4, "an integer LSTM whose activation is not tanh");
  LstmTensors tensors(op, d);
  const Ref x = reordered(op.input());
  const Refs results = is_integer ? integer_lstm(op, d, x, d.m_ClippingThresCell, d.m_ClippingThresProj)
                                  : float_lstm(d, tensors, x, op.input(1), op.input(2));
  return {results[1], results[2], reordered(results[0])};
}

Refs qlstm(const Operation& op) {
  const auto& d = op.descriptor<QLstmDescriptor>();
  const Refs results = integer_lstm(op, d, ops::unsqueeze(op.input(), {1}), d.m_CellClip, d.m_ProjectionClip);
  return {results[1], results[2], results[1]};
}

/// Computed in floats, since Arm NN has no reference for its rounding. The cell comes before the state.
Refs quantized_lstm(const Operation& op) {
  LstmDescriptor d;
  d.m_ActivationFunc = 4;
  d.m_CifgEnabled = false;
  LstmTensors tensors(op, d);
  for (std::size_t gate = input_gate; gate <= output_gate; ++gate) {
    const float step =
        op.input().quantization().scale() * tensors[lstm::input_weights + gate].quantization().scale();
    Ref& bias = tensors[lstm::biases + gate];
    bias = real(ops::reinterpret(bias, {DType::i32, {step, 0}}));
  }
  const Refs results = float_lstm(d, tensors, ops::unsqueeze(op.input(), {0}), op.input(2), op.input(1));
  return {ops::recode(results[2], ops::Encoding::of(op.input(1).type())),
          ops::recode(results[1], ops::Encoding::of(op.input(2).type()))};
}

}  // namespace

std::vector<Lowering> product_lowerings() {
  using enum LayerType;
  return {
      {BatchMatMul, batch_matmul},
      {Convolution2d, convolution_2d},
      {Convolution3d, convolution_3d},
      {DepthwiseConvolution2d, depthwise_convolution},
      {FullyConnected, fully_connected},
      {Lstm, lstm_step},
      {QLstm, qlstm},
      {QuantizedLstm, quantized_lstm},
      {TransposeConvolution2d, transpose_convolution},
      {UnidirectionalSequenceLstm, sequence_lstm},
  };
}

}  // namespace ulna::arm
