#pragma once

#include <deque>
#include <functional>
#include <future>
#include <span>
#include <string>

#include "ulna/tensor.h"

namespace ulna::cli {

/// Reads files in their order on other threads, so that the next ones are ready while the model runs.
class ReadAhead {
 public:
  using Read = std::function<Tensor(const std::string&)>;

  /// No more than `depth` files are being read or waiting at any time.
  ReadAhead(std::span<const std::string> files, std::size_t depth, Read read)
      : files_(files), read_(std::move(read)) {
    while (pending_.size() < depth && !files_.empty()) start_one();
  }

  /// Waits for the next file, and throws what reading it threw.
  Tensor next() {
    std::future<Tensor> first = std::move(pending_.front());
    pending_.pop_front();
    first.wait();
    if (!files_.empty()) start_one();
    return first.get();
  }

 private:
  void start_one() {
    // Where no thread can be started, the file is read when it is waited for.
    pending_.push_back(
        std::async(std::launch::async | std::launch::deferred, read_, std::cref(files_.front())));
    files_ = files_.subspan(1);
  }

  /// Those that have not been started.
  std::span<const std::string> files_;
  Read read_;
  std::deque<std::future<Tensor>> pending_;
};

}  // namespace ulna::cli
