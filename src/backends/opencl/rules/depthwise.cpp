#include "backends/opencl/rules/depthwise.h"

namespace ulna::opencl {
namespace {

constexpr std::int64_t most_unrolled_taps = 25;

/// Larger tiles load less, and smaller ones keep more of the device busy.
std::vector<Tile> depthwise_tiles(const Device& device, const Geometry& geometry, std::int64_t vectors) {
  const std::int64_t plenty = device.compute_units * (device.is_gpu ? 1024 : 64);
  const std::int64_t items = geometry.output_pixels().value * vectors;
  const bool has_rows = geometry.output[1].value > 1;
  using Pair = std::pair<std::int32_t, std::int32_t>;
  std::vector<Pair> sizes{
      {1, 1}, {1, 2}, {has_rows ? 2 : 1, has_rows ? 2 : 4}, {has_rows ? 2 : 1, has_rows ? 4 : 8}};
  // A large filter goes a row at a time, so only the pixels of one row share their loads.
  if (geometry.taps() > most_unrolled_taps) sizes = {{1, 1}, {1, 2}, {1, 4}, {1, 8}};
  if (has_rows)
    sizes.insert(sizes.end(), {{4, 1}, {1, geometry.taps() > most_unrolled_taps ? 7 : 4}, {7, 1}, {4, 2}});
  const std::size_t best = items >= 2 * plenty ? 2 : 2 * items >= plenty ? 1 : 0;
  std::rotate(sizes.begin(), sizes.begin() + static_cast<std::ptrdiff_t>(best),
              sizes.begin() + static_cast<std::ptrdiff_t>(best) + 1);
  std::vector<Tile> tiles;
  const auto split =
      static_cast<std::int32_t>(std::min<std::int64_t>(geometry.taps() / geometry.slides[2].size, 8));
  if (split > 3 && items < 2 * plenty && device.has_fast_local_memory &&
      device.most_group_size >= 32 * split) {
    const std::int32_t columns = 8 * items >= plenty ? 4 : 32 * items >= plenty ? 2 : 1;
    for (const std::int32_t each : {columns, columns == 2 ? 1 : 2, columns == 4 ? 1 : 4})
      tiles.push_back({.columns = each, .group_x = 32, .split = split});
  }
  for (const Tile& group : group_sizes(device, items)) {
    for (const auto& [rows, columns] : sizes)
      tiles.push_back({.rows = rows, .columns = columns, .group_x = group.group_x});
  }
  return tiles;
}

/// The weights are few, so halves would save nothing.
Table pack_filter(Lowering& lowering, const WeightView& weights, const Sums& sums) {
  return pack_weights(lowering, weights, sums.are_integers() ? sums.weight_dtype() : DType::f32);
}

}  // namespace

Step depthwise_step(Lowering& lowering, const ir::Node& node, const Geometry& geometry,
                    const WeightView& weights, const ops::Bounds& bounds) {
  const Sums sums(lowering, node, weights.taps, bounds);
  const int width = width_for(weights.outputs);
  const std::int64_t vectors = weights.outputs / width;
  return {
      depthwise_tiles(lowering.device, geometry, vectors), [=, &lowering, &node](const Tile& tile) {
        KernelWriter kernel(lowering, node);
        geometry.define(kernel);
        kernel.define_sizes({{"CHANNELS", weights.outputs},
                             {"IMAGES", geometry.images},
                             {"W_STRIDE", packed_stride(weights.outputs)},
                             {"TILE_ROWS", tile.rows},
                             {"TILE_COLUMNS", tile.columns},
                             {"SPLIT", tile.split}});
        kernel.define_flags(
            {{"UNROLLS_ROWS",
              tile.split == 1 && (geometry.taps() <= most_unrolled_taps ||
                                  geometry.taps() * tile.rows * tile.columns <= 4 * most_unrolled_taps)}});
        sums.define(kernel, {width});
        kernel.reader("x", node.inputs[0], {width});
        kernel.reader("w", pack_filter(lowering, weights, sums), {width});
        const std::int64_t items = geometry.images.value * geometry.output[0].value *
                                   divide_up<std::int64_t>(geometry.output[1].value, tile.rows) *
                                   divide_up<std::int64_t>(geometry.output[2].value, tile.columns) * vectors;
        return std::move(kernel).finish({"window", "sums", "depthwise"}, tile.group_size(),
                                        divide_up(items, tile.group_x));
      }};
}

Lanes compute_depthwise(Expression& code, const ir::Node& node, const Run& run, const Geometry& geometry,
                        const WeightView& weights, const ops::Bounds& bounds) {
  if (weights.outputs % run.width != 0) return code.compute_apart(node, run);
  const std::string channel = code.let_index(text("{} % {}", run.index, weights.outputs));
  std::string rest = code.let_index(text("{} / {}", run.index, weights.outputs));
  std::array<std::string, 3> start;
  for (int axis = 2; axis >= 0; --axis) {
    const std::string extent = code.number(geometry.output[axis]);
    start[axis] = code.let("int", text("(int)({} % {}) * {} - {}", rest, extent, geometry.slides[axis].stride,
                                       code.number(geometry.before(axis))));
    rest = code.let_index(text("{} / {}", rest, extent));
  }

  const Sums sums(code.lowering, node, weights.taps, bounds);
  const Table table = pack_filter(code.lowering, weights, sums);
  const std::string zero = sums.are_integers() ? "0" : "0.0f";
  Lanes totals(run.width, zero);
  for (std::int64_t tap = 0; tap < geometry.taps(); ++tap) {
    std::string pixel = rest;
    std::string is_inside = "true";
    std::int64_t taps_after = geometry.taps();
    for (int axis = 0; axis < 3; ++axis) {
      const ops::Slide& slide = geometry.slides[axis];
      taps_after /= slide.size;
      const std::string extent = code.number(geometry.input[axis]);
      std::string at =
          code.let("int", text("{} + {}", start[axis], tap / taps_after % slide.size * slide.dilation));
      if (geometry.overhangs(axis)) {
        is_inside += text(" & ((uint){} < {})", at, extent);
        at = text("clamp({}, 0, {} - 1)", at, extent);
      }
      pixel = code.let_index(text("{} * {} + {}", pixel, extent, at));
    }
    const Lanes x = code.read(
        node.inputs[0], {code.let_index(text("{} * {} + {}", pixel, weights.outputs, channel)), run.width});
    const Lanes w = code.read(
        table, {code.let_index(text("{} + {}", tap * packed_stride(weights.outputs), channel)), run.width});
    for (int lane = 0; lane < run.width; ++lane)
      totals[lane] =
          sums.multiply_add(code, text("(({}) ? {} : {})", is_inside, x[lane], zero), w[lane], totals[lane]);
  }
  return sums.finish(code, totals, {channel, run.width});
}

}  // namespace ulna::opencl
