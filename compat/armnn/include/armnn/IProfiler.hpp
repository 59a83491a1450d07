#pragma once

#include <atomic>
#include <iostream>
#include <memory>

#include "armnn/Types.hpp"

namespace armnn {

struct UlnaAccess;

/// While it is enabled, each inference runs a second time, to time its steps.
class IProfiler {
 public:
  IProfiler();
  ~IProfiler();

  void EnableProfiling(bool enabled) { enabled_ = enabled; }
  bool IsProfilingEnabled() const { return enabled_; }
  void EnableNetworkDetailsToStdOut(ProfilingDetailsMethod details) { details_ = details; }

  /// As JSON.
  void Print(std::ostream& stream) const;
  /// As a table.
  void AnalyzeEventsAndWriteResults(std::ostream& stream) const;

 private:
  friend UlnaAccess;
  struct Records;
  std::unique_ptr<Records> records_;
  std::atomic<bool> enabled_ = false;
  std::atomic<ProfilingDetailsMethod> details_ = ProfilingDetailsMethod::Undefined;
};

}  // namespace armnn
