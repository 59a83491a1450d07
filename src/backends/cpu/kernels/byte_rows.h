// For kernels that work on rows of bytes in 32-bit lanes.
#pragma once

#include "backends/cpu/kernels/vector.h"

namespace ulna::cpu::ULNA_ISA {

/// Fills a row of bytes from `steps(column, count)`, which gives up to `lanes` of them at a time.
ULNA_INLINE void fill_bytes(char* output, Size columns, const auto& steps, const auto& finish) {
  Size column = 0;
  for (; column + vector_size <= columns; column += vector_size) {
    I32 four[4];
    ULNA_UNROLL
    for (Size i = 0; i < 4; ++i) four[i] = steps(column + i * lanes, Size{lanes});
    store(output + column, finish(four));
  }
  for (; column < columns; column += lanes) {
    const Size count = smaller(columns - column, lanes);
    const I32 one = steps(column, count);
    const I32 four[4] = {one, one, one, one};
    store_quarter(output + column, finish(four), 0, Part(count));
  }
}

ULNA_INLINE I32 widen_some(const char* bytes, Size count) {
  return count == lanes ? widen(bytes) : widen(bytes, Part(count));
}

}  // namespace ulna::cpu::ULNA_ISA
