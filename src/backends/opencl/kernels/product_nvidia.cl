// The matrix product of halves or bytes on NVIDIA's tensor cores, with sums of 32 bits. A warp takes a tile, and
// keeps a ring of UNROLL steps of the depth on its way from memory. The ring is in registers if the group has one
// tile, and otherwise in local memory, where each warp fetches its share.
//
// Neither the order of the depth nor that of the columns matters to a product, so both are chosen to suit the
// loads. A lane reads 16 consecutive bytes of a row, which serve two instructions, and the weights are packed
// so that it ends with 8 consecutive columns.

#define ROW_GROUPS (TILE_ROWS / 8)
#define COLUMN_GROUPS (TILE_COLUMNS / 8)
#define PANELS (TILE_COLUMNS / 32)
#define TILES (GROUP_X * GROUP_Y)
#if BYTE_DOTS
#define LANE_DEPTH 16
#else
#define LANE_DEPTH 8
#endif
#define STEPS DIVIDE_UP(DEPTH, 4 * LANE_DEPTH)
#define SUMS JOIN(SUM, 4)
#define PITCH (TILES == 1 ? 1 : 32)

INLINE void multiply(const uint4* x, const uint4* w, SUMS (*sums)[COLUMN_GROUPS]) {
#pragma unroll
  for (int i = 0; i < ROW_GROUPS; i += 2) {
#pragma unroll
    for (int j = 0; j < COLUMN_GROUPS; ++j) sums[i / 2][j] = multiply_add(x[i].xy, x[i + 1].xy, w[j].xy, sums[i / 2][j]);
#pragma unroll
    for (int j = 0; j < COLUMN_GROUPS; ++j) sums[i / 2][j] = multiply_add(x[i].zw, x[i + 1].zw, w[j].zw, sums[i / 2][j]);
#ifdef W_SHIFT
    const SUMS shift = multiply_add(x[i].zw, x[i + 1].zw, W_SHIFT, multiply_add(x[i].xy, x[i + 1].xy, W_SHIFT, 0));
#pragma unroll
    for (int j = 0; j < COLUMN_GROUPS; ++j) sums[i / 2][j] += shift;
#endif
  }
}

#if TILES == 1
#define SLOT uint4
#define COPY(to, from, exists) *(to) = (exists) ? *(from) : (uint4)(0)
#else
#define SLOT local uint4
#define COPY(to, from, exists)                                                                 \
  asm volatile("cp.async.ca.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"((uint)(size_t)(to)), "l"(from), \
               "r"((exists) ? 16 : 0) : "memory")
#endif

/// Fetches this warp's share of one step. A slot of local memory holds a whole warp's.
INLINE void fetch(PARAMETERS, const int4* rows, uint first_panel, uint step, SLOT* x, SLOT* w) {
  const uint lane = get_local_id(0) % 32;
  const uint k = (4 * step + lane % 4) * LANE_DEPTH;
#pragma unroll
  for (int i = 0; i < ROW_GROUPS / GROUP_X; ++i) {
#ifdef X_STORED
    uint index;
    const bool exists = find(ARGUMENTS, rows[i], k, &index);
#ifdef X_PADDING
    COPY(x + i * PITCH, exists ? (global const uint4*)(X_STORED + index) : X_PADDING, k < DEPTH);
#else
    COPY(x + i * PITCH, (global const uint4*)(X_STORED + (exists ? index : 0)), exists);
#endif
#elif BYTE_DOTS
    x[i * PITCH] = as_uint4(gather(ARGUMENTS, rows[i], k / 4));
#else
    const float8 row = gather(ARGUMENTS, rows[i], k);
    CHECK_HALVES(row);
    x[i * PITCH] = (uint4)(as_halves(row.s01), as_halves(row.s23), as_halves(row.s45), as_halves(row.s67));
#endif
  }
#pragma unroll
  for (int i = 0; i < COLUMN_GROUPS / GROUP_Y; ++i) {
    const uint j = get_local_id(0) / 32 % TILES / GROUP_X * (COLUMN_GROUPS / GROUP_Y) + i;
    const uint panel = min(first_panel + j / 4, (uint)(BATCH * DIVIDE_UP(COLUMNS, 32) - 1));
    const uint index = ((panel * STEPS + min(step, (uint)STEPS - 1)) * 4 + j % 4) * 32 + lane;
    COPY(w + i * PITCH, W_PANELS + index, true);
  }
}

KERNEL product_nvidia(PARAMETERS) {
  const uint4 corner = group_corner(ARGUMENTS);
  BEGIN_ROWS(corner);
  const uint lane = get_local_id(0) % 32;
  const uint tile = get_local_id(0) / 32 % TILES;
  const uint part = get_local_id(0) / 32 / TILES;
  const uint first_row = corner.y + tile / GROUP_X * TILE_ROWS + lane / 4;
  const uint first_column = corner.x + tile % GROUP_X * TILE_COLUMNS;
  const uint first_panel = corner.z * DIVIDE_UP(COLUMNS, 32) + first_column / 32;
  const uint first_fetched = tile % GROUP_X * (ROW_GROUPS / GROUP_X);

  int4 rows[ROW_GROUPS / GROUP_X];
#pragma unroll
  for (int i = 0; i < ROW_GROUPS / GROUP_X; ++i) rows[i] = LOCATE(corner, first_row + 8 * (first_fetched + i));
  SUMS sums[ROW_GROUPS / 2][COLUMN_GROUPS] = {{(SUMS)(0)}};
#if TILES > 1 || SPLIT > 1
  local union {
    uint4 ring[TILES > 1 ? UNROLL : 1][SPLIT][(GROUP_ROWS + GROUP_COLUMNS) / 8][PITCH];
    SUMS parts[SPLIT > 1 ? ROW_GROUPS * PANELS : 1][2][SPLIT][32 * TILES];
  } shared;
#endif

#if TILES == 1
  uint4 x[UNROLL][ROW_GROUPS];
  uint4 w[UNROLL][COLUMN_GROUPS];
#pragma unroll
  for (int slot = 0; slot < UNROLL; ++slot) fetch(ARGUMENTS, rows, first_panel, part + SPLIT * slot, x[slot], w[slot]);
#pragma unroll 1
  for (uint start = 0; start < STEPS; start += SPLIT * UNROLL) {
#pragma unroll
    for (int slot = 0; slot < UNROLL; ++slot) {
      multiply(x[slot], w[slot], sums);
      if (STEPS > SPLIT * UNROLL)
        fetch(ARGUMENTS, rows, first_panel, start + part + SPLIT * (UNROLL + slot), x[slot], w[slot]);
    }
  }
#else
  // Turn n fetches step n, and multiplies the one that is UNROLL - 1 behind.
  const uint turns = DIVIDE_UP(STEPS, SPLIT);
  const uint own_x = tile / GROUP_X * ROW_GROUPS;
  const uint own_w = GROUP_ROWS / 8 + tile % GROUP_X * COLUMN_GROUPS;
#pragma unroll 1
  for (uint turn = 0; turn < turns + UNROLL - 1; ++turn) {
    uint4 x[ROW_GROUPS];
    uint4 w[COLUMN_GROUPS];
    const bool is_primed = turn >= UNROLL - 1;
    if (is_primed) {
      asm volatile("cp.async.wait_group %0;" ::"n"(UNROLL - 2) : "memory");
      barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (turn < turns) {
      fetch(ARGUMENTS, rows, first_panel, turn * SPLIT + part, &shared.ring[turn % UNROLL][part][own_x + first_fetched][lane],
            &shared.ring[turn % UNROLL][part][own_w + tile / GROUP_X * (COLUMN_GROUPS / GROUP_Y)][lane]);
    }
    asm volatile("cp.async.commit_group;" ::: "memory");
    if (!is_primed) continue;
#pragma unroll
    for (int j = 0; j < COLUMN_GROUPS; ++j) w[j] = shared.ring[(turn + 1) % UNROLL][part][own_w + j][lane];
#pragma unroll
    for (int i = 0; i < ROW_GROUPS; ++i) x[i] = shared.ring[(turn + 1) % UNROLL][part][own_x + i][lane];
    multiply(x, w, sums);
  }
  if (SPLIT > 1) barrier(CLK_LOCAL_MEM_FENCE);
#endif

  const uint own = 32 * tile + lane;
#pragma unroll
  for (int i = 0; i < ROW_GROUPS * PANELS; ++i) {
    const SUMS* four = sums[i / PANELS / 2] + i % PANELS * 4;
    const VECTOR(SUM) eight = i / PANELS % 2 == 0 ? (VECTOR(SUM))(four[0].xy, four[1].xy, four[2].xy, four[3].xy)
                                                  : (VECTOR(SUM))(four[0].zw, four[1].zw, four[2].zw, four[3].zw);
#if SPLIT == 1
    finish_row(ARGUMENTS, corner.z, first_row + i / PANELS * 8, first_column + i % PANELS * 32 + lane % 4 * 8, eight);
#else
    shared.parts[i][0][part][own] = eight.lo;
    shared.parts[i][1][part][own] = eight.hi;
#endif
  }
#if SPLIT > 1
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint i = part; i < ROW_GROUPS * PANELS; i += SPLIT) {
    VECTOR(SUM) total = 0;
#pragma unroll
    for (int other = 0; other < SPLIT; ++other)
      total += (VECTOR(SUM))(shared.parts[i][0][other][own], shared.parts[i][1][other][own]);
    finish_row(ARGUMENTS, corner.z, first_row + i / PANELS * 8, first_column + i % PANELS * 32 + lane % 4 * 8, total);
  }
#endif
}
