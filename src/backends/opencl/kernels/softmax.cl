// Softmax along each line, or its logarithm.

#if QUANTIZED

KERNEL softmax(PARAMETERS) {
  DECLARE_SCRATCH(int, maxima);
  DECLARE_SCRATCH(long, totals);
  int greatest = INT_MIN;
  ALONG_LINE(i, index) greatest = max(greatest, read_x(index, 1));
  COMBINE_PARTS(maxima, greatest, max);
  long total = 0;
  ALONG_LINE(i, index) total += read_weights(greatest - read_x(index, 1), 1);
  COMBINE_PARTS(totals, total, PLUS);

  // 1 / total / the result's scale, with the reference's three roundings.
  int exponent = -SCALE_EXPONENT;
  const ulong inverse = divide_as_doubles(1, max(total, 1L), &exponent);
  const ulong quotient = divide_as_doubles(inverse, SCALE_DIGITS, &exponent);
  const float multiplier = fmin(ldexp(convert_float_rte(quotient), exponent), 0x1p32f);
  ALONG_LINE(i, index) write_y(index, convert_float(read_weights(greatest - read_x(index, 1), 1)) * multiplier, 1);
}

#else

KERNEL softmax(PARAMETERS) {
  DECLARE_SCRATCH(float, maxima);
  DECLARE_SCRATCH(float, totals);
  float greatest = -INFINITY;
  ALONG_LINE(i, index) greatest = fmax(greatest, BETA * read_x(index, 1));
  COMBINE_PARTS(maxima, greatest, fmax);
  float total = 0;
  ALONG_LINE(i, index) total += exp(BETA * read_x(index, 1) - greatest);
  COMBINE_PARTS(totals, total, PLUS);
  ALONG_LINE(i, index) {
    const float x = BETA * read_x(index, 1) - greatest;
    write_y(index, LOGARITHM ? x - log(total) : exp(x) / total, 1);
  }
}

#endif
