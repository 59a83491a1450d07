// What Arm NN's named options mean here.
#include "internal.h"

namespace armnn {
namespace {

using Var = BackendOptions::Var;

int number_in(const Var& value, int most) {
  const std::int64_t number = value.IsInt()           ? value.AsInt()
                              : value.IsUnsignedInt() ? std::int64_t{value.AsUnsignedInt()}
                                                      : -1;
  check_argument(number >= 0 && number <= most, "it takes an integer from 0 to {}", most);
  return static_cast<int>(number);
}

/// Throws the reason if the option has no effect.
void apply_option(const std::string& name, const Var& value, OptionPlace place, Settings& settings) {
  if (name == "TuningLevel") {
    check_argument(place == OptionPlace::runtime, "it is an option of the runtime");
    settings.session.opencl.tuning =
        static_cast<ulna::Tuning>(number_in(value, compat::highest_tuning_level));
  } else if (name == "TuningFile" || name == "CachedNetworkFilePath") {
    check_argument(value.IsString(), "it takes a path");
    if (!value.AsString().empty()) settings.session.opencl.cache = compat::cache_beside(value.AsString());
  } else if (name == "NumberOfThreads") {
    check_argument(place == OptionPlace::model, "it is a model option");
    settings.session.threads = number_in(value, compat::most_threads);
  } else if (name == "InferAndValidate") {
    check_argument(place == OptionPlace::model && value.IsBool(), "it is a model option that takes a bool");
    settings.infers_types |= value.AsBool();
  } else {
    const compat::Option* known = compat::option_named(name);
    throw InvalidArgumentException(known != nullptr ? known->idle : "there is no such option");
  }
}

}  // namespace

std::string warn_of_no_effect(std::string_view option, std::string_view reason) {
  std::string message = text("{} has no effect: {}", option, reason);
  ARMNN_LOG(warning) << message;
  return message;
}

void apply_options(const std::vector<BackendOptions>& groups, OptionPlace place, Settings& settings) {
  for (const BackendOptions& group : groups) {
    settings.named.push_back(group);
    if (is_vendor(group.GetBackendId())) continue;
    for (std::size_t i = 0; i < group.GetOptionCount(); ++i) {
      const std::string name = group.GetOption(i).GetName();
      const Var value = group.GetOption(i).GetValue();
      try {
        apply_option(name, value, place, settings);
      } catch (const InvalidArgumentException& reason) {
        settings.warnings.push_back(warn_of_no_effect(
            text("{} option {}={}", group.GetBackendId().Get(), name, value.ToString()), reason.what()));
      }
    }
  }
}

std::string OptimizerOptions::ToString() const {
  return text(
      "ReduceFp32ToFp16: {}\nReduceFp32ToBf16: {}\nDebug: {}\nDebugToFile: {}\nInferAndValidate: "
      "{}\nImportEnabled: {}\n"
      "ExportEnabled: {}\nProfilingEnabled: {}\nAllowExpandedDims: {}\n",
      m_ReduceFp32ToFp16, m_ReduceFp32ToBf16, m_Debug, m_DebugToFile,
      m_shapeInferenceMethod == ShapeInferenceMethod::InferAndValidate, m_ImportEnabled, m_ExportEnabled,
      m_ProfilingEnabled, m_AllowExpandedDims);
}

void IGpuAccTunedParameters::Load(const char*) {
  warn_of_no_effect("loading tuned parameters", compat::why::own_cache);
}
void IGpuAccTunedParameters::Save(const char*) const {
  warn_of_no_effect("saving tuned parameters", compat::why::own_cache);
}

}  // namespace armnn
