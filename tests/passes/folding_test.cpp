#include "ops/assemble.h"
#include "ops/binary.h"
#include "ops/conv.h"
#include "ops/convert.h"
#include "ops/matmul.h"
#include "ops/unary.h"
#include "passes/passes.h"
#include "support/models.h"

namespace ulna::testing {
namespace {

/// The names of the operators that remain, once the results are seen to be the same.
std::string optimized(const RandomModel& model) {
  const ir::Graph graph = passes::optimize(model.graph);
  EXPECT_TRUE(agree(run_reference(graph, model.inputs), run_reference(model.graph, model.inputs)));
  return join(graph.nodes() | std::views::transform([](const ir::Node& node) { return node.op.name(); }),
              " ");
}

class Folding : public ::testing::Test {
 protected:
  Ref conv(Ref x) { return emit(ops::Conv{}, {x, model.constant({DType::f32, {5, 3, 3, 4}})}); }
  Ref per_channel() { return model.constant({DType::f32, {5}}, 0.5, 2); }
  Ref pad(const Ints& amounts, Ref value = {}) {
    return emit(ops::Pad{}, {image, ops::integer_list(model.graph, amounts), value});
  }

  RandomModel model{1};
  Ref image = model.input({DType::f32, {1, 7, 7, 4}});
};

TEST_F(Folding, PaddingBatchNormAndClampsJoinTheConvolution) {
  const Ref centred = ops::subtract(conv(pad({0, 1, 2, 0, 0, 0, 1, 0})), per_channel());
  const Ref normal =
      ops::add(per_channel(), ops::multiply(ops::divide(centred, per_channel()), per_channel()));
  model.output(ops::clamp(ops::clamp(normal, {.low = 0}), {-1, 2}));
  EXPECT_EQ(optimized(model), "Conv");
}

TEST_F(Folding, AValueThatIsAlsoAnOutputSurvives) {
  const Ref sums = conv(image);
  const Ref scaled = ops::multiply(sums, per_channel());
  for (const Ref value : {sums, scaled, ops::clamp(scaled, {.low = 0})}) model.output(value);
  EXPECT_EQ(optimized(model), "Conv Binary Clamp");
}

TEST_F(Folding, AScaleAfterAClampStays) {
  model.output(ops::multiply(ops::clamp(conv(image), {0, 1}), per_channel()));
  EXPECT_EQ(optimized(model), "Conv Binary");
}

TEST_F(Folding, AConstantAlongAnotherAxisIsNoBias) {
  model.output(ops::add(conv(image), model.constant({DType::f32, {5, 1}})));
  EXPECT_EQ(optimized(model), "Conv Binary");
}

TEST_F(Folding, OnlyZerosAroundTheImageArePadding) {
  model.output(conv(pad({0, 1, 1, 0, 0, 1, 1, 0}, ops::scalar_like(image, 1))));
  model.output(conv(pad({1, 0, 0, 0, 0, 0, 0, 0})));
  EXPECT_EQ(optimized(model), "Pad Conv Pad Conv");
}

TEST_F(Folding, AnExpressionOfOneTensorOfBytesIsATable) {
  using enum ops::BinaryFunction;
  const Ref x = model.input(model.encoding(true, 4).with_shape({8, 100}));
  const Ref gate =
      emit(ops::Unary{.function = ops::UnaryFunction::sigmoid, .result = model.encoding(true)}, {x});
  const Ref silu = emit(ops::Binary{multiply, {}, model.encoding(true, 4)}, {x, gate});
  const Ref real = ops::recode(silu, {DType::f32});
  model.output(ops::recode(ops::subtract(ops::scalar_like(real, 0.5), real), model.encoding(true, 4)));
  EXPECT_EQ(optimized(model), "LookUp");
  // Neither a second tensor nor a constant for each channel fits in a table.
  model.output(emit(ops::Binary{add, {}, model.encoding(true)}, {x, model.input(x.type())}));
  model.output(
      emit(ops::Binary{add, {}, model.encoding(true)}, {x, model.constant(ops::with_shape(x, {100}))}));
  EXPECT_EQ(optimized(model), "LookUp Binary Binary");
}

TEST_F(Folding, AProductWithOneHotRowsIsAGather) {
  const Ref indices = model.input({DType::i64, {2, 30, 1}}, -3, 7);
  const Ref hot = ops::compare(ops::Relation::equal, indices, ops::integer_list(model.graph, {0, 1, 2, 3}));
  model.output(
      ops::add(ops::matmul(ops::cast(hot, DType::f32), model.constant({DType::f32, {4, 5}})), per_channel()));
  const std::string operators = optimized(model);
  EXPECT_TRUE(operators.ends_with("Gather")) << operators;
}

TEST_F(Folding, ConstantsFoldAndDeadNodesGo) {
  conv(image);
  model.output(
      ops::add(image, ops::unary(ops::UnaryFunction::exp, model.constant({DType::f32, {8, 7, 7, 4}}))));
  EXPECT_EQ(optimized(model), "Binary");
}

TEST_F(Folding, HalfPrecisionWeightsAreNotWidenedInTheGraph) {
  model.output(
      emit(ops::Conv{}, {image, ops::cast(model.constant({DType::f16, {64, 3, 3, 4}}), DType::f32)}));
  EXPECT_EQ(optimized(model), "Conv");
  const ir::Graph graph = passes::optimize(model.graph);
  EXPECT_EQ(graph.type(graph.nodes().front().inputs[1]).dtype, DType::f16);
}

}  // namespace
}  // namespace ulna::testing
