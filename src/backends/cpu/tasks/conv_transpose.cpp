// A transposed convolution as GEMMs. Phases whose taps read the same inputs share one. Each band of the
// results is woven into the output while it is in the cache.
#include "ops/conv_transpose.h"

#include "backends/cpu/tasks/depth_stack.h"
#include "backends/cpu/tasks/gemm.h"
#include "backends/cpu/tasks/phases.h"
#include "backends/cpu/tasks/rules.h"
#include "core/memory.h"

namespace ulna::cpu {
namespace {

/// One ordinary convolution. Its columns are the output channels of each of its phases in turn.
struct Part {
  ops::Slides windows;
  std::vector<std::array<Size, 3>> phases;
  Gemm gemm;
};

class TransposedConv final : public Task {
 public:
  TransposedConv(Context& context, const Fusion& fusion)
      : Task(context, fusion, product_ports(context, fusion, Layout::pitched), Layout::pitched),
        op(fusion.op<ops::ConvTranspose>()),
        product(product_of(
            context, fusion,
            WeightView::of_transposed_filter(weights_for(context, fusion.input(1)), op.layout, op.groups),
            op.bounds)),
        window(ops::Filter(op.layout, product.weights.tensor.shape()).window) {
    ops::Slides slides = op.window.slides(Shape::unranked(), window);
    // Work is shared out by rows, so an image of one row is stood on end.
    stands_on_end = window.rank() == 1 || (window.rank() == 2 && slides[1].size == 1 &&
                                           context.sample.has_extent(fusion.input(0), 1, 1) &&
                                           context.sample.has_extent(fusion.node->outputs[0], 1, 1) &&
                                           slides[1].before == 0 && (op.extra.empty() || op.extra[0] == 0));
    if (stands_on_end) slides = {ops::Slide{}, slides[2], ops::Slide{}};
    const auto phases_along = [&](int axis) { return phases_of(slides[axis], op.groups == 1); };
    Size phases = 0;
    for (const Phases& z : phases_along(0)) {
      for (const Phases& y : phases_along(1)) {
        for (const Phases& x : phases_along(2))
          phases += std::ssize(parts.emplace_back(make_part(context, slides, {z, y, x})).phases);
      }
    }
    // The outputs that no tap reaches are the bias, which is what a window that lies wholly in padding gives.
    const Phases padding{{.before = 1}, {{0, {0}}}};
    if (phases / slides[0].stride / slides[1].stride < slides[2].stride)
      bias_alone.emplace(make_part(context, slides, {Phases{{}, {{0, {0}}}}, padding, padding}));
  }

  std::unique_ptr<Job> reshape(const Operands& operands) const override;

  const ops::ConvTranspose& op;
  Product product;
  Shape window;
  bool stands_on_end;
  std::vector<Part> parts;
  std::optional<Part> bias_alone;

 private:
  Part make_part(Context& context, const ops::Slides& slides, const std::array<Phases, 3>& axes) const {
    const auto& [z, y, x] = axes;
    const WeightView& weights = product.weights;
    std::vector<std::array<Size, 3>> phases;
    std::vector<Ints> rows;
    for (const auto& [z_phase, z_taps] : z.taps) {
      for (const auto& [y_phase, y_taps] : y.taps) {
        for (const auto& [x_phase, x_taps] : x.taps) {
          phases.push_back({z_phase, y_phase, x_phase});
          Ints& own = rows.emplace_back();
          const std::array taps{&z_taps, &y_taps, &x_taps};
          for_each_index(
              {y.window.size, x.window.size, z.window.size, weights.inputs}, [&](const PerAxis& at, Size) {
                own.push_back((((*taps[0])[at[2]] * slides[1].size + (*taps[1])[at[0]]) * slides[2].size +
                               (*taps[2])[at[1]]) *
                                  weights.inputs +
                              at[3]);
              });
        }
      }
    }
    const Product part = product.select(rows, y.window.size * x.window.size, {0, weights.outputs});
    const ops::Slide& inner = stands_on_end ? y.window : x.window;
    const GemmProblem problem{context.packer, part, op.groups == 1 && inner.dilation == 1 ? inner.size : 1};
    return {
        {z.window, y.window, x.window}, std::move(phases), Gemm(problem, choose_scheme(context, problem))};
  }
};

/// Its images and rows are those of the parts' outputs, of which each stands for a stride of the real ones.
class TransposedConvJob final : public Job {
 public:
  TransposedConvJob(const TransposedConv& task, const Operands& operands)
      : Job(task, operands),
        kernels_(task.kernels),
        slides_(task.op.slides(operands.shape(task.fusion.input(0)), task.window,
                               operands.dims.constant(task.fusion.input(3)))),
        batch_(operands.shape(task.fusion.input(0))[0]),
        input_(Pixels::of_input(task, operands, element_size(task.product.x))),
        output_(Pixels::of_output(task, operands, element_size(task.product.result))) {
    if (task.stands_on_end) slides_ = {ops::Slide{}, slides_[2], ops::Slide{}};
    for (const Part& part : task.parts) parts_.emplace_back(*this, task.product, part, false);
    if (task.bias_alone) bias_alone_.emplace(*this, task.product, *task.bias_alone, true);
    const WeightView& weights = task.product.weights;
    operations = 2 * operands.shape(task.fusion.input(0)).elements() * weights.taps * weights.group_outputs();
    is_integer = input_.element == 1;
  }

  Extent extent() const override { return {batch_ * steps(0), steps(1) - first_row()}; }
  Cost cost() const override {
    Size pixel_cycles = 0;
    Size weight_size = 0;
    for (const BoundPart& part : parts_) {
      pixel_cycles += part.part.gemm.row_cycles();
      weight_size += part.part.gemm.weight_size();
    }
    // A band's results should stay in the L2 cache, unless streaming the weights again would cost more.
    const Size band_size = std::max(Size{192} << 10, 2 * weight_size);
    const Size row_size =
        steps(2) *
        (input_.size() + std::min(slides_[1].stride * slides_[2].stride, Size{1} << 20) * output_.size());
    return {.cycles = batch_ * steps(0) * steps(1) * steps(2) * pixel_cycles,
            .band_rows = band_size / row_size};
  }
  std::size_t scratch_size(Size rows) const override {
    std::size_t most = bias_alone_ ? bias_alone_->scratch_size(1) : 0;
    for (const BoundPart& part : parts_) most = std::max(most, part.scratch_size(rows));
    return most;
  }
  std::string kernel_name() const override {
    return text("transposed {}", parts_.front().part.gemm.kernel_name());
  }

  void run(const Frame& frame, const Region& region, std::byte* scratch) const override {
    const Interval rows{first_row() + region.rows.first, first_row() + region.rows.end};
    const Size step = region.image % steps(0);
    const Interval planes = outputs_of(0, {step, step + 1});
    const Interval lines = outputs_of(1, rows);
    const auto pixels_of = [&](Size plane) {
      const Size first = (region.image / steps(0) * slides_[0].input + plane) * slides_[1].input;
      return Interval{(first + lines.first) * slides_[2].input, (first + lines.end) * slides_[2].input};
    };
    if (bias_alone_) {
      bias_alone_->compute(frame, 0, {0, 1}, scratch);
      for (Size plane = planes.first; plane < planes.end; ++plane)
        kernels_.copy({{scratch, 0},
                       {frame.output() + pixels_of(plane).first * output_.pitch, output_.pitch},
                       pixels_of(plane).size(),
                       output_.size()});
    }
    for (const BoundPart& part : parts_) {
      part.compute(frame, region.image, rows, scratch);
      weave(part, scratch, region.image, rows, frame.output());
    }
    for (Size plane = planes.first; plane < planes.end; ++plane)
      epilogue.run(frame, pixels_of(plane), {0, output_.channels});
  }

 private:
  struct BoundPart {
    BoundPart(const TransposedConvJob& job, const Product& product, const Part& part, bool is_one_pixel)
        : part(part),
          stack(job.kernels_, product, job.window_of(part, 0, is_one_pixel), job.input_),
          geometry{job.batch_ * job.steps(0),
                   job.window_of(part, 1, is_one_pixel),
                   job.window_of(part, 2, is_one_pixel),
                   stack.pixels(),
                   {std::ssize(part.phases) * job.output_.channels, job.output_.element,
                    std::ssize(part.phases) * job.output_.size()}},
          image_gemm(geometry, part.gemm) {}

    Size results_size(Size rows) const {
      return round_up<Size>(rows * geometry.output_row_size(), memory_alignment);
    }
    Size stack_size(Size rows) const {
      return stack.is_trivial() ? 0
                                : round_up<Size>(geometry.most_input_rows(rows) * geometry.input_row_size(),
                                                 memory_alignment);
    }
    std::size_t scratch_size(Size rows) const {
      return results_size(rows) + stack_size(rows) + image_gemm.scratch_size(rows);
    }

    /// Leaves the results at the start of the scratch.
    void compute(const Frame& frame, Size image, Interval rows, std::byte* scratch) const {
      std::byte* rest = scratch + results_size(rows.size());
      const InputRows input = stack.fill(geometry, frame.input(0), image, geometry.input_rows(rows), rest);
      image_gemm.compute({{image, rows, {0, part.gemm.panels().size()}},
                          input,
                          scratch,
                          rest + stack_size(rows.size()),
                          input.after(geometry, rows)},
                         fed_operands(frame));
    }

    const Part& part;
    DepthStack stack;
    Geometry geometry;
    ImageGemm image_gemm;
  };

  /// The outputs of each part along an axis. Those that lie wholly in the cropped padding count too.
  Size steps(int axis) const {
    return divide_up(slides_[axis].before + slides_[axis].input, slides_[axis].stride);
  }
  Size first_row() const { return slides_[1].before / slides_[1].stride; }

  ops::Slide window_of(const Part& part, int axis, bool is_one_pixel) const {
    ops::Slide window = part.windows[axis];
    window.input = slides_[axis].output;
    window.output = is_one_pixel ? 1 : steps(axis);
    return window;
  }

  Interval outputs_of(int axis, Interval own_steps) const {
    const ops::Slide& slide = slides_[axis];
    const auto output = [&](Size step) {
      return std::clamp<Size>(step * slide.stride - slide.before, 0, slide.input);
    };
    return {output(own_steps.first), output(own_steps.end)};
  }

  void weave(const BoundPart& part, const std::byte* results, Size image, Interval rows,
             std::byte* output) const {
    const auto& [z, y, x] = slides_;
    const Size pitch = part.geometry.output.pitch;
    for (const std::array<Size, 3>& phase : part.part.phases) {
      // These are the steps at which the phase falls inside the output.
      const auto inside = [&](int axis) {
        const ops::Slide& slide = slides_[axis];
        const auto reaching = [&](Size place) {
          return divide_up<Size>(std::max<Size>(place + slide.before - phase[axis], 0), slide.stride);
        };
        return Interval{reaching(0), reaching(slide.input)};
      };
      const Size plane = image % steps(0) * z.stride + phase[0] - z.before;
      const Interval lines{std::max(rows.first, inside(1).first), std::min(rows.end, inside(1).end)};
      const Interval columns = inside(2);
      const std::byte* source = std::exchange(results, results + output_.size()) + columns.first * pitch;
      if (plane < 0 || plane >= z.input || lines.size() <= 0 || columns.size() <= 0) continue;
      const Size corner =
          ((image / steps(0) * z.input + plane) * y.input + lines.first * y.stride + phase[1] - y.before) *
              x.input +
          columns.first * x.stride + phase[2] - x.before;
      const Rows from{source + (lines.first - rows.first) * steps(2) * pitch, steps(2) * pitch};
      const MutableRows to{output + corner * output_.pitch, y.stride * x.input * output_.pitch};
      if (columns.size() == 1) {
        kernels_.copy({from, to, lines.size(), output_.size()});
        continue;
      }
      for (Size line = 0; line < lines.size(); ++line) {
        kernels_.copy({{static_cast<const std::byte*>(from.data) + line * from.stride, pitch},
                       {static_cast<std::byte*>(to.data) + line * to.stride, x.stride * output_.pitch},
                       columns.size(),
                       output_.size()});
      }
    }
  }

  const Kernels& kernels_;
  /// These belong to the convolution that this one transposes, so their input is this one's output.
  ops::Slides slides_;
  Size batch_;
  Pixels input_;
  Pixels output_;
  /// A part refers to its own geometry, and so must not move.
  std::deque<BoundPart> parts_;
  std::optional<BoundPart> bias_alone_;
};

std::unique_ptr<Job> TransposedConv::reshape(const Operands& operands) const {
  return std::make_unique<TransposedConvJob>(*this, operands);
}

}  // namespace

std::span<const Rule> conv_transpose_rules() {
  static constexpr std::array rules{
      Rule{ops::ConvTranspose::name, refuse_convolution, construct<TransposedConv>, epilogue_only}};
  return rules;
}

}  // namespace ulna::cpu
