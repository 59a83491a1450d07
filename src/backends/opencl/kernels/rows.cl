// The rows of a product, an element to an operand.

#define OPERAND_DEPTH DEPTH

INLINE VECTOR(OPERAND) gather(PARAMETERS, int4 row, uint k) {
  uint index;
#if X_IN_VECTORS
  return find(ARGUMENTS, row, k, &index) ? READ_X(row, k, index) : (VECTOR(OPERAND))(0);
#else
  OPERAND elements[WIDTH];
#pragma unroll
  for (int i = 0; i < WIDTH; ++i) elements[i] = find(ARGUMENTS, row, k + i, &index) ? read_x(index, 1) : 0;
  return JOIN(vload, WIDTH)(0, elements);
#endif
}
