// The usual resizes of an image, nearest and bilinear. Others go on to resample.cpp.
#include "ops/resize.h"

#include "backends/cpu/packing/stored_types.h"
#include "backends/cpu/tasks/image_job.h"
#include "backends/cpu/tasks/resample.h"
#include "backends/cpu/tasks/rules.h"
#include "backends/cpu/tasks/strided_copy.h"
#include "core/memory.h"
#include "ops/requantize.h"

namespace ulna::cpu {
namespace {

/// The first of the two neighbouring axes that are taken as height and width, if no other is resized.
std::optional<int> height_axis(const std::vector<ops::Resampling>& axes) {
  const auto resized = [](const ops::Resampling& axis) { return !axis.is_identity; };
  const auto rank = static_cast<int>(axes.size());
  const auto first = static_cast<int>(std::ranges::find_if(axes, resized) - axes.begin());
  const int height = std::min(first, rank - 2);
  if (height < 0 || std::any_of(axes.begin() + height + 2, axes.end(), resized)) return std::nullopt;
  return height;
}

std::string refuse_resize(const ir::Graph& graph, const ir::Node& node) {
  const TensorType& x = graph.type(node.inputs[0]);
  const ops::Resize& op = *node.op.as<ops::Resize>();
  const bool is_nearest = op.interpolation == ops::Interpolation::nearest;
  if (x.shape.rank() == 0 || (x.dtype == DType::boolean && !is_nearest))
    return text("no kernel to resize {}", x);
  const bool only_copies = is_nearest && op.coordinates != ops::Coordinates::tf_crop_and_resize;
  return only_copies ? "" : unless_f32_or_integers(graph, node);
}

/// Two sources and two weights for each output, as the kernel takes them.
struct Pairs {
  Pairs(const ops::Resampling& axis, bool quantized) {
    for (std::size_t first = 0; first < axis.sources.size(); first += axis.taps) {
      for (const std::size_t tap : {0, 1}) {
        const bool is_real = tap == 0 || axis.taps == 2;
        const double weight = is_real ? axis.weights[first + tap] : 0;
        sources.push_back(axis.sources[is_real ? first + tap : first]);
        weights.push_back(quantized ? static_cast<std::uint32_t>(std::ldexp(weight, ops::resize_weight_bits))
                                    : std::bit_cast<std::uint32_t>(static_cast<float>(weight)));
      }
    }
  }

  std::vector<Size> sources;
  std::vector<std::uint32_t> weights;
};

/// Its rows are those of the output, through the whole batch.
class ResizeJob final : public Job {
 public:
  ResizeJob(const Task& task, const Operands& operands, const TensorType& x,
            const std::vector<ops::Resampling>& axes, int axis)
      : Job(task, operands),
        kernels_(task.kernels),
        blend_(is_f32(x) ? kernels_.blend_floats : kernels_.blend_bytes),
        is_nearest_(task.fusion.op<ops::Resize>().interpolation == ops::Interpolation::nearest),
        rows_(axes[axis], !is_f32(x)),
        columns_(axes[axis + 1], !is_f32(x)),
        input_(split_at(x.shape, axis + 1)),
        output_(split_at(operands.shape(task.fusion.node->outputs[0]), axis + 1)),
        input_height_(x.shape[axis]),
        pixel_size_(input_.inner * element_size(x)),
        result_(Pixels::of_output(task, operands, element_size(x))) {
    const Size factor = output_.extent / input_.extent;
    bool is_even = factor <= 4 && factor * input_.extent == output_.extent;
    for (Size i = 0; is_even && i < output_.extent; ++i) is_even = columns_.sources[2 * i] == i / factor;
    if (is_even && (pixel_size_ <= 2 || pixel_size_ == 4)) repeats_ = factor;
  }

  Extent extent() const override { return {.rows = output_.outer}; }
  Cost cost() const override {
    return {output_.outer * divide_up<Size>(output_.extent * input_.inner, kernels_.lanes) * 4};
  }
  std::size_t scratch_size(Size) const override {
    return row_offset() + (needs_own_row() ? output_.extent * pixel_size_ : 0);
  }
  std::string kernel_name() const override { return is_nearest_ ? "resize nearest" : blend_.down.entry.name; }

  void run(const Frame& frame, const Region& region, std::byte* scratch) const override {
    const Size results = output_.extent * output_.inner / result_.channels;
    BlendedRows blended{scratch};
    for (Size row = region.rows.first; row < region.rows.end; ++row) {
      std::byte* target = frame.output() + row * results * result_.pitch;
      if (row > region.rows.first && repeats_row(row)) {
        std::memcpy(target, target - results * result_.pitch, results * result_.pitch);
      } else if (needs_own_row()) {
        compute_row(frame, row, {scratch + row_offset(), pixel_size_}, blended);
        kernels_.copy({.input = {scratch + row_offset(), result_.size()},
                       .output = {target, result_.pitch},
                       .rows = results,
                       .columns = result_.size()});
      } else {
        compute_row(frame, row, {target, result_.is_dense() ? pixel_size_ : result_.pitch}, blended);
      }
      epilogue.run(frame, {row * results, (row + 1) * results}, {0, result_.channels});
    }
  }

 private:
  /// The last even and the last odd input row that were blended across, which the next outputs may need
  /// again.
  struct BlendedRows {
    std::byte* data;
    std::array<const std::byte*, 2> sources{};
  };

  /// True if the row is a copy of the one before, as it stands in the output.
  bool repeats_row(Size row) const {
    const Size y = row % (std::ssize(rows_.sources) / 2);
    return is_nearest_ && !epilogue && result_.is_dense() && y > 0 &&
           rows_.sources[2 * y] == rows_.sources[2 * y - 2];
  }
  /// Only copied pixels can go straight into a part of a wider image.
  bool needs_own_row() const {
    return !result_.is_dense() && !(is_nearest_ && input_.inner == result_.channels);
  }
  Size blended_row_size() const {
    return round_up<Size>((output_.extent * input_.inner + kernels_.lanes) * 4, memory_alignment);
  }
  Size row_offset() const { return is_nearest_ ? 0 : 2 * blended_row_size(); }

  void compute_row(const Frame& frame, Size row, MutableRows pixels, BlendedRows& blended) const {
    const Size height = std::ssize(rows_.sources) / 2;
    const Size y = row % height;
    const auto source_row = [&](Size i) {
      return frame.input(0) +
             (row / height * input_height_ + rows_.sources[2 * y + i]) * input_.extent * pixel_size_;
    };
    const auto blended_row = [&](Size i) {
      const Size slot = rows_.sources[2 * y + i] % 2;
      std::byte* words = blended.data + slot * blended_row_size();
      if (std::exchange(blended.sources[slot], source_row(i)) != source_row(i))
        blend_.across({source_row(i), input_.extent, input_.inner, columns_.sources.data(),
                       columns_.weights.data(), output_.extent, words});
      return words;
    };
    // Copying keeps an infinity from meeting a weight of zero.
    if (!is_nearest_)
      return blend_.down({{blended_row(0), blended_row(1)},
                          &rows_.weights[2 * y],
                          output_.extent * input_.inner,
                          ops::resize_weight_bits,
                          pixels.data});
    const std::byte* source = source_row(0);
    // Repeating each element is a transpose of a matrix whose rows are all the same.
    if (repeats_ > 1 && pixels.stride == pixel_size_)
      return transpose_kernel(kernels_, pixel_size_)(
          {{source, 0}, {pixels.data, repeats_ * pixel_size_}, repeats_, input_.extent});
    const auto pick = [&, sources = columns_.sources.data(), count = output_.extent](auto size) {
      for (Size i = 0; i < count; ++i)
        std::memcpy(static_cast<std::byte*>(pixels.data) + i * pixels.stride, source + sources[2 * i] * size,
                    size);
    };
    with_run_size(pixel_size_, pick);
  }

  const Kernels& kernels_;
  const BlendKernels& blend_;
  bool is_nearest_;
  Pairs rows_;
  Pairs columns_;
  /// The rows, the width and what lies inside a pixel.
  AxisSplit input_;
  AxisSplit output_;
  Size input_height_;
  Size pixel_size_;
  /// How often each pixel of a row is repeated, if that is the same for all and they are at most a word.
  Size repeats_ = 0;
  /// The result along its last axis, which is one of those pixels only if the image is NHWC.
  Pixels result_;
};

class Resize final : public Task {
 public:
  Resize(const Context& context, const Fusion& fusion)
      : Task(context, fusion,
             {{fusion.input(0)},
              {crops(fusion) && is_fed(context.graph, fusion.input(2)) ? fusion.input(2) : ir::none}},
             Layout::pitched),
        x_(ops::Encoding::of(context.type(fusion.input(0)))) {
    if (inputs[1].value != ir::none) region_type_ = context.graph.type(inputs[1].value).dtype;
  }

  std::unique_ptr<Job> reshape(const Operands& operands) const override {
    const auto& op = fusion.op<ops::Resize>();
    const TensorType x = x_.with_shape(operands.shape(fusion.input(0)));
    std::vector<Tensor> constants = operands.dims.constants_of(*fusion.node);
    if (inputs[1].value != ir::none) constants[2] = Tensor({region_type_, operands.shape(inputs[1].value)});
    const bool has_two_taps = op.interpolation == ops::Interpolation::linear && !op.antialias &&
                              (is_f32(x) || is_quantized_byte(x));
    if ((has_two_taps || op.interpolation == ops::Interpolation::nearest) && !crops(fusion)) {
      const std::vector<ops::Resampling> axes = op.resamplings(x, constants);
      if (const std::optional<int> axis = height_axis(axes))
        return std::make_unique<ResizeJob>(*this, operands, x, axes, *axis);
    }
    return make_resample_job(*this, operands, x, std::move(constants));
  }

 private:
  static bool crops(const Fusion& fusion) {
    return fusion.op<ops::Resize>().coordinates == ops::Coordinates::tf_crop_and_resize;
  }

  ops::Encoding x_;
  DType region_type_ = DType::f32;
};

}  // namespace

std::span<const Rule> resize_rules() {
  static constexpr std::array rules{Rule{ops::Resize::name, refuse_resize, construct<Resize>, epilogue_only}};
  return rules;
}

}  // namespace ulna::cpu
