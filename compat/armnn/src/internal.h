// What the sources of the library share.
#pragma once

#include <map>

#include "armnn/ArmNN.hpp"
#include "armnn/UlnaBindings.hpp"
#include "formats/armnn/network.h"
#include "ulna/session.h"
#include "vocabulary.h"

namespace armnn {

namespace compat = ulna::compat;
using ulna::text;
using ulna::arm::Layer;

/// Runs `work`, and turns Ulna's errors into Arm NN's. `Invalid` is for a model that breaks the rules.
template <typename Invalid, typename Unsupported = Invalid>
auto translated(const auto& work) {
  try {
    return work();
  } catch (const ulna::Error& error) {
    switch (error.kind()) {
      case ulna::ErrorKind::invalid_model: throw Invalid(error.what());
      case ulna::ErrorKind::unsupported: throw Unsupported(error.what());
      case ulna::ErrorKind::invalid_argument: throw InvalidArgumentException(error.what());
      case ulna::ErrorKind::io: throw FileNotFoundException(error.what());
      default: throw RuntimeException(error.what());
    }
  }
}

template <typename... Args>
void check_argument(bool holds, std::string_view pattern, const Args&... arguments) {
  if (!holds) throw InvalidArgumentException(text(pattern, arguments...));
}

inline bool lacks_a_type(const Layer& layer) {
  return std::ranges::any_of(layer.outputs, [](const std::optional<TensorInfo>& info) { return !info; });
}

/// Whether it names an IBackendInternal that was registered.
bool is_vendor(const BackendId& id);

const UlnaHost* own_host() noexcept;
/// A backend's library that links a copy of this code may have been given its host already.
inline const bool has_host = ULNA_ARMNN_HOST != nullptr || (ULNA_ARMNN_HOST = own_host()) != nullptr;

void write_log(LogSeverity level, const std::string& message);
/// Logs that `option` has no effect, and gives the message.
std::string warn_of_no_effect(std::string_view option, std::string_view reason);

class UlnaNetwork {
 public:
  UlnaNetwork() = default;
  /// The copy's layers have the same GUIDs.
  UlnaNetwork(const UlnaNetwork& other);
  UlnaNetwork& operator=(const UlnaNetwork&) = delete;

  /// Makes handles for the layers that have none yet.
  void adopt_new_layers();
  /// Adds a layer like `layer`, which may be of another network, with nothing connected.
  IConnectableLayer& add_copy(const IConnectableLayer& layer);
  /// Removes the layers that no output needs, but for inputs. The rest get new handles.
  void prune();
  IConnectableLayer& handle(std::size_t position) const { return *handles_[position]; }
  void accept(IStrategy& strategy) const;
  std::string describe() const;
  const TensorInfo* info_at(const ulna::arm::InputSlot& input) const {
    return ulna::arm::info_at(layers, input);
  }

  /// A parsed model is one layer, which runs it just as Ulna would, until someone wants to see inside.
  /// This gives it Arm NN's layers. It throws, and changes nothing, if there are none that fit.
  void spell_out();
  void try_to_spell_out();

  ulna::arm::Network layers;
  /// The bytes of a model that was parsed from memory.
  std::shared_ptr<const void> model_bytes;
  bool infers_types = false;
  bool is_parsed_model = false;

 private:
  static void copy_identity(const IConnectableLayer& from, IConnectableLayer& to);

  std::vector<std::unique_ptr<IConnectableLayer>> handles_;
};

/// What the options of both kinds come to.
struct Settings {
  ulna::Options session;
  bool infers_types = false;
  std::vector<std::string> warnings;
  /// As they were given, for vendors' backends.
  ModelOptions named;
};

/// Where an option is given.
enum class OptionPlace { model, runtime };
void apply_options(const std::vector<BackendOptions>& groups, OptionPlace place, Settings& settings);

struct IOptimizedNetwork::State {
  UlnaNetwork network;
  /// Absent if vendors' backends have layers, whose workloads are made only when the network is loaded.
  std::optional<ulna::Graph> graph;
  std::vector<BackendId> preferences;
  Settings settings;
  bool debugs = false;
  bool debugs_to_files = false;
  LayerGuid guid = 0;
};

struct ProfiledStep {
  std::string name;
  double microseconds;
};

struct UlnaAccess {
  using Optimized = IOptimizedNetwork::State;

  static UlnaNetwork& list(const INetwork& network) { return *network.network_; }
  static UlnaNetwork& list(const IConnectableLayer& layer) { return *layer.network_; }
  static Layer& entry(const IConnectableLayer& layer) { return layer.network_->layers[layer.position_]; }
  static std::string label(const IConnectableLayer& layer) { return entry(layer).label(layer.position_); }
  static auto& placement(IConnectableLayer& layer) { return layer.placement_; }
  static ulna::arm::Source source(const IOutputSlot& slot) {
    return {slot.GetOwningIConnectableLayer().position_, slot.CalculateIndexOnOwner()};
  }
  static Optimized& state(const IOptimizedNetwork& network) { return *network.state_; }
  static IOptimizedNetworkPtr wrap(std::unique_ptr<Optimized> state) {
    return {new IOptimizedNetwork(std::move(state)), IOptimizedNetwork::Destroy};
  }

  enum class Phase { optimize, load, inference };
  /// Adds the time since `start`, and that of any steps, if the profiler is enabled.
  static void record(IProfiler& profiler, Phase phase, HighResolutionClock start, HighResolutionClock end,
                     const std::vector<ProfiledStep>& steps = {});
  static void describe_layers(IProfiler& profiler, const UlnaNetwork& network);
};

inline HighResolutionClock now() { return std::chrono::high_resolution_clock::now(); }
LayerGuid new_guid();

/// A model of any format, by its content. `shapes` settles inputs by name.
INetworkPtr parse_model(const std::string& path, const std::map<std::string, TensorShape>& shapes);
/// The names and bindings of the layers of `type`, which is Input or Output.
UlnaBindings bindings_of(const UlnaNetwork& network, LayerType type);

}  // namespace armnn
