// The matrix product straight from global memory. A work-item keeps TILE_ROWS x TILE_COLUMNS sums. SPLIT of
// them share the depth of one tile, which feeds a large GPU on a small problem. Without that it needs no local
// memory.

#define VECTORS (TILE_COLUMNS / 4)
#define TILES (GROUP_X * GROUP_Y)

// Halves are summed for UNROLL steps only, and then in floats.
#if HALF_ARITHMETIC
#define FACTOR half4
#define ACCUMULATE(a, b, i, j) partial[i][j] = (a) * (b) + partial[i][j]
#else
#define FACTOR VECTOR(OPERAND)
#define ACCUMULATE(a, b, i, j) sums[i][j] = MULTIPLY_ADD(a, b, sums[i][j])
#endif

INLINE FACTOR as_factor(VECTOR(OPERAND) x) { return (FACTOR)(x.s0, x.s1, x.s2, x.s3); }

KERNEL product_direct(PARAMETERS) {
#if HALF_ARITHMETIC
#pragma OPENCL FP_CONTRACT ON
#endif
  const uint4 corner = group_corner(ARGUMENTS);
  BEGIN_ROWS(corner);
  const uint tile = get_local_id(0) % TILES;
  const uint part = get_local_id(0) / TILES;
  const uint first_row = corner.y + tile / GROUP_X * TILE_ROWS;
  const uint first_column = corner.x + tile % GROUP_X * 4;

  int4 rows[TILE_ROWS];
  VECTOR(SUM) sums[TILE_ROWS][VECTORS];
#pragma unroll
  for (int i = 0; i < TILE_ROWS; ++i) {
    rows[i] = LOCATE(corner, first_row + i);
#pragma unroll
    for (int j = 0; j < VECTORS; ++j) sums[i][j] = 0;
  }

  for (uint start = 4 * part; start < OPERAND_DEPTH; start += 4 * SPLIT * UNROLL) {
#if HALF_ARITHMETIC
    half4 partial[TILE_ROWS][VECTORS] = {{(half4)(0)}};
#endif
#pragma unroll
    for (int step = 0; step < UNROLL; ++step) {
      const uint k = start + 4 * SPLIT * step;
      // Spares the loads their tests where the depth is known to end with a whole round.
      if (step > 0 && OPERAND_DEPTH % (4 * SPLIT * UNROLL) != 0 && k >= OPERAND_DEPTH) break;
      FACTOR w[4][VECTORS];
#pragma unroll
      for (int d = 0; d < 4; ++d) {
#pragma unroll
        for (int j = 0; j < VECTORS; ++j)
          w[d][j] = as_factor(weights(ARGUMENTS, corner.z, k + d, first_column + 4 * GROUP_X * j));
      }
#pragma unroll
      for (int i = 0; i < TILE_ROWS; ++i) {
        const FACTOR x = as_factor(gather(ARGUMENTS, rows[i], k));
#pragma unroll
        for (int j = 0; j < VECTORS; ++j) {
          ACCUMULATE(x.xxxx, w[0][j], i, j);
          ACCUMULATE(x.yyyy, w[1][j], i, j);
          ACCUMULATE(x.zzzz, w[2][j], i, j);
          ACCUMULATE(x.wwww, w[3][j], i, j);
        }
      }
    }
#if HALF_ARITHMETIC
#pragma unroll
    for (int i = 0; i < TILE_ROWS * VECTORS; ++i) {
      const half4 part_sum = partial[i / VECTORS][i % VECTORS];
      sums[i / VECTORS][i % VECTORS] += (float4)(part_sum.s0, part_sum.s1, part_sum.s2, part_sum.s3);
    }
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
