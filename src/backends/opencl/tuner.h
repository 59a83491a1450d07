#pragma once

#include "backends/opencl/executor.h"
#include "backends/opencl/lowering.h"
#include "ulna/options.h"

namespace ulna::opencl {

/// Times a step's tiles on the device, and remembers the fastest: in memory, and in the disk cache.
class Tuner {
 public:
  Tuner(Executor& executor, Tuning level, std::function<void(const std::string&)> log)
      : executor_(executor), level_(level), log_(std::move(log)) {}

  /// The best tile that is known for a step whose first tile gives `first`. Nothing if it must be tuned
  /// first.
  std::optional<Tile> recall(const Step& step, const Launch& first);
  /// The arena's content is lost.
  Tile tune(const Step& step, const Launch& first, std::span<const Address> addresses);

 private:
  struct Record {
    Tile tile;
    Tuning level = Tuning::none;
  };

  compiler::CacheKey key_of(const Launch& first) const;
  double seconds_for(Launch launch, const Built& built, std::span<const Address> addresses, double best);

  Executor& executor_;
  Tuning level_;
  std::function<void(const std::string&)> log_;
  std::optional<compiler::DiskCache> disk_ = executor_.disk;
  std::unordered_map<std::string, Record> records_;
};

}  // namespace ulna::opencl
