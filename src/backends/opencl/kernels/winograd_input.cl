// The transform of a tile's 4 x 4 inputs.

KERNEL winograd_input(PARAMETERS) {
  if (TILE >= IMAGES * TILES_Y * TILES_X) return;
  const int4 start = window_start(ARGUMENTS, tile_corner(ARGUMENTS));
  float4 d[4][4];
#pragma unroll
  for (int i = 0; i < 16; ++i) {
    const int4 at = start + (int4)(i % 4, i / 4, 0, 0);
    const bool exists = (uint)at.x < INPUT_X && (uint)at.y < INPUT_Y;
    d[i / 4][i % 4] = exists ? read_x(input_pixel(ARGUMENTS, at) * CHANNELS + CHANNEL, 4) : (float4)(0);
  }
#pragma unroll
  for (int y = 0; y < 4; ++y) {
    float4 row[4];
#pragma unroll
    for (int x = 0; x < 4; ++x)
      row[x] = y == 0 ? d[0][x] - d[2][x] : y == 1 ? d[1][x] + d[2][x] : y == 2 ? d[2][x] - d[1][x] : d[1][x] - d[3][x];
    const uint index = (TILE * 16 + 4 * y) * CHANNELS + CHANNEL;
    write_y(index, row[0] - row[2], 4);
    write_y(index + CHANNELS, row[1] + row[2], 4);
    write_y(index + 2 * CHANNELS, row[2] - row[1], 4);
    write_y(index + 3 * CHANNELS, row[1] - row[3], 4);
  }
}
