// How a backend in a shared library reaches the program that loaded it. Not part of Arm NN's API.
#pragma once

#include <string>

#include "armnn/Types.hpp"

namespace armnn {

class IConnectableLayer;
class INetwork;
class SubgraphView;

/// With this, and the virtual calls of layers and slots, a backend needs to link nothing of Ulna's.
class UlnaHost {
 public:
  virtual ~UlnaHost() = default;

  virtual void log(LogSeverity level, const std::string& message) const = 0;
  virtual LayerGuid make_guid() const = 0;
  virtual std::shared_ptr<INetwork> make_network() const = 0;
  /// Copies the view's layers into `network`, which is empty, between Input and Output layers.
  virtual SubgraphView copy(const SubgraphView& view, INetwork& network) const = 0;
  /// Puts copies of the replacement's layers in place of the pattern's. Gives what `whole` has become.
  virtual SubgraphView substitute(const SubgraphView& whole, const SubgraphView& pattern,
                                  const SubgraphView& replacement) const = 0;
  virtual bool supports(const BackendId& backend, const IConnectableLayer& layer,
                        std::string& reason) const = 0;
};

/// The loader knows by this symbol that a library was built against these headers. Raise its number whenever
/// a class in them changes its layout or its virtual functions.
#define ULNA_ARMNN_HOST ulna_armnn_host_1

extern "C" {
/// Set as a program starts, and in a backend's library as it is loaded.
[[gnu::used, gnu::visibility("default")]] inline const UlnaHost* ULNA_ARMNN_HOST = nullptr;
}

inline const UlnaHost& ulna_host() {
  if (ULNA_ARMNN_HOST == nullptr) throw RuntimeException("this call cannot be made before Ulna has started");
  return *ULNA_ARMNN_HOST;
}

}  // namespace armnn
