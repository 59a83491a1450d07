// Picks the algorithm for a convolution.
#include "backends/cpu/tasks/conv.h"

#include "backends/cpu/tasks/depth_stack.h"
#include "backends/cpu/tasks/few_outputs.h"
#include "backends/cpu/tasks/rules.h"
#include "backends/cpu/tasks/sparse_taps.h"
#include "backends/cpu/tasks/winograd.h"

namespace ulna::cpu {
namespace {

WeightView weights_of(const Context& context, const ir::Node& node) {
  const auto& op = *node.op.as<ops::Conv>();
  return WeightView::of_filter(weights_for(context, node.inputs[1]), op.layout, op.groups);
}

ops::Slides open_slides(const ops::Conv& op, const Shape& window) {
  return op.window.slides(open_shape(window.rank() + 2), window);
}

/// A GEMM gives each group vectors of its own, and these would leave half their lanes or more unused.
bool has_narrow_groups(const Kernels& kernels, const WeightView& weights) {
  return weights.groups > 1 && 2 * weights.group_outputs() <= kernels.lanes;
}

bool has_depthwise_kernel(const Context& context, const ir::Node& node) {
  const WeightView weights = weights_of(context, node);
  const DType x = context.graph.type(node.inputs[0]).dtype;
  const Shape window = ops::Filter(node.op.as<ops::Conv>()->layout, weights.tensor.shape()).window;
  if ((window.rank() == 3 && window[0] > 1) || is_fed(context.graph, node.inputs[1]) ||
      is_fed(context.graph, node.input(2)))
    return false;
  // Products of shorts under a larger filter might pass 32 bits.
  if (x == DType::i16 && weights.taps > 511) return false;
  if (x == DType::f32 && has_narrow_groups(context.kernels(), weights))
    return context.kernels().lanes % weights.group_outputs() == 0 &&
           weights.inputs <= weights.group_outputs();
  return weights.is_depthwise() && bits_of(x) == bits_of(context.graph.type(node.outputs[0]).dtype);
}

/// True if each output pixel comes from the input pixel in the same place alone, whatever the image's size.
bool is_pointwise(const ops::Conv& op, const WeightView& weights) {
  const auto all_are = [](const Ints& numbers, std::int64_t value) {
    return std::ranges::count(numbers, value) == std::ssize(numbers);
  };
  return weights.taps == 1 && all_are(op.window.strides, 1) && all_are(op.window.before, 0) &&
         all_are(op.window.after, 0);
}

/// A convolution as a GEMM of one kind or another or, at the sizes where that is expected to be quicker, by
/// Winograd's algorithm.
class DenseConv final : public ConvTask {
 public:
  DenseConv(Context& context, const Fusion& fusion)
      : ConvTask(context, fusion, Layout::pitched), packer_(context.packer) {
    // Floats cannot do this, because a NaN would cross into other groups by way of their weights of zero.
    if (is_byte(product.x.dtype) && !product.feed && window.rank() < 3 && has_narrow_groups(kernels, weights))
      product = product.with_wider_groups(kernels.lanes);
    winograd_.emplace(context, *this);
    if (FewOutputs::suits(context, *fusion.node, weights_of(context, *fusion.node)))
      few_outputs_.emplace(packer_, *this);
    const int rank = window.rank() + 2;
    const auto is_flat = [&](int axis, const ops::Slide& slide) {
      return slide.size == 1 && context.sample.has_extent(fusion.input(0), axis, 1) &&
             context.sample.has_extent(fusion.node->outputs[0], axis, 1);
    };
    // Work is shared out by rows, so an image of one row is stood on end. That makes no difference to a
    // pointwise convolution, which is flattened anyway.
    stands_on_end_ =
        weights.taps > 1 && fusion.mean == nullptr && (rank == 3 || (rank == 4 && is_flat(1, y)));
    const bool is_column = weights.taps > 1 && (stands_on_end_ || is_flat(rank - 2, x));
    // Taps that lie side by side are one segment, which spares a first layer with 3 channels most of its
    // overhead.
    const ops::Slide& inner = is_column && !stands_on_end_ ? y : x;
    taps_per_segment_ = weights.groups == 1 && inner.dilation == 1 ? inner.size : 1;
    product.may_quantize_rows =
        op.may_quantize_x && op.groups == 1 && window.elements() == 1 && is_pointwise(op, weights);
    scheme_ = &choose_scheme(context, problem());
  }

 private:
  std::unique_ptr<WindowJob> convolve_images(const Operands& operands, const Geometry& sizes) const override {
    Geometry geometry = sizes;
    // Taps that are multiplied one at a time have short rows of outputs, and so less efficient tiles.
    constexpr double efficiency_by_taps = 0.8;
    const double cost_by_taps = can_skip_taps() ? share_on_input(geometry) / efficiency_by_taps : 1;
    const bool skips_taps = cost_by_taps < 1;
    const auto gemm_cycles =
        static_cast<double>(winograd_->gemm_pixel_cycles()) * std::min(cost_by_taps, 1.0);
    const Size rival = few_outputs_ ? few_outputs_->pixel_cycles() : static_cast<Size>(gemm_cycles);
    if (std::unique_ptr<WindowJob> job = winograd_->try_reshape(operands, geometry, rival)) return job;
    if (skips_taps) return make_sparse_taps_job(*this, operands, geometry, gemm());
    const bool is_one_row = geometry.y.input == 1 && geometry.y.output == 1 && weights.taps == 1 && !mean;
    if (stands_on_end_ || is_one_row) std::swap(geometry.y, geometry.x);
    return few_outputs_ ? few_outputs_->reshape(operands, geometry, stands_on_end_)
                        : make_gemm_job(*this, operands, geometry, gemm());
  }

  bool can_skip_taps() const {
    // Each tap loads and stores its sums, which a shallow product would not repay.
    constexpr Size least_inputs = 32;
    return scheme_->word == Word::f32 && !product.feed && !few_outputs_ && taps_per_segment_ == 1 &&
           weights.taps > 1 && weights.inputs >= least_inputs;
  }

  const Gemm& gemm() const {
    return gemm_.get([&] { return Gemm(problem(), *scheme_); });
  }
  GemmProblem problem() const { return {packer_, product, taps_per_segment_}; }

  Packer packer_;
  bool stands_on_end_;
  Size taps_per_segment_;
  const GemmScheme* scheme_;
  Lazy<Gemm> gemm_;
  /// It is made once the groups have been merged.
  std::optional<Winograd> winograd_;
  std::optional<FewOutputs> few_outputs_;
};

Fusable conv_fusable(const Context& context, const ir::Node& node) {
  return {.prologue = is_pointwise(*node.op.as<ops::Conv>(), weights_of(context, node)) &&
                      !has_depthwise_kernel(context, node),
          .residual = !has_depthwise_kernel(context, node) &&
                      !FewOutputs::suits(context, node, weights_of(context, node)),
          .epilogue = true,
          .mean = true};
}

std::unique_ptr<Task> prepare_conv(Context& context, const Fusion& fusion) {
  if (!has_depthwise_kernel(context, *fusion.node)) return std::make_unique<DenseConv>(context, fusion);
  return (is_f32(context.graph.type(fusion.input(0))) ? prepare_float_depthwise : prepare_integer_depthwise)(
      context, fusion);
}

}  // namespace

ConvTask::ConvTask(const Context& context, const Fusion& fusion, Layout input_layout)
    : Task(context, fusion, product_ports(context, fusion, input_layout), Layout::pitched),
      op(fusion.op<ops::Conv>()),
      window(ops::Filter(op.layout, weights_for(context, fusion.input(1)).shape()).window),
      product(DepthStack::stacked(product_of(context, fusion, weights_of(context, *fusion.node), op.bounds),
                                  window.rank() == 3 ? window[0] : 1)),
      y(open_slides(op, window)[1]),
      x(open_slides(op, window)[2]) {}

std::unique_ptr<Job> ConvTask::reshape(const Operands& operands) const {
  const Shape& input = operands.shape(fusion.input(0));
  const ops::Slides slides = op.window.slides(input, window);
  DepthStack stack(kernels, product, slides[0], Pixels::of_input(*this, operands, element_size(product.x)));
  const Geometry geometry{input[0] * slides[0].output, slides[1], slides[2], stack.pixels(),
                          Pixels::of_output(*this, operands, element_size(product.result))};
  return make_volume_job(std::move(stack), convolve_images(operands, geometry));
}

std::span<const Rule> conv_rules() {
  static constexpr std::array rules{Rule{ops::Conv::name, refuse_convolution, prepare_conv, conv_fusable}};
  return rules;
}

}  // namespace ulna::cpu
