#include "ops/conv_transpose.h"

#include "backends/cpu/layers/gemm.h"
#include "backends/cpu/steps/rules.h"
#include "core/arithmetic.h"
#include "core/thread_pool.h"

namespace ulna::cpu {
namespace {

/// Starts each piece of an output row from the bias. Each tap then adds its product with a run of input
/// pixels to every `stride`th output pixel.
class TransposedConv {
 public:
  TransposedConv(Lowering& lowering, const Fusion& fusion, const ops::Filter& filter,
                 const WeightMatrix& matrix)
      : kernels_(lowering.kernels),
        panels_(kernels_, filter.outputs),
        batch_(lowering.shape(fusion.input(0))[0]),
        inputs_(filter.inputs),
        outputs_(filter.outputs),
        range_(float_range(fusion.op<ops::ConvTranspose>().bounds)),
        weights_(pack_float_panels(lowering, matrix, panels_)),
        bias_(pack_float_bias(lowering, lowering.constant(fusion.input(2)), panels_)) {
    const ops::Slides slides = fusion.op<ops::ConvTranspose>().slides(
        lowering.shape(fusion.input(0)), filter.window, lowering.constant(fusion.input(3)));
    y_ = slides[1];
    x_ = slides[2];
    constexpr Size piece_size = Size{128} << 10;
    pieces_ = std::min<Size>(divide_up<Size>(x_.input * outputs_ * 4, piece_size), x_.input);
    threads_ = lowering.threads_for(batch_ * y_.output * x_.output * matrix.taps * inputs_ *
                                    panels_.padded_columns() / kernels_.lanes / 2);
  }

  void operator()(const Frame& frame) const {
    parallel_for(batch_ * y_.input * pieces_, threads_, [&](std::int64_t task, int) {
      const Size row = task / pieces_;
      const Interval columns = Interval{0, x_.input}.piece(task % pieces_, pieces_);
      std::byte* output = frame.output() + row * x_.input * outputs_ * 4;
      const MutableRows pixels{output + columns.first * outputs_ * 4, outputs_ * 4};
      kernels_.copy(
          {.input = {bias_.get(), 0}, .output = pixels, .rows = columns.size(), .columns = outputs_ * 4});
      for (Size tap = 0; tap < y_.size; ++tap) {
        const Interval sources = sources_for(y_, tap, {row % y_.input, row % y_.input + 1});
        if (sources.size() <= 0) continue;
        add_filter_row(
            frame.input(0) + (row / y_.input * y_.output + sources.first) * x_.output * inputs_ * 4, tap,
            columns, output);
      }
      kernels_.map[static_cast<int>(MapFunction::clamp)](
          {{pixels.data, 0}, pixels, 1, columns.size() * outputs_, range_.low, range_.high});
    });
  }

 private:
  /// The input positions from which `tap` falls within `targets`.
  static Interval sources_for(const ops::Slide& slide, Size tap, Interval targets) {
    const auto first_reaching = [&](Size target) {
      return divide_up<Size>(std::max<Size>(target - slide.source(0, tap), 0), slide.stride);
    };
    return {first_reaching(targets.first), std::min<Size>(first_reaching(targets.end), slide.output)};
  }

  void add_filter_row(const std::byte* input, Size y_tap, Interval columns, std::byte* output) const {
    for (Size tap = 0; tap < x_.size; ++tap) {
      const Interval sources = sources_for(x_, tap, columns);
      for (Size index = 0; sources.size() > 0 && index < panels_.size(); ++index) {
        const Panel panel = panels_[index];
        const Size vector =
            (panel.first_vector * y_.size * x_.size + (y_tap * x_.size + tap) * panel.vectors) * inputs_;
        GemmArgs args =
            plain_gemm(plain_rows(input + sources.first * inputs_ * 4, inputs_ * 4, inputs_), sources.size(),
                       panel, weights_.get() + vector * kernels_.lanes * 4,
                       {output + (x_.source(sources.first, tap) * outputs_ + panel.first_column) * 4,
                        x_.stride * outputs_ * 4});
        args.accumulate = true;
        kernels_.gemm_floats[panel.vectors - 1](args);
      }
    }
  }

  const Kernels& kernels_;
  Panels panels_;
  Size batch_;
  Size inputs_;
  Size outputs_;
  FloatRange range_;
  backend::PackedWeights weights_;
  backend::PackedWeights bias_;
  /// Of the convolution that this transposes, so their input is this one's output.
  ops::Slide y_;
  ops::Slide x_;
  Size pieces_ = 1;
  int threads_ = 1;
};

std::string refuse_transposed(const ir::Graph& graph, const ir::Node& node) {
  if (node.op.as<ops::ConvTranspose>()->groups > 1) return "no kernel for a transposed convolution in groups";
  if (graph.type(node.inputs[0]).shape.rank() > 4) return "no kernel for 3-D convolution";
  const std::string refusal = unless_f32(graph, node);
  return refusal.empty() ? refuse_constant_product(graph, node) : refusal;
}

void lower_transposed(Lowering& lowering, const Fusion& fusion) {
  const ops::Filter filter(fusion.op<ops::ConvTranspose>().layout, lowering.shape(fusion.input(1)));
  const WeightMatrix matrix(lowering.constant(fusion.input(1)), filter);
  backend::StepInfo info = lowering.describe(fusion, "transposed convolution f32");
  info.operations = 2 * lowering.shape(fusion.input(0)).elements() * matrix.taps * matrix.outputs;
  lowering.add_step(std::move(info),
                    {{fusion.input(0)}, {fusion.output()}, TransposedConv(lowering, fusion, filter, matrix)});
}

constexpr std::array rules{Rule{ops::ConvTranspose::name, refuse_transposed, lower_transposed}};

}  // namespace

std::span<const Rule> conv_transpose_rules() { return rules; }

}  // namespace ulna::cpu
