// Softmax of quantized values along each line, from a table of their weights.

KERNEL quantized_softmax(PARAMETERS) {
  DECLARE_SCRATCH(int, maxima);
  DECLARE_SCRATCH(long, totals);
  int greatest = INT_MIN;
  ALONG_LINE(i, index) greatest = max(greatest, read_x(index, 1));
  COMBINE_PARTS(maxima, greatest, max);
  long total = 0;
  ALONG_LINE(i, index) total += read_weights(greatest - read_x(index, 1), 1);
  COMBINE_PARTS(totals, total, PLUS);
  const float multiplier = softmax_multiplier(total);
  ALONG_LINE(i, index) write_y(index, convert_float(read_weights(greatest - read_x(index, 1), 1)) * multiplier, 1);
}
