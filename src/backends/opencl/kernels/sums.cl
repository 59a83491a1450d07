// How the kernels that sum products add to a sum, and end it.

#ifdef DOT
// W_SHIFT holds four times what the weights lack, where they do not fit a byte once their zero point is taken off.
#ifdef W_SHIFT
#define DOT_WORDS(x, w, sum) DOT(x, W_SHIFT, DOT(x, w, sum))
#else
#define DOT_WORDS DOT
#endif
INLINE int4 dot_lanes(int4 x, int4 w, int4 sum) {
  return (int4)(DOT_WORDS(x.x, w.x, sum.x), DOT_WORDS(x.y, w.y, sum.y), DOT_WORDS(x.z, w.z, sum.z), DOT_WORDS(x.w, w.w, sum.w));
}
#define MULTIPLY_ADD dot_lanes
#elif INTEGERS
#define MULTIPLY_ADD(a, b, sum) ((sum) + CONVERT(SUM, (a) * (b)))
#else
#define MULTIPLY_ADD(a, b, sum) fma(a, b, sum)
#endif

INLINE void finish(PARAMETERS, uint index, uint channel, VECTOR(SUM) sums, uint count) {
#if BYTE_DOTS
  // The terms may wrap, although their sum does not.
  sums = JOIN(as_int, WIDTH)(JOIN(as_uint, WIDTH)(sums) + JOIN(as_uint, WIDTH)((VECTOR(int))(read_offsets(channel, count))));
#endif
#if HAS_BIAS
  sums += CONVERT(SUM, read_bias(channel, count));
#endif
#if HAS_MULTIPLIERS
  write_y(index, CONVERT(float, sums) * read_multipliers(channel, count), count);
#elif INTEGERS
  write_y(index, CONVERT(int, sums), count);
#else
  write_y(index, sums, count);
#endif
}
