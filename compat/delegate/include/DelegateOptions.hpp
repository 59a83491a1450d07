// The options of Arm NN's delegate, for C++17. They become the keys and values of docs/delegate.md.
#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "armnn/ArmNN.hpp"

namespace armnnDelegate {

class DelegateOptions {
 public:
  using Backends = std::vector<armnn::BackendId>;
  using Severity = armnn::Optional<armnn::LogSeverity>;
  using DebugCallback = armnn::Optional<armnn::DebugCallbackFunction>;

  DelegateOptions() = default;
  DelegateOptions(const Backends& backends, const std::vector<armnn::BackendOptions>& options = {},
                  const Severity& severity = armnn::EmptyOptional())
      : backends_(backends), backend_options_(options) {
    if (severity.has_value()) SetLoggingSeverity(severity.value());
  }
  DelegateOptions(const Backends& backends, const armnn::OptimizerOptionsOpaque& options,
                  const Severity& severity = armnn::EmptyOptional(),
                  const DebugCallback& callback = armnn::EmptyOptional())
      : DelegateOptions(backends, std::vector<armnn::BackendOptions>(), severity) {
    optimizer_options_ = options;
    if (callback.has_value()) given_["debug-data"] = "true";
  }
  DelegateOptions(armnn::Compute device, const std::vector<armnn::BackendOptions>& options = {},
                  const Severity& severity = armnn::EmptyOptional())
      : DelegateOptions(Backends{device}, options, severity) {}
  DelegateOptions(armnn::Compute device, const armnn::OptimizerOptionsOpaque& options,
                  const Severity& severity = armnn::EmptyOptional(),
                  const DebugCallback& callback = armnn::EmptyOptional())
      : DelegateOptions(Backends{device}, options, severity, callback) {}
  /// The keys are checked when the delegate is created.
  DelegateOptions(const char* const* keys, const char* const* values, std::size_t count,
                  void (*)(const char*)) {
    for (std::size_t i = 0; i < count; ++i) given_[keys[i]] = values[i];
  }

  const Backends& GetBackends() const { return backends_; }
  void SetBackends(const Backends& backends) {
    backends_ = backends;
    given_.erase("backends");
  }
  const std::vector<armnn::BackendOptions>& GetBackendOptions() const { return backend_options_; }
  void AddBackendOption(const armnn::BackendOptions& options) { backend_options_.push_back(options); }
  const armnn::OptimizerOptionsOpaque& GetOptimizerOptions() const { return optimizer_options_; }
  void SetOptimizerOptions(const armnn::OptimizerOptionsOpaque& options) { optimizer_options_ = options; }

  void SetLoggingSeverity(const std::string& level) { given_["logging-severity"] = level; }
  void SetLoggingSeverity(armnn::LogSeverity level) {
    constexpr std::array names{"trace", "debug", "info", "warning", "error", "fatal"};
    SetLoggingSeverity(names.at(static_cast<std::size_t>(level)));
  }
  void DisableTfLiteRuntimeFallback(bool is_on) {
    set_flag(given_, "disable-tflite-runtime-fallback", is_on);
  }
  void SetDynamicBackendsPath(const std::string& path) { given_["dynamic-backends-path"] = path; }
  void SetSerializeToDot(const std::string& path) { given_["serialize-to-dot"] = path; }
  void SetGpuProfilingState(bool is_on) { set_flag(given_, "gpu-enable-profiling", is_on); }
  void SetInternalProfilingParams(bool is_on, armnn::ProfilingDetailsMethod) {
    set_flag(given_, "enable-internal-profiling", is_on);
  }

  /// Not Arm NN's: all of the above, as the delegate takes it.
  std::map<std::string, std::string> keys_and_values() const {
    std::map<std::string, std::string> all;
    for (const armnn::BackendId& backend : backends_) all["backends"] += backend.Get() + ',';
    const armnn::OptimizerOptionsOpaque& optimizer = optimizer_options_;
    set_flag(all, "reduce-fp32-to-fp16", optimizer.GetReduceFp32ToFp16());
    set_flag(all, "reduce-fp32-to-bf16", optimizer.GetReduceFp32ToBf16());
    set_flag(all, "debug-data", optimizer.GetDebugEnabled() || optimizer.GetDebugToFileEnabled());
    set_flag(all, "memory-import", optimizer.GetImportEnabled() || optimizer.GetExportEnabled());
    set_flag(all, "enable-internal-profiling", optimizer.GetProfilingEnabled());
    set_flag(all, "allow-expanded-dims", optimizer.GetAllowExpandedDims());
    for (const auto& groups : {backend_options_, optimizer.GetModelOptions()}) {
      for (const armnn::BackendOptions& group : groups) {
        for (std::size_t i = 0; i < group.GetOptionCount(); ++i)
          all[group.GetBackendId().Get() + ':' + group.GetOption(i).GetName()] =
              group.GetOption(i).GetValue().ToString();
      }
    }
    for (const auto& [key, value] : given_) all[key] = value;
    return all;
  }

 private:
  using Pairs = std::map<std::string, std::string>;

  static void set_flag(Pairs& pairs, const std::string& key, bool is_on) {
    pairs.erase(key);
    if (is_on) pairs[key] = "true";
  }

  Backends backends_{armnn::Compute::CpuAcc};
  std::vector<armnn::BackendOptions> backend_options_;
  armnn::OptimizerOptionsOpaque optimizer_options_;
  Pairs given_;
};

}  // namespace armnnDelegate
