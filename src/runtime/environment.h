#pragma once

#include "backend/backend.h"
#include "ulna/session.h"

namespace ulna::runtime {

/// What all the plans of one model are compiled with.
class Environment {
 public:
  /// Checks the options, and starts the backends that they name. A name may be that of one of the caller's
  /// `own`.
  explicit Environment(Options options, std::vector<std::unique_ptr<backend::Backend>> own = {});

  const Options& options() const { return options_; }
  /// In order of preference. The user's come first, and the last resort is the reference.
  std::span<const std::unique_ptr<backend::Backend>> backends() const { return backends_; }
  bool is_fallback(std::size_t backend) const { return backend >= named_backends_; }
  backend::WeightStore& weights() const { return weights_; }

 private:
  Options options_;
  std::vector<std::unique_ptr<backend::Backend>> backends_;
  std::size_t named_backends_ = 0;
  mutable backend::WeightStore weights_;
};

}  // namespace ulna::runtime
