// The transforms of Winograd's F(2,3) and F(4,3), which evaluate at 0, +-1, (+-2) and infinity. Each is
// written for one dimension and applied along either or both, with channels in the lanes.
//
// The usual fractions are gathered into one `divisor` of the result. So every factor is a small integer, and
// on integers the algorithm is exact: inputs and filters of 9 bits stay within 16, and sums may wrap.
#include "backends/cpu/kernels/math.h"

namespace ulna::cpu::ULNA_ISA {
namespace {

template <int factor>
ULNA_INLINE F32 plus_times(F32 sum, F32 x) {
  return fma(splat(static_cast<float>(factor)), x, sum);
}
template <int factor, typename Unsigned>
ULNA_INLINE Unsigned plus_times(Unsigned sum, Unsigned x) {
  constexpr std::uint8_t size = factor < 0 ? -factor : factor;
  return factor < 0 ? sum - x * size : sum + x * size;
}

/// F(outputs, 3) along one axis.
template <int outputs>
struct Transform;

template <>
struct Transform<1> {
  static constexpr int outputs = 1;
  static constexpr int taps = 1;
  static constexpr int points = 1;
  static constexpr int divisor = 1;

  template <typename V>
  ULNA_INLINE static void filter(const V (&g)[1], V (&u)[1]) {
    u[0] = g[0];
  }
  template <typename V>
  ULNA_INLINE static void input(const V (&d)[1], V (&v)[1]) {
    v[0] = d[0];
  }
  template <typename V>
  ULNA_INLINE static void output(const V (&m)[1], V (&y)[1]) {
    y[0] = m[0];
  }
};

template <>
struct Transform<2> {
  static constexpr int outputs = 2;
  static constexpr int taps = 3;
  static constexpr int points = 4;
  static constexpr int divisor = 2;

  template <typename V>
  ULNA_INLINE static void filter(const V (&g)[3], V (&u)[4]) {
    u[0] = g[0];
    u[1] = g[0] + g[2] + g[1];
    u[2] = g[0] + g[2] - g[1];
    u[3] = g[2];
  }
  template <typename V>
  ULNA_INLINE static void input(const V (&d)[4], V (&v)[4]) {
    v[0] = d[0] - d[2];
    v[1] = d[1] + d[2];
    v[2] = d[2] - d[1];
    v[3] = d[3] - d[1];
  }
  template <typename V>
  ULNA_INLINE static void output(const V (&m)[4], V (&y)[2]) {
    y[0] = plus_times<2>(m[1] + m[2], m[0]);
    y[1] = plus_times<2>(m[1] - m[2], m[3]);
  }
};

template <>
struct Transform<4> {
  static constexpr int outputs = 4;
  static constexpr int taps = 3;
  static constexpr int points = 6;
  static constexpr int divisor = 24;

  template <typename V>
  ULNA_INLINE static void filter(const V (&g)[3], V (&u)[6]) {
    const V even = plus_times<4>(g[0], g[2]);
    u[0] = g[0];
    u[1] = g[0] + g[2] + g[1];
    u[2] = g[0] + g[2] - g[1];
    u[3] = plus_times<2>(even, g[1]);
    u[4] = plus_times<-2>(even, g[1]);
    u[5] = g[2];
  }
  template <typename V>
  ULNA_INLINE static void input(const V (&d)[6], V (&v)[6]) {
    const V even = plus_times<-4>(d[4], d[2]);
    const V odd = plus_times<-4>(d[3], d[1]);
    const V even_step = d[4] - d[2];
    const V odd_step = d[3] - d[1];
    v[0] = plus_times<4>(even_step, d[0] - d[2]);
    v[1] = even + odd;
    v[2] = even - odd;
    v[3] = plus_times<2>(even_step, odd_step);
    v[4] = plus_times<-2>(even_step, odd_step);
    v[5] = plus_times<-4>(d[5] - d[3], odd_step);
  }
  template <typename V>
  ULNA_INLINE static void output(const V (&m)[6], V (&y)[4]) {
    const V near_sum = m[1] + m[2];
    const V near_difference = m[1] - m[2];
    const V far_sum = m[3] + m[4];
    const V far_difference = m[3] - m[4];
    y[0] = plus_times<6>(plus_times<-4>(far_sum, near_sum), m[0]);
    y[1] = plus_times<-4>(far_difference + far_difference, near_difference);
    y[2] = (far_sum - near_sum) * 4;
    y[3] = plus_times<6>(plus_times<2>(-near_difference, far_difference), m[5]) * 4;
  }
};

/// Applies `down` to each column of `read(y, x)` and then `across` to each row, into `write(y, row)`.
template <typename Vector, int from_height, int height, int from_width, int width>
ULNA_INLINE void in_two_dimensions(void (&down)(const Vector (&)[from_height], Vector (&)[height]),
                                   void (&across)(const Vector (&)[from_width], Vector (&)[width]),
                                   const auto& read, const auto& write) {
  Vector half_done[height][from_width];
  ULNA_UNROLL
  for (Size x = 0; x < from_width; ++x) {
    Vector column[from_height];
    Vector transformed[height];
    ULNA_UNROLL
    for (Size y = 0; y < from_height; ++y) column[y] = read(y, x);
    down(column, transformed);
    ULNA_UNROLL
    for (Size y = 0; y < height; ++y) half_done[y][x] = transformed[y];
  }
  ULNA_UNROLL
  for (Size y = 0; y < height; ++y) {
    Vector transformed[width];
    across(half_done[y], transformed);
    write(y, transformed);
  }
}

/// A `write` that stores one value in each plane.
ULNA_INLINE auto into_planes(char*& plane, Size stride) {
  return [&plane, stride](Size, const auto& row) {
    ULNA_UNROLL
    for (const auto value : row) {
      store(plane, value);
      hide(plane += stride);
    }
  };
}

template <typename Y, typename X, typename Vector>
[[gnu::flatten]] void transform_filters(const WinogradFilterArgs& shared) {
  const WinogradFilterArgs args = shared;
  for (Size offset = 0; offset < args.size; offset += vector_size) {
    char* plane = at(args.planes.data, offset);
    in_two_dimensions(
        Y::template filter<Vector>, X::template filter<Vector>,
        [&](Size y, Size x) { return load<Vector>(at(args.taps, (y * X::taps + x) * args.size + offset)); },
        into_planes(plane, args.planes.stride));
  }
}

/// Steps through the tiles along one axis. Each has `pixels` pixels, and `outputs` of them are its own.
template <Size outputs, Size pixels>
class Cursor {
 public:
  ULNA_INLINE Cursor(const TiledAxis& axis, Size tile)
      : axis_(axis), phase_(tile % axis.dilation), origin_(axis.start + (tile - phase_) * outputs + phase_) {}

  ULNA_INLINE void advance() {
    ++origin_;
    if (++phase_ < axis_.dilation) return;
    phase_ = 0;
    origin_ += (outputs - 1) * axis_.dilation;
  }

  ULNA_INLINE Size origin() const { return origin_; }
  /// Which of the tile's pixels lie on the image.
  ULNA_INLINE Size first() const { return pixels_before(0); }
  ULNA_INLINE Size end() const { return pixels_before(axis_.size); }

 private:
  ULNA_INLINE Size pixels_before(Size place) const {
    const Size distance = place - origin_;
    return distance <= 0                              ? 0
           : distance > (pixels - 1) * axis_.dilation ? pixels
                                                      : (distance - 1) / axis_.dilation + 1;
  }

  TiledAxis axis_;
  Size phase_;
  Size origin_;
};

/// Where a tile's pixels are, and which of them lie on the image.
struct Window {
  Size corner;
  Size row_step;
  Size pixel_step;
  Size first_y;
  Size end_y;
  Size first_x;
  Size end_x;
};

/// The hardware does not foresee a walk along several rows at once, and a large image comes from memory. This
/// asks for the pixels of a later tile, from its `first` column on.
template <Size height, Size width>
ULNA_INLINE void prefetch_ahead(const char* corner, const Window& window, Size first = 0) {
  constexpr Size tiles_ahead = 2;
  const char* row = corner + (tiles_ahead * width + first) * window.pixel_step;
  ULNA_UNROLL
  for (Size y = 0; y < height; ++y) {
    ULNA_UNROLL
    for (Size x = 0; x < width; ++x) __builtin_prefetch(row + x * window.pixel_step, 0, 2);
    hide(row += window.row_step);
  }
}

/// Calls `visit(tile, planes, window, channel, channels)` for each `at_once` channels of each tile.
template <typename Down, typename Across, Size at_once>
ULNA_INLINE void for_each_tile(const WinogradArgs& args, const auto& visit) {
  Size column = args.first_tile % args.tiles_per_row;
  Down y(args.y, args.first_tile / args.tiles_per_row);
  Across x(args.x, column);
  for (Size i = 0; i < args.tiles; ++i) {
    const Window window{y.origin() * args.image.stride + x.origin() * args.pixel_stride,
                        args.y.dilation * args.image.stride,
                        args.x.dilation * args.pixel_stride,
                        y.first(),
                        y.end(),
                        x.first(),
                        x.end()};
    char* planes = at(args.planes.data, i * args.planes.stride);
    for (Size channel = 0; channel < args.channels; channel += at_once, planes += vector_size)
      visit(i, planes, window, channel, smaller(args.channels - channel, at_once));
    x.advance();
    if (++column < args.tiles_per_row) continue;
    column = 0;
    x = Across(args.x, 0);
    y.advance();
  }
}

/// How each kind of image is read and written, a vector of channels at a time.
struct Floats {
  using Input = F32;
  using Sum = F32;
  static constexpr Size element = 4;
  static constexpr bool is_exact = false;

  ULNA_INLINE static F32 read(const WinogradArgs&, const char* pixel, Size channels) {
    return Part(channels * 4).load<F32>(pixel);
  }

  template <int divisor, int count>
  ULNA_INLINE static void write(const WinogradArgs& args, F32 (&row)[count], Size offset,
                                const Window& window, Size channel, Size channels) {
    ULNA_UNROLL
    for (F32& value : row) value = fma(value, splat(1.0F / divisor), load<F32>(at(args.bias, channel * 4)));
    clamp_all(row, args.range);
    const Part part(channels * 4);
    ULNA_UNROLL
    for (Size x = 0; x < count; ++x, offset += window.pixel_step) {
      if (x >= window.end_x) break;
      if (args.residual != nullptr)
        row[x] = clamp(row[x] + part.load<F32>(at(args.residual, offset)), args.residual_range);
      part.store(at(args.image.data, offset), row[x]);
    }
  }
};

struct Integers {
  using Input = U16;
  using Sum = U32;
  [[maybe_unused]] static constexpr Size element = 1;
  [[maybe_unused]] static constexpr bool is_exact = true;

  ULNA_INLINE static U16 read(const WinogradArgs& args, const char* pixel, Size channels) {
    const auto zero_point = static_cast<std::uint16_t>(args.byte_range.zero_point);
    if (channels == vector_size / 2) return as<U16>(widen_to_shorts(pixel)) - zero_point;
    const auto bytes = Part(channels).load<Bytes>(pixel);
    return as<U16>(widen_to_shorts(&bytes)) - zero_point;
  }

  /// Modulo 2^32 an odd factor is undone by multiplying by its inverse. A power of two costs as many of the
  /// top bits, so the sums' range must fit in the rest.
  template <int divisor, int count>
  ULNA_INLINE static void write(const WinogradArgs& args, U32 (&row)[count], Size offset,
                                const Window& window, Size channel, Size channels) {
    constexpr int shift = __builtin_ctz(divisor);
    constexpr std::uint32_t inverse = divisor >> shift == 9   ? 0x38e38e39
                                      : divisor >> shift == 3 ? 0xaaaaaaab
                                                              : 1;
    static_assert(inverse * (divisor >> shift) == 1);
    const auto least = load<U32>(args.least_sums + channel);
    const U32 start = least + load<U32>(at(args.bias, channel * 4));
    const Requantizer requantizer(args.byte_range);
    I32 steps[4] = {};
    ULNA_UNROLL
    for (Size x = 0; x < count; ++x) {
      const U32 sum = start + ((row[x] * inverse - (least << shift)) >> shift);
      steps[x] = requantizer.steps(as<I32>(sum), load<F32>(args.multipliers + channel));
    }
    const Bytes bytes = requantizer.finish(steps);
    ULNA_UNROLL
    for (int x = 0; x < count; ++x) {
      if (x < window.end_x)
        store_quarter(at(args.image.data, offset + x * window.pixel_step), bytes, x, Part(channels));
    }
  }
};

template <typename Y, typename X, typename Kind>
[[gnu::flatten]] void transform_inputs(const WinogradArgs& shared) {
  using Vector = typename Kind::Input;
  constexpr Size at_once = vector_size / sizeof(Vector{}[0]);
  const WinogradArgs args = shared;
  for_each_tile<Cursor<Y::outputs, Y::points>, Cursor<X::outputs, X::points>, at_once>(
      args, [&](Size, char* planes, const Window& window, Size channel, Size channels) {
        const auto transform = [&](const auto& read) {
          in_two_dimensions(Y::template input<Vector>, X::template input<Vector>, read,
                            into_planes(planes, args.plane_stride));
        };
        const char* corner = at(args.image.data, window.corner + channel * Kind::element);
        if (channel * Kind::element % cache_line == 0)
          prefetch_ahead<Y::points, X::outputs>(corner, window, X::taps - 1);
        const auto read = [&](Size y, Size x, Size count) {
          return Kind::read(args, corner + y * window.row_step + x * window.pixel_step, count);
        };
        if (window.end_y - window.first_y == Y::points && window.end_x - window.first_x == X::points) {
          if (channels == at_once) return transform([&](Size y, Size x) { return read(y, x, at_once); });
          if (has_masks) return transform([&](Size y, Size x) { return read(y, x, channels); });
        }
        Vector padded[Y::points][X::points];
        ULNA_UNROLL
        for (Size i = 0; i < Y::points * X::points; ++i) padded[i / X::points][i % X::points] = Vector{};
        for (Size y = window.first_y; y < window.end_y; ++y) {
          for (Size x = window.first_x; x < window.end_x; ++x) padded[y][x] = read(y, x, channels);
        }
        transform([&](Size y, Size x) { return padded[y][x]; });
      });
}

/// Whether an extreme input may have reached outputs whose windows do not hold it. The transforms mix all of
/// a tile's inputs, and count on them to cancel again. A NaN or an infinity does not, and a no-data value
/// such as -9999 leaves a rounding error that dwarfs its neighbours' results.
template <int divisor, int height, int width>
ULNA_INLINE bool is_spoiled(const F32 (&sums)[height][width], const Window& window, Size channels) {
  // The rounding error is a few units in the last place of the tile's largest sum. Below this size it is
  // negligible.
  constexpr float ordinary = 64.0F * divisor;
  // Above that size it matters only beside a sum that is this many times smaller.
  constexpr float widest_ratio = 1024;
  constexpr float near_overflow = 0x1p100F;
  // Between them, the windows of the corners hold every input of the tile.
  const auto ends = [](const F32(&row)[width]) { return absolute(row[0]) + absolute(row[width - 1]); };
  const float size = sum_of_lanes(ends(sums[0]) + ends(sums[height - 1]))[0];
  if (size <= ordinary * static_cast<float>(channels)) return false;
  F32 least = splat(infinity);
  for (Size y = 0; y < window.end_y; ++y) {
    for (Size x = 0; x < window.end_x; ++x) least = at_most(least, absolute(sums[y][x]));
  }
  return !(size < near_overflow && size <= widest_ratio * sum_of_lanes(least)[0]);
}

template <typename Y, typename X, typename Kind>
[[gnu::flatten]] void transform_outputs(const WinogradArgs& shared) {
  using Sum = typename Kind::Sum;
  constexpr int divisor = Y::divisor * X::divisor;
  const WinogradArgs args = shared;
  for_each_tile<Cursor<Y::outputs, Y::outputs>, Cursor<X::outputs, X::outputs>, lanes>(
      args, [&](Size tile, const char* planes, const Window& window, Size channel, Size channels) {
        if (const Size offset = channel * Kind::element; offset % cache_line == 0) {
          prefetch_ahead<Y::outputs, X::outputs>(at(args.image.data, window.corner + offset), window);
          if (args.residual != nullptr)
            prefetch_ahead<Y::outputs, X::outputs>(at(args.residual, window.corner + offset), window);
        }
        [[maybe_unused]] Sum sums[Y::outputs][X::outputs];
        in_two_dimensions(
            Y::template output<Sum>, X::template output<Sum>,
            [&](Size y, Size x) { return load<Sum>(planes + (y * X::points + x) * args.plane_stride); },
            [&](Size y, Sum(&row)[X::outputs]) {
              if constexpr (!Kind::is_exact) __builtin_memcpy(sums[y], row, sizeof row);
              if (y >= window.end_y) return;
              const Size offset = window.corner + y * window.row_step + channel * Kind::element;
              Kind::template write<divisor>(args, row, offset, window, channel, channels);
            });
        if constexpr (!Kind::is_exact) {
          if (is_spoiled<divisor>(sums, window, channels)) args.spoiled[tile] = true;
        }
      });
}

template <int form, typename Kind>
void install_form(WinogradKernels (&kernels)[winograd_form_count], const char* name) {
  using Y = Transform<winograd_forms[form].height>;
  using X = Transform<winograd_forms[form].width>;
  install<transform_filters<Y, X, typename Kind::Input>>(kernels[form].filter, name);
  install<transform_inputs<Y, X, Kind>>(kernels[form].input, name);
  install<transform_outputs<Y, X, Kind>>(kernels[form].output, name);
}

}  // namespace

void install_winograd(Kernels& kernels) {
  install_form<0, Floats>(kernels.winograd_floats, "winograd F(2,3) f32");
  install_form<1, Floats>(kernels.winograd_floats, "winograd F(4,3) f32");
  install_form<2, Floats>(kernels.winograd_floats, "1-D winograd f32");
  install_form<3, Floats>(kernels.winograd_floats, "1-D winograd f32");
  // Winograd's algorithm needs pairs. The forms that about halve the products repay that only if plain
  // products need them too, and F(4,3) if they are half as quick as quads, which on Arm they are not.
  if constexpr (!has_quad_dot) {
    install_form<0, Integers>(kernels.winograd_bytes, "winograd F(2,3) i16");
    install_form<2, Integers>(kernels.winograd_bytes, "1-D winograd i16");
    install_form<3, Integers>(kernels.winograd_bytes, "1-D winograd i16");
  }
  if constexpr (!has_quad_dot || has_pair_dot)
    install_form<1, Integers>(kernels.winograd_bytes, "winograd F(4,3) i16");
}

}  // namespace ulna::cpu::ULNA_ISA
