// How the kernels that sum products add to a sum, and end it.

#if INTEGERS
#define MULTIPLY_ADD(a, b, sum) ((sum) + CONVERT(SUM, (a) * (b)))
#else
#define MULTIPLY_ADD(a, b, sum) fma(a, b, sum)
#endif

INLINE void finish(PARAMETERS, uint index, uint channel, VECTOR(SUM) sums, uint count) {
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
