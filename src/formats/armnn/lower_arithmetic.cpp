// Layers that compute element by element, reduce, normalise, pool or resize.
#include <cmath>

#include "formats/armnn/functions.h"
#include "formats/armnn/operation.h"
#include "ops/detection.h"
#include "ops/normalize.h"
#include "ops/pool.h"
#include "ops/resize.h"

namespace ulna::arm {
namespace {

using ops::BinaryFunction;
using ops::UnaryFunction;

Ref affine(Ref x, double scale, double shift = 0) {
  if (scale != 1) x = ops::multiply(x, ops::scalar_like(x, scale));
  return shift == 0 ? x : ops::add(x, ops::scalar_like(x, shift));
}

Refs unary(const Operation& op, UnaryFunction function, float alpha = 0) {
  return {emit(ops::Unary{function, alpha, 0, op.result()}, {op.input()})};
}

Refs activation(const Operation& op) {
  const auto& d = op.descriptor<ActivationDescriptor>();
  const auto clamp = [&](const ops::Bounds& bounds) {
    return emit(ops::Clamp{bounds, op.result()}, {op.input()});
  };
  switch (d.m_Function) {
    using enum ActivationFunction;
    case Linear: return {affine(real(op.input()), d.m_A, d.m_B)};
    case ReLu: return {clamp({.low = 0})};
    case BoundedReLu: return {clamp({d.m_B, d.m_A})};
    case Elu:
    case LeakyReLu: return unary(op, activations().lowered(d.m_Function), d.m_A);
    case TanH:
      if (d.m_A == 1 && d.m_B == 1) break;
      return {affine(ops::unary(UnaryFunction::tanh, affine(real(op.input()), d.m_B)), d.m_A)};
    default: break;
  }
  return unary(op, activations().lowered(d.m_Function));
}

Refs binary_with(const Operation& op, BinaryFunction function) {
  return {emit(ops::Binary{function, {}, op.result()}, op.inputs)};
}

template <BinaryFunction Function>
Refs binary(const Operation& op) {
  return binary_with(op, Function);
}

Refs elementwise_unary(const Operation& op) {
  return unary(op, unary_operations().lowered(op.descriptor<ElementwiseUnaryDescriptor>().m_Operation));
}

Refs elementwise_binary(const Operation& op) {
  return binary_with(op,
                     binary_operations().lowered(op.descriptor<ElementwiseBinaryDescriptor>().m_Operation));
}

Refs logical_binary(const Operation& op) {
  return binary_with(op, logical_operations().lowered(op.descriptor<LogicalBinaryDescriptor>().m_Operation));
}

Refs comparison(const Operation& op) {
  return {emit(ops::Compare{comparisons().lowered(op.descriptor<ComparisonDescriptor>().m_Operation)},
               op.inputs)};
}

Refs add_mul_add(const Operation& op) {
  const Ref sum = ops::add(real(op.input(0)), real(op.input(1)));
  const Ref result = ops::add(ops::multiply(sum, real(op.input(2))), real(op.input(3)));
  return op.layer.outputs.size() == 2 ? Refs{sum, result} : Refs{result};
}

Refs cast(const Operation& op) {
  return {ops::reinterpret(ops::cast(op.input(), op.encoding().dtype), op.encoding())};
}

Refs reduce_with(const Operation& op, ReduceOperation operation, const std::vector<unsigned>& axes,
                 bool keep) {
  const ops::Reduce reduce{reductions().lowered(operation), keep, op.result()};
  return {emit(reduce, {op.input(), axes.empty() ? Ref() : op.list(axes)})};
}

Refs mean(const Operation& op) {
  const auto& d = op.descriptor<MeanDescriptor>();
  return reduce_with(op, ReduceOperation::Mean, d.m_Axis, d.m_KeepDims);
}

Refs reduce(const Operation& op) {
  const auto& d = op.descriptor<ReduceDescriptor>();
  return reduce_with(op, d.m_ReduceOperation, d.m_vAxis, d.m_KeepDims);
}

Refs arg_min_max(const Operation& op) {
  const auto& d = op.descriptor<ArgMinMaxDescriptor>();
  const DataType type = op.layer.outputs[0] ? op.layer.outputs[0]->GetDataType() : d.m_Output_Type;
  const Ref index = emit(ops::ArgExtreme{d.m_Function == ArgMinMaxFunction::Max, d.m_Axis}, {op.input()});
  return {ops::cast(index, type == DataType::Signed64 ? DType::i64 : DType::i32)};
}

template <bool Logarithm>
Refs softmax(const Operation& op) {
  const auto& d = op.descriptor<SoftmaxDescriptor>();
  return {emit(ops::Softmax{d.m_Axis, d.m_Beta, Logarithm, op.result()}, {op.input()})};
}

Refs batch_normalization(const Operation& op) {
  const auto& d = op.descriptor<BatchNormalizationDescriptor>();
  const auto values = [&](std::size_t position) { return read_real(op.held(position).constant()); };
  const std::vector<double> mean = values(0);
  const std::vector<double> variance = values(1);
  std::vector<double> shift = values(2);
  std::vector<double> scale = values(3);
  require(variance.size() == mean.size() && shift.size() == mean.size() && scale.size() == mean.size(),
          "its four constants differ in length");
  for (std::size_t i = 0; i < mean.size(); ++i) {
    scale[i] /= std::sqrt(variance[i] + d.m_Eps);
    shift[i] -= scale[i] * mean[i];
  }
  const auto constant = [&](const std::vector<double>& list) {
    return op.graph.constant(make_tensor({DType::f32, {std::ssize(list)}}, list));
  };
  return channels_last(real(op.input()), d.m_DataLayout,
                       [&](Ref x) { return ops::add(ops::multiply(x, constant(scale)), constant(shift)); });
}

Refs instance_normalization(const Operation& op) {
  const auto& d = op.descriptor<InstanceNormalizationDescriptor>();
  const int channels = is_channels_first(d.m_DataLayout) ? 1 : -1;
  const Ref x = move_axis(real(op.input()), channels, 1);
  const Ref y = emit(ops::Normalize{x.rank() - 2, d.m_Eps}, {x});
  return {affine(move_axis(y, 1, channels), d.m_Gamma, d.m_Beta)};
}

Refs l2_normalization(const Operation& op) {
  const auto& d = op.descriptor<L2NormalizationDescriptor>();
  const Ref x = real(op.input());
  // A tensor of fewer than four dimensions has the last ones of its layout.
  const int axis = is_channels_first(d.m_DataLayout) ? -3 : -1;
  Ref sums = ops::unary(UnaryFunction::square, x);
  if (x.rank() >= -axis) sums = ops::reduce(ops::ReduceFunction::sum, sums, {axis}, true);
  return {ops::multiply(x, ops::unary(UnaryFunction::rsqrt, ops::clamp(sums, {.low = d.m_Eps})))};
}

Refs normalization(const Operation& op) {
  const auto& d = op.descriptor<NormalizationDescriptor>();
  require_supported(d.m_NormMethodType == NormalizationAlgorithmMethod::LocalBrightness,
                    "the method LocalContrast, which Arm NN never defined");
  return channels_last(real(op.input()), d.m_DataLayout, [&](Ref x) {
    std::int64_t reach = d.m_NormSize / 2;
    if (d.m_NormChannelType == NormalizationAlgorithmChannel::Across)
      return emit(ops::LocalResponseNorm{reach, reach, d.m_K, d.m_Alpha, d.m_Beta}, {x});
    // A window wider than the image adds only zeros, and time.
    if (x.shape().is_static()) reach = std::min(reach, std::max(x.shape()[1], x.shape()[2]));
    const ops::Pool square{ops::PoolFunction::average,
                           Ints(2, 2 * reach + 1),
                           {.before = {reach, reach}, .after = {reach, reach}},
                           true};
    const Ref means = emit(square, {ops::unary(UnaryFunction::square, x)});
    const Ref base = affine(means, d.m_Alpha * std::pow(2 * reach + 1, 2), d.m_K);
    return ops::multiply(x, ops::binary(BinaryFunction::power, base, ops::scalar_like(x, -d.m_Beta)));
  });
}

Refs pooling(const Operation& op, const auto& d, Ints size, ops::Window window) {
  window.round_up = d.m_OutputShapeRounding == OutputShapeRounding::Ceiling;
  return channels_last(op.input(), d.m_DataLayout, [&](Ref x) {
    if (std::ranges::max(window.strides) == 0) {
      size.assign(x.shape().begin() + std::min(1, x.rank()), x.shape().end());
      size.resize(window.strides.size());
      window = {};
    }
    const bool is_max = d.m_PoolType == PoolingAlgorithm::Max;
    const bool is_l2 = d.m_PoolType == PoolingAlgorithm::L2;
    const ops::Pool pool{is_max ? ops::PoolFunction::max : ops::PoolFunction::average,
                         size,
                         window,
                         !is_max && d.m_PaddingMethod == PaddingMethod::IgnoreValue,
                         {},
                         is_l2 ? std::nullopt : op.result()};
    Ref y = emit(pool, {is_l2 ? ops::unary(UnaryFunction::square, real(x)) : x});
    // Arm NN drops a last window that starts past the input even when it rounds down.
    const ops::Slides slides = window.slides(x.shape(), Shape(size));
    for (int axis = 1; !window.round_up && axis <= std::ssize(size); ++axis) {
      const ops::Slide& slide = slides[2 - size.size() + axis];
      if (slide.input != any && slide.source(slide.output - 1, 0) >= slide.input)
        y = ops::slice(y, axis, 0, -1);
    }
    return is_l2 ? ops::unary(UnaryFunction::sqrt, y) : y;
  });
}

Refs pooling_2d(const Operation& op) {
  const auto& d = op.descriptor<Pooling2dDescriptor>();
  return pooling(op, d, {d.m_PoolHeight, d.m_PoolWidth}, window_of(d));
}

Refs pooling_3d(const Operation& op) {
  const auto& d = op.descriptor<Pooling3dDescriptor>();
  return pooling(op, d, {d.m_PoolDepth, d.m_PoolHeight, d.m_PoolWidth}, window_of(d));
}

Refs resize(const Operation& op) {
  const auto& d = op.descriptor<ResizeDescriptor>();
  require(!d.m_AlignCorners || !d.m_HalfPixelCenters, "it cannot align both corners and centres");
  // The weights of Ulna's integer resize are good for one step in 8 bits, but not in 16.
  const bool in_floats = op.result() || op.input().dtype() == DType::i16;
  return channels_last(in_floats ? real(op.input()) : op.input(), d.m_DataLayout, [&](Ref x) {
    return emit(resize_of(d), {x, op.list(Ints{d.m_TargetHeight, d.m_TargetWidth})});
  });
}

Refs detection_post_process(const Operation& op) {
  const auto& d = op.descriptor<DetectionPostProcessDescriptor>();
  const ops::DetectionPostProcess process{d.m_NumClasses,
                                          d.m_MaxDetections,
                                          d.m_UseRegularNms,
                                          d.m_DetectionsPerClass,
                                          d.m_MaxClassesPerDetection,
                                          d.m_NmsScoreThreshold,
                                          d.m_NmsIouThreshold,
                                          {d.m_ScaleY, d.m_ScaleX, d.m_ScaleH, d.m_ScaleW}};
  return op.graph.add_all(process, Refs{real(op.input(0)), real(op.input(1)), real(op.held(0))});
}

}  // namespace

std::vector<Lowering> arithmetic_lowerings() {
  using enum LayerType;
  return {
      {Activation, activation},
      {Addition, binary<BinaryFunction::add>},
      {ArgMinMax, arg_min_max},
      {BatchNormalization, batch_normalization},
      {Cast, cast},
      {Comparison, comparison},
      {Dequantize, [](const Operation& op) { return Refs{real(op.input())}; }},
      {DetectionPostProcess, detection_post_process},
      {Division, binary<BinaryFunction::divide>},
      {ElementwiseBinary, elementwise_binary},
      {ElementwiseUnary, elementwise_unary},
      {Floor, [](const Operation& op) { return unary(op, UnaryFunction::floor); }},
      {Fused, add_mul_add},
      {InstanceNormalization, instance_normalization},
      {L2Normalization, l2_normalization},
      {LogicalBinary, logical_binary},
      {LogSoftmax, softmax<true>},
      {Maximum, binary<BinaryFunction::maximum>},
      {Mean, mean},
      {Minimum, binary<BinaryFunction::minimum>},
      {Multiplication, binary<BinaryFunction::multiply>},
      {Normalization, normalization},
      {Pooling2d, pooling_2d},
      {Pooling3d, pooling_3d},
      {Prelu, binary<BinaryFunction::prelu>},
      {Quantize, [](const Operation& op) { return op.inputs; }},
      {Reduce, reduce},
      {Resize, resize},
      {Softmax, softmax<false>},
      {Subtraction, binary<BinaryFunction::subtract>},
  };
}

}  // namespace ulna::arm
