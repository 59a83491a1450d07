// The transform of a tile's 16 products to its outputs.

/// The transforms turn an infinity into NaN, and may overflow where the convolution does not. This is its definition.
INLINE float4 convolve(PARAMETERS, int4 output) {
  float4 sum = 0;
#pragma unroll 1
  for (uint k = 0; k < 9 * INPUTS; ++k) {
    const int4 at = window_start(ARGUMENTS, output) + tap_offset(ARGUMENTS, k / INPUTS);
    const float x = is_inside(ARGUMENTS, at) ? read_x(input_pixel(ARGUMENTS, at) * INPUTS + k % INPUTS, 1) : 0;
    sum = fma((float4)(x), read_w(k * CHANNELS + CHANNEL, 4), sum);
  }
  return sum;
}

KERNEL winograd_output(PARAMETERS) {
  if (TILE >= IMAGES * TILES_Y * TILES_X) return;
  float4 rows[2][4];
#pragma unroll
  for (int x = 0; x < 4; ++x) {
    float4 m[4];
#pragma unroll
    for (int y = 0; y < 4; ++y) m[y] = read_points((TILE * 16 + 4 * y + x) * CHANNELS + CHANNEL, 4);
    rows[0][x] = m[0] + m[1] + m[2];
    rows[1][x] = m[1] - m[2] - m[3];
  }
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const int4 at = tile_corner(ARGUMENTS) + (int4)(i % 2, i / 2, 0, 0);
    if (at.x >= OUTPUT_X || at.y >= OUTPUT_Y) continue;
    const float4* row = rows[i / 2];
    float4 sum = i % 2 == 0 ? row[0] + row[1] + row[2] : row[1] - row[2] - row[3];
    if (!all(isfinite(sum))) sum = convolve(ARGUMENTS, at);
    write_y(((at.w * OUTPUT_Y + at.y) * OUTPUT_X + at.x) * CHANNELS + CHANNEL, sum + read_bias(CHANNEL, 4), 4);
  }
}
