// Attention as one kernel, which never stores its scores.
#include "backends/opencl/rules/attention.h"

#include <bit>

#include "backends/opencl/accessors.h"
#include "backends/opencl/views.h"

namespace ulna::opencl {
namespace {

using enum ops::DecoderAttention::Operand;

struct Problem {
  /// Of the whole batch.
  std::int64_t heads;
  std::int64_t queries;
  std::int64_t keys;
  /// In vectors of four.
  std::int64_t vectors;
  std::int64_t value_vectors;

  std::int64_t parts(const Tile& tile) const {
    return tile.core == Tile::Core::nvidia ? tile.split : tile.group_x / value_vectors;
  }
  std::int64_t groups(const Tile& tile) const { return heads * divide_up<std::int64_t>(queries, tile.rows); }
  std::int64_t local_bytes(const Tile& tile) const {
    const std::int64_t own = tile.core == Tile::Core::nvidia ? 0 : 16 * vectors + 4 * (tile.group_x + 8);
    return tile.rows * (own + parts(tile) * (16 * value_vectors + 8));
  }
};

/// Warps share the keys until the device is full, or each has only one turn.
std::vector<Tile> tensor_core_tiles(const Device& device, const Problem& problem) {
  const std::int64_t tiles = problem.heads * divide_up<std::int64_t>(problem.queries, 16);
  const std::int64_t wanted = std::clamp<std::int64_t>(
      std::min(divide_up<std::int64_t>(problem.keys, 16), 12 * device.compute_units / tiles), 1, 8);
  const auto best = static_cast<std::int32_t>(std::bit_ceil(static_cast<std::uint64_t>(wanted)));
  const std::int32_t unroll =
      problem.keys > std::int64_t{16} * best && problem.vectors + problem.value_vectors <= 32 ? 2 : 1;
  std::vector<Tile> all;
  for (const std::int32_t split : {best, best / 2, 2 * best, best / 4}) {
    for (const std::int32_t each : {unroll, 3 - unroll}) {
      if (split >= 1 && split <= 8)
        all.push_back({.core = Tile::Core::nvidia, .rows = 16, .split = split, .unroll = each});
    }
  }
  return all;
}

/// More queries to a work-group read the keys less often, and fewer keep more of the device busy.
std::vector<Tile> portable_tiles(const Device& device, const Problem& problem) {
  const std::int64_t most_rows = device.most_registers > 64 ? 8 : 4;
  const std::int64_t wanted =
      std::clamp(std::min(problem.queries, problem.heads * problem.queries / device.compute_units),
                 std::int64_t{1}, most_rows);
  const auto best = static_cast<std::int32_t>(std::bit_floor(static_cast<std::uint64_t>(wanted)));
  const bool is_sparse = problem.heads * problem.queries < 2 * best * device.compute_units;
  const std::int32_t best_size = problem.keys <= 64 || !device.has_fast_local_memory ? 64
                                 : problem.keys > 128 && is_sparse                   ? 256
                                                                                     : 128;
  std::vector<Tile> all;
  for (const std::int32_t rows : {best, best / 2, 2 * best, 1}) {
    for (const std::int32_t size : {best_size, 128, 64, 256, 32, 16}) {
      const Tile tile{.core = Tile::Core::local, .rows = rows, .group_x = size};
      if (rows >= 1 && rows <= most_rows && size >= problem.value_vectors &&
          std::ranges::count(all, tile) == 0)
        all.push_back(tile);
    }
  }
  return all;
}

std::vector<Tile> attention_tiles(const Device& device, const Problem& problem, bool is_narrow) {
  const bool suits_tensor_cores = is_narrow && device.has_tensor_cores && problem.queries >= 8 &&
                                  std::max(problem.vectors, problem.value_vectors) <= 32;
  std::vector<Tile> tiles = (suits_tensor_cores ? tensor_core_tiles : portable_tiles)(device, problem);
  std::erase_if(tiles, [&](const Tile& tile) {
    return tile.group_size() > device.most_group_size || problem.local_bytes(tile) > device.local_bytes;
  });
  require_supported(!tiles.empty(), "attention's heads are too large for the device");
  return tiles;
}

void define_operands(KernelWriter& kernel, const Lowering& lowering, const ir::Node& node) {
  const auto has = [&](std::size_t index) {
    return node.input(index) != ir::none && lowering.type(node.inputs[index]).shape.elements() > 0;
  };
  for (const auto& [name, index] : {std::pair("queries", queries),
                                    {"keys", keys},
                                    {"values", values},
                                    {"past_keys", past_keys},
                                    {"past_values", past_values}}) {
    if (has(index)) kernel.place_reader(name, node.inputs[index], 4);
  }
  kernel.place_reader("mask", node.input(mask), 1);
  kernel.place_reader("keep", node.input(keep), 1);
  for (const auto& [name, index] : {std::pair("starts", starts),
                                    {"lengths", lengths},
                                    {"positions", positions},
                                    {"sinks", sinks},
                                    {"held", held}})
    kernel.reader(name, node.input(index));
  kernel.define_flags({{"HAS_PAST", has(past_keys)},
                       {"HAS_MASK", has(mask)},
                       {"HAS_KEEP", has(keep)},
                       {"HAS_STARTS", has(starts)},
                       {"HAS_LENGTHS", has(lengths)},
                       {"HAS_POSITIONS", has(positions)},
                       {"HAS_SINKS", has(sinks)},
                       {"HAS_HELD", has(held)}});
  if (has(starts) || has(lengths))
    kernel.define(
        "REPORT_MISFIT",
        kernel.report(text("{}: the new keys do not fit into the cache, or the mask does not cover them",
                           node.label())));
}

void define_attributes(KernelWriter& kernel, const Attend& op) {
  const ops::DecoderAttention& attention = op.attention;
  kernel.define("SCALE", literal(attention.plain.scale));
  kernel.define("SOFTCAP", literal(attention.softcap));
  kernel.define("WINDOW", text("{}L", attention.window));
  if (attention.plain.nan_weight) kernel.define("NAN_WEIGHT", literal(*attention.plain.nan_weight));
  kernel.define_sizes({{"GROUP", attention.group}});
  kernel.define_flags({{"HAS_SOFTCAP", attention.softcap != 0},
                       {"OVERWRITES", attention.overwrites},
                       {"QUERIES_FIRST", op.queries_first}});
}

Step lower_attend(Lowering& lowering, const ir::Node& node) {
  const Sizes q = lowering.sizes(node.inputs[queries]);
  const Sizes v = lowering.sizes(node.inputs[values]);
  const Size past = node.input(past_keys) != ir::none ? lowering.sizes(node.inputs[past_keys])[2] : 0;
  const bool has_columns = node.input(mask) != ir::none && lowering.type(node.inputs[mask]).shape.rank() > 0;
  const Size columns = has_columns ? lowering.sizes(node.inputs[mask]).back() : past + v[2];
  const Problem problem{q[0].value * q[1].value, q[2].value, past.value + v[2].value,
                        divide_up<std::int64_t>(q[3].value, 4), divide_up<std::int64_t>(v[3].value, 4)};
  return {attention_tiles(lowering.device, problem, lowering.narrow_products.contains(&node)),
          [=, &lowering, &node](const Tile& tile) {
            KernelWriter kernel(lowering, node);
            kernel.define_sizes({{"HEADS", q[1]},
                                 {"QUERIES", q[2]},
                                 {"SIZE", q[3].value},
                                 {"VALUE_SIZE", v[3].value},
                                 {"COUNT", v[2]},
                                 {"PAST", past},
                                 {"COLUMNS", columns},
                                 {"TILE_ROWS", tile.rows},
                                 {"PARTS", problem.parts(tile)},
                                 {"UNROLL", tile.unroll}});
            define_attributes(kernel, *node.op.as<Attend>());
            define_operands(kernel, lowering, node);
            kernel.writer("y", node.outputs[0], Access::rows(4, v[3]));
            if (tile.core != Tile::Core::nvidia)
              return std::move(kernel).finish({"attention", "attention_local"}, tile.group_size(),
                                              problem.groups(tile));
            const bool are_halves = std::ranges::all_of(
                std::array{queries, keys, values, past_keys, past_values}, [&](std::size_t index) {
                  return node.input(index) == ir::none ||
                         lowering.storage[view_under(lowering, node.inputs[index]).base].is_narrow;
                });
            kernel.define("CHECK_HALVES(x)", are_halves ? "" : check_halves(kernel, lanes_of("x", 4), node));
            return std::move(kernel).finish({"attention", "nvidia", "attention_nvidia"}, tile.group_size(),
                                            problem.groups(tile));
          }};
}

std::string refuse_decoder_attention(const ir::Graph& graph, const ir::Node& node) {
  const std::int64_t size =
      std::max(graph.type(node.inputs[queries]).shape[-1], graph.type(node.inputs[values]).shape[-1]);
  return size <= most_head_size ? "" : text("no kernel for heads of {} elements", size);
}

}  // namespace

ir::Types Attend::infer(ir::Inputs in) const {
  ir::Types types = attention.infer(in);
  if (queries_first) std::swap(types[0].shape[1], types[0].shape[2]);
  return types;
}

std::span<const Rule> attention_rules() {
  static constexpr std::array rules{
      // `prepare` turns the first two into the third.
      Rule{.op = ops::Attention::name},
      Rule{.op = ops::DecoderAttention::name,
           .refuse = refuse_decoder_attention,
           .may_be_empty = {past_keys, past_values}},
      Rule{.op = Attend::name,
           .lower = lower_attend,
           .rereads = [](const ir::Graph&, const ir::Node&) -> std::int64_t { return 8; }},
  };
  return rules;
}

}  // namespace ulna::opencl
