// Changes of element type, over rows.
#include "backends/cpu/kernels/byte_rows.h"
#include "backends/cpu/kernels/halves.h"
#include "backends/cpu/kernels/math.h"
#include "backends/cpu/kernels/reduce_row.h"

namespace ulna::cpu::ULNA_ISA {
namespace {

/// Quantizes one row by `to_steps`, which gives real steps from the zero point.
ULNA_INLINE void quantize_row(const char* input, char* output, Size columns, const ByteRange& range,
                              const auto& to_steps) {
  const Requantizer requantizer(range);
  fill_bytes(
      output, columns,
      [&](Size column, Size count) {
        const F32 steps = to_steps(Part(count * 4).load<F32>(input + column * 4));
        return requantizer.steps(is_nan(steps) ? F32{} : steps);
      },
      [&](const I32(&four)[4]) { return requantizer.finish(four); });
}

[[gnu::flatten]] void quantize(const UnaryArgs& args) {
  for (Size row = 0; row < args.rows; ++row) {
    quantize_row(at(args.input.data, row * args.input.stride), at(args.output.data, row * args.output.stride),
                 args.columns, args.range, [scale = args.alpha](F32 x) { return x / scale; });
  }
}

/// Gives each row the scale and zero point that just span its values and zero. A row that is not finite gets
/// a scale that is not either, so that the fault reaches the result.
[[gnu::flatten]] void quantize_rows(const RowArgs& shared) {
  const RowArgs args = shared;
  constexpr std::int32_t lowest = signed_bytes ? -128 : 0;
  for_each_row_block(args, [&](Size first, Size count) {
    const auto input = [&](Size i) { return at(args.input.data, (first + i) * args.input.stride); };
    float belows[lanes] = {};
    float spans[lanes] = {};
    for (Size i = 0; i < count; ++i) {
      F32 least{};
      F32 greatest{};
      F32 faults{};
      for_each_vector(args.columns * 4, [&](Size offset, auto part) {
        const auto x = part.template load<F32>(input(i) + offset);
        least = at_most(least, x);
        greatest = at_least(greatest, x);
        faults += x * 0.0F;
      });
      // The bits of floats that are not negative are in the same order as their values, with NaN last.
      const auto greater = [](F32 a, F32 b) { return as<U32>(a) > as<U32>(b) ? a : b; };
      belows[i] = across_lanes(absolute(least), greater, indices<lanes>())[0];
      spans[i] = across_lanes(absolute(greatest + faults), greater, indices<lanes>())[0] + belows[i];
    }
    const auto span = load<F32>(spans);
    const F32 inverse = ((span > 0x1p-100F) & (span < infinity)) ? 255.0F / span : F32{};
    const I32 zero_point = lowest + (inverse > 0.0F ? round_to_int(load<F32>(belows) * inverse) : I32{});
    Part(count * 4).store(args.row_scales + first, span / 255.0F);
    Part(count * 4).store(args.row_zero_points + first, zero_point);
    for (Size i = 0; i < count; ++i) {
      quantize_row(input(i), at(args.output.data, (first + i) * args.output.stride), args.columns,
                   {zero_point[i], lowest, lowest + 255},
                   [factor = inverse[i]](F32 x) { return x * factor; });
    }
  });
}

void dequantize(const UnaryArgs& shared) {
  const UnaryArgs args = shared;
  for (Size row = 0; row < args.rows; ++row) {
    for (Size column = 0; column < args.columns; column += lanes) {
      const Size count = smaller(args.columns - column, lanes);
      const I32 stored = widen_some(at(args.input.data, row * args.input.stride + column), count);
      Part(count * 4).store(at(args.output.data, row * args.output.stride + column * 4),
                            to_float(stored - args.range.zero_point) * args.alpha);
    }
  }
}

void widen_f16(const UnaryArgs& shared) {
  const UnaryArgs args = shared;
  for (Size row = 0; row < args.rows; ++row) {
    const char* input = at(args.input.data, row * args.input.stride);
    char* output = at(args.output.data, row * args.output.stride);
    for_each_vector(args.columns * 4, [&](Size offset, auto part) {
      const Size count = __is_same(decltype(part), Whole) ? lanes : args.columns - offset / 4;
      part.store(output + offset, from_f16(load_shorts(input + offset / 2, count)));
    });
  }
}

[[gnu::flatten, maybe_unused]] void widen_bytes(const UnaryArgs& shared) {
  constexpr Size at_once = vector_size / 2;
  const UnaryArgs args = shared;
  const auto zero_point = static_cast<std::int16_t>(args.range.zero_point);
  for (Size row = 0; row < args.rows; ++row) {
    const char* input = at(args.input.data, row * args.input.stride);
    char* output = at(args.output.data, row * args.output.stride);
    if (args.columns < at_once) {
      const auto bytes = Part(args.columns).load<Bytes>(input);
      Part(args.columns * 2).store(output, widen_to_shorts(&bytes) - zero_point);
      continue;
    }
    const auto widen_from = [&](Size column) {
      store(output + column * 2, widen_to_shorts(input + column) - zero_point);
    };
    _Pragma("GCC unroll 2") for (Size column = 0; column + at_once < args.columns; column += at_once)
        widen_from(column);
    widen_from(args.columns - at_once);
  }
}

ULNA_INLINE void narrow_floats(const UnaryArgs& shared, const auto& to_shorts) {
  const UnaryArgs args = shared;
  for (Size row = 0; row < args.rows; ++row) {
    const char* input = at(args.input.data, row * args.input.stride);
    char* output = at(args.output.data, row * args.output.stride);
    for_each_vector(args.columns * 4, [&](Size offset, auto part) {
      store_shorts(output + offset / 2, __is_same(decltype(part), Whole) ? lanes : args.columns - offset / 4,
                   to_shorts(part.template load<F32>(input + offset)));
    });
  }
}

[[gnu::flatten]] void narrow_to_bf16(const UnaryArgs& args) {
  narrow_floats(args, [](F32 x) {
    const auto bits = as<U32>(x);
    const U32 rounded = is_nan(x) ? bits | 0x400000U : bits + 0x7fffU + (bits >> 16 & 1);
    return __builtin_convertvector(rounded >> 16, LaneShorts);
  });
}

[[gnu::flatten]] void narrow_to_f16(const UnaryArgs& args) {
  narrow_floats(args, [](F32 x) { return to_f16(x); });
}

using F64 = double __attribute__((vector_size(vector_size)));
using HalfF32 = float __attribute__((vector_size(vector_size / 2)));
using HalfI32 = std::int32_t __attribute__((vector_size(vector_size / 2)));

template <int... i>
ULNA_INLINE F64 load_as_doubles(const void* address, Indices<i...>) {
  const auto words = load<HalfI32>(address);
  return F64{static_cast<double>(words[i])...};
}

template <int... i>
ULNA_INLINE F32 join(HalfF32 low, HalfF32 high, Indices<i...>) {
  return __builtin_shufflevector(low, high, i...);
}

/// Doubles hold the totals exactly, and round to the same floats as 64-bit integers would.
[[gnu::flatten]] void requantize_wide_sums(const WideSumArgs& shared) {
  const WideSumArgs args = shared;
  for (Size row = 0; row < args.rows; ++row) {
    for (Size column = 0; column < args.columns; column += lanes) {
      const char* sums = at(args.sums.data, row * args.sums.stride + column * 4);
      const auto half = [&](Size first) {
        auto total = load<F64>(args.bias + column + first);
        for (Size plane = 0; plane < args.planes; ++plane)
          total += load_as_doubles(sums + plane * args.plane_stride + first * 4, indices<lanes / 2>());
        return __builtin_convertvector(total, HalfF32);
      };
      store_shorts(at(args.output.data, row * args.output.stride + column * 2),
                   smaller(args.columns - column, lanes),
                   join(half(0), half(lanes / 2), indices<lanes>()) * load<F32>(args.multipliers + column),
                   args.range);
    }
  }
}

}  // namespace

void install_conversions(Kernels& kernels) {
  install<quantize>(kernels.quantize, "quantize");
  install<quantize_rows>(kernels.quantize_rows, "quantize rows");
  install<dequantize>(kernels.dequantize, "dequantize");
  if constexpr (!has_quad_dot) install<widen_bytes>(kernels.widen_bytes, "widen i8");
  install<widen_f16>(kernels.widen_f16, "widen f16");
  install<narrow_to_f16>(kernels.narrow_to_f16, "narrow to f16");
  install<narrow_to_bf16>(kernels.narrow_to_bf16, "narrow to bf16");
  install<requantize_wide_sums>(kernels.requantize_wide_sums, "requantize i64");
}

}  // namespace ulna::cpu::ULNA_ISA
