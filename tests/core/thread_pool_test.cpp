#include "core/thread_pool.h"

#include <gtest/gtest.h>

#include <atomic>
#include <thread>

namespace ulna::testing {
namespace {

void check_loop(std::int64_t count, int threads) {
  std::vector<std::atomic<int>> calls(count);
  std::vector<std::atomic<bool>> busy(threads);
  parallel_for(count, threads, [&](std::int64_t index, int thread) {
    EXPECT_FALSE(busy.at(thread).exchange(true));
    ++calls[index];
    busy[thread] = false;
  });
  for (const std::atomic<int>& each : calls) ASSERT_EQ(each, 1);
}

TEST(ThreadPool, RunsEachIndexOnceForManyCallersAtOnce) {
  std::vector<std::jthread> callers(4);
  for (std::jthread& caller : callers) {
    caller = std::jthread([] {
      for (int round = 0; round < 500; ++round) check_loop(round % 37, 1 + round % 5);
    });
  }
}

TEST(ThreadPool, ATaskMayStartALoopOfItsOwn) {
  parallel_for(8, 4, [](std::int64_t, int) { check_loop(20, 4); });
}

}  // namespace
}  // namespace ulna::testing
