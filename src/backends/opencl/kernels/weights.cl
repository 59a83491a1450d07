// The right side of a product, whose matrices are W_BATCH apart and their rows W_STRIDE. Columns past the
// end repeat the first.

INLINE VECTOR(OPERAND) weights(PARAMETERS, uint matrix, uint k, uint column) {
  column = column < COLUMNS ? column : 0;
  if (k >= OPERAND_DEPTH) return 0;
#ifdef BLOCK_SIZE
  // A word holds the codes of four rows, and the compiler loads it once for them all.
  const int4 codes = read_codes(k / 4 * W_STRIDE + column, 4) >> (int)(k % 4 * BITS) & ((1 << BITS) - 1);
  const uint block = k / BLOCK_SIZE * W_STRIDE + column;
  return (convert_float4(codes) - read_zero_points(block, 4)) * read_scales(block, 4);
#else
  return read_w(matrix * W_BATCH + k * W_STRIDE + column, COLUMNS - column);
#endif
}
