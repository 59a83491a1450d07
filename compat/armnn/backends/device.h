#pragma once

#include "armnn/backends/IBackendContext.hpp"
#include "dynamic.h"
#include "internal.h"

namespace armnn {

/// The backends of one runtime, with the contexts that vendors keep in it.
class Device final : public IDeviceSpec {
 public:
  /// Loads the dynamic backends, and starts every vendor's.
  explicit Device(const IRuntime::CreationOptions& options);
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device() override;

  const BackendIdSet& GetSupportedBackends() const override;
  const DynamicBackends& dynamic_backends() const { return dynamic_; }

  /// Those of the preferences that can run, with a warning for each other. Throws if there are none. Sets the
  /// backends of the Session.
  std::vector<BackendId> choose(const std::vector<BackendId>& preferences, Settings& settings) const;

  /// Tells every context of an event. False, with an error in the log, if one of them throws.
  bool notify(bool (IBackendContext::*event)(NetworkId), NetworkId network) const;

 private:
  DynamicBackends dynamic_;
  std::vector<BackendId> with_allocators_;
  std::map<BackendId, std::unique_ptr<IBackendContext>> contexts_;
  /// Why each vendor's backend that could not start did not.
  std::map<BackendId, std::string> obstacles_;
  mutable std::once_flag listed_;
  mutable BackendIdSet supported_;
};

}  // namespace armnn
