#pragma once

#include "armnn/INetwork.hpp"
#include "armnn/IStrategy.hpp"
#include "armnn/utility/IgnoreUnused.hpp"

namespace armnn {

struct ThrowingStrategy {
  void Apply(const std::string& message = "") { throw UnimplementedException(message); }
};

struct NoThrowStrategy {
  void Apply(const std::string& = "") {}
};

template <typename DefaultStrategy>
class StrategyBase : public IStrategy {
 public:
  void ExecuteStrategy(const IConnectableLayer*, const BaseDescriptor&, const std::vector<ConstTensor>&,
                       const char*, LayerBindingId = 0) override {
    m_DefaultStrategy.Apply();
  }

 protected:
  DefaultStrategy m_DefaultStrategy;
};

}  // namespace armnn
