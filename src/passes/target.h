#pragma once

#include <cstdint>

namespace ulna::passes {

/// Which operators the backend that a graph is meant for has kernels for. Each target has those of the ones
/// before it.
enum class Target : std::uint8_t {
  any,
  /// The fused operators of decoders.
  decoders,
  /// The statistics of a norm, and resizing an image whose channels are first.
  cpu
};

}  // namespace ulna::passes
