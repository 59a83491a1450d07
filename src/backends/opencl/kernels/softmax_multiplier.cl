// What turns the weights of a quantized softmax into steps of its result.

/// The 53 leading bits of a / b, rounded as in a division of doubles, which few GPUs have. The quotient is
/// those times 2 to the power that is added to `exponent`. Both operands are from 1 to 2^62 - 1.
INLINE ulong divide_as_doubles(ulong a, ulong b, int* exponent) {
  const int b_shift = (int)clz(b) - 2;
  const long divisor = b << b_shift;
  const int a_shift = (int)clz(a) - 2 + (a << (clz(a) - 2) < divisor);
  *exponent += b_shift - a_shift - 52;
  // Floats estimate 13 bits at a time. An estimate that is off by one leaves a remainder that the next one mends.
  const float inverse = 0x1p13f / divisor;
  long remainder = a << a_shift;
  long quotient = 0;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const long digit = (int)floor(remainder * inverse + 0.5f);
    remainder = ((ulong)remainder << 13) - (ulong)digit * divisor;
    quotient = (quotient << 13) + digit;
  }
  // The remainder is now within about half of the divisor, on either side of zero.
  if (remainder < 0) remainder += divisor, --quotient;
  return quotient + (2 * remainder > divisor || (2 * remainder == divisor && quotient % 2 == 1));
}

/// 1 / total / the result's scale, with the reference's three roundings.
INLINE float softmax_multiplier(long total) {
  int exponent = -SCALE_EXPONENT;
  const ulong inverse = divide_as_doubles(1, max(total, 1L), &exponent);
  const ulong quotient = divide_as_doubles(inverse, SCALE_DIGITS, &exponent);
  return fmin(ldexp(convert_float_rte(quotient), exponent), 0x1p32f);
}
