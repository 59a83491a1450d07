#include "backends/cpu/tasks/sparse_taps.h"

#include "ops/binary.h"

namespace ulna::cpu {
namespace {

/// The outputs for which `tap` falls on the input.
Interval outputs_on_input(const ops::Slide& slide, Size tap) {
  const auto outputs_before = [&](Size place) {
    return std::min<Size>(divide_up<Size>(std::max<Size>(place - slide.source(0, tap), 0), slide.stride),
                          slide.output);
  };
  return {outputs_before(0), outputs_before(slide.input)};
}

class SparseTapsJob final : public ImageJob {
 public:
  SparseTapsJob(const Task& task, const Operands& operands, const Geometry& sizes, const Gemm& gemm)
      : ImageJob(task, operands, sizes),
        task_(task),
        gemm_(gemm),
        residual_pitch_(residual_pitch(task, operands, 4)),
        pixel_cycles_(static_cast<Size>(share_on_input(geometry) * static_cast<double>(gemm.row_cycles())) +
                      1) {
    operations = 2 * gemm.depth() * geometry.output_pixels() * geometry.output.channels;
  }

  std::string kernel_name() const override { return text("{} by taps", gemm_.kernel_name()); }
  Size slices() const override { return gemm_.panels().size(); }
  Size weight_size() const override { return gemm_.weight_size(); }
  Size pixel_cycles() const override { return pixel_cycles_; }

 private:
  std::size_t kernel_scratch_size(Size) const override { return 0; }
  Interval channels_of(Interval slices) const override { return gemm_.panels().columns_of(slices); }

  void compute(const Frame& frame, const Band& band) const override {
    const Kernels& kernels = task_.kernels;
    const GemmArgs& parameters = gemm_.parameters().epilogue;
    const Interval pixels = pixels_of(band);
    for (Size index = band.slices.first; index < band.slices.end; ++index) {
      const Panel panel = gemm_.panels()[index];
      const MutableRows output{band.output + panel.first_column * 4, geometry.output.pitch};
      const Rows sums{output.data, output.stride};
      static constexpr std::array<float, Size{16} * max_panel_vectors> zeros{};
      const float* bias = parameters.bias == nullptr ? zeros.data()
                                                     : static_cast<const float*>(parameters.bias) +
                                                           panel.first_vector * kernels.lanes;
      kernels.copy({{bias, 0}, output, pixels.size(), panel.columns * 4});
      for (Size tap = 0; tap < gemm_.segments(); ++tap) add_tap(band, panel, tap);
      kernels.clamp({sums, output, pixels.size(), panel.columns, parameters.real.range.low,
                     parameters.real.range.high});
      if (residual_pitch_ == 0) continue;
      const Rows residual{
          frame.input(task_.residual) + pixels.first * residual_pitch_ + panel.first_column * 4,
          residual_pitch_};
      binary_kernel(kernels, ops::BinaryFunction::add)({sums, residual, false, false, output, pixels.size(),
                                                        panel.columns, parameters.real.residual_range});
    }
  }

  void add_tap(const Band& band, const Panel& panel, Size tap) const {
    const Size tap_y = tap / geometry.x.size;
    const Size tap_x = tap % geometry.x.size;
    const Interval rows = outputs_on_input(geometry.y, tap_y);
    const Interval columns = outputs_on_input(geometry.x, tap_x);
    if (columns.size() == 0) return;
    GemmArgs args = plain_gemm(
        plain_rows(nullptr, geometry.x.stride * geometry.input.pitch, gemm_.segment_words()), columns.size(),
        panel, gemm_.panel_data(panel, tap * gemm_.segment_words()), {nullptr, geometry.output.pitch});
    args.accumulate = true;
    for (Size y = std::max(rows.first, band.rows.first); y < std::min(rows.end, band.rows.end); ++y) {
      args.input.data = band.input.row(geometry, geometry.y.source(y, tap_y)) +
                        geometry.x.source(columns.first, tap_x) * geometry.input.pitch +
                        panel.group * gemm_.group_size();
      args.output.data = band.output + (y - band.rows.first) * geometry.output_row_size() +
                         columns.first * geometry.output.pitch + panel.first_column * 4;
      gemm_microkernel(task_.kernels, Word::f32, panel)(args);
    }
  }

  const Task& task_;
  const Gemm& gemm_;
  Size residual_pitch_;
  Size pixel_cycles_;
};

}  // namespace

double share_on_input(const Geometry& geometry) {
  const auto along = [](const ops::Slide& slide) {
    Size present = 0;
    for (Size tap = 0; tap < slide.size; ++tap) present += outputs_on_input(slide, tap).size();
    return static_cast<double>(present) / static_cast<double>(slide.size * slide.output);
  };
  return along(geometry.y) * along(geometry.x);
}

std::unique_ptr<WindowJob> make_sparse_taps_job(const Task& task, const Operands& operands,
                                                const Geometry& geometry, const Gemm& gemm) {
  return std::make_unique<SparseTapsJob>(task, operands, geometry, gemm);
}

}  // namespace ulna::cpu
