// Resamples the middle three axes of [outer, z, y, x, inner]. For each output index along an axis, tables give
// TAPS sources and their weights. Integer weights have WEIGHT_BITS fraction bits in all.

KERNEL resize(PARAMETERS) {
  const uint vectors = DIVIDE_UP(INNER, WIDTH);
  const uint inner = get_global_id(0) % vectors * WIDTH;
  const uint pixel = (uint)get_global_id(0) / vectors;
  if (pixel >= PIXELS) return;
  const uint x = pixel % OUTPUT_X;
  const uint y = pixel / OUTPUT_X % OUTPUT_Y;
  const uint plane = pixel / OUTPUT_X / OUTPUT_Y;
  const uint z = plane % OUTPUT_Z;

  VECTOR(SUM) sum = 0;
  for (uint i = z * TAPS_Z; i < (z + 1) * TAPS_Z; ++i) {
    for (uint j = y * TAPS_Y; j < (y + 1) * TAPS_Y; ++j) {
      const uint row = (plane / OUTPUT_Z * INPUT_Z + read_sources_Z(i, 1)) * INPUT_Y + read_sources_Y(j, 1);
      VECTOR(SUM) along_row = 0;
      for (uint k = x * TAPS_X; k < (x + 1) * TAPS_X; ++k) {
        const uint source = (row * INPUT_X + read_sources_X(k, 1)) * INNER + inner;
        along_row += CONVERT(SUM, read_x(source, INNER - inner)) * (SUM)read_weights_X(k, 1);
      }
      sum += along_row * ((SUM)read_weights_Z(i, 1) * read_weights_Y(j, 1));
    }
  }
#if INTEGERS
  sum = (sum + (1L << WEIGHT_BITS >> 1)) >> WEIGHT_BITS;
#endif
  write_y(pixel * INNER + inner, CONVERT(float, sum), INNER - inner);
}
