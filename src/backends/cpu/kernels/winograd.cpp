// The transforms of Winograd's F(2,3) and F(4,3), which evaluate at 0, +-1, (+-2) and infinity. Each is
// written for one dimension and applied along both, with channels in the lanes.
#include "backends/cpu/kernels/vector.h"

namespace ulna::cpu::ULNA_ISA {
namespace {

ULNA_INLINE F32 plus_times(F32 sum, float factor, F32 x) { return fma(splat(factor), x, sum); }

struct TwoByTwo {
  static constexpr int outputs = 2;
  static constexpr int points = 4;

  ULNA_INLINE static void filter(const F32 (&g)[3], F32 (&u)[4]) {
    u[0] = g[0];
    u[1] = (g[0] + g[2] + g[1]) * 0.5F;
    u[2] = (g[0] + g[2] - g[1]) * 0.5F;
    u[3] = g[2];
  }
  ULNA_INLINE static void input(const F32 (&d)[4], F32 (&v)[4]) {
    v[0] = d[0] - d[2];
    v[1] = d[1] + d[2];
    v[2] = d[2] - d[1];
    v[3] = d[3] - d[1];
  }
  ULNA_INLINE static void output(const F32 (&m)[4], F32 (&y)[2]) {
    y[0] = m[0] + m[1] + m[2];
    y[1] = m[1] - m[2] + m[3];
  }
};

struct FourByFour {
  static constexpr int outputs = 4;
  static constexpr int points = 6;

  ULNA_INLINE static void filter(const F32 (&g)[3], F32 (&u)[6]) {
    const F32 even = plus_times(g[0], 4, g[2]);
    u[0] = g[0] * 0.25F;
    u[1] = (g[0] + g[2] + g[1]) * (-1.0F / 6);
    u[2] = (g[0] + g[2] - g[1]) * (-1.0F / 6);
    u[3] = plus_times(even, 2, g[1]) * (1.0F / 24);
    u[4] = plus_times(even, -2, g[1]) * (1.0F / 24);
    u[5] = g[2];
  }
  ULNA_INLINE static void input(const F32 (&d)[6], F32 (&v)[6]) {
    const F32 even = plus_times(d[4], -4, d[2]);
    const F32 odd = plus_times(d[3], -4, d[1]);
    const F32 even_step = d[4] - d[2];
    const F32 odd_step = d[3] - d[1];
    v[0] = plus_times(even_step, 4, d[0] - d[2]);
    v[1] = even + odd;
    v[2] = even - odd;
    v[3] = plus_times(even_step, 2, odd_step);
    v[4] = plus_times(even_step, -2, odd_step);
    v[5] = plus_times(d[5] - d[3], -4, odd_step);
  }
  ULNA_INLINE static void output(const F32 (&m)[6], F32 (&y)[4]) {
    const F32 near_sum = m[1] + m[2];
    const F32 near_difference = m[1] - m[2];
    const F32 far_sum = m[3] + m[4];
    const F32 far_difference = m[3] - m[4];
    y[0] = m[0] + near_sum + far_sum;
    y[1] = plus_times(near_difference, 2, far_difference);
    y[2] = plus_times(near_sum, 4, far_sum);
    y[3] = plus_times(near_difference, 8, far_difference) + m[5];
  }
};

/// Applies `transform` down each column of `read(y, x)` and then along each row, into `write(y, x, value)`.
template <int from, int to, auto transform>
ULNA_INLINE void in_two_dimensions(const auto& read, const auto& write) {
  F32 half_done[to][from];
  ULNA_UNROLL
  for (Size x = 0; x < from; ++x) {
    F32 column[from];
    F32 transformed[to];
    ULNA_UNROLL
    for (Size y = 0; y < from; ++y) column[y] = read(y, x);
    transform(column, transformed);
    ULNA_UNROLL
    for (Size y = 0; y < to; ++y) half_done[y][x] = transformed[y];
  }
  ULNA_UNROLL
  for (Size y = 0; y < to; ++y) {
    F32 transformed[to];
    transform(half_done[y], transformed);
    ULNA_UNROLL
    for (Size x = 0; x < to; ++x) write(y, x, transformed[x]);
  }
}

template <typename F>
void transform_filters(const WinogradFilterArgs& args) {
  for (Size i = 0; i < args.count; i += lanes) {
    in_two_dimensions<3, F::points, F::filter>(
        [&](Size y, Size x) { return load<F32>(args.taps + (y * 3 + x) * args.count + i); },
        [&](Size y, Size x, F32 value) { store(args.planes + (y * F::points + x) * args.count + i, value); });
  }
}

/// Calls `visit(planes, offset, part, pixel, is_on_image)` for each vector of channels of each tile that
/// spans `extent` pixels. `pixel(y, x)` is the offset of that vector in the image.
template <typename F, int extent>
ULNA_INLINE void for_each_tile(const WinogradArgs& args, const auto& visit) {
  for (Size i = 0; i < args.tiles; ++i) {
    const Size top = (args.first_tile + i) / args.tiles_per_row * F::outputs - args.top;
    const Size left = (args.first_tile + i) % args.tiles_per_row * F::outputs - args.left;
    const auto visit_channels = [&](const auto& is_on_image) __attribute__((always_inline)) {
      for (Size offset = 0; offset < args.channels * 4; offset += vector_size) {
        const Size corner = top * args.image.stride + left * args.pixel_stride + offset;
        visit(
            at(args.planes.data, i * args.planes.stride + offset), offset,
            Part(smaller(args.channels * 4 - offset, vector_size)),
            [&](Size y, Size x) { return corner + y * args.image.stride + x * args.pixel_stride; },
            is_on_image);
      }
    };
    if (top >= 0 && left >= 0 && top + extent <= args.height && left + extent <= args.width) {
      visit_channels([](Size, Size) { return true; });
    } else {
      std::uint64_t on_image = 0;
      for (Size y = larger(-top, 0); y < smaller(args.height - top, extent); ++y) {
        for (Size x = larger(-left, 0); x < smaller(args.width - left, extent); ++x)
          on_image |= 1ULL << (y * extent + x);
      }
      visit_channels([&](Size y, Size x) { return (on_image >> (y * extent + x) & 1) != 0; });
    }
  }
}

template <typename F>
[[gnu::flatten]] void transform_inputs(const WinogradArgs& shared) {
  const WinogradArgs args = shared;
  for_each_tile<F, F::points>(args, [&](char* planes, Size, Part part, const auto& pixel,
                                        const auto& is_on_image) {
    in_two_dimensions<F::points, F::points, F::input>(
        [&](Size y, Size x) {
          return is_on_image(y, x) ? part.load<F32>(at(args.image.data, pixel(y, x))) : F32{};
        },
        [&](Size y, Size x, F32 value) { store(planes + (y * F::points + x) * args.plane_stride, value); });
  });
}

template <typename F>
[[gnu::flatten]] void transform_outputs(const WinogradArgs& shared) {
  const WinogradArgs args = shared;
  for_each_tile<F, F::outputs>(
      args, [&](const char* planes, Size offset, Part part, const auto& pixel, const auto& is_on_image) {
        const auto bias = load<F32>(at(args.bias, offset));
        in_two_dimensions<F::points, F::outputs, F::output>(
            [&](Size y, Size x) { return load<F32>(planes + (y * F::points + x) * args.plane_stride); },
            [&](Size y, Size x, F32 value) {
              if (!is_on_image(y, x)) return;
              value = clamp(value + bias, args.range);
              if (args.residual != nullptr)
                value = clamp(value + part.load<F32>(at(args.residual, pixel(y, x))), args.residual_range);
              part.store(at(args.image.data, pixel(y, x)), value);
            });
      });
}

template <typename F>
void install_size(WinogradKernels& kernels, const char* name) {
  install<transform_filters<F>>(kernels.filter, name);
  install<transform_inputs<F>>(kernels.input, name);
  install<transform_outputs<F>>(kernels.output, name);
}

}  // namespace

void install_winograd(Kernels& kernels) {
  install_size<TwoByTwo>(kernels.winograd_2x2, "winograd F(2,3)");
  install_size<FourByFour>(kernels.winograd_4x4, "winograd F(4,3)");
}

}  // namespace ulna::cpu::ULNA_ISA
