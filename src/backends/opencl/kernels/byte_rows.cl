// The rows of a product, four bytes to an operand. A byte is an element plus X_ZERO, whose share of the sums is
// taken off at the end. So padding is X_ZERO, and only what lies past the depth is 0.

#define OPERAND_DEPTH DIVIDE_UP(DEPTH, 4)

INLINE int gather_word(PARAMETERS, int4 row, uint k) {
  uint index;
#if X_IN_VECTORS
  const int4 elements = (find(ARGUMENTS, row, k, &index) ? READ_X(row, k, index) : (int4)(0)) + (k < DEPTH ? X_ZERO : 0);
#else
  int each[4];
#pragma unroll
  for (int i = 0; i < 4; ++i) each[i] = (find(ARGUMENTS, row, k + i, &index) ? read_x(index, 1) : 0) + (k + i < DEPTH ? X_ZERO : 0);
  const int4 elements = vload4(0, each);
#endif
  return (elements.x & 255) | (elements.y & 255) << 8 | (elements.z & 255) << 16 | (uint)elements.w << 24;
}

INLINE int4 gather(PARAMETERS, int4 row, uint word) {
  const uint k = 4 * word;
#ifdef X_STORED
  uint index;
  if (find(ARGUMENTS, row, k, &index)) return *(global const int4*)(X_STORED + index) ^ X_FLIP;
  return k < DEPTH ? (int)((X_ZERO & 255) * 0x01010101u) : 0;
#else
  return (int4)(gather_word(ARGUMENTS, row, k), gather_word(ARGUMENTS, row, k + 4), gather_word(ARGUMENTS, row, k + 8),
                gather_word(ARGUMENTS, row, k + 12));
#endif
}
