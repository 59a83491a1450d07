// Softmax along each line, or its logarithm.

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
