// The rewrites, each of which has a file of its own, and the order in which they run.
#pragma once

#include "passes/rewrite.h"
#include "passes/specialise.h"
#include "passes/target.h"

namespace ulna::passes {

/// Everything that is done once for a model, whatever its input shapes turn out to be. Reaches into
/// subgraphs.
Graph optimize(const Graph& graph, Target target = Target::any);

/// Computes each repeated expression once.
Graph merge_duplicates(const Graph& graph);

/// Computes f16 and bf16 operators in f32. Weights, and tensors that are only moved, stay narrow.
Refs widen_half_floats(Match& match);
/// Turns a product of integers that were quantized on the fly into one of floats and quantized weights.
Refs fuse_dynamic_quantization(Match& match);
/// Lets values keep their quantization where the file passes them on as plain integers.
Refs attach_quantization(Match& match);
/// Turns a float operator between dequantizes and a quantize into an integer operator.
Refs fuse_quantized_groups(Match& match);

/// Together these leave a channels-first graph with transposes only at its edges.
Refs sink_transposes(Match& match);
Refs sink_transposes_past_reshapes(Match& match);
/// Lets instance and group norms work on an image whose channels are last.
Refs normalize_channels_last(Match& match);
/// Where an image is enlarged and then transposed, as a segmentation is, transposes the small one instead.
Refs transpose_before_resize(Match& match);
/// Replaces a transpose that leaves the elements in their order.
Refs reshape_for_transpose(Match& match);

/// Multiplies a tensor's rows before it is reshaped to a matrix, so that this reshape meets the one that
/// undoes it.
Refs sink_row_reshapes(Match& match);

/// Works out shape arithmetic as far as open dimensions allow.
Refs see_through_shapes(Match& match);
/// Each finds what an exporter spelled out: GELU, SiLU, hard-swish and hard sigmoid; layer and RMS norm;
/// attention.
Refs recognise_activations(Match& match);
Refs recognise_norms(Match& match);
Refs recognise_attention(Match& match);

/// Finds a rotary embedding that an exporter spelled out.
Refs recognise_rotation(Match& match);
/// Lets attention read its KV cache in place, and share heads of keys that an exporter has repeated.
Refs fuse_decoder_attention(Match& match);
/// The reverse, for the fused operators that readers make.
Refs spell_out_decoders(Match& match);

/// Turns a product of one-hot rows and constant weights into a gather.
Refs gather_for_one_hot(Match& match);

/// Drops operators that change nothing, and merges a reshape of a reshape.
Refs drop_identities(Match& match);
/// Lets convolution and matmul read weights as the file stores them, without a converted or transposed copy.
Refs absorb_weight_conversions(Match& match);
/// Moves an activation, or arithmetic with a constant for each channel, up to the products that make its
/// operand.
Refs hoist_channel_operators(Match& match);
/// Folds a constant scale or shift of each channel, which is what batch normalisation is, into the weights.
Refs fold_channel_affine(Match& match);
/// Folds zero padding into the convolution that follows.
Refs fold_padding(Match& match);
/// Folds ReLU and other clamps into the operator before them.
Refs fold_clamp(Match& match);
/// Replaces an elementwise expression of one quantized tensor, such as a spelled-out SiLU, by a table.
Refs tabulate_bytes(Match& match);

/// Takes out of a loop or a branch the values that it only passes on, and moves constant operands into it.
Refs hoist_invariants(Match& match);

/// Throws if folding would pass the limit on all memory, before it has filled any.
void check_constants(const Graph& graph);

}  // namespace ulna::passes
