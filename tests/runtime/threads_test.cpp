// Sharing a machine. The preset "threads" runs these under ThreadSanitizer.
#include <barrier>
#include <latch>
#include <thread>

#include "graph/internals.h"
#include "ops/binary.h"
#include "ops/control.h"
#include "runtime/run_queue.h"
#include "support/models.h"
#include "ulna/ulna.h"

namespace ulna::testing {
namespace {

using namespace std::chrono_literals;
using runtime::RunQueue;
using Future = std::future<std::vector<Tensor>>;

Tensor scalar(std::int64_t value) { return {{}, Ints{value}}; }
std::int64_t value_of(const std::vector<Tensor>& results) { return results.at(0).values<std::int64_t>()[0]; }
constexpr std::int64_t for_ever = std::numeric_limits<std::int64_t>::max();

/// Large enough to be shared out among the pool's workers.
Graph convolution(std::int64_t batch) {
  Graph graph;
  const Value image = graph.input("image", DType::f32, {batch, 12, 12, 16});
  graph.output("y", relu(conv(image, graph.constant(RandomModel(0).tensor({DType::f32, {32, 3, 3, 16}})))));
  return graph;
}

/// Adds its input to its state, by a loop of that many turns.
Graph counter(bool has_state) {
  const auto body = std::make_shared<ir::Graph>();
  body->input("turn", {DType::i64});
  const Ref count = body->input("count", {DType::i64});
  body->output("go on", body->constant(make_tensor({DType::boolean}, Ints{1})));
  body->output("next count", ops::add(count, body->constant(scalar(1))));

  ir::Graph graph;
  const Ref turns = graph.input("turns", {DType::i64});
  const Ref start = has_state ? graph.input("total", {DType::i64}) : graph.constant(scalar(0));
  const Ref total = graph.add(ops::Loop{body, 1}, {turns, {}, start});
  graph.output("y", total);
  if (has_state) {
    graph.output("next total", total);
    graph.state = {scalar(0)};
  }
  return Internals::wrap(graph);
}

/// Holds the future until the error has been read, since ThreadSanitizer cannot see an exception's own count.
std::string cancellation_of(Future future) {
  const std::shared_future shared = future.share();
  return error_of([&] { shared.get(); }, ErrorKind::cancelled);
}

/// A run that never ends by itself, and has begun once this is made.
class EndlessRun {
 public:
  explicit EndlessRun(const Session& session)
      : future_(session.run_async({scalar(for_ever)}, {.stop = stop_.get_token(), .should_stop = [this] {
                                                         if (++checks_ == 10) begun_.count_down();
                                                         return false;
                                                       }})) {
    begun_.wait();
  }

  std::string stop() {
    stop_.request_stop();
    return cancellation_of(std::move(future_));
  }

 private:
  std::stop_source stop_;
  std::int64_t checks_ = 0;
  std::latch begun_{1};
  Future future_;
};

/// Keeps a queue's one thread busy until it is opened.
class Gate {
 public:
  explicit Gate(RunQueue& queue) {
    queue.add({[this](const std::stop_token&) {
      entered_.count_down();
      opened_.wait();
    }});
    entered_.wait();
  }
  void open() { opened_.count_down(); }

 private:
  std::latch entered_{1};
  std::latch opened_{1};
};

TEST(Threads, EightShareASessionWhileAnotherLoadsAndDropsModels) {
  std::vector<Tensor> inputs;
  std::vector<std::vector<Tensor>> expected;
  const Session alone(convolution(any), {.threads = 1});
  for (std::int64_t batch = 1; batch <= 3; ++batch) {
    inputs.push_back(RandomModel(batch).tensor({DType::f32, {batch, 12, 12, 16}}));
    expected.push_back(alone.run({inputs.back()}));
  }

  const std::jthread loader([](const std::stop_token& stop) {
    while (!stop.stop_requested()) Session(load(ULNA_DEMO_MODEL)).reset_state();
  });
  const Session session(convolution(any));
  std::vector<std::jthread> threads(8);
  for (std::size_t thread = 0; thread < threads.size(); ++thread) {
    threads[thread] = std::jthread([&, thread] {
      for (std::size_t run = thread; run < thread + 20; ++run)
        ASSERT_TRUE(agree(session.run({inputs[run % 3]}), expected[run % 3], 0));
    });
  }
}

TEST(Threads, MoreShapesThanThereArePlansMayBeMetAtOnce) {
  Graph graph;
  graph.output("y", sum(graph.input("x", DType::f32, {any}), {0}));
  const Session session(graph);
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (std::int64_t size = 1; size < 100; ++size)
        EXPECT_EQ(session.run({Tensor({size}, std::vector<float>(size, 2))})[0].values<float>()[0], 2 * size);
    });
  }
}

// CTest gives each test a process of its own, so these threads meet all that is set up on first use.
TEST(Threads, ManyMayBeTheFirstToMakeASession) {
  constexpr int count = 8;
  const Tensor image = RandomModel(1).tensor({DType::f32, {1, 12, 12, 16}});
  std::vector<std::vector<Tensor>> results(count);
  std::barrier start(count);
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (std::vector<Tensor>& result : results) {
    threads.emplace_back([&] {
      start.arrive_and_wait();
      result = Session(convolution(1), {.strict = true}).run({image});
    });
  }
  threads.clear();
  const std::vector<Tensor> expected = Session(convolution(1), {.backends = {"reference"}}).run({image});
  for (const std::vector<Tensor>& result : results) EXPECT_TRUE(agree(result, expected));
}

TEST(Threads, TakeTurnsOnAModelWithState) {
  const Session session(counter(true));
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int run = 0; run < 25; ++run) session.run({scalar(2)});
    });
  }
  threads.clear();
  EXPECT_EQ(value_of(session.run({scalar(0)})), 200);
}

TEST(Cancelling, StopsAnEndlessLoopAndLeavesTheStateAsItWas) {
  const Session session(counter(true));
  EXPECT_EQ(value_of(session.run({scalar(3)})), 3);
  EXPECT_EQ(EndlessRun(session).stop(), "the run was stopped");
  const RunOptions soon{.deadline = std::chrono::steady_clock::now() + 5ms};
  EXPECT_EQ(error_of([&] { session.run({scalar(for_ever)}, soon); }, ErrorKind::cancelled),
            "the run's deadline has passed");
  EXPECT_EQ(value_of(session.run({scalar(1)})), 4);
}

TEST(Cancelling, ReachesARunThatIsWaitingForItsTurn) {
  const Session session(counter(true));
  EndlessRun first(session);
  error_of([&] { session.run({scalar(1)}, {.deadline = std::chrono::steady_clock::now() + 5ms}); },
           ErrorKind::cancelled);
  first.stop();
}

TEST(Cancelling, IsHeardBetweenTheStepsOfAPlainModel) {
  Graph graph;
  graph.output("y", softmax(tanh(softmax(graph.input("x", DType::f32, {4})))));
  for (const char* backend : {"cpu", "reference"}) {
    const Session session(graph, {.backends = {backend}});
    int checks = 0;
    const RunOptions options{.should_stop = [&] { return ++checks == 3; }};
    error_of([&] { session.run({Tensor({DType::f32, {4}})}, options); }, ErrorKind::cancelled);
  }
}

TEST(Async, RunsOfAModelWithStateKeepTheirOrderWhateverTheirPriority) {
  const Session session(counter(true));
  std::vector<Future> futures(60);
  for (std::size_t run = 0; run < futures.size(); ++run)
    futures[run] = session.run_async({scalar(1)}, {.priority = static_cast<Priority>(run % 3)});
  for (std::int64_t run = 0; run < std::ssize(futures); ++run)
    EXPECT_EQ(value_of(futures[run].get()), run + 1);
}

TEST(Async, ACallbackHearsOfTheOutputsOrTheError) {
  const Session session(counter(false));
  std::latch heard(2);
  session.run_async({scalar(5)}, {},
                    [&](const std::vector<Tensor>& outputs, const std::exception_ptr& error) {
                      EXPECT_TRUE(!error && value_of(outputs) == 5);
                      heard.count_down();
                    });
  session.run_async({scalar(for_ever)}, {.deadline = {}},
                    [&](const std::vector<Tensor>& outputs, const std::exception_ptr& error) {
                      EXPECT_TRUE(error && outputs.empty());
                      heard.count_down();
                    });
  heard.wait();
  error_of([&] { session.run_async({}); }, ErrorKind::invalid_argument);
}

TEST(Async, TheSessionMayBeDestroyedWithWorkInFlight) {
  std::optional<Session> session(std::in_place, counter(true));
  EndlessRun running(*session);
  Future waiting = session->run_async({scalar(7)});
  session.reset();
  running.stop();
  EXPECT_EQ(value_of(waiting.get()), 7);
}

void exit_from_a_callback() {
  const Session session(counter(true));
  // Two at once, so that the queue has a second thread.
  const Session other(counter(false));
  EndlessRun busy(other);
  std::latch queued(1);
  session.run_async({scalar(1)}, {}, [&](const std::vector<Tensor>&, const std::exception_ptr&) {
    queued.wait();
    std::exit(7);
  });
  session.run_async({scalar(1)});
  queued.count_down();
  std::this_thread::sleep_for(60s);
  std::abort();
}

TEST(Async, ACallbackMayEndTheProcessWhileRunsWaitBehindIt) {
  EXPECT_EXIT(exit_from_a_callback(), ::testing::ExitedWithCode(7), "");
}

TEST(Async, TheQueueIsBounded) {
  const Session session(counter(true));
  EndlessRun first(session);
  std::vector<Future> waiting(256);
  for (Future& future : waiting) future = session.run_async({scalar(1)});
  EXPECT_EQ(error_of([&] { session.run_async({scalar(1)}); }, ErrorKind::limit),
            "256 runs are waiting already");
  first.stop();
  EXPECT_EQ(value_of(waiting.back().get()), 256);
}

TEST(RunQueue, HigherPrioritiesGoFirstAndEqualOnesInOrder) {
  std::string order;
  std::optional<RunQueue> queue(std::in_place, 1);
  Gate gate(*queue);
  for (const char name : std::string_view("lnhLNH")) {
    const auto priority = static_cast<Priority>(std::string_view("lnhLNH").find(name) % 3);
    queue->add({[&order, name](const std::stop_token&) { order += name; }, priority});
  }
  gate.open();
  queue.reset();
  EXPECT_EQ(order, "hHnNlL");
}

TEST(RunQueue, AStreamOfUrgentJobsDoesNotStarveALowOne) {
  std::optional<RunQueue> queue(std::in_place, 1);
  Gate gate(*queue);
  std::size_t overtakers = 0;
  bool low_has_run = false;
  std::latch ended(1);
  std::function<void(const std::stop_token&)> urgent = [&](const std::stop_token&) {
    if (low_has_run || ++overtakers == 10'000) return ended.count_down();
    queue->add({urgent, Priority::high});
  };
  queue->add({[&](const std::stop_token&) { low_has_run = true; }, Priority::low});
  queue->add({urgent, Priority::high});
  gate.open();
  ended.wait();
  queue.reset();
  EXPECT_GT(overtakers, RunQueue::capacity);
  EXPECT_LE(overtakers, 2 * RunQueue::capacity);
}

}  // namespace
}  // namespace ulna::testing
