// Which of Arm NN's functions is which of Ulna's. Lowering reads these tables one way, and raising the other.
#pragma once

#include "formats/armnn/network.h"
#include "ops/assemble.h"
#include "ops/binary.h"
#include "ops/reduce.h"
#include "ops/resize.h"
#include "ops/unary.h"
#include "ops/window.h"

namespace ulna::arm {

template <typename Theirs, typename Ours>
class Correspondence {
 public:
  Correspondence(std::initializer_list<std::pair<Theirs, Ours>> pairs) : pairs_(pairs) {}

  Ours lowered(Theirs wanted) const {
    for (const auto& [theirs, ours] : pairs_) {
      if (theirs == wanted) return ours;
    }
    fail(ErrorKind::invalid_model, "there is no function {}", static_cast<int>(wanted));
  }
  std::optional<Theirs> raised(Ours wanted) const {
    for (const auto& [theirs, ours] : pairs_) {
      if (ours == wanted) return theirs;
    }
    return {};
  }

 private:
  std::vector<std::pair<Theirs, Ours>> pairs_;
};

/// The activations that are one function. A is the alpha of those that have one.
inline Correspondence<ActivationFunction, ops::UnaryFunction> activations() {
  using enum ActivationFunction;
  using enum ops::UnaryFunction;
  return {{Sigmoid, sigmoid}, {TanH, tanh},     {SoftReLu, softplus}, {LeakyReLu, leaky_relu}, {Abs, abs},
          {Sqrt, sqrt},       {Square, square}, {Elu, elu},           {HardSwish, hard_swish}, {Gelu, gelu}};
}

inline Correspondence<UnaryOperation, ops::UnaryFunction> unary_operations() {
  using enum UnaryOperation;
  using enum ops::UnaryFunction;
  return {{Abs, abs},           {Exp, exp}, {Sqrt, sqrt}, {Rsqrt, rsqrt}, {Neg, negate},
          {LogicalNot, invert}, {Log, log}, {Sin, sin},   {Ceil, ceil}};
}

inline Correspondence<BinaryOperation, ops::BinaryFunction> binary_operations() {
  using enum BinaryOperation;
  using enum ops::BinaryFunction;
  return {{Add, add},
          {Div, divide},
          {Maximum, maximum},
          {Minimum, minimum},
          {Mul, multiply},
          {Sub, subtract},
          {SqDiff, squared_difference},
          {Power, power},
          {FloorDiv, floor_divide}};
}

inline Correspondence<LogicalBinaryOperation, ops::BinaryFunction> logical_operations() {
  return {{LogicalBinaryOperation::LogicalAnd, ops::BinaryFunction::bit_and},
          {LogicalBinaryOperation::LogicalOr, ops::BinaryFunction::bit_or}};
}

inline Correspondence<ComparisonOperation, ops::Relation> comparisons() {
  using enum ComparisonOperation;
  using enum ops::Relation;
  return {{Equal, equal}, {Greater, greater},        {GreaterOrEqual, greater_equal},
          {Less, less},   {LessOrEqual, less_equal}, {NotEqual, not_equal}};
}

inline Correspondence<ReduceOperation, ops::ReduceFunction> reductions() {
  using enum ReduceOperation;
  using enum ops::ReduceFunction;
  return {{Sum, sum}, {Max, max}, {Mean, mean}, {Min, min}, {Prod, product}};
}

inline Correspondence<PaddingMode, ops::PadMode> padding_modes() {
  using enum ops::PadMode;
  return {{PaddingMode::Constant, constant},
          {PaddingMode::Reflect, reflect},
          {PaddingMode::Symmetric, symmetric}};
}

/// Calls `visit(list, field)` for each field of a convolution's or a pool's descriptor that is an entry of a
/// Window's list, in the order of the axes.
void for_each_window_field(auto& d, const auto& visit) {
  using ops::Window;
  if constexpr (requires { d.m_DilationZ; }) visit(&Window::dilations, d.m_DilationZ);
  if constexpr (requires { d.m_DilationY; }) {
    visit(&Window::dilations, d.m_DilationY);
    visit(&Window::dilations, d.m_DilationX);
  }
  const auto axis = [&](auto& stride, auto& before, auto& after) {
    visit(&Window::strides, stride);
    visit(&Window::before, before);
    visit(&Window::after, after);
  };
  if constexpr (requires { d.m_StrideZ; }) axis(d.m_StrideZ, d.m_PadFront, d.m_PadBack);
  axis(d.m_StrideY, d.m_PadTop, d.m_PadBottom);
  axis(d.m_StrideX, d.m_PadLeft, d.m_PadRight);
}

ops::Window window_of(const auto& descriptor) {
  ops::Window window;
  for_each_window_field(descriptor,
                        [&](Ints ops::Window::* list, unsigned field) { (window.*list).push_back(field); });
  return window;
}

inline ops::Resize resize_of(const ResizeDescriptor& d) {
  using enum ops::Coordinates;
  const bool nearest = d.m_Method == ResizeMethod::NearestNeighbor;
  ops::Resize resize{.axes = {1, 2}, .coordinates = d.m_AlignCorners ? align_corners : asymmetric};
  if (d.m_HalfPixelCenters) resize.coordinates = nearest ? tf_half_pixel_for_nn : half_pixel;
  if (nearest) {
    resize.interpolation = ops::Interpolation::nearest;
    resize.rounding =
        d.m_AlignCorners ? ops::NearestRounding::round_prefer_ceil : ops::NearestRounding::floor;
    resize.fp32_positions = true;
  }
  return resize;
}

}  // namespace ulna::arm
