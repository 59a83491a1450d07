// Stands once at the top of every program.
//
// Each other file here is a template. Before it the generator puts the upper-case names that it uses, the
// lists PARAMETERS and ARGUMENTS, and accessors that hold the elementwise work fused into the kernel:
//
//   read_NAME(index, count)            WIDTH consecutive elements, of which `count` or more exist
//   write_NAME(index, values, count)   likewise
//
// Quantized elements are read less their zero point, and written as a float count of steps, which the
// accessor rounds and clamps. A size may be a kernel argument, so only flags and tile sizes appear in #if.

// Quantized results must round as the reference does, so kernels ask for fused multiply-adds by name.
#pragma OPENCL FP_CONTRACT OFF

#define JOIN_TOKENS(a, b) a##b
#define JOIN(a, b) JOIN_TOKENS(a, b)
#define VECTOR(type) JOIN(type, WIDTH)
#define CONVERT(type, x) JOIN(convert_, VECTOR(type))(x)
#define DIVIDE_UP(a, b) (((a) + (b) - 1) / (b))
#define KERNEL __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) kernel void
#define INLINE static inline __attribute__((always_inline))

// A vector of one is a scalar.
#define float1 float
#define int1 int
#define long1 long
#define convert_float1 convert_float
#define convert_int1 convert_int
#define convert_long1 convert_long

INLINE float lane_sum1(float x) { return x; }
INLINE float lane_sum4(float4 x) { return x.s0 + x.s1 + (x.s2 + x.s3); }
INLINE float lane_sum8(float8 x) { return lane_sum4(x.lo + x.hi); }
#define LANE_SUM(width, x) JOIN(lane_sum, width)(x)

// These pass NaN on, which min, max and clamp do not.
#define LESSER(a, b) ((b) < (a) || (b) != (b) ? (b) : (a))
#define GREATER(a, b) ((b) > (a) || (b) != (b) ? (b) : (a))

// Some drivers move a vector of halves to or from global memory one at a time, so they travel as whole words.
#define DEFINE_HALVES(width, words)                                \
  INLINE float##width load_halves##width(global const half* from) { \
    const words bits = *(global const words*)from;                 \
    return vloada_half##width(0, (const half*)&bits);              \
  }                                                                \
  INLINE void store_halves##width(float##width x, global half* to) { \
    words bits;                                                    \
    vstorea_half##width##_rte(x, 0, (half*)&bits);                 \
    *(global words*)to = bits;                                     \
  }
DEFINE_HALVES(4, uint2)
DEFINE_HALVES(8, uint4)
#define load_halves1(from) vload_half(0, from)
#define store_halves1(x, to) vstore_half_rte(x, 0, to)

INLINE float round_to_half(float x) {
  ushort bits;
  vstore_half_rte(x, 0, (half*)&bits);
  return vload_half(0, (const half*)&bits);
}

/// How many floats x lies above the least that rounds to an infinite half, twice over. It wraps for those below.
INLINE uint half_excess(float x) { return 2 * as_uint(x) - 2 * as_uint(65520.0f); }

// These follow the CPU's formulas, which need only exp2. A GPU has one instruction for exp2, while
// NVIDIA's erfc takes about a hundred and can cost more than the matrix product that it follows.
INLINE float logistic(float x) { return 1.0f / (1.0f + exp2(x * -M_LOG2E_F)); }

/// The polynomial is a fit to the logarithm of the normal distribution's tail.
INLINE float gelu(float x) {
  const float a = fmin(fabs(x), 16.0f);
  const float high = fma(fma(fma(2.38762425e-05f, a, -0.000689436945f), a, 0.00782372502f), a, -0.0530278833f);
  const float tail = exp2(fma(fma(fma(high, a, -0.45904143f), a, -1.15112186f), a, -1.0f));
  return x * (x > 0.0f ? 1.0f - tail : tail);
}

INLINE float softplus(float x) { return fmax(x, 0.0f) + log1p(exp(-fabs(x))); }
INLINE float unit_range(float x) { return x < 0.0f ? 0.0f : x > 1.0f ? 1.0f : x; }

/// x / scale, correctly rounded, as OpenCL's own division need not be. Two of Markstein's corrections do it,
/// given the correctly rounded inverse. NaN gives 0.
INLINE float steps_of(float x, float scale, float inverse) {
  float steps = x * inverse;
  if (!(fabs(steps) < 0x1p24f)) return steps == steps ? steps : 0.0f;
  steps = fma(fma(-scale, steps, x), inverse, steps);
  return fma(fma(-scale, steps, x), inverse, steps);
}

/// a / b, correctly rounded unless it is near the ends of fp32's range. After one correction, the nearest float
/// is the estimate or a neighbour, and their exact remainders tell which.
INLINE float divide_exactly(float a, float b) {
  const float estimate = a / b;
  const float near = fma(fma(-b, estimate, a), 1.0f / b, estimate);
  if (!isnormal(near)) return estimate;
  const float rest = fma(-b, near, a);
  const float other = as_float(as_int(near) + ((rest < 0) == (a < 0) ? 1 : -1));
  return fabs(fma(-b, other, a)) < fabs(rest) ? other : near;
}

/// value / 2^shift, with halves rounded away from zero.
INLINE long shift_down(long value, int shift) {
  return (value + (1L << shift >> 1) - (value < 0 && shift > 0)) >> shift;
}

INLINE long saturate_to(long value, int bits) { return clamp(value, -(1L << (bits - 1)), (1L << (bits - 1)) - 1); }

/// The integer LSTM's multiplication, by a fraction of 31 bits and a power of two.
INLINE long scale_by(long value, int2 multiplier) {
  const long raised = saturate_to(saturate_to(value, 32) * (1L << max(multiplier.y, 0)), 32);
  return shift_down((raised * multiplier.x + (1 << 30)) >> 31, max(-multiplier.y, 0));
}
