#include "backends/cpu/steps/winograd.h"

#include "core/arithmetic.h"
#include "core/memory.h"
#include "core/thread_pool.h"
#include "ops/binary.h"

namespace ulna::cpu {
namespace {

/// The transformed inputs of one block of tiles, which stay in the L2 cache while the weights stream past.
constexpr Size block_size = Size{600} << 10;

/// The sizes of F(`outputs`, 3) on one image. With 1 output that is plain convolution.
struct Tiling {
  Tiling(const Geometry& geometry, const WeightMatrix& matrix, const Kernels& kernels, Size outputs)
      : outputs(outputs),
        points((outputs + 2) * (outputs + 2)),
        per_row(divide_up<Size>(geometry.x.output, outputs)),
        tiles(per_row * divide_up<Size>(geometry.y.output, outputs)),
        input_row(round_up<Size>(matrix.inputs, kernels.lanes) * 4),
        weight_size(points * matrix.inputs * round_up<Size>(matrix.outputs, kernels.lanes) * 4) {
    const Size output_row = Panels(kernels, matrix.outputs).widest() * 4;
    // Fewer tiles than this could not keep up with their weights, however well they fit.
    constexpr Size fewest_tiles = 16;
    blocks = divide_up(tiles, std::max(block_size / (points * (input_row + output_row)), fewest_tiles));
    const Size vector_size = Size{kernels.lanes} * 4;
    const Size products = tiles * weight_size / vector_size / 2;
    // A transform costs about 3 cycles for each point, and weights come from memory at about 8 bytes a cycle.
    const Size transforms =
        tiles * points * (input_row + round_up(matrix.outputs * 4, vector_size)) / vector_size * 3;
    cycles = std::max(products, weight_size / 8) + (outputs > 1 ? transforms : 0);
  }

  Size outputs;
  Size points;
  Size per_row;
  Size tiles;
  Size input_row;
  Size weight_size;
  Size blocks;
  Size cycles;
};

/// The choice is made for the first shape that the weights meet, and kept, so that they are packed only once.
Size choose_outputs(Lowering& lowering, const Geometry& geometry, const WeightMatrix& matrix) {
  const backend::PackedWeights choice =
      lowering.weights.get({&matrix.tensor, 1}, "winograd choice", 1, [&](std::byte* outputs) {
        // Larger weights cost memory and loading time too, so they must win clearly.
        Tiling best(geometry, matrix, lowering.kernels, 1);
        for (const Size candidate : {2, 4}) {
          const Tiling tiling(geometry, matrix, lowering.kernels, candidate);
          if (tiling.cycles < best.cycles * 9 / 10) best = tiling;
        }
        *outputs = static_cast<std::byte>(best.outputs);
      });
  return std::to_integer<Size>(*choice);
}

class Winograd {
 public:
  Winograd(Lowering& lowering, const Fusion& fusion, const Geometry& geometry, const WeightMatrix& matrix,
           Size outputs)
      : kernels_(lowering.kernels),
        transforms_(outputs == 2 ? kernels_.winograd_2x2 : kernels_.winograd_4x4),
        geometry_(geometry),
        tiling_(geometry, matrix, kernels_, outputs),
        panels_(kernels_, matrix.outputs),
        inputs_(matrix.inputs),
        activation_(lowering, fusion.activation),
        range_(float_range(fusion.op<ops::Conv>().bounds)),
        residual_range_(
            float_range(fusion.sum != nullptr ? fusion.sum->op.as<ops::Binary>()->bounds : ops::Bounds{})),
        threads_(lowering.threads_for(geometry.batch * tiling_.cycles)),
        weights_(lowering.weights.get(
            {&matrix.tensor, 1}, text("winograd {} {}", outputs, matrix.key()), tiling_.weight_size,
            [&](std::byte* packed) { pack(matrix, reinterpret_cast<float*>(packed)); })),
        bias_(pack_float_bias(lowering, matrix.tensor, lowering.constant(fusion.input(2)), panels_)) {
    // Threads share the tiles if there are enough, and otherwise the weights, each transforming every tile.
    if (geometry.batch * tiling_.blocks < threads_)
      groups_ = std::min(panels_.size(), divide_up<Size>(threads_, geometry.batch * tiling_.blocks));
    tiling_.blocks = std::min(round_up(tiling_.blocks, divide_up<Size>(threads_, groups_ * geometry.batch)),
                              tiling_.tiles);
  }

  const char* name() const { return transforms_.input.entry.name; }
  int threads() const { return threads_; }
  std::size_t scratch_size() const {
    return tiling_.points * (plane_size(tiling_.input_row) + plane_size(panels_.widest() * 4));
  }

  void operator()(const Frame& frame) const {
    const Size per_group = geometry_.batch * tiling_.blocks;
    parallel_for(groups_ * per_group, threads_, [&](std::int64_t task, int thread) {
      run_block(frame, task % per_group / tiling_.blocks,
                Interval{0, tiling_.tiles}.piece(task % tiling_.blocks, tiling_.blocks),
                Interval{0, panels_.size()}.piece(task / per_group, groups_), frame.scratch(thread));
    });
    if (!activation_) return;
    parallel_for(geometry_.batch * geometry_.y.output, threads_, [&](std::int64_t row, int) {
      std::byte* pixels = frame.output() + row * geometry_.output_row_size();
      activation_({pixels, 0}, {pixels, 0}, 1, geometry_.output_row_size() / 4);
    });
  }

 private:
  /// An odd number of cache lines, so that the planes do not compete for the same cache sets.
  Size plane_size(Size row_size) const {
    constexpr auto line = static_cast<Size>(memory_alignment);
    return (divide_up(divide_up(tiling_.tiles, tiling_.blocks) * row_size, line) | 1) * line;
  }

  /// Each panel is a matrix for each point, in the order in which they are used.
  void pack(const WeightMatrix& matrix, float* packed) const {
    std::vector<float> taps;
    for (Size index = 0; index < panels_.size(); ++index) {
      const Panel panel = panels_[index];
      const Size count = inputs_ * panel.vectors * kernels_.lanes;
      taps.assign(matrix.taps * count, 0);
      matrix.read(kernels_, WeightMatrix::Values::real, panel.first_column, panel.columns, taps.data(),
                  panel.vectors * kernels_.lanes);
      transforms_.filter({taps.data(), count, packed});
      packed += tiling_.points * count;
    }
  }

  void run_block(const Frame& frame, Size image, Interval tiles, Interval panels, std::byte* scratch) const {
    const WinogradArgs input{
        .first_tile = tiles.first,
        .tiles = tiles.size(),
        .tiles_per_row = tiling_.per_row,
        .channels = inputs_,
        .planes = {scratch, tiling_.input_row},
        .plane_stride = plane_size(tiling_.input_row),
        .image = {frame.input(0) + image * geometry_.y.input * geometry_.input_row_size(),
                  geometry_.input_row_size()},
        .pixel_stride = geometry_.input_pixel_size,
        .height = geometry_.y.input,
        .width = geometry_.x.input,
        .top = geometry_.y.before,
        .left = geometry_.x.before};
    transforms_.input(input);

    std::byte* products = scratch + tiling_.points * input.plane_stride;
    const Size product_plane = plane_size(panels_.widest() * 4);
    for (Size index = panels.first; index < panels.end; ++index) {
      const Panel panel = panels_[index];
      const Size row_size = panel.vectors * kernels_.lanes * 4;
      const std::byte* weights =
          weights_.get() + panel.first_vector * kernels_.lanes * 4 * inputs_ * tiling_.points;
      for (Size point = 0; point < tiling_.points; ++point) {
        GemmArgs args =
            plain_gemm(plain_rows(scratch + point * input.plane_stride, tiling_.input_row, inputs_),
                       tiles.size(), panel, weights, {products + point * product_plane, row_size});
        args.columns = row_size / 4;  // The output transform reads whole vectors.
        args.upcoming_size = inputs_ * row_size;
        args.upcoming = weights += args.upcoming_size;
        kernels_.gemm_floats[panel.vectors - 1](args);
      }
      const Size offset = image * geometry_.y.output * geometry_.output_row_size() + panel.first_column * 4;
      transforms_.output({.first_tile = tiles.first,
                          .tiles = tiles.size(),
                          .tiles_per_row = tiling_.per_row,
                          .channels = panel.columns,
                          .planes = {products, row_size},
                          .plane_stride = product_plane,
                          .image = {frame.output() + offset, geometry_.output_row_size()},
                          .pixel_stride = geometry_.output_pixel_size(),
                          .height = geometry_.y.output,
                          .width = geometry_.x.output,
                          .bias = reinterpret_cast<const float*>(bias_.get()) + panel.first_column,
                          .residual = frame.input(1) != nullptr ? frame.input(1) + offset : nullptr,
                          .range = range_,
                          .residual_range = residual_range_});
    }
  }

  const Kernels& kernels_;
  const WinogradKernels& transforms_;
  Geometry geometry_;
  Tiling tiling_;
  Panels panels_;
  Size inputs_;
  Activation activation_;
  FloatRange range_;
  FloatRange residual_range_;
  int threads_;
  /// Of panels.
  Size groups_ = 1;
  backend::PackedWeights weights_;
  backend::PackedWeights bias_;
};

}  // namespace

bool try_lower_winograd(Lowering& lowering, const Fusion& fusion, const Geometry& geometry,
                        const WeightMatrix& matrix) {
  const auto suits = [](const ops::Slide& slide) {
    return slide.size == 3 && slide.stride == 1 && slide.dilation == 1;
  };
  if (!suits(geometry.y) || !suits(geometry.x)) return false;
  const Size outputs = choose_outputs(lowering, geometry, matrix);
  if (outputs == 1) return false;
  const Winograd winograd(lowering, fusion, geometry, matrix, outputs);
  lowering.add_step(lowering.describe(fusion, winograd.name()), {{fusion.input(0), fusion.residual},
                                                                 {fusion.output()},
                                                                 winograd,
                                                                 winograd.scratch_size(),
                                                                 winograd.threads()});
  return true;
}

}  // namespace ulna::cpu
