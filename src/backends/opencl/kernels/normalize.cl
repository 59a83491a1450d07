// Layer norm and RMS norm of each line. The variance is taken about the mean, in a pass of its own, so that a
// large mean does not swamp it.

KERNEL normalize_lines(PARAMETERS) {
  float mean = 0;
#if CENTRE
  DECLARE_SCRATCH(float, sums);
  ALONG_LINE(i, index) mean += read_x(index, 1);
  COMBINE_PARTS(sums, mean, PLUS);
  mean /= EXTENT;
#endif
  DECLARE_SCRATCH(float, square_sums);
  float squares = 0;
  ALONG_LINE(i, index) {
    const float x = read_x(index, 1) - mean;
    squares = fma(x, x, squares);
  }
  COMBINE_PARTS(square_sums, squares, PLUS);
  const float factor = rsqrt(squares / EXTENT + EPSILON);
  ALONG_LINE(i, index) {
    float y = (read_x(index, 1) - mean) * factor;
#if HAS_SCALE
    y *= read_scale(i, 1);
#endif
#if HAS_BIAS
    y += read_bias(i, 1);
#endif
    write_y(index, y, 1);
  }
}
