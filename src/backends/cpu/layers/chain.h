// Runs layers as a step: one alone, shared among threads by rows or channels, or several in a chain that
// takes each band of rows through all of them, so that large intermediate images never leave the cache.
#pragma once

#include "backends/cpu/layers/layer.h"

namespace ulna::cpu {

/// How many of these layers, each of which alone reads the one before, are worth chaining, if their work is
/// cut into `pieces`. At least one.
std::size_t chain_length(std::span<const std::shared_ptr<Layer>> layers, int pieces);

/// The step's inputs are to be the first layer's input, then each layer's residual.
Step make_layer_step(Layers layers, const Lowering& lowering);

}  // namespace ulna::cpu
