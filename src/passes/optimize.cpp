#include "passes/passes.h"

namespace ulna::passes {
namespace {

template <Target target>
Refs optimize_subgraphs(Match& match) {
  if (!match.op.traits().has_subgraphs) return {};
  const ir::Op optimized = match.op.with_subgraphs([](ir::Subgraph& subgraph) {
    try {
      subgraph = std::make_shared<const Graph>(optimize(*subgraph, target));
    } catch (const Error& error) {
      // A subgraph that never runs may be invalid. If it does run, the fault comes up again.
      if (error.kind() != ErrorKind::invalid_model && error.kind() != ErrorKind::invalid_argument) throw;
    }
  });
  const auto present = std::ranges::find_if(match.in, [](Ref input) { return static_cast<bool>(input); });
  return present == match.in.end() ? Refs{} : present->graph().add_all(optimized, match.in);
}

}  // namespace

Graph optimize(const Graph& graph, Target target) {
  const bool keeps_decoders = target >= Target::decoders;
  // First, while constants are still as the file has them: folding would hide what these rules look for.
  Graph result = rewrite(graph, std::array<Rule, 1>{widen_half_floats}).graph;
  if (!keeps_decoders) result = rewrite_fully(result, {spell_out_decoders});
  result = rewrite_fully(result, {fuse_dynamic_quantization, attach_quantization, see_through_shapes});
  result = rewrite_fully(result, {attach_quantization, absorb_weight_conversions, sink_transposes,
                                  sink_transposes_past_reshapes});
  if (target == Target::cpu)
    result = rewrite_fully(result, {normalize_channels_last, sink_transposes, sink_transposes_past_reshapes});
  result = rewrite_fully(result, {fuse_quantized_groups});
  check_constants(result);

  // Patterns are found before their nodes are folded into others.
  constexpr Graph::Lowering full = Graph::Lowering::full;
  result = rewrite_fully(result,
                         {drop_identities, see_through_shapes, sink_row_reshapes, sink_transposes,
                          sink_transposes_past_reshapes},
                         full);
  result = rewrite_fully(
      merge_duplicates(result),
      {recognise_activations, recognise_norms, recognise_attention, absorb_weight_conversions}, full);
  if (target == Target::cpu) {
    result =
        rewrite_fully(result, {recognise_rotation, fuse_decoder_attention, transpose_before_resize}, full);
  } else if (keeps_decoders) {
    result = rewrite_fully(result, {recognise_rotation, fuse_decoder_attention}, full);
  }
  result = rewrite_fully(result,
                         {drop_identities, reshape_for_transpose, fold_padding, hoist_channel_operators,
                          fold_channel_affine, fold_clamp},
                         full);
  result = rewrite_fully(result, {gather_for_one_hot, tabulate_bytes}, full);
  result = rewrite(result, std::array<Rule, 1>{hoist_invariants}).graph;
  const Rule subgraphs = target == Target::cpu ? optimize_subgraphs<Target::cpu>
                         : keeps_decoders      ? optimize_subgraphs<Target::decoders>
                                               : optimize_subgraphs<Target::any>;
  return rewrite(merge_duplicates(result), {&subgraphs, 1}).graph;
}

}  // namespace ulna::passes
