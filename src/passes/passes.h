// The rewrites, each of which has a file of its own, and the order in which they run.
#pragma once

#include "passes/rewrite.h"

namespace ulna::passes {

/// Everything that is done once for a model, whatever its input shapes turn out to be. Reaches into
/// subgraphs.
Graph optimize(const Graph& graph);

/// The graph for inputs of these very shapes: every shape static, shape arithmetic folded, composite
/// operators expanded and known branches inlined. Inputs that have a tensor in `known_inputs` become
/// constants.
Graph specialise(const Graph& graph, const ir::Types& input_types, ir::Tensors known_inputs);

/// Drops operators that change nothing, and merges a reshape of a reshape.
Refs drop_identities(Match& match);
/// Lets convolution and matmul read weights as the file stores them, without a converted or transposed copy.
Refs absorb_weight_conversions(Match& match);
/// Folds a constant scale or shift of each channel, which is what batch normalisation is, into the weights.
Refs fold_channel_affine(Match& match);
/// Folds zero padding into the convolution that follows.
Refs fold_padding(Match& match);
/// Folds ReLU and other clamps into the operator before them.
Refs fold_clamp(Match& match);

}  // namespace ulna::passes
