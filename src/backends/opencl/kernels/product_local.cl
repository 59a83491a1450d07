// The matrix product through local memory, for large problems on GPUs that have it. While the work-group
// multiplies one slab of the depth, it fetches the next into registers. SPLIT work-items share the slab of one tile.

#define SLAB (4 * UNROLL)
#define VECTORS (TILE_COLUMNS / 4)
#define TILES (GROUP_X * GROUP_Y)
#define X_FETCHES DIVIDE_UP(GROUP_ROWS * UNROLL, GROUP_SIZE)
#define W_FETCHES DIVIDE_UP(GROUP_COLUMNS * UNROLL, GROUP_SIZE)
// In vectors. The spare ones put the transposing stores on different banks, and for that a slab also has its depth
// out of order: the first elements of all its vectors, then the second ones.
#define X_PITCH (GROUP_ROWS / 4 + DIVIDE_UP(8, UNROLL))
#define W_PITCH (GROUP_COLUMNS / 4)
#define SLAB_BYTES (2 * SLAB * (X_PITCH + W_PITCH) * sizeof(VECTOR(OPERAND)))
#define PART_BYTES (SPLIT > 1 ? TILE_ROWS * SPLIT * TILES * sizeof(VECTOR(SUM)) : 0)
#define ROW_OF(i) (corner.y + 4 * ((i) / 4 * GROUP_Y + down) + (i) % 4)
#define COLUMN_OF(j) (corner.x + 4 * ((j) * GROUP_X + across))

KERNEL product_local(PARAMETERS) {
  // Two slabs of each operand, whose room is taken at the end by the parts of the sums.
  local float4 shared[DIVIDE_UP(SLAB_BYTES > PART_BYTES ? SLAB_BYTES : PART_BYTES, sizeof(float4))];
  local VECTOR(OPERAND)* x_slabs = (local VECTOR(OPERAND)*)shared;
  local VECTOR(OPERAND)* w_slabs = x_slabs + 2 * SLAB * X_PITCH;
  const uint4 corner = group_corner(ARGUMENTS);
  BEGIN_ROWS(corner);
  const uint item = get_local_id(0);
  const uint across = item % GROUP_X;
  const uint down = item % TILES / GROUP_X;
  const uint part = SPLIT > 1 ? item / TILES : 0;

  int4 rows[X_FETCHES];
#pragma unroll
  for (int f = 0; f < X_FETCHES; ++f) rows[f] = LOCATE(corner, corner.y + (item + f * GROUP_SIZE) / UNROLL);
  VECTOR(SUM) sums[TILE_ROWS][VECTORS];
#pragma unroll
  for (int i = 0; i < TILE_ROWS * VECTORS; ++i) sums[i / VECTORS][i % VECTORS] = 0;

  // Turn n fetches slab n and multiplies slab n - 1.
  const uint slabs = DIVIDE_UP(OPERAND_DEPTH, SLAB);
  for (uint turn = 0; turn <= slabs; ++turn) {
    VECTOR(OPERAND) next_x[X_FETCHES];
    VECTOR(OPERAND) next_w[W_FETCHES];
#pragma unroll
    for (int f = 0; f < X_FETCHES; ++f) next_x[f] = gather(ARGUMENTS, rows[f], turn * SLAB + item % UNROLL * 4);
#pragma unroll
    for (int f = 0; f < W_FETCHES; ++f) {
      const uint slot = item + f * GROUP_SIZE;
      const uint k = slot / W_PITCH % UNROLL * 4 + slot / W_PITCH / UNROLL;
      next_w[f] = weights(ARGUMENTS, corner.z, turn * SLAB + k, corner.x + slot % W_PITCH * 4);
    }

    if (turn > 0) {
      const local VECTOR(OPERAND)* x_slab = x_slabs + ((turn + 1) % 2 * SLAB + part) * X_PITCH + down;
      const local VECTOR(OPERAND)* w_slab = w_slabs + ((turn + 1) % 2 * SLAB + part) * W_PITCH + across;
#pragma unroll
      for (int k = 0; k < SLAB; k += SPLIT) {
#pragma unroll
        for (int i = 0; i < TILE_ROWS; i += 4) {
          const VECTOR(OPERAND) x = x_slab[k * X_PITCH + i / 4 * GROUP_Y];
#pragma unroll
          for (int j = 0; j < VECTORS; ++j) {
            const VECTOR(OPERAND) w = w_slab[k * W_PITCH + j * GROUP_X];
            sums[i][j] = MULTIPLY_ADD(x.xxxx, w, sums[i][j]);
            sums[i + 1][j] = MULTIPLY_ADD(x.yyyy, w, sums[i + 1][j]);
            sums[i + 2][j] = MULTIPLY_ADD(x.zzzz, w, sums[i + 2][j]);
            sums[i + 3][j] = MULTIPLY_ADD(x.wwww, w, sums[i + 3][j]);
          }
        }
      }
    }

#pragma unroll
    for (int f = 0; f < X_FETCHES; ++f) {
      const uint row = (item + f * GROUP_SIZE) / UNROLL;
      local OPERAND* column = (local OPERAND*)(x_slabs + (turn % 2 * SLAB + item % UNROLL) * X_PITCH) + row;
      if (GROUP_ROWS * UNROLL % GROUP_SIZE != 0 && row >= GROUP_ROWS) continue;
      column[0] = next_x[f].x;
      column[4 * UNROLL * X_PITCH] = next_x[f].y;
      column[8 * UNROLL * X_PITCH] = next_x[f].z;
      column[12 * UNROLL * X_PITCH] = next_x[f].w;
    }
#pragma unroll
    for (int f = 0; f < W_FETCHES; ++f) {
      const uint slot = item + f * GROUP_SIZE;
      if (SLAB * W_PITCH % GROUP_SIZE == 0 || slot < SLAB * W_PITCH) w_slabs[turn % 2 * SLAB * W_PITCH + slot] = next_w[f];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }

#if SPLIT == 1
#pragma unroll
  for (int i = 0; i < TILE_ROWS * VECTORS; ++i)
    finish_row(ARGUMENTS, corner.z, ROW_OF(i / VECTORS), COLUMN_OF(i % VECTORS), sums[i / VECTORS][i % VECTORS]);
#else
  local VECTOR(SUM)* parts = (local VECTOR(SUM)*)shared + item % TILES;
#pragma unroll
  for (int j = 0; j < VECTORS; ++j) {
    if (j > 0) barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
    for (int i = 0; i < TILE_ROWS; ++i) parts[(i * SPLIT + part) * TILES] = sums[i][j];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = part; i < TILE_ROWS; i += SPLIT) {
      VECTOR(SUM) total = 0;
#pragma unroll
      for (int other = 0; other < SPLIT; ++other) total += parts[(i * SPLIT + other) * TILES];
      finish_row(ARGUMENTS, corner.z, ROW_OF(i), COLUMN_OF(j), total);
    }
  }
#endif
}
