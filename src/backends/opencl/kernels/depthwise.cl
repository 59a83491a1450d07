// Depthwise convolution. A work-item takes WIDTH channels of TILE_ROWS x TILE_COLUMNS pixels. Their windows
// overlap, and the loads have no branches so that the compiler can make each of them once. SPLIT work-items share the
// rows of a large filter, where there are too few pixels to fill the device.

#define GROUP_X (GROUP_SIZE / SPLIT)

KERNEL depthwise(PARAMETERS) {
  const uint vectors = DIVIDE_UP(CHANNELS, WIDTH);
  const uint across = DIVIDE_UP(OUTPUT_X, TILE_COLUMNS);
  const uint down = DIVIDE_UP(OUTPUT_Y, TILE_ROWS);
  const uint part = SPLIT > 1 ? get_local_id(0) / GROUP_X : 0;
  const uint own = SPLIT > 1 ? get_local_id(0) % GROUP_X : get_local_id(0);
  const uint item = get_group_id(0) * GROUP_X + own;
  const bool exists = item / vectors < IMAGES * OUTPUT_Z * down * across;
  if (SPLIT == 1 && !exists) return;
  const uint channel = item % vectors * WIDTH;
  const uint tile = exists ? item / vectors : 0;
  const uint plane = tile / across / down;
  const int4 corner = (int4)(tile % across * TILE_COLUMNS, tile / across % down * TILE_ROWS, plane % OUTPUT_Z,
                             plane / OUTPUT_Z);
  const int4 start = window_start(ARGUMENTS, corner);

  VECTOR(SUM) sums[TILE_ROWS * TILE_COLUMNS];
#pragma unroll
  for (int i = 0; i < TILE_ROWS * TILE_COLUMNS; ++i) sums[i] = 0;
  // A large filter goes a row at a time, so that its loads do not all want registers at once.
#if UNROLLS_ROWS
#pragma unroll
#else
#pragma unroll 1
#endif
  for (int row = part; row < SIZE_Y * SIZE_Z; row += SPLIT) {
#if SIZE_X <= 25
#pragma unroll
#else
#pragma unroll 8
#endif
    for (int column = 0; column < SIZE_X; ++column) {
      const VECTOR(OPERAND) w = read_w((row * SIZE_X + column) * W_STRIDE + channel, CHANNELS - channel);
      const int4 tap = (int4)(column * DILATION_X, row % SIZE_Y * DILATION_Y, SIZE_Z > 1 ? row / SIZE_Y * DILATION_Z : 0, 0);
#pragma unroll
      for (int i = 0; i < TILE_ROWS * TILE_COLUMNS; ++i) {
        const int4 at = start + (tap + (int4)(i % TILE_COLUMNS * STRIDE_X, i / TILE_COLUMNS * STRIDE_Y, 0, 0));
        const int4 nearest = clamp(at, (int4)(0), (int4)(INPUT_X - 1, INPUT_Y - 1, INPUT_Z - 1, INT_MAX));
        const VECTOR(OPERAND) x = read_x(input_pixel(ARGUMENTS, nearest) * CHANNELS + channel, CHANNELS - channel);
        sums[i] = MULTIPLY_ADD(is_inside(ARGUMENTS, at) ? x : (VECTOR(OPERAND))(0), w, sums[i]);
      }
    }
  }

#if SPLIT > 1
  local VECTOR(SUM) parts[TILE_ROWS * TILE_COLUMNS][SPLIT][GROUP_X];
#pragma unroll
  for (int i = 0; i < TILE_ROWS * TILE_COLUMNS; ++i) parts[i][part][own] = sums[i];
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int i = part; i < TILE_ROWS * TILE_COLUMNS && exists; i += SPLIT) {
    VECTOR(SUM) sum = 0;
#pragma unroll
    for (int other = 0; other < SPLIT; ++other) sum += parts[i][other][own];
#else
#pragma unroll
  for (int i = 0; i < TILE_ROWS * TILE_COLUMNS; ++i) {
    const VECTOR(SUM) sum = sums[i];
#endif
    const uint x = corner.x + i % TILE_COLUMNS;
    const uint y = corner.y + i / TILE_COLUMNS;
    if ((OUTPUT_X % TILE_COLUMNS == 0 || x < OUTPUT_X) && (OUTPUT_Y % TILE_ROWS == 0 || y < OUTPUT_Y))
      finish(ARGUMENTS, ((plane * OUTPUT_Y + y) * OUTPUT_X + x) * CHANNELS + channel, channel, sum, CHANNELS - channel);
  }
}
