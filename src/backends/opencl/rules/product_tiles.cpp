#include "backends/opencl/rules/product_tiles.h"

#include <bit>
#include <cmath>

namespace ulna::opencl {
namespace {

using Core = Tile::Core;

/// Whether the work-group passes its operands through local memory.
bool is_staged(const Tile& tile) {
  return tile.core == Core::local || (tile.core == Core::nvidia && tile.group_x * tile.group_y > 1);
}

/// The depth that a work-item takes at once.
std::int64_t step_depth(const Tile& tile) { return tile.core == Core::nvidia ? 32 : 4; }

/// The depth that the work-group takes in one turn of its loop.
std::int64_t turn_depth(const Tile& tile) {
  if (!is_staged(tile)) return step_depth(tile) * tile.split * tile.unroll;
  return step_depth(tile) * (tile.core == Core::local ? tile.unroll : tile.split);
}

std::int64_t local_bytes(const Tile& tile, const ProductShape& shape) {
  const std::int64_t edges = tile.group_y * tile.rows + tile.group_x * tile.columns;
  const std::int64_t operands = !is_staged(tile) ? 0
                                : tile.core == Core::local
                                    ? 2 * 4 * turn_depth(tile) * (edges + 4 * divide_up(8, tile.unroll))
                                    : 2 * turn_depth(tile) * tile.unroll * edges;
  const std::int64_t sums = shape.sum_bytes * tile.rows * (tile.core == Core::local ? 4 : tile.columns) *
                            tile.group_x * tile.group_y * tile.split;
  const std::int64_t moments = 8 * std::max<std::int64_t>(tile.group_y * tile.rows, tile.group_size());
  return std::max(operands, tile.split > 1 ? sums : 0) + (shape.measures_rows ? moments : 0);
}

/// Whether the kernel can share its work out that way, and has enough of it.
bool suits(const Tile& tile, const ProductShape& shape) {
  if (!is_staged(tile)) return tile.split * tile.unroll == 1 || turn_depth(tile) < 2 * shape.depth;
  if (tile.core == Core::local)
    return tile.split <= 2 * tile.unroll && (tile.unroll == 2 || turn_depth(tile) < 2 * shape.depth);
  return tile.rows / 8 % tile.group_x == 0 && tile.columns / 8 % tile.group_y == 0 && tile.unroll > 1 &&
         turn_depth(tile) * (tile.unroll - 1) < 32 + shape.depth;
}

double real(std::int64_t value) { return static_cast<double>(value); }

/// What a tile asks of a warp. The numbers in these functions were fitted to times from an H100.
struct Demands {
  /// For one step of the depth.
  double instructions;
  double cache_cycles;
  /// For one turn of the loop.
  double waiting_cycles;
  /// For one work-item.
  double results;
  double registers;
};

Demands demands_of(const Tile& tile, const ProductShape& shape, double warp) {
  const double results = tile.rows * tile.columns;
  const double edges = tile.rows + tile.columns;
  const double computing = real(shape.operand_cost);
  // Instructions for four elements of a row.
  const double gather = (shape.has_window ? 3.6 : 1.4) * (shape.is_gathered_singly ? 6 : 1) + 4 * computing;
  if (tile.core == Core::nvidia) {
    const double row_fetches = tile.rows / 8.0 / tile.group_x;
    const double column_fetches = tile.columns / 8.0 / tile.group_y;
    const double local_loads = is_staged(tile) ? edges / 8 : 0;
    return {
        results / 14 + row_fetches * (2 * gather + 1) + column_fetches + local_loads + 11,
        row_fetches * ((shape.is_gathered_singly ? 50 : 16) + 2 * computing) + 3.2 * column_fetches +
            6.3 * local_loads,
        is_staged(tile) ? 960.0 / (tile.unroll - 1) : 670, results / 32,
        results / 32 + (is_staged(tile) ? 1 : tile.unroll) * edges / 2 + 4 * row_fetches + 10 + computing};
  }
  if (tile.core == Core::local) {
    const double row_fetches = real(tile.rows) / tile.group_x;
    const double fetches = row_fetches + real(tile.columns) / tile.group_y;
    return {4 * results + edges + row_fetches * (gather + 4) + 3 * fetches + 5,
            3 * edges + 5.7 * (row_fetches + fetches) + row_fetches * computing, 130 + 8 * computing, results,
            results + 58 + 6 * fetches * tile.unroll / tile.split + computing};
  }
  const double across = std::min<double>(tile.group_x, warp);
  const double parts = std::max(warp / (tile.group_x * tile.group_y), 1.0);
  return {
      4 * results + tile.rows * gather + 1.5 * tile.columns + 100,
      tile.rows * (std::max(warp / across / parts, 7.7) * (shape.is_gathered_singly ? 3 : 1) + computing) +
          tile.columns * std::max(parts * std::max(across / 8, 1.0), 4.0),
      670, results, results + 1.3 * tile.unroll * edges + 2 * tile.rows + 20 + computing};
}

/// In cycles of one compute unit: a soft maximum of the times that it is busy, fetching, and waiting.
double estimate(const Device& device, const Tile& tile, const ProductShape& shape) {
  const auto [instructions, cache_cycles, waiting_cycles, results, registers] =
      demands_of(tile, shape, real(device.warp_size));
  const std::int64_t group_rows = std::int64_t{tile.rows} * tile.group_y;
  const std::int64_t group_columns = std::int64_t{tile.columns} * tile.group_x;
  const std::int64_t groups =
      shape.batch * divide_up(shape.rows, group_rows) * divide_up(shape.columns, group_columns);
  const double turns = real(divide_up(shape.depth, turn_depth(tile)));
  const double steps = turns * real(turn_depth(tile)) / real(step_depth(tile) * tile.split);
  const double warps = real(divide_up(tile.group_size(), device.warp_size));
  const double locating = shape.has_window ? tile.rows * (tile.core == Core::direct ? 6 : 0.75) : 0;
  const double measured = shape.measures_rows ? real(group_rows * shape.depth) /
                                                    real(std::min(tile.group_size(), 16 * group_rows))
                                              : 0;
  const double issued =
      steps * instructions + 130 + results * (tile.split > 1 ? 11.6 : 10) + locating + 4 * measured;

  const double per_unit = real(divide_up(groups, device.compute_units));
  const double by_local =
      real(device.unit_local_bytes) / real(std::max<std::int64_t>(local_bytes(tile, shape), 1));
  const double resident =
      std::clamp(std::floor(std::min({2048 / registers / warps, 64 / warps, by_local, 32.0})), 1.0, per_unit);
  const double busy = per_unit * warps * std::max(issued / 4, steps * cache_cycles + 1.5 * results);
  const double fetching =
      per_unit * real(group_rows + group_columns) * real(shape.depth) * (shape.on_tensor_cores ? 2 : 4) / 40;
  const double waiting = std::ceil(per_unit / resident) * (turns * waiting_cycles + 1.8 * issued + 390 +
                                                           (tile.split > 1 ? 30 * tile.split : 0));
  double cycles = std::cbrt(std::pow(busy, 3) + std::pow(fetching, 3) + std::pow(waiting, 3));
  if (registers * real(tile.group_size()) > 65536 || registers > real(device.most_registers)) cycles *= 3;
  if ((is_staged(tile) || tile.split > 1) && !device.has_fast_local_memory) cycles *= 8;
  return cycles;
}

std::vector<Tile> every_tile(const ProductShape& shape) {
  using Pair = std::pair<std::int32_t, std::int32_t>;
  std::vector<Tile> tiles;
  const auto add = [&](Core core, std::initializer_list<Pair> sizes, std::initializer_list<Pair> groups,
                       std::initializer_list<std::int32_t> splits,
                       std::initializer_list<std::int32_t> unrolls) {
    for (const auto& [rows, columns] : sizes) {
      for (const auto& [across, down] : groups) {
        for (const std::int32_t split : splits) {
          for (const std::int32_t unroll : unrolls)
            tiles.push_back({core, rows, columns, across, down, split, unroll});
        }
      }
    }
  };
  if (shape.on_tensor_cores) {
    add(Core::nvidia, {{16, 32}, {32, 32}, {64, 32}, {16, 64}, {32, 64}, {64, 64}},
        {{1, 1}, {1, 2}, {2, 1}, {2, 2}, {1, 4}, {4, 1}, {2, 4}, {4, 2}}, {1, 2, 4, 8, 16}, {1, 2, 3, 4});
  } else {
    add(Core::direct, {{1, 4}, {2, 4}, {4, 4}, {8, 4}, {4, 8}},
        {{1, 32},
         {2, 32},
         {4, 1},
         {4, 2},
         {4, 8},
         {4, 32},
         {8, 1},
         {8, 2},
         {8, 4},
         {8, 8},
         {8, 16},
         {16, 1},
         {16, 8},
         {32, 1},
         {32, 4}},
        {1, 4, 8, 16, 32, 64}, {1, 2, 4});
    add(Core::local, {{4, 4}, {8, 4}, {4, 8}, {8, 8}},
        {{4, 4}, {8, 2}, {4, 8}, {8, 4}, {4, 32}, {8, 8}, {8, 16}, {8, 32}, {16, 8}, {16, 16}},
        {1, 2, 4, 8, 16}, {2, 4, 8, 16});
  }
  return tiles;
}

}  // namespace

std::vector<Tile> product_tiles(const Device& device, const ProductShape& exact) {
  // Shapes that are much alike get the same tile, so that a model with open dimensions needs few kernels.
  const auto coarse = [](std::int64_t size) {
    return round_up(size, std::max<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(size)) / 8, 1));
  };
  ProductShape shape = exact;
  shape.rows = coarse(shape.rows);
  std::vector<std::pair<double, Tile>> ranked;
  for (const Tile& tile : every_tile(shape)) {
    // Some drivers take no more than 256, whatever the device says.
    const std::int64_t most_items = tile.core == Core::nvidia && tile.split == 16 ? 512 : 256;
    const bool fits = tile.group_size() >= std::min(device.warp_size, device.most_group_size) &&
                      tile.group_size() <= std::min(device.most_group_size, most_items) &&
                      local_bytes(tile, shape) <= device.local_bytes;
    if (fits && suits(tile, shape)) ranked.emplace_back(estimate(device, tile, shape), tile);
  }
  std::ranges::stable_sort(ranked, {}, &std::pair<double, Tile>::first);
  std::vector<Tile> tiles;
  tiles.reserve(ranked.size() + 1);
  for (const auto& [cycles, tile] : ranked) tiles.push_back(tile);
  // Any device can run this one.
  if (!shape.on_tensor_cores) tiles.push_back({Core::direct, 1, 4});
  return tiles;
}

}  // namespace ulna::opencl
