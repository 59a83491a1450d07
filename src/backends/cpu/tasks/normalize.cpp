// Layer norm, the statistics of group norms, and local response normalisation.
#include "ops/normalize.h"

#include <cmath>

#include "backends/cpu/tasks/row_job.h"
#include "backends/cpu/tasks/rules.h"
#include "core/arithmetic.h"

namespace ulna::cpu {
namespace {

std::string refuse_normalize(const ir::Graph& graph, const ir::Node& node) {
  for (const ir::ValueId input : node.inputs) {
    if (input != ir::none && !is_f32(graph.type(input)))
      return text("no Normalize kernel for {}", graph.type(input).dtype);
  }
  return "";
}

class LayerNorm final : public Task {
 public:
  LayerNorm(const Context& context, const Fusion& fusion)
      : Task(context, fusion, {{fusion.input(0)}, {fusion.input(1)}, {fusion.input(2)}}) {}

  std::unique_ptr<Job> reshape(const Operands& operands) const override {
    const auto& op = fusion.op<ops::Normalize>();
    const Shape& shape = operands.shape(fusion.input(0));
    const Size columns = op.row_length(shape);
    return make_float_row_job(*this, operands, kernels.normalize,
                              {.rows = shape.elements() / columns,
                               .columns = columns,
                               .parameter = op.epsilon,
                               .subtract_mean = op.centre},
                              true);
  }
};

/// Its rows are blocks of pixels, each with moments of its own, so the result does not depend on how they
/// were shared out.
class StatisticsJob final : public Job {
 public:
  StatisticsJob(const Task& task, const Shape& x)
      : kernel_(task.kernels.moments),
        op_(task.fusion.op<ops::GroupStatistics>()),
        images_(x[0]),
        channels_(x[-1]),
        pixels_{0, x.elements() / images_ / channels_},
        blocks_(divide_up(pixels_.size(), block_pixels)),
        cycles_(x.elements() / task.kernels.lanes * 3) {}

  Extent extent() const override { return {images_, blocks_}; }
  Cost cost() const override { return {cycles_}; }
  std::size_t shared_size() const override { return images_ * blocks_ * 2 * channels_ * 4; }
  std::string kernel_name() const override { return kernel_.entry.name; }

  void run(const Frame& frame, const Region& region, std::byte*) const override {
    for (Size block = region.rows.first; block < region.rows.end; ++block) {
      const Interval own = pixels_.piece(block, blocks_);
      float* means = moments_of(frame, region.image, block);
      kernel_({{frame.input(0) + (region.image * pixels_.size() + own.first) * channels_ * 4, channels_ * 4},
               own.size(),
               channels_,
               means,
               means + channels_});
    }
  }

  void finish(const Frame& frame) const override {
    for (Size first = 0; first < images_ * channels_; first += op_.group_size) {
      // `term` is given the pixels, the mean and the squares of one channel in one block.
      const auto average = [&](const auto& term) {
        double total = 0;
        for (Size block = 0; block < blocks_; ++block) {
          const float* means = moments_of(frame, first / channels_, block) + first % channels_;
          const auto count = static_cast<double>(pixels_.piece(block, blocks_).size());
          for (Size i = 0; i < op_.group_size; ++i) total += term(count, means[i], means[channels_ + i]);
        }
        return total / static_cast<double>(pixels_.size() * op_.group_size);
      };
      const double mean = average([](double count, double own, double) { return count * own; });
      const double variance = average([&](double count, double own, double squares) {
        return squares + count * (own - mean) * (own - mean);
      });
      std::fill_n(reinterpret_cast<float*>(frame.output(0)) + first, op_.group_size,
                  static_cast<float>(mean));
      std::fill_n(reinterpret_cast<float*>(frame.output(1)) + first, op_.group_size,
                  static_cast<float>(1 / std::sqrt(variance + op_.epsilon)));
    }
  }

 private:
  /// One vector of channels of a block stays in the L1 cache for its second pass.
  static constexpr Size block_pixels = 256;

  float* moments_of(const Frame& frame, Size image, Size block) const {
    return reinterpret_cast<float*>(frame.output(2)) + (image * blocks_ + block) * 2 * channels_;
  }

  const Kernel<MomentsArgs>& kernel_;
  const ops::GroupStatistics& op_;
  Size images_;
  Size channels_;
  Interval pixels_;
  Size blocks_;
  Size cycles_;
};

class GroupStatistics final : public Task {
 public:
  GroupStatistics(const Context& context, const Fusion& fusion)
      : Task(context, fusion, {{fusion.input(0)}}) {}

  std::unique_ptr<Job> reshape(const Operands& operands) const override {
    return std::make_unique<StatisticsJob>(*this, operands.shape(fusion.input(0)));
  }
};

class LocalResponseNorm final : public Task {
 public:
  LocalResponseNorm(const Context& context, const Fusion& fusion)
      : Task(context, fusion, {{fusion.input(0)}}),
        op_(fusion.op<ops::LocalResponseNorm>()),
        square_(unary_kernel(kernels, "square")),
        add_(binary_kernel(kernels, ops::BinaryFunction::add)),
        power_(binary_kernel(kernels, ops::BinaryFunction::power)),
        divide_(binary_kernel(kernels, ops::BinaryFunction::divide)) {}

  std::unique_ptr<Job> reshape(const Operands& operands) const override {
    const Shape& shape = operands.shape(fusion.result);
    const Size channels = shape[-1];
    const Size before = std::min<Size>(op_.before, channels - 1);
    const Size taps = before + 1 + std::min<Size>(op_.after, channels - 1);
    const Size size = channels * 4;
    const Size padded = (channels + taps - 1) * 4;
    return make_row_job({"local response norm f32", shape.elements() / channels, shape.elements() * 4,
                         static_cast<std::size_t>(padded)},
                        [=, this](const Frame& frame, Interval rows, std::byte* squares) {
                          std::fill_n(squares, padded, std::byte{0});
                          for (Size row = rows.first; row < rows.end; ++row) {
                            const Rows x{frame.input(0) + row * size, 0};
                            const MutableRows y{frame.output() + row * size, 0};
                            square_({x, {squares + before * 4, 0}, 1, channels});
                            float_pool(kernels, Reduction::sum)(
                                {{squares, 0}, y, 1, channels, 1, 0, taps, 4, op_.alpha, 0, unbounded});
                            add_({{y.data, 0}, {&op_.bias, 0}, false, true, y, 1, channels, unbounded});
                            power_({{y.data, 0}, {&op_.beta, 0}, false, true, y, 1, channels, unbounded});
                            divide_({x, {y.data, 0}, false, false, y, 1, channels, unbounded});
                          }
                        });
  }

 private:
  const ops::LocalResponseNorm& op_;
  const Kernel<UnaryArgs>& square_;
  const Kernel<BinaryArgs>& add_;
  const Kernel<BinaryArgs>& power_;
  const Kernel<BinaryArgs>& divide_;
};

/// A row of no axes would be less than a pixel of the result.
Fusable normalize_fusable(const Context&, const ir::Node& node) {
  return {.epilogue = node.op.as<ops::Normalize>()->axes > 0};
}

}  // namespace

std::span<const Rule> normalize_rules() {
  static constexpr std::array rules{
      Rule{ops::GroupStatistics::name, unless_f32, construct<GroupStatistics>},
      Rule{ops::LocalResponseNorm::name, unless_f32, construct<LocalResponseNorm>},
      Rule{ops::Normalize::name, refuse_normalize, construct<LayerNorm>, normalize_fusable},
  };
  return rules;
}

}  // namespace ulna::cpu
