#include "backends/cpu/tasks/image_job.h"

#include "backends/cpu/kernels/dispatch.h"
#include "core/memory.h"

namespace ulna::cpu {

Pixels Pixels::of_input(const Task& task, const Operands& operands, Size element) {
  const Shape& shape = operands.shape(task.fusion.input(0));
  return {shape[-1], element,
          (task.prologue ? shape[-1] : pitch_of(shape, operands.inputs[0].strides).value_or(0)) * element};
}

Pixels Pixels::of_output(const Task& task, const Operands& operands, Size element) {
  const Shape& shape = operands.shape(task.fusion.result);
  return {shape[-1], element, pitch_of(shape, operands.outputs[0].strides).value_or(0) * element};
}

bool Geometry::is_pointwise() const {
  const auto is_identity = [](const ops::Slide& slide) {
    return slide.size == 1 && slide.stride == 1 && slide.before == 0 && slide.output == slide.input;
  };
  return is_identity(y) && is_identity(x);
}

Interval Geometry::input_rows(Interval rows) const {
  const Size first = std::clamp<Size>(y.source(rows.first, 0), 0, y.input);
  return {first, rows.size() == 0 ? first
                                  : std::clamp<Size>(y.source(rows.end - 1, y.size - 1) + 1, first, y.input)};
}

std::span<const std::byte> InputRows::after(const Geometry& geometry, Interval rows) const {
  if (data == nullptr || geometry.y.input * geometry.input_row_size() < 2 * cache_size()) return {};
  const Size next = geometry.input_rows(rows).end;
  const Size end = geometry.input_rows({rows.first, rows.end + rows.size()}).end;
  return {row(geometry, next), static_cast<std::size_t>((end - next) * geometry.input_row_size())};
}

Cost ImageJob::cost() const {
  // Each band reads all the weights again, which costs more than overflowing a small L2 cache. So these sizes
  // do not shrink with the cache, and bands are larger still where the weights must come from beyond it.
  constexpr Size band_size = Size{384} << 10;
  constexpr Size streaming_band_size = Size{768} << 10;
  const Size input_row = geometry.y.stride * geometry.x.input * input_pixel_size_in_cache();
  const Size output_row = geometry.x.output * geometry.output.size();
  return {.cycles = geometry.output_pixels() * pixel_cycles(),
          .band_rows = weight_size() > cache_size() / 2 ? streaming_band_size / input_row
                                                        : band_size / (input_row + output_row),
          .weight_size = weight_size(),
          .input_size = geometry.batch * geometry.y.input * geometry.x.input * geometry.input.size()};
}

std::size_t ImageJob::prologue_size(Size rows) const {
  return prologue_ ? round_up<std::size_t>(rows * geometry.input_row_size(), memory_alignment) : 0;
}

void ImageJob::run_on(const Frame& frame, const Region& region, const InputRows& input,
                      std::byte* scratch) const {
  run_band(frame, {region, input, row_in(frame, region.image, region.rows.first), scratch,
                   input.after(geometry, region.rows)});
}

void ImageJob::run_band(const Frame& frame, Band band) const {
  if (band.rows.size() == 0) return;
  if (prologue_) {
    prologue_.run(frame, pixels_of(band), {0, geometry.input.channels}, {band.scratch, geometry.input.pitch});
    band.input = {band.scratch, band.rows.first};
    band.scratch += prologue_size(band.rows.size());
  }
  compute(frame, band);
  if (epilogue)
    epilogue.run(frame, pixels_of(band), channels_of(band.slices), {band.output, geometry.output.pitch});
}

}  // namespace ulna::cpu
