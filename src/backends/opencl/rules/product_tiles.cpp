#include "backends/opencl/rules/product_tiles.h"

#include <bit>

namespace ulna::opencl {
namespace {

using Core = Tile::Core;

/// The depth that one turn of a work-item's loop takes.
std::int64_t step_depth(const Tile& tile) { return tile.core == Core::nvidia ? 32 : 4; }

std::int64_t local_bytes(const Tile& tile, const ProductShape& shape) {
  if (tile.core == Core::local)
    return 2 * 16 * tile.unroll * (tile.group_y * tile.rows + 4 + tile.group_x * tile.columns);
  return tile.split == 1
             ? 0
             : shape.sum_bytes * tile.rows * tile.columns * tile.group_x * tile.group_y * tile.split;
}

/// In cycles of one compute unit.
double estimate(const Device& device, const Tile& tile, const ProductShape& shape) {
  const auto real = [](std::int64_t value) { return static_cast<double>(value); };
  const std::int64_t group_rows = std::int64_t{tile.rows} * tile.group_y;
  const std::int64_t group_columns = std::int64_t{tile.columns} * tile.group_x;
  const std::int64_t groups =
      shape.batch * divide_up(shape.rows, group_rows) * divide_up(shape.columns, group_columns);
  const double turns = real(divide_up(shape.depth, step_depth(tile) * tile.split * tile.unroll));
  const double steps = turns * tile.unroll;
  const double warps = real(divide_up<std::int64_t>(tile.group_size(), 32));
  const double gather =
      (shape.has_window ? 5.0 : 1.5) * (shape.is_gathered_singly ? (tile.core == Core::nvidia ? 16 : 8) : 1);

  // For one warp: instructions and cache cycles in one step, instructions at the end, and registers.
  double issue = 0;
  double cache = 0;
  double results = tile.rows * tile.columns;
  double registers = 0;
  if (tile.core == Core::nvidia) {
    issue = results / 64 * 7 + tile.rows / 8.0 * (gather + 2) + tile.columns / 8.0 + 12;
    cache = tile.rows * (shape.is_gathered_singly ? 6 : 1) + tile.columns / 2.0;
    results /= 32;
    registers = results + tile.unroll * (tile.rows + tile.columns) / 2.0 + tile.rows / 2.0 + 24;
  } else if (tile.core == Core::local) {
    const double fetches = real(group_rows) / real(tile.group_size());
    issue = 4 * results + tile.rows + tile.columns + fetches * (gather + 6) + 4;
    cache = 3.0 * (tile.rows + tile.columns) + fetches * 12;
    registers = results + 56;
  } else {
    const double across = std::min(tile.group_x, 32);
    const double parts = std::max(32.0 / (tile.group_x * tile.group_y), 1.0);
    issue = 4 * results + tile.rows * gather + tile.columns * 1.5 + 12;
    cache = tile.rows * std::max(32 / across / parts, 2.0) * (shape.is_gathered_singly ? 3 : 1) +
            tile.columns * std::max(parts * std::max(across / 8, 1.0), 3.0);
    registers = results + tile.unroll * 2 * (tile.rows + tile.columns) + 2 * tile.rows + 20;
  }
  const double ending = 80 + results * (tile.split > 1 ? 5 : 4) +
                        (shape.has_window ? 6 * tile.rows : 0) / (tile.core == Core::direct ? 1.0 : 8.0);

  const double per_unit = real(divide_up(groups, device.compute_units));
  const double by_local = 200e3 / real(std::max<std::int64_t>(local_bytes(tile, shape), 1));
  const double resident =
      std::clamp(std::floor(std::min({2048 / registers / warps, 64 / warps, by_local, 32.0})), 1.0, per_unit);
  const double busy = per_unit * warps * std::max((steps * issue + ending) / 4, steps * cache + results);
  const double fetched =
      per_unit * real(group_rows + group_columns) * real(shape.depth) * (shape.on_tensor_cores ? 2 : 4) / 48;
  const double latency = std::ceil(per_unit / resident) * (turns * (350 + tile.unroll * issue) + ending +
                                                           600 + (tile.split > 1 ? 20 * tile.split : 0));
  double cycles = std::cbrt(std::pow(busy, 3) + std::pow(fetched, 3) + std::pow(latency, 3));
  if (registers > (device.has_tensor_cores ? 250 : 100)) cycles *= 3;
  if (local_bytes(tile, shape) > 0 && !device.has_fast_local_memory) cycles *= 8;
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
        {{1, 1}, {1, 2}, {2, 1}, {2, 2}, {1, 4}, {4, 1}, {2, 4}, {4, 2}}, {1, 2, 4, 8}, {1, 2, 4});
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
    add(Core::local, {{4, 4}, {8, 4}, {4, 8}, {8, 8}}, {{4, 32}, {8, 8}, {8, 16}, {8, 32}, {16, 8}, {16, 16}},
        {1}, {2, 4});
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
    const bool is_needless = (tile.core != Core::local && tile.split * tile.unroll > 1 &&
                              step_depth(tile) * tile.split * tile.unroll >= 2 * shape.depth) ||
                             tile.group_size() < std::min<std::int64_t>(32, device.most_group_size);
    // Some drivers take no more than 256, whatever the device says.
    if (!is_needless && tile.group_size() <= std::min<std::int64_t>(device.most_group_size, 256) &&
        local_bytes(tile, shape) < device.local_bytes)
      ranked.emplace_back(estimate(device, tile, shape), tile);
  }
  std::ranges::stable_sort(ranked, {}, &std::pair<double, Tile>::first);
  std::vector<Tile> tiles;
  for (const auto& [cycles, tile] : ranked) tiles.push_back(tile);
  // Any device can run this one.
  if (!shape.on_tensor_cores) tiles.push_back({Core::direct, 1, 4});
  return tiles;
}

}  // namespace ulna::opencl
