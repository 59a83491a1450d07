// Copying and transposing.
#include "backends/cpu/kernels/vector.h"

namespace ulna::cpu::ULNA_ISA {
namespace {

/// Zipping the upper half of the rows with the lower, log2(side) times, is a transpose.
template <typename Vector, int side>
ULNA_INLINE void transpose_square(Vector (&rows)[side]) {
  ULNA_UNROLL
  for (int round = 1; round < side; round *= 2) {
    Vector zipped[side];
    ULNA_UNROLL
    for (Size i = 0; i < side / 2; ++i) {
      zipped[2 * i] = zip_lanes<0>(rows[i], rows[i + side / 2], indices<side>());
      zipped[2 * i + 1] = zip_lanes<1>(rows[i], rows[i + side / 2], indices<side>());
    }
    ULNA_UNROLL
    for (Size i = 0; i < side; ++i) rows[i] = zipped[i];
  }
}

/// How many of these rows lie far enough from the end for a whole vector to be accessed. Only
/// rows that touch each other have any, since whatever lies between rows is not the kernel's.
ULNA_INLINE Size rows_with_room(Size rows, Size stride, Size size) {
  if (size >= vector_size) return rows;
  return stride == size ? rows + 1 - (vector_size + size - 1) / size : 0;
}

/// Vector `part` of the transpose of `count` vectors, which are planes, or with `to_planes` are pixels of
/// that many elements. The vectors up to `next` have been merged into `merged`.
template <bool to_planes, int part, int next, typename Vector, int count, int... i>
ULNA_INLINE Vector regrouped(Vector merged, const Vector (&vectors)[count], Indices<i...> all) {
  constexpr int side = sizeof...(i);
  constexpr auto choice = [](int lane) {
    const int place = part * side + lane;
    const int source = to_planes ? lane * count + part : place % count * side + place / count;
    return source / side == next ? side + source % side : next == 1 ? source % side : lane;
  };
  merged = __builtin_shufflevector(merged, vectors[next], choice(i)...);
  if constexpr (next + 1 < count) merged = regrouped<to_planes, part, next + 1>(merged, vectors, all);
  return merged;
}

template <typename Vector, bool to_planes, int... part>
ULNA_INLINE void regroup_pixels(const TransposeArgs& args, Size pixels, Indices<part...>) {
  constexpr Size element = sizeof(Vector{}[0]);
  constexpr int side = sizeof(Vector) / element;
  constexpr Size count = sizeof...(part);
  for (Size done = 0; done < pixels; done += side) {
    const Size first = smaller(done, pixels - side) * element;
    const auto offset = [&](bool of_planes, Size stride, Size index) {
      return of_planes ? first + index * stride : first * count + index * Size{sizeof(Vector)};
    };
    const Vector vectors[] = {
        load<Vector>(at(args.input.data, offset(!to_planes, args.input.stride, part)))...};
    (store(at(args.output.data, offset(to_planes, args.output.stride, part)),
           regrouped<to_planes, part, 1>(vectors[0], vectors, indices<side>())),
     ...);
  }
}

/// Between planes and dense pixels of 2 to 4 elements, such as a colour picture's. A square would be mostly
/// empty.
template <typename Vector, int count = 4>
ULNA_INLINE bool try_regrouping_pixels(const TransposeArgs& args) {
  constexpr Size element = sizeof(Vector{}[0]);
  const auto suits = [](Size channels, Size pitch, Size pixels) {
    return channels == count && pitch == count * element && pixels * element >= Size{sizeof(Vector)};
  };
  if (suits(args.rows, args.output.stride, args.columns)) {
    regroup_pixels<Vector, false>(args, args.columns, indices<count>());
  } else if (suits(args.columns, args.input.stride, args.rows)) {
    regroup_pixels<Vector, true>(args, args.rows, indices<count>());
  } else if constexpr (count > 2) {
    return try_regrouping_pixels<Vector, count - 1>(args);
  } else {
    return false;
  }
  return true;
}

[[gnu::flatten]] void transpose_words(const TransposeArgs& shared) {
  const TransposeArgs args = shared;
  if (try_regrouping_pixels<F32>(args)) return;
  // What a whole store leaves past a short row is overwritten by the next.
  const Size whole_loads = rows_with_room(args.rows, args.input.stride, args.columns * 4);
  const Size whole_stores = rows_with_room(args.columns, args.output.stride, args.rows * 4);
  const Size rows = smaller(args.rows, lanes);
  const Size columns = smaller(args.columns, lanes);
  // The last squares overlap those before them.
  const auto transpose_at = [&](Size row, Size column) {
    row = smaller(row, args.rows - rows);
    column = smaller(column, args.columns - columns);
    F32 square[lanes];
    const auto read = [&](auto part) {
      const char* input = at(args.input.data, row * args.input.stride + column * 4);
      ULNA_UNROLL
      for (Size i = 0; i < lanes; ++i, input += args.input.stride)
        square[i] = i < rows ? part.template load<F32>(input) : F32{};
    };
    const auto write = [&](auto part) {
      char* output = at(args.output.data, column * args.output.stride + row * 4);
      ULNA_UNROLL
      for (Size i = 0; i < lanes; ++i, output += args.output.stride) {
        if (i < columns) part.store(output, square[i]);
      }
    };
    row + rows <= whole_loads ? read(Whole{}) : read(Part(columns * 4));
    transpose_square(square);
    column + columns <= whole_stores ? write(Whole{}) : write(Part(rows * 4));
  };
  // Blocks of a cache line each way, so that no line is fetched twice.
  constexpr Size side = 16;
  // A tall matrix goes in bands, so that its rows come from memory once and in order.
  const Size band = args.columns <= 256 ? 128 : args.rows;
  for (Size top = 0; top < args.rows; top += band) {
    for (Size left = 0; left < args.columns; left += side) {
      for (Size row = top; row < smaller(top + band, args.rows); row += lanes) {
        for (Size column = left; column < smaller(left + side, args.columns); column += lanes)
          transpose_at(row, column);
      }
    }
  }
}

// A row of each of these squares is 16 bytes, within which every instruction set zips in one step.
using SquareOfBytes = std::uint8_t __attribute__((vector_size(16)));
using SquareOfShorts = std::uint16_t __attribute__((vector_size(16)));

template <typename Vector>
[[gnu::flatten]] void transpose_narrow(const TransposeArgs& shared) {
  const TransposeArgs args = shared;
  constexpr Size element = sizeof(Vector{}[0]);
  constexpr Size side = 16 / element;
  const auto input = [&](Size row, Size column) {
    return at(args.input.data, row * args.input.stride + column * element);
  };
  const auto output = [&](Size row, Size column) {
    return at(args.output.data, column * args.output.stride + row * element);
  };
  if (args.rows < side || args.columns < side) {
    const auto move = [&](Size row, Size column) {
      __builtin_memcpy(output(row, column), input(row, column), element);
    };
    if (try_regrouping_pixels<Vector>(args)) return;
    // The longer loop goes inside.
    for (Size outer = 0; outer < smaller(args.rows, args.columns); ++outer) {
      for (Size inner = 0; inner < larger(args.rows, args.columns); ++inner)
        args.rows < args.columns ? move(outer, inner) : move(inner, outer);
    }
    return;
  }
  // Blocks are a cache line wide, so that no line is fetched twice. The last squares overlap those before
  // them.
  for (Size left = 0; left < args.columns; left += 4 * side) {
    for (Size top = 0; top < args.rows; top += side) {
      for (Size next = left; next < smaller(left + 4 * side, args.columns); next += side) {
        const Size row = smaller(top, args.rows - side);
        const Size column = smaller(next, args.columns - side);
        Vector square[side];
        ULNA_UNROLL
        for (Size i = 0; i < side; ++i) square[i] = load<Vector>(input(row + i, column));
        transpose_square(square);
        ULNA_UNROLL
        for (Size i = 0; i < side; ++i) store(output(row, column + i), square[i]);
      }
    }
  }
}

/// Rows of `piece` bytes or more but fewer than twice that, as two pieces that may overlap.
template <Size piece>
ULNA_INLINE void copy_short_rows(const UnaryArgs& args) {
  if constexpr (piece > 1) {
    if (args.columns < piece) return copy_short_rows<piece / 2>(args);
  }
  for (Size row = 0; row < args.rows; ++row) {
    const char* input = at(args.input.data, row * args.input.stride);
    char* output = at(args.output.data, row * args.output.stride);
    __builtin_memcpy(output, input, piece);
    __builtin_memcpy(output + args.columns - piece, input + args.columns - piece, piece);
  }
}

void copy(const UnaryArgs& shared) {
  const UnaryArgs args = shared;
  if (args.columns == 0) return;
  if (args.columns < vector_size) return copy_short_rows<vector_size / 2>(args);
  for (Size row = 0; row < args.rows; ++row) {
    const char* input = at(args.input.data, row * args.input.stride);
    char* output = at(args.output.data, row * args.output.stride);
    for_each_vector_again(args.columns, [&](Size offset, auto part) {
      part.store(output + offset, part.template load<Bytes>(input + offset));
    });
  }
}

}  // namespace

void install_movement(Kernels& kernels) {
  install<copy>(kernels.copy, "copy");
  install<transpose_words>(kernels.transpose_words, "transpose");
  install<transpose_narrow<SquareOfShorts>>(kernels.transpose_shorts, "transpose i16");
  install<transpose_narrow<SquareOfBytes>>(kernels.transpose_bytes, "transpose i8");
}

}  // namespace ulna::cpu::ULNA_ISA
