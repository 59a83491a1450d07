// An image job computes any band of rows of an NHWC image from the input rows that the band needs. That lets
// consecutive jobs form a chain, and pass bands to each other through the cache.
#pragma once

#include "backends/cpu/tasks/task.h"
#include "core/arithmetic.h"
#include "ops/window.h"

namespace ulna::cpu {

/// The taps of the window for output `index` that fall on the input.
inline Interval taps_on_input(const ops::Slide& slide, Size index) {
  const Size start = slide.source(index, 0);
  const auto taps_within = [&](Size distance) {
    return distance <= 0               ? 0
           : distance >= slide.reach() ? slide.size
                                       : divide_up<Size>(distance, slide.dilation);
  };
  return {taps_within(-start), taps_within(slide.input - start)};
}

/// The pixels of an image.
struct Pixels {
  /// For a task's first input, or what its prologue makes of it, and for its first output.
  static Pixels of_input(const Task& task, const Operands& operands, Size element);
  static Pixels of_output(const Task& task, const Operands& operands, Size element);

  Size channels;
  Size element;
  /// The bytes from one pixel to the next. They are more than its size where the image is part of a wider
  /// one.
  Size pitch;

  Size size() const { return channels * element; }
  bool is_dense() const { return pitch == size(); }
};

struct Geometry {
  Size batch;
  ops::Slide y;
  ops::Slide x;
  Pixels input;
  Pixels output;

  Size input_row_size() const { return x.input * input.pitch; }
  Size output_row_size() const { return x.output * output.pitch; }
  Size output_pixels() const { return batch * y.output * x.output; }
  /// True if each output pixel comes from the input pixel in the same place alone.
  bool is_pointwise() const;
  /// The rows of the input that these rows of the output read.
  Interval input_rows(Interval rows) const;
  Size most_input_rows(Size rows) const { return std::min((rows - 1) * y.stride + y.reach(), y.input); }
};

/// Some rows of an input image.
struct InputRows {
  const std::byte* data;
  /// The row at which `data` points.
  Size first = 0;
  /// If this is not 0, the rows are a ring that starts again after so many.
  Size ring_rows = 0;

  const std::byte* row(const Geometry& geometry, Size index) const {
    index -= first;
    return data + (ring_rows == 0 ? index : index % ring_rows) * geometry.input_row_size();
  }
  /// The part of a whole image that as many outputs after `rows` need, and `rows` do not. It is empty if the
  /// image is small enough to be in the cache.
  std::span<const std::byte> after(const Geometry& geometry, Interval rows) const;
};

struct Band : Region {
  InputRows input;
  /// Points at the band's first row.
  std::byte* output;
  std::byte* scratch;
  /// Inputs of a later band, which the job may fetch while it computes.
  std::span<const std::byte> upcoming = {};
};

/// A job whose regions each read only some rows of an image, and can be given those from anywhere.
class WindowJob : public Job {
 public:
  WindowJob(const Task& task, const Operands& operands, const Geometry& geometry)
      : Job(task, operands), geometry(geometry) {}

  Geometry geometry;

  /// The input rows that a region with these rows reads, and the most that one of so many rows does.
  virtual Interval needs(Interval rows) const = 0;
  virtual Size most_needed(Size rows) const = 0;
  virtual void run_on(const Frame& frame, const Region& region, const InputRows& input,
                      std::byte* scratch) const = 0;

  void run(const Frame& frame, const Region& region, std::byte* scratch) const final {
    run_on(frame, region, image_in(frame, region.image), scratch);
  }
  /// An image of the job's own input. It has none if a prologue makes the input.
  InputRows image_in(const Frame& frame, Size image) const {
    return {frame.input(0) == nullptr
                ? nullptr
                : frame.input(0) + image * geometry.y.input * geometry.input_row_size()};
  }
};

class ImageJob : public WindowJob {
 public:
  ImageJob(const Task& task, const Operands& operands, const Geometry& geometry)
      : WindowJob(task, operands, geometry), prologue_(task.prologue, operands) {}

  Extent extent() const final { return {geometry.batch, geometry.y.output, slices()}; }
  Cost cost() const final;
  std::size_t scratch_size(Size rows) const final { return prologue_size(rows) + kernel_scratch_size(rows); }
  Interval needs(Interval rows) const final { return geometry.input_rows(rows); }
  Size most_needed(Size rows) const final { return geometry.most_input_rows(rows); }
  void run_on(const Frame& frame, const Region& region, const InputRows& input,
              std::byte* scratch) const final;
  ImageJob* as_image_job() override { return this; }

  /// Where a row starts in the job's own output.
  std::byte* row_in(const Frame& frame, Size image, Size row) const {
    return frame.output() + (image * geometry.y.output + row) * geometry.output_row_size();
  }
  /// Computes the band, with the prologue and the epilogue.
  void run_band(const Frame& frame, Band band) const;

  /// For a job that is in no chain. If it can, it recasts its image as one column of pixels, which divides
  /// more evenly.
  virtual void flatten() {}
  /// Whether a band's input may be a ring.
  virtual bool reads_rings() const { return false; }
  virtual Size slices() const = 0;
  /// A rough figure for one output pixel.
  virtual Size pixel_cycles() const = 0;
  virtual Size weight_size() const = 0;

 protected:
  /// They count through the whole batch.
  Interval pixels_of(const Band& band) const {
    const Size first_row = band.image * geometry.y.output;
    return {(first_row + band.rows.first) * geometry.x.output,
            (first_row + band.rows.end) * geometry.x.output};
  }

 private:
  std::size_t prologue_size(Size rows) const;

  /// How much of an input pixel must stay in the cache while the weights stream past.
  virtual Size input_pixel_size_in_cache() const { return geometry.input.size(); }
  virtual std::size_t kernel_scratch_size(Size rows) const = 0;
  virtual Interval channels_of(Interval slices) const = 0;
  virtual void compute(const Frame& frame, const Band& band) const = 0;

  /// Only a pointwise job has one.
  BoundProgram prologue_;
};

}  // namespace ulna::cpu
