#pragma once

#include <atomic>
#include <csignal>

namespace ulna::cli {

/// While it lives, Ctrl-C waits, so that what is being written is written whole. A second Ctrl-C does not
/// wait.
class InterruptDelay {
 public:
  InterruptDelay() {
    struct sigaction delaying{};
    delaying.sa_handler = [](int) { is_interrupted = true; };
    delaying.sa_flags = static_cast<int>(SA_RESTART | SA_RESETHAND);
    sigaction(SIGINT, &delaying, &before_);
  }
  InterruptDelay(const InterruptDelay&) = delete;
  InterruptDelay& operator=(const InterruptDelay&) = delete;
  ~InterruptDelay() {
    sigaction(SIGINT, &before_, nullptr);
    if (is_interrupted.exchange(false)) std::raise(SIGINT);
  }

 private:
  /// A mask would not do, since the signal would go to another thread.
  static inline std::atomic<bool> is_interrupted = false;
  struct sigaction before_{};
};

}  // namespace ulna::cli
