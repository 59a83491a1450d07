#include "graph/internals.h"
#include "ops/binary.h"
#include "ops/control.h"
#include "ops/reduce.h"
#include "ops/reshape.h"
#include "ops/view.h"
#include "support/models.h"
#include "ulna/ulna.h"
#include "ulna/unstable/report.h"

namespace ulna::testing {
namespace {

using Floats = std::vector<float>;

Floats floats(const Tensor& tensor) { return read<float>(tensor); }
Tensor row(const Floats& values) { return {{1, std::ssize(values)}, values}; }

Graph dense_layer() {
  Graph graph;
  const Value x = graph.input("x", DType::f32, {any, 2});
  graph.output("y", relu(matmul(x, graph.constant({{2, 3}, Floats{1, 2, -3, 4, 5, -6}})) +
                         graph.constant({{3}, Floats{1, 1, 1}})));
  return graph;
}

TEST(Session, RunsAGraphBuiltByHandAtAnyBatchSize) {
  for (const char* backend : {"cpu", "reference"}) {
    const Session session(dense_layer(), {.backends = {backend}, .strict = true});
    EXPECT_EQ(session.outputs()[0].type, (TensorType{DType::f32, {any, 3}}));
    EXPECT_EQ(floats(session.run({row({1, 1})})[0]), (Floats{6, 8, 0}));
    EXPECT_EQ(floats(session.run({Tensor({2, 2}, Floats{1, 0, 0, -1})})[0]), (Floats{2, 3, 0, 0, 0, 7}));
    EXPECT_EQ(session.run({Tensor({DType::f32, {0, 2}})})[0].shape(), (Shape{0, 3}));
  }
}

TEST(Session, ThePublicOperatorsComputeWhatTheySay) {
  Graph graph;
  const Value x = graph.input("x", DType::f32, {1, 2, 2, 1});
  const Value two = graph.constant({{}, Floats{2}});
  const Value zeros = x * graph.constant({{}, Floats{0}});
  const std::vector<std::pair<Value, Floats>> cases{
      {(x - two) * x / two, {-0.5, 0, 1.5, 4}},
      {minimum(x, two) + maximum(x, two), {3, 4, 5, 6}},
      {clamp(x, 2, 3), {2, 2, 3, 3}},
      {sigmoid(zeros) + tanh(zeros) + gelu(zeros), {0.5, 0.5, 0.5, 0.5}},
      {softmax(zeros, 1), {0.5, 0.5, 0.5, 0.5}},
      {conv(x, graph.constant({{1, 1, 2, 1}, Floats{1, 10}}), two, {.pad_before = {0, 1}}), {12, 23, 32, 45}},
      {max_pool(x, {2, 1}), {3, 4}},
      {average_pool(x, {1, 2}), {1.5, 3.5}},
      {sum(x, {1}) + mean(x, {-2}), {5.5, 9.5}},
      {transpose(reshape(x, {2, -1}), {1, 0}), {1, 3, 2, 4}},
      {concat({slice(x, 1, 1, 2), x}, 1), {3, 4, 1, 2, 3, 4}},
      {cast(x / two, DType::i32), {0, 1, 1, 2}},
      {dequantize(quantize(x, DType::u8, {2, 5})), {0, 2, 4, 4}},
  };
  for (const auto& each : cases) graph.output("y", each.first);
  const std::vector<Tensor> results = Session(graph).run({Tensor({1, 2, 2, 1}, Floats{1, 2, 3, 4})});
  for (std::size_t i = 0; i < cases.size(); ++i)
    EXPECT_EQ(floats(results[i]), cases[i].second) << "case " << i;
}

TEST(Session, NamesWhatIsWrongWithAnInputAndStaysUsable) {
  const Session session(dense_layer());
  const auto refusal = [&](const std::vector<Tensor>& inputs) {
    return error_of([&] { session.run(inputs); }, ErrorKind::invalid_argument);
  };
  EXPECT_EQ(refusal({}), "the model has 1 input (x), but 0 were given");
  EXPECT_EQ(refusal({row({1, 2, 3})}), "input 'x' must have shape [?,2], not [1,3]");
  EXPECT_EQ(refusal({Tensor({DType::u8, {1, 2}})}), "input 'x' must have element type f32, not u8");
  EXPECT_EQ(floats(session.run({row({0, 0})})[0]), (Floats{1, 1, 1}));
}

TEST(Session, ShapesThatTheModelCannotTakeAreAnInvalidArgument) {
  Graph graph;
  graph.output("y", reshape(graph.input("x", DType::f32, {1, any}), {2, -1}));
  const Session session(graph);
  EXPECT_EQ(error_of([&] { session.run({row({1, 2, 3})}); }, ErrorKind::invalid_argument),
            "the model cannot take these inputs: Reshape: [1,3] cannot be reshaped to [2,-1]");
  EXPECT_EQ(session.run({row({1, 2})})[0].shape(), (Shape{2, 1}));
}

TEST(Session, WritesIntoTheCallersTensors) {
  const Session session(dense_layer());
  const std::array inputs{row({1, 1})};
  Floats memory(4);
  session.run(inputs, std::array{Tensor::borrow({DType::f32, {1, 3}}, memory.data())});
  EXPECT_EQ(memory, (Floats{6, 8, 0, 0}));
  error_of([&] { session.run(inputs, std::array{Tensor({DType::f32, {2, 3}})}); },
           ErrorKind::invalid_argument);
  const std::array overlapping{Tensor::borrow({DType::f32, {1, 2}}, &memory[2]),
                               Tensor::borrow({DType::f32, {1, 3}}, memory.data())};
  error_of([&] { session.run(std::span(overlapping).first(1), std::span(overlapping).last(1)); },
           ErrorKind::invalid_argument);
}

TEST(Session, AnOutputMayBeAnInputAConstantOrAnotherOutput) {
  Graph graph;
  const Value x = graph.input("x", DType::f32, {1, 1});
  const Value doubled = x + x;
  for (const Value& value : {x, graph.constant(row({7})), doubled, doubled, reshape(doubled, {1})})
    graph.output("y", value);
  Floats firsts;
  for (const Tensor& result : Session(graph).run({row({3})})) firsts.push_back(floats(result)[0]);
  EXPECT_EQ(firsts, (Floats{3, 7, 6, 6, 6}));
}

TEST(Session, FallsBackWithAReasonUnlessStrict) {
  Graph graph;
  graph.output("y", relu(cast(tanh(graph.input("x", DType::f64, {1})), DType::f32)));
  const std::array inputs{Tensor({DType::f64, {1}})};
  const std::vector<unstable::StepReport> steps = unstable::plan(Session(graph), inputs).steps;
  EXPECT_EQ(steps.front().backend, "reference");
  EXPECT_TRUE(steps.front().fallback_reason.starts_with("cpu: no kernel")) << steps.front().fallback_reason;
  EXPECT_EQ(steps.back().backend, "cpu");
  EXPECT_EQ(steps.back().fallback_reason, "");
  EXPECT_TRUE(
      error_of([&] { Session(graph, {.strict = true}); }, ErrorKind::unsupported).starts_with("strict mode"));
  EXPECT_TRUE(error_of([&] { Session(graph, {.backends = {"npu"}}); }, ErrorKind::invalid_argument)
                  .starts_with("there is no backend 'npu'"));
}

TEST(Partition, AFailedCompileMovesOnToTheNextBackend) {
  struct Broken : compiler::PerShapeBackend {
    std::string_view name() const override { return "broken"; }
    compiler::Support supports(const ir::Graph&, const ir::Node&) const override { return {}; }
    std::unique_ptr<const compiler::Executable> compile(const ir::Graph&,
                                                        const compiler::CompileContext&) const override {
      fail(ErrorKind::device, "the driver is gone");
    }
  };
  std::vector<std::unique_ptr<compiler::Backend>> own;
  own.push_back(std::make_unique<Broken>());
  const runtime::Environment environment({.backends = {"broken"}}, std::move(own));
  RandomModel model(0);
  const Ref x = model.input({DType::f32, {2}});
  model.output(ops::add(x, x));
  const auto program = runtime::make_program(model.graph, environment);
  const std::span parts = program->single_plan(model.inputs)->parts();
  ASSERT_EQ(parts.size(), 1);
  EXPECT_EQ(parts[0].backend, "cpu");
  EXPECT_EQ(parts[0].fallback_reason, "broken: the driver is gone");
}

TEST(State, PersistsResetsAndIsNotSharedWithClones) {
  ir::Graph graph;
  const Ref x = graph.input("x", {DType::f32, {1, 1}});
  const Ref total = ops::add(x, graph.input("total", x.type()));
  graph.output("y", total);
  graph.output("next total", total);
  graph.state = {row({10})};
  Session session(Internals::wrap(graph));
  const auto add_one = [](const Session& to) { return floats(to.run({row({1})}).at(0))[0]; };
  EXPECT_EQ(session.inputs().size(), 1);
  EXPECT_EQ(add_one(session), 11);
  unstable::profile(session, std::array{row({1})}, 3);
  EXPECT_EQ(add_one(session), 12);
  EXPECT_EQ(add_one(session.clone()), 11);
  EXPECT_EQ(add_one(session), 13);
  session.reset_state();
  EXPECT_EQ(add_one(session), 11);
}

TEST(Stages, AShapeMayDependOnData) {
  ir::Graph graph;
  const Ref x = graph.input("x", {DType::f32, {4}});
  const Ref best = emit(ops::ArgExtreme{.keep_dims = true}, {x});
  const Ref before_best = emit(ops::Slice{}, {x, ops::integer_list(graph, {0}), best});
  graph.output("y", ops::add(before_best, before_best));
  const Session session(Internals::wrap(graph));
  EXPECT_EQ(floats(session.run({Tensor({4}, Floats{1, 2, 9, 3})})[0]), (Floats{2, 4}));
  EXPECT_EQ(floats(session.run({Tensor({4}, Floats{9, 2, 1, 3})})[0]), Floats{});
  EXPECT_EQ(floats(session.run({Tensor({4}, Floats{3, 2, 9, 3})})[0]), (Floats{6, 4}));
}

/// Stands in for a GPU's buffer.
class ReadOnlyDeviceMemory final : public DeviceMemory {
 public:
  explicit ReadOnlyDeviceMemory(Tensor content) : content_(std::move(content)) {}
  void read(std::span<std::byte> to) const override { std::ranges::copy(content_.bytes(), to.begin()); }
  void write(std::span<const std::byte> /*from*/) const override { ADD_FAILURE(); }
  std::shared_ptr<const DeviceMemory> part(std::size_t, std::size_t) const override { return nullptr; }
  bool overlaps(const DeviceMemory& other) const override { return this == &other; }

 private:
  Tensor content_;
};

TEST(Stages, AnInputOnADeviceMayDecideABranch) {
  const auto branch = [](float addend) {
    auto graph = std::make_shared<ir::Graph>();
    graph->output("y", ops::add(graph->input("x", {DType::f32, {1, 1}}), graph->constant(row({addend}))));
    return graph;
  };
  ir::Graph graph;
  const Ref x = graph.input("x", {DType::f32, {1, 1}});
  graph.output("y", graph.add(ops::If{branch(10), branch(20)}, {graph.input("first", {DType::boolean}), x}));
  const Session session(Internals::wrap(graph));
  const Tensor no = make_tensor({DType::boolean}, Ints{0});
  EXPECT_EQ(floats(session.run({row({1}), make_tensor({DType::boolean}, Ints{1})})[0]), Floats{11});
  const Tensor on_device = Internals::wrap(no.type(), std::make_shared<ReadOnlyDeviceMemory>(no));
  EXPECT_EQ(floats(session.run({row({1}), on_device})[0]), Floats{21});
}

TEST(Stages, ABranchThatIsNotTakenMayBeInvalid) {
  const auto branch = [](const Ints& dims) {
    auto graph = std::make_shared<ir::Graph>();
    graph->output("y", ops::reshape(graph->input("x", {DType::f32, {1, any}}), dims));
    return graph;
  };
  ir::Graph graph;
  const Ref in_pairs = graph.input("in pairs", {DType::boolean});
  graph.output("y", graph.add(ops::If{branch({-1, 2}), branch({-1})},
                              {in_pairs, graph.input("x", {DType::f32, {1, any}})}));
  const Session session(Internals::wrap(graph));
  const auto flag = [](std::int64_t value) { return make_tensor({DType::boolean}, Ints{value}); };
  EXPECT_EQ(session.run({flag(0), row({1, 2, 3})})[0].shape(), Shape{3});
  EXPECT_EQ(session.run({flag(1), row({1, 2})})[0].shape(), (Shape{1, 2}));
  error_of([&] { session.run({flag(1), row({1, 2, 3})}); }, ErrorKind::invalid_argument);
}

}  // namespace
}  // namespace ulna::testing
