#include "backends/cpu/tasks/winograd.h"

#include "backends/cpu/kernels/dispatch.h"
#include "core/memory.h"
#include "ops/binary.h"

namespace ulna::cpu {

/// How one image is cut into tiles, and those into blocks whose transformed inputs stay in the cache while
/// the weights stream past.
struct Winograd::Blocking {
  Blocking(const Geometry& geometry, const WinogradLayout& layout, const Kernels& kernels)
      : per_row(divide_up<Size>(geometry.x.output, layout.outputs)),
        tiles(per_row * divide_up<Size>(geometry.y.output, layout.outputs)) {
    // Fewer tiles than this could not keep up with their weights, however well they fit.
    const Size fewest_tiles = layout.stores_taps ? 64 : 16;
    const Size tile_size = layout.points * (layout.words + layout.panels.widest()) * 4;
    blocks = divide_up(tiles, std::max(cache_size() * 9 / 16 / tile_size, fewest_tiles));

    // In half cycles. A product takes one, and a transform about six for each point.
    const Size inputs = divide_up<Size>(layout.words, kernels.lanes);
    const Size outputs = layout.panels.padded_columns() / kernels.lanes;
    // Transforming filters is bound by stores to the L2 cache, which wider vectors do not speed up.
    const Size filter_cost = !layout.stores_taps ? 0 : kernels.lanes > 8 ? 6 : 3;
    const Size products = layout.words * outputs * (tiles + blocks * filter_cost);
    const Size transforms = tiles * (inputs + outputs) * (layout.integers ? 8 : 6);
    cycles = layout.points * (products + transforms) / 2;
  }

  Size per_row;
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
        products(divide_up(layout.words, layout.chunk_words) * layout.points * input_plane),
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

/// Its rows are tiles. For a mean they are whole rows of tiles instead.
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
        tiles_per_unit_(epilogue.takes_sums() ? blocking_.per_row : 1) {
    if (const ir::ValueId residual = task_.fusion.residual; residual != ir::none)
      residual_pitch_ =
          pitch_of(operands.shape(residual), operands.inputs[task_.residual].strides).value_or(0) *
          geometry.output.element;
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
    const Size first = rows.first * tiles_per_unit_ / blocking_.per_row;
    const Size end = divide_up(rows.end * tiles_per_unit_, blocking_.per_row);
    return geometry.input_rows({first * layout_.outputs, end * layout_.outputs});
  }
  Size most_needed(Size rows) const override {
    return geometry.most_input_rows((divide_up(rows * tiles_per_unit_, blocking_.per_row) + 1) *
                                    layout_.outputs);
  }

  void run_on(const Frame& frame, const Region& region, const InputRows& input,
              std::byte* memory) const override {
    const Interval tiles{region.rows.first * tiles_per_unit_, region.rows.end * tiles_per_unit_};
    const Scratch scratch = scratch_for(tiles.size());
    transform_inputs(input, tiles, scratch, memory);
    WinogradArgs args{.first_tile = tiles.first,
                      .tiles = tiles.size(),
                      .tiles_per_row = blocking_.per_row,
                      .plane_stride = scratch.product_plane,
                      .image = {nullptr, geometry.output_row_size()},
                      .pixel_stride = geometry.output.pitch,
                      .height = geometry.y.output,
                      .width = geometry.x.output,
                      .range = float_range(task_.product.bounds),
                      .residual_range = task_.product.residual_range,
                      .spoiled = reinterpret_cast<bool*>(memory + scratch.spoiled)};
    if (layout_.integers) args.byte_range = byte_range(task_.product.result, task_.product.bounds);
    const Size padded = layout_.panels.padded_columns();
    for (Size index = region.slices.first; index < region.slices.end; ++index) {
      const Panel panel = layout_.panels[index];
      multiply(panel, tiles.size(), scratch, memory);
      const Size offset = region.image * geometry.y.output * geometry.output_row_size() +
                          panel.first_column * geometry.output.element;
      const std::byte* parameters = packed_.parameters.get() + panel.first_column * 4;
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
  Scratch scratch_for(Size tiles) const { return {layout_, kernels_, geometry.input.size(), tiles}; }
  bool transform_adds_residual() const {
    return !layout_.integers && residual_pitch_ == geometry.output.pitch;
  }

  void transform_inputs(const InputRows& image, Interval tiles, const Scratch& scratch,
                        std::byte* planes) const {
    WinogradArgs args{.first_tile = tiles.first,
                      .tiles = tiles.size(),
                      .tiles_per_row = blocking_.per_row,
                      .plane_stride = scratch.input_plane,
                      .pixel_stride = geometry.input.pitch,
                      .height = geometry.y.input - image.first,
                      .width = geometry.x.input,
                      .top = geometry.y.before + image.first,
                      .left = geometry.x.before};
    if (layout_.integers) args.byte_range = byte_range(task_.product.x);
    const Size channels = geometry.input.channels;
    const Size at_once = layout_.chunk_words * layout_.channels_per_word();
    for (Size first = 0; first < channels; first += at_once, planes += layout_.points * args.plane_stride) {
      args.channels = std::min(at_once, channels - first);
      args.planes = {planes, scratch.input_row};
      args.image = {const_cast<std::byte*>(image.data) + first * geometry.input.element,
                    geometry.input_row_size()};
      transforms_.input(args);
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
    for (Size word = 0; word < layout_.words; word += layout_.chunk_words) {
      args.input.segment_words = std::min(layout_.chunk_words, layout_.words - word);
      args.accumulate = word > 0;
      const Size plane_size = args.input.segment_words * row_size;
      if (layout_.stores_taps) transforms_.filter({stored, plane_size, own_filters});
      const Rows filters =
          layout_.stores_taps ? Rows{own_filters.data, own_filters.stride} : Rows{stored, plane_size};
      // Each product fetches its share of the next chunk's taps, or else the next plane.
      const std::byte* upcoming = stored + (layout_.stores_taps ? 9 : 1) * plane_size;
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

  /// Copies the inputs of the tile whose first output is at (`top`, `left`), with zeros for the padding.
  void copy_patch(const InputRows& image, Size top, Size left, std::byte* patch) const {
    const Size side = layout_.outputs + 2;
    const Size pixel_size = geometry.input.size();
    for (Size point = 0; point < layout_.points; ++point, patch += pixel_size) {
      const Size y = geometry.y.source(top, point / side);
      const Size x = geometry.x.source(left, point % side);
      if (y >= 0 && y < geometry.y.input && x >= 0 && x < geometry.x.input) {
        std::copy_n(image.row(geometry, y) + x * geometry.input.pitch, pixel_size, patch);
      } else {
        std::fill_n(patch, pixel_size, std::byte{0});
      }
    }
  }

  /// Computes one panel of a tile of floats again, as a direct convolution, into the output that `result`
  /// names.
  void convolve_directly(const InputRows& image, Size tile, const Panel& panel, const WinogradArgs& result,
                         std::byte* patch) const {
    const Size top = tile / blocking_.per_row * layout_.outputs;
    const Size left = tile % blocking_.per_row * layout_.outputs;
    copy_patch(image, top, left, patch);
    const Size pixel_size = geometry.input.size();
    const Size patch_row_size = (layout_.outputs + 2) * pixel_size;
    std::array<Size, 9> taps{};
    for (Size tap = 0; tap < 9; ++tap) taps[tap] = tap / 3 * patch_row_size + tap % 3 * pixel_size;

    GemmArgs args =
        plain_gemm(plain_rows(nullptr, pixel_size, 0), std::min(layout_.outputs, result.width - left), panel,
                   packed_.filters.get(), {nullptr, result.pixel_stride});
    args.input.segment_offsets = taps.data();
    args.input.segments = std::ssize(taps);
    args.bias = result.bias;
    for (Size y = top; y < std::min(top + layout_.outputs, result.height); ++y, patch += patch_row_size) {
      const Size offset = y * result.image.stride + left * result.pixel_stride;
      args.output.data = static_cast<std::byte*>(result.image.data) + offset;
      for (Size word = 0; word < layout_.words; word += layout_.chunk_words) {
        args.input.data = patch + word * 4;
        args.input.segment_words = std::min(layout_.chunk_words, layout_.words - word);
        args.panel = packed_.filters.get() + layout_.taps_offset() +
                     (panel.first_vector * layout_.words + word * panel.vectors) * kernels_.lanes * 4 * 9;
        args.accumulate = word > 0;
        const bool is_last = word + layout_.chunk_words >= layout_.words;
        args.real = {is_last ? result.range : unbounded, result.residual_range};
        args.residual = {is_last && result.residual != nullptr
                             ? static_cast<const std::byte*>(result.residual) + offset
                             : nullptr,
                         result.pixel_stride};
        gemm_microkernel(kernels_, Word::f32, panel)(args);
      }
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
    const Size side = layout_.outputs;
    const Size width = geometry.x.output;
    for (Size tile = tiles.first; tile < tiles.end;) {
      const Size top = tile / blocking_.per_row * side;
      const Size left = tile % blocking_.per_row * side;
      const Size count = std::min(tiles.end - tile, blocking_.per_row - tile % blocking_.per_row);
      const Size columns = std::min(count * side, width - left);
      const Size rows = std::min(side, geometry.y.output - top);
      const Size rows_at_once = columns == width ? rows : 1;
      for (Size y = top; y < top + rows; y += rows_at_once) {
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
  /// It is 0 if there is no residual.
  Size residual_pitch_ = 0;
};

Winograd::Winograd(const Context& context, const ConvTask& task) : task_(task), packer_(context.packer) {
  const auto suits = [](const ops::Slide& slide) {
    return slide.size == 3 && slide.stride == 1 && slide.dilation == 1;
  };
  const Product& product = task.product;
  const Kernels& kernels = context.kernels();
  const bool integers = is_byte(product.x.dtype) && is_byte(product.result.dtype);
  // Transformed filters are up to four times as large, so a lean plan does without.
  if (context.lean || product.feed || task.weights.groups > 1 || !suits(task.y) || !suits(task.x) ||
      (!integers && !is_f32(product.x)))
    return;
  const bool has_halves = product.precision != Precision::fp32;
  gemm_products_per_word_ = !integers ? (has_halves ? 2 : 1) : multiplies(kernels, Word::i16x2_by_i8) ? 2 : 4;
  for (const Size outputs : {2, 4}) {
    const WinogradLayout layout(kernels, task.weights, integers, outputs);
    if (layout.transforms(kernels).input.entry.function == nullptr) continue;
    if (!integers || is_winograd_exact(WeightSummary(packer_, task.weights), outputs))
      forms_.emplace_back(layout);
  }
  if (const ir::Node* sum = task.fusion.sum; integers && sum != nullptr) {
    residual_sum_ = byte_sum(product.result, context.type(task.fusion.residual),
                             context.type(sum->outputs[0]), sum->op.as<ops::Binary>()->bounds);
  }
}

std::unique_ptr<WindowJob> Winograd::try_reshape(const Operands& operands, const Geometry& geometry) const {
  const WeightView& weights = task_.weights;
  Size least = geometry.y.output * geometry.x.output * 3 *
               divide_up(3 * weights.inputs, gemm_products_per_word_) *
               divide_up<Size>(weights.outputs, task_.kernels.lanes) / 2;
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
    return Packed{pack_winograd_weights(packer_, weights, best->layout),
                  pack_winograd_parameters(packer_, task_.product, best->layout.panels)};
  });
  return std::make_unique<TileJob>(*this, operands, geometry, best->layout, packed);
}

}  // namespace ulna::cpu
