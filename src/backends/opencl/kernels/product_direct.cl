// The matrix product straight from global memory. A work-item keeps TILE_ROWS x TILE_COLUMNS sums. SPLIT of
// them share the depth of one tile, which feeds a large GPU on a small problem. Without that it needs no local
// memory.

#define VECTORS (TILE_COLUMNS / 4)
#define TILES (GROUP_X * GROUP_Y)

// Halves are summed for UNROLL steps only, and then in floats.
#if HALF_ARITHMETIC
#define FACTOR half4
#define AS_FACTOR convert_half4
#define RUNNING partial
#else
#define FACTOR VECTOR(OPERAND)
#define AS_FACTOR
#define RUNNING sums
#endif

KERNEL product_direct(PARAMETERS) {
  const uint4 corner = group_corner(ARGUMENTS);
  const uint tile = get_local_id(0) % TILES;
  const uint part = get_local_id(0) / TILES;
  const uint first_row = corner.y + tile / GROUP_X * TILE_ROWS;
  const uint first_column = corner.x + tile % GROUP_X * 4;

  int4 rows[TILE_ROWS];
  VECTOR(SUM) sums[TILE_ROWS][VECTORS];
#pragma unroll
  for (int i = 0; i < TILE_ROWS; ++i) {
    rows[i] = locate(ARGUMENTS, corner.z, first_row + i);
#pragma unroll
    for (int j = 0; j < VECTORS; ++j) sums[i][j] = 0;
  }

  for (uint start = 4 * part; start < DEPTH; start += 4 * SPLIT * UNROLL) {
#if HALF_ARITHMETIC
    half4 partial[TILE_ROWS][VECTORS] = {{(half4)(0)}};
#endif
#pragma unroll
    for (int step = 0; step < UNROLL; ++step) {
      const uint k = start + 4 * SPLIT * step;
      // Spares the loads their tests where the depth is known to end with a whole round.
      if (step > 0 && DEPTH % (4 * SPLIT * UNROLL) != 0 && k >= DEPTH) break;
      FACTOR w[4][VECTORS];
#pragma unroll
      for (int d = 0; d < 4; ++d) {
#pragma unroll
        for (int j = 0; j < VECTORS; ++j)
          w[d][j] = AS_FACTOR(weights(ARGUMENTS, corner.z, k + d, first_column + 4 * GROUP_X * j));
      }
#pragma unroll
      for (int i = 0; i < TILE_ROWS; ++i) {
        const FACTOR x = AS_FACTOR(gather(ARGUMENTS, rows[i], k));
#pragma unroll
        for (int j = 0; j < VECTORS; ++j) {
          RUNNING[i][j] = MULTIPLY_ADD(x.xxxx, w[0][j], RUNNING[i][j]);
          RUNNING[i][j] = MULTIPLY_ADD(x.yyyy, w[1][j], RUNNING[i][j]);
          RUNNING[i][j] = MULTIPLY_ADD(x.zzzz, w[2][j], RUNNING[i][j]);
          RUNNING[i][j] = MULTIPLY_ADD(x.wwww, w[3][j], RUNNING[i][j]);
        }
      }
    }
#if HALF_ARITHMETIC
#pragma unroll
    for (int i = 0; i < TILE_ROWS * VECTORS; ++i)
      sums[i / VECTORS][i % VECTORS] += convert_float4(partial[i / VECTORS][i % VECTORS]);
#endif
  }
#if HALF_ARITHMETIC
#pragma unroll
  for (int i = 0; i < TILE_ROWS * VECTORS; ++i) CHECK_SUMS(sums[i / VECTORS][i % VECTORS]);
#endif

#if SPLIT == 1
#pragma unroll
  for (int i = 0; i < TILE_ROWS * VECTORS; ++i) {
    finish_row(ARGUMENTS, corner.z, first_row + i / VECTORS, first_column + 4 * GROUP_X * (i % VECTORS),
               sums[i / VECTORS][i % VECTORS]);
  }
#else
  local VECTOR(SUM) parts[TILE_ROWS * VECTORS][SPLIT][TILES];
#pragma unroll
  for (int i = 0; i < TILE_ROWS * VECTORS; ++i) parts[i][part][tile] = sums[i / VECTORS][i % VECTORS];
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint i = part; i < TILE_ROWS * VECTORS; i += SPLIT) {
    VECTOR(SUM) total = 0;
#pragma unroll
    for (int other = 0; other < SPLIT; ++other) total += parts[i][other][tile];
    finish_row(ARGUMENTS, corner.z, first_row + i / VECTORS, first_column + 4 * GROUP_X * (i % VECTORS), total);
  }
#endif
}
