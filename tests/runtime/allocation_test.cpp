#include <atomic>
#include <cstdlib>

#include "support/models.h"
#include "ulna/ulna.h"

namespace {
std::atomic<std::int64_t> allocations = 0;
}  // namespace

// The sanitizers bring their own allocator, and check more with it than this would.
#ifndef __SANITIZE_ADDRESS__
[[gnu::noinline]] void* operator new(std::size_t size) {
  ++allocations;
  if (void* memory = std::malloc(size)) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }
#endif

namespace ulna::testing {
namespace {

TEST(Session, ASteadyRunIntoTheCallersTensorsAllocatesNothing) {
  RandomModel random(0);
  Graph graph;
  const auto weights = [&](const Shape& shape) { return graph.constant(random.tensor({DType::f32, shape})); };
  const Value image = graph.input("image", DType::f32, {1, 64, 64, 3});
  const Value wide = relu(conv(image, weights({32, 3, 3, 3})));
  const Value features =
      conv(max_pool(conv(wide, weights({32, 3, 3, 1}), {}, {}, 32), {2, 2}), weights({32, 3, 3, 32}));
  graph.output("classes", softmax(matmul(mean(features, {1, 2}), weights({32, 10}))));
  const std::array inputs{random.tensor(image.type())};
  const std::array outputs{Tensor({DType::f32, {1, 10}})};

  const Session session(graph, {.strict = true});
  session.run(inputs, outputs);
  const std::int64_t before = allocations;
  if (before == 0) GTEST_SKIP() << "allocations are not counted in this build";
  session.run(inputs, outputs);
  EXPECT_EQ(allocations, before);
}

}  // namespace
}  // namespace ulna::testing
