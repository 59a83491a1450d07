// Layer norm and RMS norm of each line. The variance is taken about the mean, in a pass of its own, so that a
// large mean does not swamp it.

KERNEL normalize_lines(PARAMETERS) {
  float mean = 0;
#if CENTRE
  DECLARE_SCRATCH(float, scratch_for_sums);
  VECTOR(float) sums = 0;
  ALONG_LINE(i, index) sums += read_x(index * WIDTH, WIDTH);
  mean = LANE_SUM(WIDTH, sums);
  COMBINE_PARTS(scratch_for_sums, mean, PLUS);
  mean /= EXTENT * WIDTH;
#endif
  DECLARE_SCRATCH(float, scratch_for_squares);
  VECTOR(float) squares = 0;
  ALONG_LINE(i, index) {
    const VECTOR(float) x = read_x(index * WIDTH, WIDTH) - mean;
    squares = fma(x, x, squares);
  }
  float square_sum = LANE_SUM(WIDTH, squares);
  COMBINE_PARTS(scratch_for_squares, square_sum, PLUS);
  const float factor = rsqrt(square_sum / (EXTENT * WIDTH) + EPSILON);
  ALONG_LINE(i, index) {
    VECTOR(float) y = (read_x(index * WIDTH, WIDTH) - mean) * factor;
#if HAS_SCALE
    y *= read_scale(i * WIDTH, WIDTH);
#endif
#if HAS_BIAS
    y += read_bias(i * WIDTH, WIDTH);
#endif
    write_y(index * WIDTH, y, WIDTH);
  }
}
