#include <atomic>
#include <cstdlib>

#include "graph/internals.h"
#include "ops/binary.h"
#include "ops/decoder_attention.h"
#include "ops/reduce.h"
#include "ops/reshape.h"
#include "ops/write_cache.h"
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

/// One attention over a cache, whose length a mask gives, as in the decoders that ONNX Runtime GenAI builds.
ir::Graph decoder_step() {
  using enum ops::DecoderAttention::Operand;
  ir::Graph graph;
  const Ref x = graph.input("x", {DType::f32, {1, 2, 1, 8}});
  const Ref ones = graph.input("mask", {DType::i64, {1, any}});
  ir::Refs operands(operand_count);
  std::fill_n(operands.begin(), 3, x);
  operands[past_keys] = graph.input("past_key", {DType::f32, {1, 2, any, 8}});
  operands[past_values] = graph.input("past_value", {DType::f32, {1, 2, any, 8}});
  operands[starts] =
      ops::subtract(ops::reduce(ops::ReduceFunction::sum, ones, {1}), ops::integer_list(graph, {1}));
  graph.output("y", emit(ops::DecoderAttention{}, operands));
  for (const auto& [name, past] : {std::pair("present_key", past_keys), {"present_value", past_values}})
    graph.output(name,
                 emit(ops::WriteCache{}, {operands[past], x, operands[starts], ops::dimension(ones, 1)}));
  return graph;
}

TEST(Session, ASteadyTokenAllocatesNothing) {
  const Session session(Internals::wrap(decoder_step()), {.strict = true, .state = {.automatic = true}});
  const Tensor x = RandomModel(0).tensor({DType::f32, {1, 2, 1, 8}});
  const std::array outputs{Tensor(x.type())};
  const Ints ones(300, 1);
  std::int64_t before = 0;
  for (std::int64_t length = 1; length <= std::ssize(ones); ++length) {
    if (length == 2) before = allocations;
    session.run(std::array{x, Tensor::borrow({DType::i64, {1, length}}, ones.data())}, outputs);
  }
  const std::int64_t after = allocations;
  // Every value is the same, so any weights give that value.
  EXPECT_TRUE(agree(outputs, std::array{x}));
  if (before == 0) GTEST_SKIP() << "allocations are not counted in this build";
  EXPECT_EQ(after, before);
}

}  // namespace
}  // namespace ulna::testing
