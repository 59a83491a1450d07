// The matrix product through local memory, for large problems on GPUs that have it. While the work-group
// multiplies one slab of the depth, it fetches the next into registers.

#define SLAB (4 * UNROLL)
#define VECTORS (TILE_COLUMNS / 4)
#define X_FETCHES DIVIDE_UP(GROUP_ROWS * UNROLL, GROUP_SIZE)
#define W_FETCHES DIVIDE_UP(GROUP_COLUMNS * UNROLL, GROUP_SIZE)
// In vectors. The spare one puts the transposing stores on different banks.
#define X_PITCH (GROUP_ROWS / 4 + 1)
#define W_PITCH (GROUP_COLUMNS / 4)

KERNEL product_local(PARAMETERS) {
  local VECTOR(OPERAND) x_slabs[2][SLAB * X_PITCH];
  local VECTOR(OPERAND) w_slabs[2][SLAB * W_PITCH];
  const uint4 corner = group_corner(ARGUMENTS);
  const uint item = get_local_id(0);
  const uint across = item % GROUP_X;
  const uint down = item / GROUP_X;

  int4 rows[X_FETCHES];
#pragma unroll
  for (int f = 0; f < X_FETCHES; ++f) rows[f] = locate(ARGUMENTS, corner.z, corner.y + (item + f * GROUP_SIZE) / UNROLL);
  VECTOR(SUM) sums[TILE_ROWS][VECTORS];
#pragma unroll
  for (int i = 0; i < TILE_ROWS * VECTORS; ++i) sums[i / VECTORS][i % VECTORS] = 0;

  // Turn n fetches slab n and multiplies slab n - 1.
  const uint slabs = DIVIDE_UP(DEPTH, SLAB);
  for (uint turn = 0; turn <= slabs; ++turn) {
    VECTOR(OPERAND) next_x[X_FETCHES];
    VECTOR(OPERAND) next_w[W_FETCHES];
#pragma unroll
    for (int f = 0; f < X_FETCHES; ++f) next_x[f] = gather(ARGUMENTS, rows[f], turn * SLAB + item % UNROLL * 4);
#pragma unroll
    for (int f = 0; f < W_FETCHES; ++f) {
      const uint slot = item + f * GROUP_SIZE;
      next_w[f] = weights(ARGUMENTS, corner.z, turn * SLAB + slot / W_PITCH, corner.x + slot % W_PITCH * 4);
    }

    if (turn > 0) {
      const local VECTOR(OPERAND)* x_slab = x_slabs[(turn + 1) % 2] + down;
      const local VECTOR(OPERAND)* w_slab = w_slabs[(turn + 1) % 2] + across;
#pragma unroll
      for (int k = 0; k < SLAB; ++k) {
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
      local OPERAND* column = (local OPERAND*)(x_slabs[turn % 2] + item % UNROLL * 4 * X_PITCH) + row;
      if (GROUP_ROWS * UNROLL % GROUP_SIZE != 0 && row >= GROUP_ROWS) continue;
      column[0] = next_x[f].x;
      column[4 * X_PITCH] = next_x[f].y;
      column[8 * X_PITCH] = next_x[f].z;
      column[12 * X_PITCH] = next_x[f].w;
    }
#pragma unroll
    for (int f = 0; f < W_FETCHES; ++f) {
      const uint slot = item + f * GROUP_SIZE;
      if (SLAB * W_PITCH % GROUP_SIZE == 0 || slot < SLAB * W_PITCH) w_slabs[turn % 2][slot] = next_w[f];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }

#pragma unroll
  for (int i = 0; i < TILE_ROWS; ++i) {
#pragma unroll
    for (int j = 0; j < VECTORS; ++j) {
      finish_row(ARGUMENTS, corner.z, corner.y + 4 * (i / 4 * GROUP_Y + down) + i % 4,
                 corner.x + 4 * (j * GROUP_X + across), sums[i][j]);
    }
  }
}
