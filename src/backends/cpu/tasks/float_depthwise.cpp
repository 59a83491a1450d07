// Convolutions of floats that are depthwise, or whose groups are too narrow for a GEMM.
#include "backends/cpu/tasks/conv.h"
#include "backends/cpu/tasks/depthwise_filter.h"

namespace ulna::cpu {
namespace {

class FloatDepthwise final : public ConvTask {
 public:
  FloatDepthwise(const Context& context, const Fusion& fusion)
      : ConvTask(context, fusion, Layout::pitched), filter(context.packer, product) {}

  std::unique_ptr<WindowJob> convolve_images(const Operands& operands,
                                             const Geometry& geometry) const override;

  const Kernel<DepthwiseArgs>& kernel() const {
    return weights.is_depthwise() ? kernels.depthwise_floats : kernels.grouped_floats;
  }

  DepthwiseFilter filter;
};

class FloatDepthwiseJob final : public ImageJob {
 public:
  FloatDepthwiseJob(const FloatDepthwise& task, const Operands& operands, const Geometry& sizes)
      : ImageJob(task, operands, sizes), task_(task) {
    operations = 2 * task.weights.depth() * geometry.output_pixels() * geometry.output.channels;
  }

  bool reads_rings() const override { return true; }
  std::string kernel_name() const override { return task_.kernel().entry.name; }
  Size slices() const override { return divide_up(geometry.output.channels, slice_channels); }
  Size weight_size() const override { return task_.filter.size(); }
  Size pixel_cycles() const override { return (task_.weights.depth() + 6) * task_.filter.vectors() / 2; }

 private:
  static constexpr Size slice_channels = 64;

  std::size_t kernel_scratch_size(Size) const override { return geometry.y.size * sizeof(void*); }
  Interval channels_of(Interval slices) const override {
    return {slices.first * slice_channels, std::min(slices.end * slice_channels, geometry.output.channels)};
  }

  void compute(const Frame&, const Band& band) const override {
    const ops::Slide& x = geometry.x;
    const Interval channels = channels_of(band.slices);
    auto** rows = reinterpret_cast<const void**>(band.scratch);
    for (Size y = band.rows.first; y < band.rows.end; ++y) {
      const Interval taps = taps_on_input(geometry.y, y);
      for (Size i = 0; i < taps.size(); ++i)
        rows[i] = band.input.row(geometry, geometry.y.source(y, taps.first + i));
      DepthwiseArgs args = task_.filter.arguments(channels, taps.first * x.size);
      args.rows = rows;
      args.row_count = taps.size();
      args.input_pixel_stride = geometry.input.pitch;
      args.x = {x.input, x.size, x.stride, x.dilation, -x.before, x.output};
      args.output_pixel_stride = geometry.output.pitch;
      args.output = band.output + (y - band.rows.first) * geometry.output_row_size() + channels.first * 4;
      task_.kernel()(args);
    }
  }

  const FloatDepthwise& task_;
};

std::unique_ptr<WindowJob> FloatDepthwise::convolve_images(const Operands& operands,
                                                           const Geometry& geometry) const {
  return std::make_unique<FloatDepthwiseJob>(*this, operands, geometry);
}

}  // namespace

std::unique_ptr<Task> prepare_float_depthwise(const Context& context, const Fusion& fusion) {
  return std::make_unique<FloatDepthwise>(context, fusion);
}

}  // namespace ulna::cpu
