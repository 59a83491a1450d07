#include "support/random_network.h"

#include "graph/internals.h"
#include "ops/assemble.h"
#include "ops/binary.h"
#include "ops/conv.h"
#include "ops/convert.h"
#include "ops/matmul.h"
#include "ops/normalize.h"
#include "ops/pool.h"
#include "ops/reduce.h"
#include "ops/reshape.h"
#include "ops/resize.h"
#include "ops/unary.h"
#include "ops/view.h"

namespace ulna::testing {
namespace {

/// Every value has four dimensions, of which no layer touches the first. Layers keep values near 1, and have
/// no steps, so that one tolerance serves at any depth.
class Network : public RandomModel {
 public:
  explicit Network(std::uint64_t seed) : RandomModel(seed), quantized_(one_in(3)) {
    const Shape shape{pick<std::int64_t>({1, 2, any}), between(1, 9), between(1, 9), pick({1, 3, 4, 8, 20})};
    values_.push_back(graph.input("x", encoding(quantized_).with_shape(shape)));
    for (std::int64_t layer = between(2, 14); layer > 0; --layer) {
      const Ref x = one_in(5) ? values_[between(0, std::ssize(values_) - 1)] : values_.back();
      const auto add = pick({&Network::convolution, &Network::convolution, &Network::dense, &Network::pool,
                             &Network::activation, &Network::activation, &Network::arithmetic,
                             &Network::arithmetic, &Network::transpose, &Network::reshape, &Network::pad,
                             &Network::slice, &Network::concat, &Network::resize, &Network::normalize});
      const Ref y = (this->*add)(x);
      if (sub_shape(y.shape(), 1, 4).elements() > 4000) continue;
      values_.push_back(y);
      if (one_in(8)) output(y);
    }
    output(values_.back());
  }

 private:
  std::optional<Encoding> result(double reach = 2) {
    return quantized_ ? std::optional(encoding(true, reach)) : std::nullopt;
  }

  Ref weights(const Shape& shape, std::int64_t depth) {
    const double reach = std::sqrt(3.0 / static_cast<double>(depth));
    return constant(encoding(quantized_, reach).with_shape(shape), -reach, reach);
  }

  Ref bias(std::int64_t count) { return quantized_ || one_in(3) ? Ref() : constant({DType::f32, {count}}); }

  ops::Window window() {
    return {.strides = {pick({1, 1, 2}), pick({1, 1, 2})},
            .dilations = {pick({1, 1, 2}), 1},
            .padding = ops::Padding::same_upper};
  }

  /// An earlier value that is as large as x along every axis but `free`, or else x.
  Ref partner_of(Ref x, std::int64_t free = 0) {
    ir::Refs partners;
    std::ranges::copy_if(values_, std::back_inserter(partners), [&](Ref other) {
      return std::ranges::all_of(std::array{1, 2, 3}, [&](int axis) {
        return axis == free || other.shape()[axis] == x.shape()[axis];
      });
    });
    return partners[between(0, std::ssize(partners) - 1)];
  }

  Ref convolution(Ref x) {
    const std::int64_t groups = one_in(3) ? x.shape()[3] : 1;
    const std::int64_t outputs = groups > 1 ? groups : pick({2, 4, 16, 21});
    const std::int64_t size = pick({1, 3});
    const std::int64_t channels = x.shape()[3] / groups;
    const bool is_valid = std::min(x.shape()[1], x.shape()[2]) >= size && one_in(2);
    return emit(
        ops::Conv{is_valid ? ops::Window{} : window(), ops::FilterLayout::oti, groups, bounds(), result()},
        {x, weights({outputs, size, size, channels}, size * size * channels), bias(outputs)});
  }

  Ref dense(Ref x) {
    return emit(ops::MatMul{false, bounds(), result()},
                {x, weights({x.shape()[3], pick({3, 8})}, x.shape()[3])});
  }

  Ref pool(Ref x) {
    using enum ops::PoolFunction;
    return emit(ops::Pool{pick({max, average}), {3, between(1, 2)}, window(), false, {}, result()}, {x});
  }

  Ref activation(Ref x) {
    using enum ops::UnaryFunction;
    if (one_in(2)) return ops::clamp(x, pick<ops::Bounds>({{.low = 0}, {0, 6}, {-1, 1}}));
    return emit(ops::Unary{pick({abs, negate, tanh, sigmoid, silu, gelu, hard_swish}), 0, 0, result()}, {x});
  }

  Ref arithmetic(Ref x) {
    using enum ops::BinaryFunction;
    const Shape shape = pick<Shape>({{}, {x.shape()[3]}, {x.shape()[1], 1, 1}});
    const Ints axes = pick<Ints>({{1, 2}, {3}});
    const Ref other = one_in(2)   ? constant(encoding(quantized_).with_shape(shape))
                      : one_in(3) ? emit(ops::Reduce{ops::ReduceFunction::mean, true, result()},
                                         {x, ops::integer_list(graph, axes)})
                                  : partner_of(x);
    const ops::Binary op{
        pick({add, add, multiply, maximum, other.is_constant() ? subtract : add}), {}, result(3)};
    return one_in(2) ? emit(op, {x, other}) : emit(op, {other, x});
  }

  Ref transpose(Ref x) { return ops::transpose(x, pick<Ints>({{0, 3, 1, 2}, {0, 2, 3, 1}, {0, 2, 1, 3}})); }

  Ref reshape(Ref x) {
    const Shape& shape = x.shape();
    return ops::reshape(x, pick<Ints>({{-1, shape[1] * shape[2], 1, shape[3]},
                                       {-1, shape[2], shape[1], shape[3]},
                                       {-1, 1, shape[1], shape[2] * shape[3]}}));
  }

  Ref pad(Ref x) {
    const Ints amounts{0, between(0, 2), between(0, 1), 0, 0, between(0, 1), between(0, 2), pick({0, 0, 4})};
    return emit(ops::Pad{pick({ops::PadMode::constant, ops::PadMode::constant, ops::PadMode::edge})},
                {x, ops::integer_list(graph, amounts)});
  }

  Ref slice(Ref x) {
    const std::int64_t axis = between(1, 3);
    return ops::slice(x, axis, between(0, x.shape()[axis] / 2), x.shape()[axis], between(1, 2));
  }

  Ref concat(Ref x) {
    const std::int64_t axis = between(1, 3);
    const Ref other = partner_of(x, axis);
    return ops::concat({x, quantized_ ? ops::recode(other, Encoding::of(x.type())) : other}, axis);
  }

  Ref resize(Ref x) {
    return emit(ops::Resize{.axes = {1, 2}, .interpolation = static_cast<ops::Interpolation>(between(0, 1))},
                {x, ops::integer_list(graph, {between(1, 9), between(1, 9)})});
  }

  Ref normalize(Ref x) {
    if (quantized_ || one_in(2)) return emit(ops::Softmax{.axis = between(1, 3), .result = result(1)}, {x});
    return ops::normalize(x, bias(x.shape()[3]), bias(x.shape()[3]), {.epsilon = 0.1F});
  }

  bool quantized_;
  ir::Refs values_;
};

}  // namespace

void check_random_network(std::uint64_t seed, const Options& options) {
  Network network(seed);
  SCOPED_TRACE(text("seed {}:\n{}", seed, network.graph));
  const Session session(Internals::wrap(network.graph), options);
  const TensorType& declared = session.inputs()[0].type;
  for (const std::int64_t batch : declared.shape[0] == any ? Ints{3, 1, 2} : Ints{declared.shape[0]}) {
    TensorType type = declared;
    type.shape[0] = batch;
    const std::vector inputs{network.tensor(type)};
    EXPECT_TRUE(agree(session.run(inputs), run_reference(network.graph, inputs))) << "batch " << batch;
  }
}

int rounds_of(int count) {
  const char* rounds = std::getenv("ULNA_TEST_ROUNDS");
  return count * (rounds != nullptr ? std::stoi(rounds) : 1);
}

}  // namespace ulna::testing
