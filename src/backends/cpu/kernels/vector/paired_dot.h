// The dot product of byte quads on x86 without VNNI. The byte multiply-add saturates, so both sides are split
// into their even and odd bytes as 16-bit numbers, whose multiply-add is exact.
#pragma once

namespace ulna::cpu::ULNA_ISA {

using I16 = std::int16_t __attribute__((vector_size(vector_size)));
using U16 = std::uint16_t __attribute__((vector_size(vector_size)));

struct Quads {
  I16 even;
  I16 odd;
};

ULNA_INLINE Quads activation_quads(I32 words) {
  return {as<I16>(as<U16>(words) & 0xff), as<I16>(as<U16>(words) >> 8)};
}
ULNA_INLINE Quads weight_quads(I32 words) { return {as<I16>(as<U16>(words) << 8) >> 8, as<I16>(words) >> 8}; }

ULNA_INLINE I32 dot(I32 sum, Quads x, Quads weights) {
  return wrapping_add(sum, multiply_pairs(as<I32>(x.even), as<I32>(weights.even)) +
                               multiply_pairs(as<I32>(x.odd), as<I32>(weights.odd)));
}

}  // namespace ulna::cpu::ULNA_ISA
