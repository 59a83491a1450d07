// Dynamic backends for a program that has Ulna's graphs and no IRuntime, as the delegate does.
#pragma once

#include <memory>

#include "ulna/session.h"

namespace armnn {

class Device;

class Offload {
 public:
  /// The backends' contexts are told when it goes.
  using SessionPtr = std::shared_ptr<const ulna::Session>;

  explicit Offload(const std::string& folder);

  /// Of the backends and plug-ins that were found.
  std::vector<std::string> ids() const;
  /// `options.backends` may name those too. The graph's input shapes must be fixed.
  SessionPtr open(const ulna::Graph& graph, const ulna::Options& options) const;

 private:
  std::shared_ptr<const Device> device_;
};

}  // namespace armnn
