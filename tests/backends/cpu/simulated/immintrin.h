// Stands in for the compiler's header, so that the kernels of any x86 instruction set build for a CPU that
// has only SSE2. SIMDe has most of the intrinsics. Those that its release 0.7.4 lacks follow Intel's manual.
#pragma once
#pragma GCC system_header

#define SIMDE_NO_NATIVE
#define SIMDE_NO_INLINE
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#include <simde/x86/f16c.h>
#include <simde/x86/fma.h>

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "core/half.h"

// The kernels choose their code by these. They come after SIMDe, which would take them for real.
#define __AVX__ 1
#define __AVX2__ 1
#define __FMA__ 1
#define __F16C__ 1
#if ULNA_SIMULATED_BITS == 512
#define __AVX512F__ 1
#endif
#if ULNA_SIMULATED_VNNI && ULNA_SIMULATED_BITS == 512
#define __AVX512VNNI__ 1
#elif ULNA_SIMULATED_VNNI
#define __AVXVNNI__ 1
#endif

namespace ulna::testing::simulated {

/// Makes each element of a vector from the same element of `x`.
template <typename Result, typename To, typename From>
Result convert(const auto& x, const auto& function) {
  From from[sizeof(Result) / sizeof(To)];
  To to[sizeof(Result) / sizeof(To)];
  std::memcpy(from, &x, sizeof from);
  for (std::size_t i = 0; i < sizeof(Result) / sizeof(To); ++i) to[i] = function(from[i], i);
  return std::bit_cast<Result>(to);
}

template <typename To, typename From>
__m512i extend(const auto& x) {
  return convert<__m512i, To, From>(x, [](From element, std::size_t) { return element; });
}

/// It touches no byte that the mask leaves out, since that may lie on a guard page.
inline void copy_masked(void* to, const void* from, std::uint64_t mask) {
  for (int i = 0; mask != 0; ++i, mask >>= 1) {
    if ((mask & 1) != 0) static_cast<char*>(to)[i] = static_cast<const char*>(from)[i];
  }
}

template <typename Vector>
Vector load_masked(std::uint64_t mask, const void* address) {
  Vector vector{};
  copy_masked(&vector, address, mask);
  return vector;
}

inline void store_masked(void* address, std::uint64_t mask, const auto& vector) {
  copy_masked(address, &vector, mask);
}

inline std::uint64_t low_bits(std::uint64_t x, unsigned count) {
  count &= 0xff;
  return count < 64 ? x & ((std::uint64_t{1} << count) - 1) : x;
}

/// A float that is out of range, or NaN, gives the least integer.
template <typename Result>
Result round_floats(const auto& x) {
  return convert<Result, std::int32_t, float>(x, [](float real, std::size_t) {
    return std::abs(real) < 0x1p31F ? static_cast<std::int32_t>(std::nearbyint(real)) : INT32_MIN;
  });
}

/// SIMDe rounds the product first.
template <typename Floats>
Floats fuse(Floats a, Floats b, Floats c) {
  for (std::size_t i = 0; i < sizeof a / sizeof a[0]; ++i) c[i] = std::fma(a[i], b[i], c[i]);
  return c;
}

template <typename Result>
Result widen_halves(const auto& x) {
  return convert<Result, float, std::uint16_t>(
      x, [](std::uint16_t half, std::size_t) { return from_f16(half); });
}

template <typename Result>
Result narrow_floats(std::uint16_t mask, const auto& x) {
  return convert<Result, std::uint16_t, float>(
      x, [&](float real, std::size_t i) { return (mask >> i & 1) != 0 ? to_f16(real) : 0; });
}

}  // namespace ulna::testing::simulated

#undef _mm256_cvtps_epi32
#undef _mm256_fmadd_ps
#undef _mm256_maskload_ps
#undef _mm512_fmadd_ps
#define __mmask16 simde__mmask16
#define __mmask64 simde__mmask64
#define _bzhi_u64 ::ulna::testing::simulated::low_bits
#define _mm_maskz_loadu_epi8 ::ulna::testing::simulated::load_masked<__m128i>
#define _mm_mask_storeu_epi8 ::ulna::testing::simulated::store_masked
#define _mm256_cvtps_epi32 ::ulna::testing::simulated::round_floats<__m256i>
#define _mm256_fmadd_ps ::ulna::testing::simulated::fuse
#define _mm256_maskload_ps(address, mask) \
  ::ulna::testing::simulated::load_masked<__m256>(static_cast<unsigned>(_mm256_movemask_epi8(mask)), address)
#define _mm512_cvtepu8_epi16 ::ulna::testing::simulated::extend<std::uint16_t, std::uint8_t>
#define _mm512_cvtepu8_epi32 ::ulna::testing::simulated::extend<std::uint32_t, std::uint8_t>
#define _mm512_cvtepu16_epi32 ::ulna::testing::simulated::extend<std::uint32_t, std::uint16_t>
#define _mm512_cvtph_ps ::ulna::testing::simulated::widen_halves<__m512>
#define _mm512_cvtps_epi32 ::ulna::testing::simulated::round_floats<__m512i>
#define _mm512_fmadd_ps ::ulna::testing::simulated::fuse
#define _mm512_mask_srli_epi16(other, mask, x, count) \
  _mm512_mask_blend_epi16(mask, other, _mm512_srli_epi16(x, count))
#define _mm512_mask_storeu_epi8 ::ulna::testing::simulated::store_masked
#define _mm512_maskz_cvtps_ph(mask, x, rounding) ::ulna::testing::simulated::narrow_floats<__m256i>(mask, x)
#define _mm512_maskz_loadu_epi8 ::ulna::testing::simulated::load_masked<__m512i>
