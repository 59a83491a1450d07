#include "backends/cpu/tasks/strided_copy.h"

#include <cstring>

#include "backends/cpu/tasks/row_job.h"

namespace ulna::cpu {

StridedCopy::StridedCopy(const Kernels& kernels, const Shape& shape, Size element, const Source& from,
                         const ops::View& to)
    : kernels_(&kernels),
      nest_(shape, std::array{from.view.strides, to.strides}),
      element_(element),
      input_(from.input),
      fixed_(from.fixed),
      from_(from.view.offset),
      to_(to.offset) {
  if (nest_.column_stride(1) == 1) {
    if (nest_.column_stride(0) == 1) {
      method_ = Method::rows;
      nest_.lengthen_rows();
    } else if (nest_.column_stride(0) == 0 && nest_.row_stride(0) == 0) {
      method_ = Method::fill;
    } else if (nest_.try_make_rows_dense(0) && element <= 4) {
      method_ = Method::transpose;
    }
  }
}

const char* StridedCopy::name() const {
  return (method_ == Method::transpose ? transpose().entry : kernels_->copy.entry).name;
}

template <Size size>
void StridedCopy::copy_elements(const std::byte* from, std::byte* to, Size rows, Size columns) const {
  // Short rows are walked column by column instead.
  const bool by_rows = columns >= std::min<Size>(rows, 16);
  const auto stride = [&](std::size_t tensor, bool inner) {
    return size * (inner == by_rows ? nest_.column_stride(tensor) : nest_.row_stride(tensor));
  };
  const Size from_step = stride(0, true);
  const Size to_step = stride(1, true);
  if (!by_rows) std::swap(rows, columns);
  // Where each element of a row has a cache line of its own, the next rows should find those lines still
  // there.
  const Size strip = std::max(std::abs(from_step), std::abs(to_step)) >= 64 ? 64 : columns;
  for (Size first = 0; first < columns; first += strip) {
    const Size end = std::min(first + strip, columns);
    for (Size row = 0; row < rows; ++row) {
      const std::byte* source = from + row * stride(0, false);
      std::byte* target = to + row * stride(1, false);
#pragma GCC unroll 4
      for (Size i = first; i < end; ++i) std::memcpy(target + i * to_step, source + i * from_step, size);
    }
  }
}

void StridedCopy::run(const std::byte* input, std::byte* output, Interval shares) const {
  // A streaming model makes many short copies, for which the loops would take longer than the bytes.
  if (method_ == Method::rows && nest_.is_one_row() && shares.size() == Nest::shares) {
    std::memcpy(output + to_ * element_, input + from_ * element_, nest_.elements() * element_);
    return;
  }
  nest_.for_each_block(shares, [&](const Nest::Offsets& at, Size rows, Size columns) {
    const std::byte* from = input + (from_ + at[0]) * element_;
    std::byte* to = output + (to_ + at[1]) * element_;
    const Size stride = nest_.row_stride(1) * element_;
    const auto copy_rows = [&](Rows source, std::byte* target, Size count, Size size) {
      kernels_->copy({.input = source, .output = {target, stride}, .rows = count, .columns = size});
    };
    const Size row_size = columns * element_;
    switch (method_) {
      case Method::rows: return copy_rows({from, nest_.row_stride(0) * element_}, to, rows, row_size);
      case Method::transpose:
        return transpose()({{from, nest_.column_stride(0) * element_}, {to, stride}, columns, rows});
      case Method::fill:
        // The first row doubles until it is full, and the others are copies of it.
        std::memcpy(to, from, element_);
        for (Size done = element_; done < row_size; done *= 2)
          std::memcpy(to + done, to, std::min(done, row_size - done));
        return copy_rows({to, 0}, to + stride, rows - 1, row_size);
      case Method::elements: break;
    }
    switch (element_) {
      case 1: return copy_elements<1>(from, to, rows, columns);
      case 2: return copy_elements<2>(from, to, rows, columns);
      case 4: return copy_elements<4>(from, to, rows, columns);
      default: return copy_elements<8>(from, to, rows, columns);
    }
  });
}

std::unique_ptr<Job> make_copy_job(const char* name, std::vector<StridedCopy> copies) {
  RowWork work{name, Nest::shares};
  std::int64_t bytes = 0;
  for (const StridedCopy& copy : copies) {
    work.cycles += copy.cycles();
    bytes += 2 * copy.bytes();
  }
  std::unique_ptr<Job> job =
      make_row_job(work, [copies = std::move(copies)](const Frame& frame, Interval shares, std::byte*) {
        for (const StridedCopy& copy : copies) copy.run(frame, shares);
      });
  job->bytes_moved = bytes;
  return job;
}

}  // namespace ulna::cpu
