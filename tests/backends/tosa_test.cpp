// Holds the tosa backend against the reference, on the differential suite's graphs and some of its own.
// ULNA_TEST_ROUNDS multiplies the cases.
#include "formats/tosa/tosa.h"
#include "backends/cases.h"
#include "graph/copier.h"
#include "ops/assemble.h"
#include "ops/batch_blocks.h"
#include "ops/binary.h"
#include "ops/conv_transpose.h"
#include "ops/convert.h"
#include "ops/gather.h"
#include "ops/matmul.h"
#include "ops/pool.h"
#include "ops/rearrange.h"
#include "ops/reduce.h"
#include "ops/resize.h"
#include "ops/unary.h"
#include "passes/passes.h"

namespace ulna::testing {
namespace {

/// A node may be refused only for one of these reasons.
constexpr std::array known_refusals{"Lstm has no lowering",      "DetectionPostProcess has no lowering",
                                    "GatherND has no lowering",  "quantized bytes, not i16",
                                    "quantized bytes, not i64",  "one zero point for a tensor",
                                    "pads only with a constant", "max pool has no dilation"};

Ref float_or_byte_input(RandomModel& model, const Shape& shape) {
  return model.input(model.encoding(model.one_in(2)).with_shape(shape));
}

std::optional<Encoding> result_for(RandomModel& model, Ref x, double reach) {
  return x.quantization() ? std::optional(model.encoding_like(x, reach)) : std::nullopt;
}

void more_functions(RandomModel& model) {
  using enum ops::UnaryFunction;
  using enum ops::BinaryFunction;
  const Shape shape = model.shape(static_cast<int>(model.between(0, 3)), 6);
  const Ref x = model.input({DType::f32, shape}, -model.pick({1, 30}), model.pick({1, -20}));
  for (const auto function : {sign, ceil, floor, sin, cos, tan, softplus, softsign, mish})
    model.output(ops::unary(function, x));
  const Ref whole = ops::unary(round, model.input({DType::f32, shape}, -4, 4));
  model.output(ops::unary(round, ops::multiply(whole, ops::scalar_like(x, 0.5))));
  for (const Ref exponent : {whole, ops::scalar_like(x, model.pick({2.0, 3.0, 0.5, -1.0}))})
    model.output(ops::binary(power, model.one_in(2) ? x : whole, exponent));
  model.output(emit(ops::Softmax{.axis = 0, .logarithm = true}, {model.input({DType::f32, {5, 3}}, -9, 9)}));

  const Ref a = model.input({DType::i32, shape}, -99, 99);
  const Ref b =
      model.one_in(2) ? model.input({DType::i32, shape}, 1, 9) : model.input({DType::i32, {}}, -9, -1);
  for (const auto function : {divide, floor_divide, floor_modulo, minimum, bit_xor})
    model.output(ops::binary(function, a, b));
  model.output(ops::clamp(a, {-5, 20}));
  const ir::Refs bytes{model.input(model.encoding(true).with_shape({40, 1})),
                       model.input(model.encoding(true).with_shape({300}))};
  for (const auto function : {divide, minimum, maximum, squared_difference, prelu})
    model.output(emit(ops::Binary{function, model.bounds(), model.encoding(true, 2)}, bytes));
}

void casts(RandomModel& model) {
  constexpr std::array types{DType::f32, DType::f16, DType::i8,     DType::u8,
                             DType::i16, DType::i32, DType::boolean};
  for (const DType from : types) {
    const double reach = model.pick({3, 300, 30'000});
    const Ref x = model.input({from, {20}}, -reach, reach);
    for (const DType to : types) model.output(emit(ops::Cast{to}, {x}));
  }
}

void more_reductions(RandomModel& model) {
  using enum ops::ReduceFunction;
  const Shape shape = model.shape(3, 5);
  const Ref x = float_or_byte_input(model, shape);
  model.output(
      emit(ops::Reduce{min, false, result_for(model, x, 2)}, {x, ops::integer_list(model.graph, {0, 2})}));
  model.output(ops::reduce(product, model.input({DType::f32, shape}), {1}));
  model.output(ops::reduce(sum, model.input({DType::i32, shape}, -99, 99), {0, 1, 2}));
  model.output(ops::reduce(model.pick({min, max}), model.input({DType::boolean, shape}), {2}));
  const Ref ties = ops::unary(ops::UnaryFunction::round, x);
  model.output(
      emit(ops::ArgExtreme{model.one_in(2), model.between(0, 2), model.one_in(2), model.one_in(2)}, {ties}));
  model.output(
      emit(ops::Pool{ops::PoolFunction::sum, {2}, {.before = {1}}, false, {}, result_for(model, x, 2)}, {x}));
}

/// One score stands out from thousands of equal ones, whose small weights all round the same way.
void long_softmax(RandomModel& model) {
  const std::int64_t length = model.pick({1001, 8191, 30'000});
  const Ref x = model.input({DType::i8, {length, 2}, {0.1F, 0}});
  Ints scores(2 * length, model.between(0, 50));
  scores[0] = 127;
  write(model.inputs[0], scores);
  model.output(emit(ops::Softmax{.axis = 0, .result = Encoding{DType::i8, {1.0F / 256, -128}}}, {x}));
}

void more_products(RandomModel& model) {
  const bool quantized = model.one_in(2);
  const auto operand = [&](const Shape& shape) {
    const TensorType type = model.encoding(quantized).with_shape(shape);
    return model.one_in(2) ? model.constant(type) : model.input(type);
  };
  const auto input = [&](const Shape& shape) {
    return model.input(model.encoding(quantized).with_shape(shape));
  };
  const auto result = quantized ? std::optional(model.encoding(true, 6)) : std::nullopt;
  const std::int64_t groups = model.between(1, 2);
  const ops::Window volume{
      .strides = {2, 1, model.between(1, 3)}, .dilations = {1, 2, 1}, .before = {1, 0, 2}};
  model.output(emit(ops::Conv{volume, ops::FilterLayout::oit, groups, {}, result},
                    {input({1, 4, 5, 6, 2 * groups}), operand({4, 2, 2, 2, 3})}));
  model.output(emit(ops::Conv{{}, ops::FilterLayout::ito, 3, {}, result},
                    {input({2, 4, 5, 3}), operand({1, 2, 3, 6})}));
  const ops::Window line{
      {model.between(1, 3)}, {model.between(1, 2)}, {model.between(0, 4)}, {model.between(0, 3)}};
  model.output(
      emit(ops::ConvTranspose{line, ops::FilterLayout::iot, groups, {model.between(0, 1)}, {}, result},
           {input({2, 9, 4}), operand({4, 3, model.between(1, 3)})}));
  model.output(emit(ops::MatMul{true, model.bounds(), result},
                    {input({2, 1, 3, 7}), operand({model.between(1, 3), 5, 7})}));
}

void more_resizes(RandomModel& model) {
  const Shape shape{model.between(1, 2), model.between(1, 9), model.between(1, 40), 3};
  const Ref x = float_or_byte_input(model, shape);
  for (int coordinates = 0; coordinates < static_cast<int>(ops::Coordinates::tf_crop_and_resize);
       ++coordinates) {
    const ops::Resize op{.axes = {1, 2},
                         .interpolation = static_cast<ops::Interpolation>(model.between(0, 2)),
                         .coordinates = static_cast<ops::Coordinates>(coordinates),
                         .rounding = static_cast<ops::NearestRounding>(model.between(0, 3)),
                         .antialias = model.one_in(5)};
    model.output(emit(op, {x, ops::integer_list(model.graph, {model.between(1, 20), model.between(1, 50)})}));
  }
}

void composites(RandomModel& model) {
  const Ref x = float_or_byte_input(model, {4, 2, 6, 8});
  const Ref blocks = ops::integer_list(model.graph, {2, 2});
  const Ref amounts = model.graph.constant(Tensor({2, 2}, Ints{1, 1, 0, 2}));
  model.output(emit(ops::SpaceToBatch{}, {x, blocks, amounts}));
  model.output(emit(ops::BatchToSpace{}, {x, blocks, amounts}));
  model.output(emit(ops::DepthToSpace{2, model.one_in(2)}, {x}));
  model.output(emit(ops::SpaceToDepth{2}, {x}));
  model.output(emit(ops::Tile{}, {x, ops::integer_list(model.graph, {1, 2, 1, 1})}));
  // More pieces than one CONCAT takes.
  model.output(ops::stack(ir::Refs(70, x), 1));
  for (const Ref piece : model.graph.add_all(ops::Split{3, 3}, ir::Refs{x})) model.output(piece);
}

/// Each case starts a process, so few of the suite's are taken.
constexpr int thinning = 6;

std::vector<Family> families() {
  std::vector<Family> all{{"more functions", more_functions, 8},
                          {"casts", casts, 2},
                          {"more reductions", more_reductions, 8},
                          {"long softmax", long_softmax, 6},
                          {"more products", more_products, 12},
                          {"more resizes", more_resizes, 12},
                          {"composites", composites, 3}};
  for (const std::span<const Family> shared : {product_families(), other_families()}) {
    for (Family family : shared) {
      family.cases = (family.cases + thinning - 1) / thinning;
      if (family.precision == Precision::fp32) all.push_back(family);
    }
  }
  return all;
}

/// The model's graph as a backend meets it, with every node's results as its outputs.
ir::Graph with_every_result(const RandomModel& model) {
  ir::Types types;
  for (const Tensor& input : model.inputs) types.push_back(input.type());
  ir::Graph graph = passes::specialise(model.graph, types, {});
  for (const ir::Node& node : graph.nodes()) {
    for (const ir::ValueId result : node.outputs) graph.output("result", graph.ref(result));
  }
  return graph;
}

/// The nodes that TOSA takes, side by side, each fed with the reference's own operands. So one operator's
/// rounding never reaches another.
struct LoneNodes {
  explicit LoneNodes(const RandomModel& model) {
    const ir::Graph whole = with_every_result(model);
    const std::vector<Tensor> results = run_reference(whole, model.inputs);
    std::map<ir::ValueId, Tensor> tensors;
    for (std::size_t i = 0; i < model.inputs.size(); ++i) tensors[whole.inputs()[i]] = model.inputs[i];
    for (std::size_t i = 0; i < results.size(); ++i) tensors[whole.outputs()[i].value] = results[i];

    ir::Copier copier(whole, graph);
    for (const ir::Node& node : whole.nodes()) {
      if (const std::string refusal = tosa::refusal(whole, node); !refusal.empty()) {
        const auto explains = [&](std::string_view known) {
          return refusal.find(known) != std::string::npos;
        };
        EXPECT_TRUE(std::ranges::any_of(known_refusals, explains)) << node.label() << ": " << refusal;
        continue;
      }
      for (const ir::ValueId operand : node.inputs) {
        if (operand == ir::none || copier.has(operand)) continue;
        copier.bind(operand, graph.input("operand", whole.type(operand)));
        inputs.push_back(tensors.at(operand));
      }
      graph.output("result", graph.add(node.op, copier.begin_node(node)));
      expected.push_back(tensors.at(node.outputs.front()));
    }
  }

  ir::Graph graph;
  std::vector<Tensor> inputs;
  std::vector<Tensor> expected;
};

bool rounds(const ir::Op& op) {
  constexpr std::array<std::string_view, 10> rounding{
      "Binary", "Clamp", "Conv", "ConvTranspose", "MatMul", "Pool", "Recode", "Reduce", "Resize", "Softmax"};
  return std::ranges::count(rounding, op.name()) > 0;
}

double steps_between(const Tensor& a, const Tensor& b) {
  const std::vector<double> x = read<double>(a);
  const std::vector<double> y = read<double>(b);
  double most = 0;
  for (std::size_t i = 0; i < x.size(); ++i) most = std::max(most, std::abs(x[i] - y[i]));
  return most;
}

runtime::Environment on_tosa() { return runtime::Environment({.backends = {"tosa"}, .strict = true}); }

void check_case(const Family& family, std::uint64_t seed) {
  RandomModel model(seed);
  family.build(model);
  const LoneNodes lone(model);
  if (lone.expected.empty()) return;
  SCOPED_TRACE(text("{}, seed {}:\n{}", family.name, seed, lone.graph));
  try {
    const std::vector<Tensor> actual = run_guarded(lone.graph, lone.inputs, on_tosa());
    for (std::size_t i = 0; i < actual.size(); ++i) {
      const ir::Op& op = lone.graph.nodes()[lone.graph.value(lone.graph.outputs()[i].value).producer].op;
      if (actual[i].quantization() && rounds(op)) {
        EXPECT_LE(steps_between(actual[i], lone.expected[i]), 1) << to_string(op);
      } else {
        EXPECT_TRUE(agree({&actual[i], 1}, {&lone.expected[i], 1})) << to_string(op);
      }
    }
  } catch (const Error& error) {
    ADD_FAILURE() << error.what();
  }
}

TEST(Tosa, AgreesWithTheReferenceOnWhatItClaims) {
  const char* rounds = std::getenv("ULNA_TEST_ROUNDS");
  for (const Family& family : families()) {
    const int cases = family.cases * (rounds != nullptr ? std::stoi(rounds) : 1);
    for (int seed = 0; seed < cases; ++seed) check_case(family, seed);
  }
}

TEST(Tosa, RefusesIndicesThatAreOutOfRange) {
  ir::Graph graph;
  const Ref x = graph.input("x", {DType::f32, {2}});
  graph.output("y", ops::gather(x, graph.input("index", {DType::i64, {1}})));
  const auto run = [&](std::int64_t index) {
    return run_guarded(graph, std::vector{Tensor({2}, std::vector{5.0F, 7.0F}), Tensor({1}, Ints{index})},
                       on_tosa());
  };
  EXPECT_EQ(run(-1)[0].values<float>()[0], 7);
  EXPECT_NE(error_of([&] { run(2); }, ErrorKind::device).find("valid range"), std::string::npos);
  EXPECT_NE(error_of([&] { run(std::int64_t{1} << 32); }, ErrorKind::invalid_argument).find("32 bits"),
            std::string::npos);
}

}  // namespace
}  // namespace ulna::testing
