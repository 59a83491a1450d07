// The instructions of NVIDIA's tensor cores. Only the kernels that have nvidia in their names use them, and
// all the others are portable OpenCL. The assembly is volatile, so that it is never moved to where only some of
// a warp would run it.

/// 16 rows by 8 columns, over a depth of 8 words. A lane gives two words of its upper row, of its lower row and of
/// its column, and holds two sums of each of those rows.
#if BYTE_DOTS
INLINE int4 multiply_add(uint2 upper, uint2 lower, uint2 w, int4 sums) {
  int a = sums.x, b = sums.y, c = sums.z, d = sums.w;
  asm volatile("mma.sync.aligned.m16n8k32.row.col.s32." X_SIGN "8.s8.s32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+r"(a), "+r"(b), "+r"(c), "+r"(d)
      : "r"(upper.x), "r"(lower.x), "r"(upper.y), "r"(lower.y), "r"(w.x), "r"(w.y));
  return (int4)(a, b, c, d);
}
#else
INLINE float4 multiply_add(uint2 upper, uint2 lower, uint2 w, float4 sums) {
  float a = sums.x, b = sums.y, c = sums.z, d = sums.w;
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+f"(a), "+f"(b), "+f"(c), "+f"(d)
      : "r"(upper.x), "r"(lower.x), "r"(upper.y), "r"(lower.y), "r"(w.x), "r"(w.y));
  return (float4)(a, b, c, d);
}
#endif

INLINE uint as_halves(float2 pair) {
  uint bits;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(pair.y), "f"(pair.x));
  return bits;
}

/// The value of the lane whose number differs in these bits.
INLINE float from_lane(float value, int bits) {
  asm volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, 0xffffffff;" : "+f"(value) : "r"(bits));
  return value;
}
