// The backends that a BackendId can name: Ulna's own, its plug-ins, and vendors' IBackendInternals.
#pragma once

#include "armnn/BackendRegistry.hpp"
#include "armnn/backends/IBackendInternal.hpp"
#include "internal.h"

namespace armnn {

BackendIdSet vendor_ids();
/// Never null.
IBackendInternalUniquePtr make_backend(const BackendId& id);

/// An empty path removes the plug-in.
void set_plugin(const BackendId& id, const std::filesystem::path& path);
/// Adds one of Ulna's backends or plug-ins to the options. Gives the reason if it cannot run here.
std::string add_own_backend(const BackendId& id, ulna::Options& options);

/// Runs a vendor's code, and turns whatever that throws into an error that names the backend.
auto guarded(const BackendId& backend, std::string_view task, const auto& work) {
  try {
    return work();
  } catch (const std::exception& error) {
    ulna::fail(ulna::ErrorKind::device, "backend {} failed to {}: {}", backend.Get(), task, error.what());
  } catch (...) {
    ulna::fail(ulna::ErrorKind::device, "backend {} failed to {}", backend.Get(), task);
  }
}

}  // namespace armnn
