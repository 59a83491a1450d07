// What `cpu` does when a value does not fit into fp16.
#include <gtest/gtest.h>

#include "core/elements.h"
#include "ulna/ulna.h"

namespace ulna::testing {
namespace {

TEST(CpuHalves, GoOverToFloatsWhereTheyOverflowAndWarnOnce) {
  using Floats = std::vector<float>;
  constexpr std::int64_t size = 64;
  const auto filled = [](float value) { return Tensor({size, size}, Floats(size * size, value)); };
  Graph graph;
  graph.output("y", relu(matmul(graph.input("x", DType::f32, {size, size}), graph.constant(filled(16)))));
  std::vector<std::string> warnings;
  const auto log = [&](Severity severity, std::string_view message) {
    if (severity == Severity::warning) warnings.emplace_back(message);
  };
  const Session session(graph, {.precision = Precision::fp16, .log = log});
  const auto result_for = [&](float x) { return read<float>(session.run({filled(x)})[0]); };
  // A half cannot hold 1 + 2^-12, so that shows the precision.
  constexpr float fine = 1 + 0x1p-12F;
  if (result_for(fine)[0] != 1024) GTEST_SKIP() << "this CPU does not multiply halves";

  // The first overflows in the sums, and the second as it is converted.
  for (const float x : {128.0F, 0x1p17F}) EXPECT_EQ(result_for(x), Floats(size * size, 1024 * x));
  EXPECT_EQ(result_for(fine), Floats(size * size, 1024 * fine));
  ASSERT_EQ(warnings.size(), 1);
  EXPECT_NE(warnings[0].find("overflowed fp16"), std::string::npos);
}

}  // namespace
}  // namespace ulna::testing
