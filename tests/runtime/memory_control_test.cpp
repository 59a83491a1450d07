#include "graph/internals.h"
#include "ops/binary.h"
#include "ops/control.h"
#include "support/models.h"
#include "ulna/ulna.h"
#include "ulna/unstable/report.h"

namespace ulna::testing {
namespace {

/// Counts what it lends, and refuses one call.
class Ledger final : public std::pmr::memory_resource {
 public:
  std::size_t refused_call = 0;
  std::size_t calls = 0;
  std::size_t held = 0;
  std::size_t peak = 0;

 private:
  void* do_allocate(std::size_t size, std::size_t alignment) override {
    if (++calls == refused_call) throw std::bad_alloc();
    peak = std::max(peak, held += size);
    return std::pmr::new_delete_resource()->allocate(size, alignment);
  }
  void do_deallocate(void* block, std::size_t size, std::size_t alignment) override {
    held -= size;
    std::pmr::new_delete_resource()->deallocate(block, size, alignment);
  }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }
};

Graph network(const Shape& image) {
  RandomModel random(0);
  Graph graph;
  const auto filter = [&] { return graph.constant(random.tensor({DType::f32, {image[3], 3, 3, image[3]}})); };
  const Value wide = conv(graph.input("image", DType::f32, image), filter());
  graph.output("y", mean(conv(softmax(wide), filter()), {1, 2}));
  return graph;
}

/// Stacks `x + total` for so many turns, and doubles the total, which is its state.
Graph stacking_loop() {
  const TensorType row{DType::f32, {64}};
  const auto body = std::make_shared<ir::Graph>();
  body->input("turn", {DType::i64});
  const Ref x = body->input("x", row);
  body->output("go on", body->constant(make_tensor({DType::boolean}, Ints{1})));
  body->output("row", ops::add(x, body->input("total", row)));

  ir::Graph graph;
  const ir::Refs inputs{
      graph.input("turns", {DType::i64}), {}, graph.input("x", row), graph.input("total", row)};
  graph.output("y", graph.add_all(ops::Loop{body}, inputs)[0]);
  graph.output("next total", ops::add(inputs[3], inputs[3]));
  graph.state = {RandomModel(2).tensor(row)};
  return Internals::wrap(graph);
}

/// Refuses each call in turn, from loading through two runs and a reset. Gives how many calls there are.
std::size_t refuse_each_call(const Graph& graph, const std::vector<Tensor>& inputs) {
  const Session plain(graph);
  const std::array expected{plain.run(inputs), plain.run(inputs)};
  for (std::size_t call = 1;; ++call) {
    Ledger ledger;
    ledger.refused_call = call;
    int errors = 0;
    const auto persist = [&](FunctionRef<void()> action) {
      try {
        return action();
      } catch (const Error& error) {
        EXPECT_EQ(error.kind(), ErrorKind::limit) << error.what();
        ++errors;
      }
      action();
    };
    std::optional<Session> session;
    persist([&] { session.emplace(graph, Options{.allocator = &ledger}); });
    for (const std::vector<Tensor>& wanted : expected)
      persist([&] { EXPECT_TRUE(agree(session->run(inputs), wanted, 0)) << "call " << call; });
    persist([&] { session->reset_state(); });
    session.reset();
    EXPECT_EQ(ledger.held, 0) << "call " << call;
    if (ledger.calls < call) return ledger.calls;
    EXPECT_EQ(errors, 1) << "call " << call;
  }
}

TEST(Allocator, MayFailAtAnyCallWithoutALeakOrHarmToTheSession) {
  const Tensor image = RandomModel(1).tensor({DType::f32, {1, 8, 8, 8}});
  EXPECT_GE(refuse_each_call(network(image.shape()), {image}), 5);
  EXPECT_GE(refuse_each_call(network({any, any, any, 8}), {image}), 5);
  EXPECT_GE(
      refuse_each_call(stacking_loop(), {Tensor({}, Ints{3}), RandomModel(1).tensor({DType::f32, {64}})}),
      10);
}

TEST(Allocator, IsAskedForWhatThePlanStates) {
  Ledger ledger;
  const std::array inputs{Tensor({DType::f32, {1, 16, 16, 16}})};
  const Session session(network(inputs[0].shape()), {.allocator = &ledger});
  const unstable::PlanReport plan = unstable::plan(session, inputs);
  EXPECT_EQ(ledger.held, plan.weight_bytes);
  const Tensor output = session.run(inputs)[0];
  EXPECT_EQ(ledger.peak, plan.weight_bytes + plan.workspace_bytes + output.bytes().size());
}

TEST(MemoryLimit, IsMetByLeanerKernelsOrElseByARefusal) {
  const std::array inputs{RandomModel(1).tensor({DType::f32, {1, 22, 22, 32}})};
  const Graph graph = network(inputs[0].shape());
  const Session roomy(graph);
  const std::vector<Tensor> expected = roomy.run(inputs);
  const unstable::PlanReport plan = unstable::plan(roomy, inputs);
  const std::size_t needed = plan.weight_bytes + plan.workspace_bytes;

  Ledger ledger;
  std::string heard;
  const auto log = [&](Severity severity, std::string_view message) {
    if (severity == Severity::info) heard += message;
  };
  EXPECT_TRUE(agree(Session(graph, {.memory_limit = needed, .log = log}).run(inputs), expected, 0));
  EXPECT_EQ(heard, "");
  const std::array outputs{Tensor(expected[0].type())};
  Session(graph, {.memory_limit = needed - 1, .allocator = &ledger, .log = log}).run(inputs, outputs);
  EXPECT_TRUE(agree(outputs, expected));
  EXPECT_EQ(heard, "the memory limit is tight, so leaner kernels are used");
  EXPECT_LT(ledger.peak, needed);

  for (const std::size_t limit : {100, 80'000}) {
    ledger.peak = 0;
    const std::string message =
        error_of([&] { Session(graph, {.memory_limit = limit, .allocator = &ledger}); }, ErrorKind::limit);
    EXPECT_TRUE(message.ends_with(std::to_string(limit))) << message;
    EXPECT_LE(ledger.peak, limit);
  }
}

TEST(MemoryLimit, RefusesAShapeThatIsTooLargeAndStillTakesOthers) {
  const Session session(network({1, any, any, 8}), {.memory_limit = 100'000});
  const Tensor small({DType::f32, {1, 8, 8, 8}});
  const std::vector<Tensor> before = session.run({small});
  error_of([&] { session.run({Tensor({DType::f32, {1, 200, 200, 8}})}); }, ErrorKind::limit);
  EXPECT_TRUE(agree(session.run({small}), before));
}

TEST(MemoryLimit, EndsALoopThatStacksForEverButDoesNotCountWhatTheCallerKeeps) {
  const Session session(stacking_loop(), {.memory_limit = 20'000});
  const Tensor x({DType::f32, {64}});
  error_of([&] { session.run({Tensor({}, Ints{1'000'000'000'000}), x}); }, ErrorKind::limit);
  std::vector<Tensor> kept(10);
  for (Tensor& rows : kept) rows = session.run({Tensor({}, Ints{16}), x})[0];
  EXPECT_EQ(kept.back().shape(), (Shape{16, 64}));
}

/// Gives each buffer a place of its own.
std::vector<std::size_t> side_by_side(std::span<const Lifetime> buffers) {
  std::vector<std::size_t> offsets;
  std::size_t end = 0;
  for (const Lifetime& buffer : buffers)
    offsets.push_back(std::exchange(end, end + (buffer.size + 63) / 64 * 64));
  return offsets;
}

TEST(ArenaPlanner, MayBeReplacedAndIsValidated) {
  Graph graph;
  Value x = graph.input("x", DType::f32, {256});
  for (int step = 0; step < 6; ++step) x = softmax(x);
  graph.output("y", x);
  const std::array inputs{RandomModel(0).tensor(x.type())};

  for (const char* backend : {"cpu", "reference"}) {
    const Session usual(graph, {.backends = {backend}});
    const Session wasteful(graph, {.backends = {backend}, .arena_planner = side_by_side});
    EXPECT_TRUE(agree(wasteful.run(inputs), usual.run(inputs), 0));
    EXPECT_GE(unstable::plan(wasteful, inputs).workspace_bytes, 5 * 1024);
    EXPECT_LT(unstable::plan(usual, inputs).workspace_bytes, 5 * 1024);
  }

  const auto refusal = [&](std::size_t offset, std::size_t extra) {
    const auto planner = [=](std::span<const Lifetime> all) {
      return std::vector(all.size() + extra, offset);
    };
    return error_of([&] { Session(graph, {.arena_planner = planner}); }, ErrorKind::invalid_argument);
  };
  EXPECT_NE(refusal(0, 0).find("overlap"), std::string::npos);
  EXPECT_NE(refusal(8, 0).find("aligned"), std::string::npos);
  EXPECT_NE(refusal(0, 1).find("offsets for"), std::string::npos);
}

}  // namespace
}  // namespace ulna::testing
