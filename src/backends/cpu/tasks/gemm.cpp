#include "backends/cpu/tasks/gemm.h"

#include <cfenv>

#include <cstring>

#include "ops/binary.h"
#include "ops/conv_transpose.h"
#include "ops/matmul.h"

namespace ulna::cpu {
namespace {

bool is_padded(const ops::Slide& slide) {
  return slide.before > 0 || slide.source(slide.output - 1, slide.size - 1) >= slide.input;
}
/// The inputs, padding included, that this many outputs span.
Size span_of(const ops::Slide& slide, Size outputs) { return (outputs - 1) * slide.stride + slide.reach(); }

class GemmJob final : public ImageJob {
 public:
  GemmJob(const Task& task, const Operands& operands, const Geometry& sizes, const Gemm& gemm)
      : ImageJob(task, operands, sizes),
        gemm_(gemm),
        image_gemm_(geometry, gemm),
        residual_(task.residual),
        residual_pitch_(residual_pitch(task, operands, geometry.output.element)) {
    operations = 2 * gemm.depth() * geometry.output_pixels() * geometry.output.channels;
    is_integer = gemm.multiplies_bytes();
  }

  void flatten() override {
    if (!geometry.is_pointwise() || epilogue.takes_sums()) return;
    const Size pixels = geometry.output_pixels();
    geometry.batch = 1;
    geometry.y = {pixels, pixels};
    geometry.x = {};
  }

  std::string kernel_name() const override { return gemm_.kernel_name(); }
  Size slices() const override { return gemm_.panels().size(); }
  Size weight_size() const override { return gemm_.weight_size(); }
  Size pixel_cycles() const override { return gemm_.row_cycles(); }

 private:
  Size input_pixel_size_in_cache() const override { return image_gemm_.input_pixel_size_in_cache(); }
  std::size_t kernel_scratch_size(Size rows) const override { return image_gemm_.scratch_size(rows); }
  Interval channels_of(Interval slices) const override { return gemm_.panels().columns_of(slices); }

  void compute(const Frame& frame, const Band& band) const override {
    const std::byte* residual =
        residual_pitch_ == 0 ? nullptr : frame.input(residual_) + pixels_of(band).first * residual_pitch_;
    image_gemm_.compute(band, fed_operands(frame), {residual, residual_pitch_});
  }

  const Gemm& gemm_;
  ImageGemm image_gemm_;
  std::size_t residual_;
  Size residual_pitch_;
};

/// The axis of the weights along which the output channels lie.
int channel_axis_of(const ir::Graph& graph, const ir::Node& node) {
  const Shape& shape = graph.type(node.inputs[1]).shape;
  if (const auto* matmul = node.op.as<ops::MatMul>()) return shape.rank() - (matmul->transpose_b ? 2 : 1);
  const auto* conv = node.op.as<ops::Conv>();
  return ops::Filter(conv != nullptr ? conv->layout : node.op.as<ops::ConvTranspose>()->layout, shape)
      .output_axis;
}

}  // namespace

ImageGemm::ImageGemm(const Geometry& geometry, const Gemm& gemm) : geometry_(geometry), gemm_(gemm) {
  const Size taps = geometry.y.size * geometry.x.size;
  const Size taps_per_segment = taps / gemm.segments();
  const bool converts = gemm.conversion() != nullptr;
  staged_ = converts || gemm.overreads() || is_padded(geometry.y) || is_padded(geometry.x) ||
            (taps_per_segment > 1 && !geometry.input.is_dense());
  pitch_ = converts ? geometry.input.channels * 2 : staged_ ? geometry.input.size() : geometry.input.pitch;
  for (Size tap = 0; gemm.segments() > 1 && tap < taps; tap += taps_per_segment)
    offsets_.push_back(tap / geometry.x.size * geometry.y.dilation * row_size() +
                       tap % geometry.x.size * geometry.x.dilation * pitch_);
}

/// The bytes of a row of the image that the microkernel reads.
Size ImageGemm::row_size() const {
  return (staged_ ? span_of(geometry_.x, geometry_.x.output) : geometry_.x.input) * pitch_;
}

std::size_t ImageGemm::scratch_size(Size rows) const {
  return gemm_.scratch_size(rows * geometry_.x.output) +
         (staged_ ? span_of(geometry_.y, rows) * row_size() + Gemm::overread : 0);
}

/// Copies or converts `pixels` pixels of each of `rows` rows.
void ImageGemm::transfer(const std::byte* input, MutableRows target, Size rows, Size pixels) const {
  const Kernel<UnaryArgs>* conversion = gemm_.conversion();
  const Kernel<UnaryArgs>& kernel = conversion != nullptr ? *conversion : gemm_.kernels().copy;
  const Size columns = conversion != nullptr ? geometry_.input.channels : geometry_.input.size();
  UnaryArgs args{.input = {input, geometry_.input_row_size()},
                 .output = target,
                 .rows = rows,
                 .columns = pixels * columns,
                 .range = {.zero_point = gemm_.zero_point()}};
  if (geometry_.input.is_dense() || pixels == 1) {
    // Rows without padding at their sides, as those of a matmul or a 1-D convolution are, go in one piece.
    if (geometry_.input.is_dense() && pixels == geometry_.x.input && target.stride == pixels * pitch_)
      args.columns *= std::exchange(args.rows, 1);
    return kernel(args);
  }
  args.rows = pixels;
  args.columns = columns;
  for (Size row = 0; row < rows; ++row) {
    args.input = {input + row * geometry_.input_row_size(), geometry_.input.pitch};
    args.output = {static_cast<std::byte*>(target.data) + row * target.stride, pitch_};
    kernel(args);
  }
}

/// Copies the band's input with its padding. That costs little beside a product that reads each pixel for
/// every tap and panel, and it frees the microkernel from all bounds checks.
void ImageGemm::stage(const Band& band, std::byte* target) const {
  const Size size = row_size();
  const Size before = std::min(geometry_.x.before * pitch_, size);
  const Size copied = std::min(geometry_.x.input * pitch_, size - before);
  const Size first = geometry_.y.source(band.rows.first, 0);
  const Size count = span_of(geometry_.y, band.rows.size());
  const Size above = std::clamp<Size>(-first, 0, count);
  const Size present = std::clamp<Size>(geometry_.y.input - first, above, count) - above;
  const auto pad = [&](std::byte* place, Size bytes) {
    if (bytes > 0) std::memset(place, gemm_.conversion() != nullptr ? 0 : gemm_.zero_point(), bytes);
  };
  pad(target, above * size);
  target += above * size;
  pad(target + present * size, (count - above - present) * size);
  for (Size row = 0; copied < size && row < present; ++row) {
    pad(target + row * size, before);
    pad(target + row * size + before + copied, size - before - copied);
  }
  if (present > 0 && copied > 0)
    transfer(band.input.row(geometry_, first + above), {target + before, size}, present, copied / pitch_);
}

void ImageGemm::compute(const Band& band, const FedOperands& fed, Rows residual) const {
  const Size width = geometry_.x.output;
  const Size pixels = band.rows.size() * width;
  GemmRows input = plain_rows(nullptr, geometry_.x.stride * pitch_, 0);
  input.until_wrap = input.wrap_every = width;
  input.wrap_step = geometry_.y.stride * row_size() - width * input.step;
  if (!offsets_.empty()) input.segment_offsets = offsets_.data();
  // A clamp could hide an infinite sum, but the CPU's own flag sees every overflow, and costs nothing.
  const bool is_in_halves = gemm_.word() == Word::f16x2;
  if (is_in_halves) std::feclearexcept(FE_OVERFLOW);
  if (staged_) {
    std::byte* copy = band.scratch + gemm_.scratch_size(pixels);
    stage(band, copy);
    input.data = copy;
  } else {
    input.data = band.input.row(geometry_, geometry_.y.source(band.rows.first, 0));
  }
  gemm_.multiply({input,
                  pixels,
                  band.slices,
                  {band.output, geometry_.output.pitch},
                  residual,
                  band.scratch,
                  fed,
                  band.upcoming});
  if (is_in_halves && std::fetestexcept(FE_OVERFLOW) != 0) throw compiler::HalfOverflow(gemm_.node());
}

std::string refuse_product(const ir::Graph& graph, const ir::Node& node, Size depth, bool has_fed_weights) {
  const TensorType& x = graph.type(node.inputs[0]);
  const TensorType& weights = graph.type(node.inputs[1]);
  const TensorType& result = graph.type(node.outputs[0]);
  const bool has_fed_bias = is_fed(graph, node.input(2));
  if (!has_scheme(x, weights, result, has_fed_weights || has_fed_bias))
    return text("no kernel for {} times {} to {}", x.dtype, weights.dtype, result.dtype);
  const Quantization& scales = weights.quantization;
  const bool has_plain_scales =
      scales.scales().size() <= 1 ||
      (scales.block_size() == 0 && std::ssize(scales.scales()) == result.shape[-1] &&
       scales.axis() == channel_axis_of(graph, node));
  if (has_fed_weights && (bits_of(weights.dtype) < 8 || weights.dtype == DType::f64 || !has_plain_scales))
    return text("no kernel for weights of {} that are not one constant", weights);
  if (has_fed_bias) {
    const DType bias = graph.type(node.inputs[2]).dtype;
    if (bias != DType::f32 && bias != DType::i32 && bias != DType::i64)
      return text("no kernel for a bias of {} that is not constant", bias);
  }
  return sums_fit(x, result, depth,
                  node.input(2) != ir::none ? graph.value(node.inputs[2]).constant : Tensor())
             ? ""
             : "the sums might overflow";
}

Tensor weights_for(const Context& context, ir::ValueId value) {
  if (!is_fed(context.graph, value)) return context.constant(value);
  TensorType type = context.type(value);
  for (int axis = 0; axis < type.shape.rank(); ++axis) type.shape[axis] = context.sample.extent(value, axis);
  return placeholder_for(type);
}

std::vector<Port> product_ports(const Context& context, const Fusion& fusion, Layout x_layout) {
  const auto if_fed = [&](std::size_t index) {
    return Port{is_fed(context.graph, fusion.input(index)) ? fusion.input(index) : ir::none};
  };
  return {{fusion.input(0), x_layout}, if_fed(1), if_fed(2)};
}

std::string refuse_convolution(const ir::Graph& graph, const ir::Node& node) {
  return refuse_product(graph, node,
                        graph.type(node.inputs[1]).shape.elements() / graph.type(node.outputs[0]).shape[-1],
                        is_fed(graph, node.inputs[1]));
}

Product product_of(const Context& context, const Fusion& fusion, const WeightView& weights,
                   const ops::Bounds& bounds) {
  Product product{.x = context.type(fusion.input(0)),
                  .result = context.type(fusion.node->outputs[0]),
                  .weights = weights,
                  .bias = context.constant(fusion.input(2)),
                  .bounds = bounds,
                  .precision = context.precision};
  if (product.precision == Precision::fp16) {
    product.node = fusion.node->label();
    if (context.overflowed.contains(product.node)) product.precision = Precision::fp32;
  }
  if (is_fed(context.graph, fusion.input(1))) product.feed_weights();
  if (is_fed(context.graph, fusion.input(2))) product.feed_bias(context.graph.type(fusion.input(2)).dtype);
  if (fusion.sum == nullptr) return product;
  const ops::Bounds& sum_bounds = fusion.sum->op.as<ops::Binary>()->bounds;
  product.residual_range = float_range(sum_bounds);
  if (product.result.quantization) {
    const TensorType centred{DType::i8, {}, {product.result.quantization.scale(), 0}};
    product.residual_sum =
        byte_sum(centred, context.type(fusion.residual), context.type(fusion.sum->outputs[0]), sum_bounds);
  }
  return product;
}

Size residual_pitch(const Task& task, const Operands& operands, Size element) {
  const ir::ValueId residual = task.fusion.residual;
  return residual == ir::none
             ? 0
             : pitch_of(operands.shape(residual), operands.inputs[task.residual].strides).value_or(0) *
                   element;
}

const GemmScheme& choose_scheme(Context& context, const GemmProblem& problem) {
  const GemmScheme& scheme = choose_scheme(problem);
  if (std::string note = note_on_precision(problem, scheme); !note.empty())
    context.notes.insert(std::move(note));
  return scheme;
}

std::unique_ptr<WindowJob> make_gemm_job(const Task& task, const Operands& operands, const Geometry& geometry,
                                         const Gemm& gemm) {
  return std::make_unique<GemmJob>(task, operands, geometry, gemm);
}

}  // namespace ulna::cpu
