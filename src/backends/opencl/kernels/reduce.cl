// Combines the elements of each line.

KERNEL reduce(PARAMETERS) {
  DECLARE_SCRATCH(SUM, totals);
  SUM total = IDENTITY;
  ALONG_LINE(i, index) {
    const SUM x = read_x(index, 1);
    total = COMBINE(total, x);
  }
  COMBINE_PARTS(totals, total, COMBINE);
  if (PART != 0 || LINE >= LINES) return;
#if QUANTIZED
  write_y(LINE, convert_float(total) * MULTIPLIER, 1);
#else
  write_y(LINE, (STORED)(MEAN ? total / EXTENT : total), 1);
#endif
}
