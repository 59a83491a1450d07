// The instructions that add products to sums on x86. They are spelled out because with the intrinsics GCC 12
// copies every accumulator on each step, or computes all the products first and spills them.
#pragma once

// ULNA_SET(op, a, b, result) spells `result = a op b`, and ULNA_UPDATE(op, a, b) spells `a = a op b`. Without
// AVX, an instruction always overwrites its first operand.
#ifdef __AVX__
#define ULNA_SET(op, a, b, result) "v" op " " b ", " a ", " result "; "
#define ULNA_UPDATE(op, a, b) ULNA_SET(op, a, b, a)
#else
#define ULNA_SET(op, a, b, result) "movaps " a ", " result "; " ULNA_UPDATE(op, result, b)
#define ULNA_UPDATE(op, a, b) op " " b ", " a "; "
#endif

namespace ulna::cpu::ULNA_ISA {

ULNA_INLINE F32 add_product(F32 sum, F32 x, F32 weight) {
#ifdef __FMA__
  asm volatile("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(x), "v"(weight));
#else
  F32 product;
  asm volatile(ULNA_SET("mulps", "%2", "%3", "%1") ULNA_UPDATE("addps", "%0", "%1")
               : "+v"(sum), "=&v"(product)
               : "v"(x), "v"(weight));
#endif
  return sum;
}

#if defined(__AVX512VNNI__) || defined(__AVXVNNI__)
// The two extensions have the same mnemonics, and the assembler would choose AVX-512's encoding.
#ifdef __AVX512VNNI__
#define ULNA_VNNI
#else
#define ULNA_VNNI "%{vex%} "
#endif
ULNA_INLINE I32 dot(I32 sum, I32 x, I32 weights) {
  asm volatile(ULNA_VNNI "vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(x), "v"(weights));
  return sum;
}
ULNA_INLINE I32 dot_pairs(I32 sum, I32 x, I32 weights) {
  asm volatile(ULNA_VNNI "vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(x), "v"(weights));
  return sum;
}
#ifdef __AVX512VNNI__
/// Not every CPU with VNNI has this one; dispatch.cpp knows which do.
ULNA_INLINE F32 dot_bf16(F32 sum, I32 x, I32 weights) {
  asm volatile("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(x), "v"(weights));
  return sum;
}
#endif
#else
ULNA_INLINE I32 dot(I32 sum, I32 x, I32 weights) {
  I32 products;
  asm volatile(ULNA_SET("pmaddubsw", "%2", "%3", "%1") ULNA_UPDATE("pmaddwd", "%1", "%4")
                   ULNA_UPDATE("paddd", "%0", "%1")
               : "+v"(sum), "=&v"(products)
               : "v"(x), "v"(weights), "v"(splat(0x10001)));
  return sum;
}
ULNA_INLINE I32 dot_pairs(I32 sum, I32 x, I32 weights) {
  I32 products;
  asm volatile(ULNA_SET("pmaddwd", "%2", "%3", "%1") ULNA_UPDATE("paddd", "%0", "%1")
               : "+v"(sum), "=&v"(products)
               : "v"(x), "v"(weights));
  return sum;
}

/// Adds the products of each two bytes to a short, which is an instruction less than `dot` while the sums
/// fit.
ULNA_INLINE I32 dot_in_shorts(I32 shorts, I32 x, I32 weights) {
  I32 products;
  asm volatile(ULNA_SET("pmaddubsw", "%2", "%3", "%1") ULNA_UPDATE("paddw", "%0", "%1")
               : "+v"(shorts), "=&v"(products)
               : "v"(x), "v"(weights));
  return shorts;
}
ULNA_INLINE I32 add_shorts(I32 shorts) {
  asm(ULNA_UPDATE("pmaddwd", "%0", "%1") : "+v"(shorts) : "v"(splat(0x10001)));
  return shorts;
}
#endif

}  // namespace ulna::cpu::ULNA_ISA
