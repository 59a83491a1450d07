// Depthwise convolution. A work-item takes WIDTH channels of TILE_ROWS x TILE_COLUMNS pixels. Their windows
// overlap, and the loads have no branches so that the compiler can make each of them once.

KERNEL depthwise(PARAMETERS) {
  const uint vectors = DIVIDE_UP(CHANNELS, WIDTH);
  const uint across = DIVIDE_UP(OUTPUT_X, TILE_COLUMNS);
  const uint down = DIVIDE_UP(OUTPUT_Y, TILE_ROWS);
  const uint channel = get_global_id(0) % vectors * WIDTH;
  const uint tile = (uint)get_global_id(0) / vectors;
  const uint plane = tile / across / down;
  if (plane >= IMAGES * OUTPUT_Z) return;
  const int4 corner = (int4)(tile % across * TILE_COLUMNS, tile / across % down * TILE_ROWS, plane % OUTPUT_Z,
                             plane / OUTPUT_Z);
  const int4 start = window_start(ARGUMENTS, corner);

  VECTOR(SUM) sums[TILE_ROWS * TILE_COLUMNS];
#pragma unroll
  for (int i = 0; i < TILE_ROWS * TILE_COLUMNS; ++i) sums[i] = 0;
#if SIZE_X * SIZE_Y * SIZE_Z <= 25
#pragma unroll
#endif
  for (int tap = 0; tap < SIZE_X * SIZE_Y * SIZE_Z; ++tap) {
    const VECTOR(OPERAND) w = read_w(tap * W_STRIDE + channel, CHANNELS - channel);
#pragma unroll
    for (int i = 0; i < TILE_ROWS * TILE_COLUMNS; ++i) {
      const int4 at = start + (tap_offset(ARGUMENTS, tap) +
                               (int4)(i % TILE_COLUMNS * STRIDE_X, i / TILE_COLUMNS * STRIDE_Y, 0, 0));
      const int4 nearest = clamp(at, (int4)(0), (int4)(INPUT_X - 1, INPUT_Y - 1, INPUT_Z - 1, INT_MAX));
      const VECTOR(OPERAND) x = read_x(input_pixel(ARGUMENTS, nearest) * CHANNELS + channel, CHANNELS - channel);
      sums[i] = MULTIPLY_ADD(is_inside(ARGUMENTS, at) ? x : (VECTOR(OPERAND))(0), w, sums[i]);
    }
  }

#pragma unroll
  for (int i = 0; i < TILE_ROWS * TILE_COLUMNS; ++i) {
    const uint x = corner.x + i % TILE_COLUMNS;
    const uint y = corner.y + i / TILE_COLUMNS;
    if ((OUTPUT_X % TILE_COLUMNS == 0 || x < OUTPUT_X) && (OUTPUT_Y % TILE_ROWS == 0 || y < OUTPUT_Y))
      finish(ARGUMENTS, ((plane * OUTPUT_Y + y) * OUTPUT_X + x) * CHANNELS + channel, channel, sums[i], CHANNELS - channel);
  }
}
