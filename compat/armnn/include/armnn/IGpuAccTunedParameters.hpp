#pragma once

#include <memory>

namespace armnn {

class IGpuAccTunedParameters;
using IGpuAccTunedParametersPtr = std::shared_ptr<IGpuAccTunedParameters>;

/// The older way to give GpuAcc's option TuningLevel.
class IGpuAccTunedParameters {
 public:
  enum class Mode { UseTunedParameters, UpdateTunedParameters };
  enum class TuningLevel { Rapid = 1, Normal, Exhaustive };

  static IGpuAccTunedParameters* CreateRaw(Mode mode, TuningLevel level) {
    return new IGpuAccTunedParameters(mode == Mode::UpdateTunedParameters ? static_cast<int>(level) : 0);
  }
  static IGpuAccTunedParametersPtr Create(Mode mode, TuningLevel level) {
    return {CreateRaw(mode, level), Destroy};
  }
  static void Destroy(IGpuAccTunedParameters* parameters) { delete parameters; }

  /// Results are kept in Ulna's cache, so these only warn.
  void Load(const char* path);
  void Save(const char* path) const;

  int ulna_level() const { return level_; }

 private:
  explicit IGpuAccTunedParameters(int level) : level_(level) {}

  int level_;
};

}  // namespace armnn
