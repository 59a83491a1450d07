#include "backends/cpu/tasks/winograd.h"

#include "backends/cpu/kernels/dispatch.h"
#include "core/memory.h"
#include "ops/binary.h"

namespace ulna::cpu {

/// The tiles along one axis. Under a dilated filter, so many tiles are interleaved, and together cover a
/// stretch of the output.
struct Winograd::Tiling {
  Tiling(const ops::Slide& slide, const WinogradAxis& axis)
      : outputs(axis.outputs),
        dilation(outputs == 1 ? 1 : slide.dilation),
        tiles(divide_up<Size>(slide.output, outputs * dilation) * dilation) {}

  /// The tile's first output.
  Size origin(Size tile) const { return (tile - tile % dilation) * outputs + tile % dilation; }
  /// The outputs of the stretches that these tiles are part of. They may pass the end of the image.
  Interval outputs_of(Interval some) const {
    return {some.first / dilation * dilation * outputs, round_up(some.end, dilation) * outputs};
  }

  Size outputs;
  Size dilation;
  Size tiles;
};

/// How one image is cut into tiles, and those into blocks whose transformed inputs stay in the cache while
/// the weights stream past.
struct Winograd::Blocking {
  Blocking(const Geometry& geometry, const WinogradLayout& layout, const Kernels& kernels)
      : y(geometry.y, layout.y), x(geometry.x, layout.x), tiles(y.tiles * x.tiles) {
    // Fewer tiles than this could not keep up with their weights, however well they fit.
    const Size fewest_tiles = layout.stores_taps ? 64 : 16;
    const Size tile_size = layout.points * (layout.words + layout.panels.widest()) * 4;
    blocks = divide_up(tiles, std::max(cache_size() * 9 / 16 / tile_size, fewest_tiles));

    // In half cycles. A product takes one, and a transform about six for each point, or more where there are
    // few points to share the cost of finding the tile.
    const Size inputs = layout.panels.size() / layout.panels.per_group() * std::ssize(layout.chunks) *
                        divide_up<Size>(layout.chunk_words, kernels.lanes);
    const Size outputs = layout.panels.padded_columns() / kernels.lanes;
    // Transforming filters is bound by stores to the L2 cache, which wider vectors do not speed up.
    const Size filter_cost = !layout.stores_taps ? 0 : kernels.lanes > 8 ? 6 : 3;
    const Size products = layout.words * outputs * (tiles + blocks * filter_cost);
    const Size transforms = tiles * (inputs + outputs) * (layout.integers || layout.points < 16 ? 8 : 6);
    const Size calls = blocks * layout.panels.size() * std::ssize(layout.chunks) * 50;
    // A few tiles may take less time than fetching their weights does.
    const Size fetching = layout.stored_planes() * layout.plane_size() / 8;
    cycles = (std::max(layout.points * (products + calls), fetching) + layout.points * transforms) / 2;
  }

  Tiling y;
  Tiling x;
  Size tiles;
  Size blocks;
  Size cycles;
};

/// Where the parts of a thread's scratch lie, for a block of so many tiles. It holds the planes of each chunk
/// of the inputs, of one panel's products, and of one chunk of the filters; then the padded inputs of one
/// tile, and a flag for each tile.
struct Winograd::Scratch {
  Scratch(const WinogradLayout& layout, const Kernels& kernels, Size pixel_size, Size tiles)
      : input_row(round_up<Size>(layout.chunk_words, kernels.lanes) * 4),
        input_plane(plane_stride(tiles * input_row)),
        product_plane(plane_stride(tiles * layout.panels.widest() * 4)),
        filter_plane(plane_stride(layout.chunk_words * layout.panels.widest() * 4)),
        products(std::ssize(layout.chunks) * layout.points * input_plane),
        filters(products + layout.points * product_plane),
        patch(filters + (layout.stores_taps ? layout.points * filter_plane : 0)),
        spoiled(patch + (layout.integers ? 0 : layout.points * pixel_size)),
        size(spoiled + tiles) {}

  /// An odd number of cache lines, so that the planes do not compete for the same cache sets.
  static Size plane_stride(Size size) {
    constexpr auto line = static_cast<Size>(memory_alignment);
    return (divide_up(size, line) | 1) * line;
  }

  Size input_row;
  Size input_plane;
  Size product_plane;
  Size filter_plane;
  Size products;
  Size filters;
  Size patch;
  Size spoiled;
  Size size;
};

/// Its rows are runs of tiles that cover a stretch of pixels. For a mean they are whole rows of tiles
/// instead.
class Winograd::TileJob final : public WindowJob {
 public:
  TileJob(const Winograd& owner, const Operands& operands, const Geometry& geometry,
          const WinogradLayout& layout, const Packed& packed)
      : WindowJob(owner.task_, operands, geometry),
        owner_(owner),
        task_(owner.task_),
        kernels_(task_.kernels),
        layout_(layout),
        packed_(packed),
        transforms_(layout.transforms(kernels_)),
        blocking_(geometry, layout, kernels_),
        tiles_per_unit_(epilogue.takes_sums() ? blocking_.x.tiles : blocking_.x.dilation),
        residual_pitch_(residual_pitch(task_, operands, geometry.output.element)) {
    operations = 2 * task_.weights.depth() * geometry.output_pixels() * geometry.output.channels;
    is_integer = layout.integers;
  }

  Extent extent() const override {
    return {geometry.batch, blocking_.tiles / tiles_per_unit_, layout_.panels.size()};
  }
  Cost cost() const override {
    return {.cycles = geometry.batch * blocking_.cycles,
            .band_rows = divide_up(blocking_.tiles, blocking_.blocks) / tiles_per_unit_,
            .weight_size = layout_.stored_planes() * layout_.plane_size(),
            .input_size = geometry.batch * geometry.y.input * geometry.x.input * geometry.input.size()};
  }
  std::size_t scratch_size(Size rows) const override { return scratch_for(rows * tiles_per_unit_).size; }
  std::string kernel_name() const override { return transforms_.input.entry.name; }

  Interval needs(Interval rows) const override {
    const Size per_row = blocking_.x.tiles;
    return padded_geometry().input_rows(blocking_.y.outputs_of(
        {rows.first * tiles_per_unit_ / per_row, divide_up(rows.end * tiles_per_unit_, per_row)}));
  }
  Size most_needed(Size rows) const override {
    const Tiling& y = blocking_.y;
    return padded_geometry().most_input_rows(
        (divide_up(rows * tiles_per_unit_, blocking_.x.tiles) + 2 * y.dilation - 1) * y.outputs);
  }

  void run_on(const Frame& frame, const Region& region, const InputRows& input,
              std::byte* memory) const override {
    const Interval tiles{region.rows.first * tiles_per_unit_, region.rows.end * tiles_per_unit_};
    const Scratch scratch = scratch_for(tiles.size());
    WinogradArgs args{.first_tile = tiles.first,
                      .tiles = tiles.size(),
                      .tiles_per_row = blocking_.x.tiles,
                      .plane_stride = scratch.product_plane,
                      .image = {nullptr, geometry.output_row_size()},
                      .pixel_stride = geometry.output.pitch,
                      .y = {geometry.y.output, 0, blocking_.y.dilation},
                      .x = {geometry.x.output, 0, blocking_.x.dilation},
                      .range = float_range(task_.product.bounds),
                      .residual_range = task_.product.residual_range,
                      .spoiled = reinterpret_cast<bool*>(memory + scratch.spoiled)};
    if (layout_.integers) args.byte_range = byte_range(task_.product.result, task_.product.bounds);
    const Size padded = layout_.panels.padded_columns();
    for (Size index = region.slices.first; index < region.slices.end; ++index) {
      const Panel panel = layout_.panels[index];
      if (index == region.slices.first || index % layout_.panels.per_group() == 0)
        transform_inputs(input, tiles, panel.group, scratch, memory);
      multiply(panel, tiles.size(), scratch, memory);
      const Size offset = region.image * geometry.y.output * geometry.output_row_size() +
                          panel.first_column * geometry.output.element;
      const std::byte* parameters = packed_.parameters.get() + panel.first_vector * kernels_.lanes * 4;
      args.channels = panel.columns;
      args.planes = {memory + scratch.products, panel.vectors * kernels_.lanes * 4};
      args.image.data = frame.output() + offset;
      args.bias = parameters;
      if (layout_.integers) {
        args.least_sums = reinterpret_cast<const std::int32_t*>(parameters) + padded;
        args.multipliers = reinterpret_cast<const float*>(parameters) + 2 * padded;
      }
      if (transform_adds_residual()) args.residual = frame.input(task_.residual) + offset;
      std::fill_n(args.spoiled, tiles.size(), false);
      transforms_.output(args);
      for (Size i = 0; i < tiles.size(); ++i) {
        if (args.spoiled[i]) convolve_directly(input, tiles.first + i, panel, args, memory + scratch.patch);
      }
    }
    if (epilogue || (residual_pitch_ != 0 && !transform_adds_residual()))
      apply_epilogue(frame, region, tiles);
  }

 private:
  Scratch scratch_for(Size tiles) const { return {layout_, kernels_, group_size(), tiles}; }
  /// The transforms also read the inputs under the zero that fills a short last piece.
  Geometry padded_geometry() const {
    Geometry padded = geometry;
    padded.y.size = layout_.chunks.back().rows.first + layout_.y.padded_taps();
    return padded;
  }
  /// The bytes of an input pixel that belong to one group.
  Size group_size() const { return task_.weights.inputs * geometry.input.element; }
  bool transform_adds_residual() const {
    return !layout_.integers && residual_pitch_ == geometry.output.pitch;
  }

  void transform_inputs(const InputRows& image, Interval tiles, Size group, const Scratch& scratch,
                        std::byte* planes) const {
    WinogradArgs args{.first_tile = tiles.first,
                      .tiles = tiles.size(),
                      .tiles_per_row = blocking_.x.tiles,
                      .plane_stride = scratch.input_plane,
                      .pixel_stride = geometry.input.pitch,
                      .y = {geometry.y.input - image.first, 0, blocking_.y.dilation},
                      .x = {geometry.x.input, 0, blocking_.x.dilation}};
    if (layout_.integers) args.byte_range = byte_range(task_.product.x);
    for (const WinogradChunk& chunk : layout_.chunks) {
      const Size first = chunk.words.first * layout_.channels_per_word();
      args.channels = std::min(chunk.words.end * layout_.channels_per_word(), task_.weights.inputs) - first;
      args.planes = {planes, scratch.input_row};
      args.image = {
          const_cast<std::byte*>(image.data) + group * group_size() + first * geometry.input.element,
          geometry.input_row_size()};
      args.y.start = geometry.y.source(0, chunk.rows.first) - image.first;
      args.x.start = geometry.x.source(0, chunk.columns.first);
      transforms_.input(args);
      planes += layout_.points * args.plane_stride;
    }
  }

  void multiply(const Panel& panel, Size tiles, const Scratch& scratch, std::byte* memory) const {
    const Size row_size = panel.vectors * kernels_.lanes * 4;
    const Kernel<GemmArgs>& gemm = gemm_microkernel(kernels_, layout_.word(), panel);
    const std::byte* stored = packed_.filters.get() + panel.first_vector * kernels_.lanes * 4 *
                                                          layout_.words * layout_.stored_planes();
    const MutableRows own_filters{memory + scratch.filters, scratch.filter_plane};
    const std::byte* inputs = memory;
    GemmArgs args =
        plain_gemm(plain_rows(inputs, scratch.input_row, 0), tiles, panel, nullptr, {nullptr, row_size});
    args.columns = row_size / 4;  // The output transform reads whole vectors.
    for (const WinogradChunk& chunk : layout_.chunks) {
      args.input.segment_words = chunk.words.size();
      args.accumulate = &chunk != layout_.chunks.data();
      const Size plane_size = args.input.segment_words * row_size;
      if (layout_.stores_taps) transforms_.filter({stored, plane_size, own_filters});
      const Rows filters =
          layout_.stores_taps ? Rows{own_filters.data, own_filters.stride} : Rows{stored, plane_size};
      // Each product fetches its share of the next chunk's taps, or else the next plane.
      const std::byte* upcoming = stored + (layout_.stores_taps ? layout_.tap_planes() : 1) * plane_size;
      args.upcoming_size = layout_.stored_planes() * plane_size / layout_.points;
      for (Size point = 0; point < layout_.points; ++point, inputs += scratch.input_plane) {
        args.input.data = inputs;
        args.panel = static_cast<const std::byte*>(filters.data) + point * filters.stride;
        args.output.data = memory + scratch.products + point * scratch.product_plane;
        args.upcoming = upcoming + point * args.upcoming_size;
        gemm(args);
      }
      stored += layout_.stored_planes() * plane_size;
    }
  }

  /// Copies one chunk of the inputs of the tile whose first output is at (`top`, `left`), with zeros for the
  /// padding.
  void copy_patch(const InputRows& image, Size top, Size left, Size group, const WinogradChunk& chunk,
                  std::byte* patch) const {
    const Size size = chunk.words.size() * 4;
    for (Size point = 0; point < layout_.points; ++point, patch += size) {
      const Size y = geometry.y.source(top, chunk.rows.first + point / layout_.x.points());
      const Size x = geometry.x.source(left, chunk.columns.first + point % layout_.x.points());
      if (y >= 0 && y < geometry.y.input && x >= 0 && x < geometry.x.input) {
        std::copy_n(
            image.row(geometry, y) + x * geometry.input.pitch + group * group_size() + chunk.words.first * 4,
            size, patch);
      } else {
        std::fill_n(patch, size, std::byte{0});
      }
    }
  }

  /// Computes one panel of a tile of floats again, as a direct convolution, into the output that `result`
  /// names. It leaves out the zeros that fill short pieces, which would spread a NaN.
  void convolve_directly(const InputRows& image, Size tile, const Panel& panel, const WinogradArgs& result,
                         std::byte* patch) const {
    const Size top = blocking_.y.origin(tile / blocking_.x.tiles);
    const Size left = blocking_.x.origin(tile % blocking_.x.tiles);
    const auto outputs_from = [](Size first, const TiledAxis& axis, Size most) {
      return std::min(divide_up(std::max<Size>(axis.size - first, 0), axis.dilation), most);
    };
    const Size height = outputs_from(top, result.y, layout_.y.outputs);
    const Size width = outputs_from(left, result.x, layout_.x.outputs);
    if (width == 0) return;
    GemmArgs args = plain_gemm({}, width, panel, packed_.filters.get(),
                               {nullptr, result.x.dilation * result.pixel_stride});
    args.bias = result.bias;
    const Size row_size = panel.vectors * kernels_.lanes * 4;
    const std::byte* taps = packed_.filters.get() + layout_.taps_offset() +
                            panel.first_vector * kernels_.lanes * 4 * layout_.words * layout_.tap_planes();
    for (const WinogradChunk& chunk : layout_.chunks) {
      copy_patch(image, top, left, panel.group, chunk, patch);
      const Size words = chunk.words.size();
      for (Size tap_row = 0; tap_row < chunk.rows.size(); ++tap_row) {
        const bool is_last = &chunk == &layout_.chunks.back() && tap_row + 1 == chunk.rows.size();
        args.panel = taps + tap_row * layout_.x.padded_taps() * words * row_size;
        args.real = {is_last ? result.range : unbounded, result.residual_range};
        for (Size y = 0; y < height; ++y) {
          const Size offset =
              (top + y * result.y.dilation) * result.image.stride + left * result.pixel_stride;
          args.input = plain_rows(patch + (y + tap_row) * layout_.x.points() * words * 4, words * 4,
                                  chunk.columns.size() * words);
          args.output.data = static_cast<std::byte*>(result.image.data) + offset;
          args.residual = {is_last && result.residual != nullptr
                               ? static_cast<const std::byte*>(result.residual) + offset
                               : nullptr,
                           args.output.stride};
          gemm_microkernel(kernels_, Word::f32, panel)(args);
        }
        args.accumulate = true;
      }
      taps += layout_.tap_planes() * words * row_size;
    }
  }

  void add_residual(const Frame& frame, Interval pixels, Interval channels) const {
    const Size column = channels.first * geometry.output.element;
    const MutableRows output{frame.output() + pixels.first * geometry.output.pitch + column,
                             geometry.output.pitch};
    const bool is_contiguous = geometry.output.is_dense() && residual_pitch_ == output.stride &&
                               channels.size() == geometry.output.channels;
    (layout_.integers ? kernels_.add_bytes : binary_kernel(kernels_, ops::BinaryFunction::add))(
        {.a = {output.data, output.stride},
         .b = {frame.input(task_.residual) + pixels.first * residual_pitch_ + column, residual_pitch_},
         .output = output,
         .rows = is_contiguous ? 1 : pixels.size(),
         .columns = (is_contiguous ? pixels.size() : 1) * channels.size(),
         .range = task_.product.residual_range,
         .sum = owner_.residual_sum_});
  }

  /// Does the rest of the fusion for a block, while its results are in the cache.
  void apply_epilogue(const Frame& frame, const Region& region, Interval tiles) const {
    const Interval channels = layout_.panels.columns_of(region.slices);
    const Tiling& down = blocking_.y;
    const Tiling& across = blocking_.x;
    const Size width = geometry.x.output;
    for (Size tile = tiles.first; tile < tiles.end;) {
      const Size top = down.origin(tile / across.tiles);
      const Size count = std::min(tiles.end - tile, across.tiles - tile % across.tiles);
      const Size left = across.origin(tile % across.tiles);
      const Size columns = std::min(count * across.outputs, width - left);
      const Size bottom = std::min(top + down.outputs * down.dilation, geometry.y.output);
      const Size rows_at_once = columns == width && down.dilation == 1 ? bottom - top : 1;
      for (Size y = top; y < bottom; y += rows_at_once * down.dilation) {
        const Size first = (region.image * geometry.y.output + y) * width + left;
        const Interval pixels{first, first + rows_at_once * columns};
        if (residual_pitch_ != 0 && !transform_adds_residual()) add_residual(frame, pixels, channels);
        epilogue.run(frame, pixels, channels);
      }
      tile += count;
    }
  }

  const Winograd& owner_;
  const ConvTask& task_;
  const Kernels& kernels_;
  const WinogradLayout& layout_;
  const Packed& packed_;
  const WinogradKernels& transforms_;
  Blocking blocking_;
  Size tiles_per_unit_;
  Size residual_pitch_;
};

Winograd::Winograd(const Context& context, const ConvTask& task) : task_(task), packer_(context.packer) {
  // Two taps would gain little, and the test for a spoiled tile counts on three.
  const auto suits = [](const ops::Slide& slide, Size outputs) {
    return slide.stride == 1 && (outputs == 1 ? slide.size == 1 : slide.size >= 3);
  };
  const Product& product = task.product;
  const Kernels& kernels = context.kernels();
  const bool integers = is_byte(product.x.dtype) && is_byte(product.result.dtype);
  // Transformed filters are several times as large, so a lean plan does without.
  if (context.lean || product.feed || (!integers && !is_f32(product.x))) return;
  const bool has_halves = product.precision != Precision::fp32;
  gemm_products_per_word_ = !integers ? (has_halves ? 2 : 1) : multiplies(kernels, Word::i16x2_by_i8) ? 2 : 4;
  for (int form = 0; form < winograd_form_count; ++form) {
    if (!suits(task.y, winograd_forms[form].height) || !suits(task.x, winograd_forms[form].width)) continue;
    const WinogradLayout layout(kernels, task.weights, task.x.size, integers, form);
    if (layout.transforms(kernels).input.entry.function == nullptr) continue;
    if (!integers || is_winograd_exact(WeightSummary(packer_, task.weights), layout))
      forms_.emplace_back(layout);
  }
  if (const ir::Node* sum = task.fusion.sum; !forms_.empty() && integers && sum != nullptr) {
    residual_sum_ = byte_sum(product.result, context.type(task.fusion.residual),
                             context.type(sum->outputs[0]), sum->op.as<ops::Binary>()->bounds);
  }
}

Size Winograd::gemm_pixel_cycles() const {
  const WeightView& weights = task_.weights;
  return task_.y.size * divide_up(task_.x.size * weights.inputs, gemm_products_per_word_) * weights.groups *
         divide_up<Size>(weights.group_outputs(), task_.kernels.lanes) / 2;
}

std::unique_ptr<WindowJob> Winograd::try_reshape(const Operands& operands, const Geometry& geometry,
                                                 Size rival) const {
  // Each tile would have at most one output along such an axis, and counting the tiles might overflow.
  const auto is_sparse = [](const ops::Slide& slide) {
    return slide.size > 1 && slide.dilation > slide.output;
  };
  if (is_sparse(geometry.y) || is_sparse(geometry.x)) return nullptr;
  Size least = geometry.y.output * geometry.x.output * rival;
  const Form* best = nullptr;
  for (const Form& form : forms_) {
    const Size cycles = Blocking(geometry, form.layout, task_.kernels).cycles;
    // Larger tiles cost memory and loading time too, so they must win clearly.
    if (cycles > least * 9 / 10) continue;
    least = cycles;
    best = &form;
  }
  if (best == nullptr) return nullptr;
  const Packed& packed = best->packed.get([&] {
    return Packed{pack_winograd_weights(packer_, task_.weights, best->layout),
                  pack_winograd_parameters(packer_, task_.product, best->layout.panels)};
  });
  return std::make_unique<TileJob>(*this, operands, geometry, best->layout, packed);
}

}  // namespace ulna::cpu
