// The matrix product in fp16 on NVIDIA's tensor cores, with fp32 sums. It is product_direct with a warp in the
// place of a work-item, and the only kernel that is not portable OpenCL.
//
// Neither the order of the depth nor that of the columns matters to a product, so both are chosen to suit the
// loads. A lane reads 8 consecutive halves of a row, which serve two instructions, and the weights are packed
// so that it ends with 8 consecutive columns.

#define ROW_GROUPS (TILE_ROWS / 8)
#define COLUMN_GROUPS (TILE_COLUMNS / 8)
#define PANELS (TILE_COLUMNS / 32)
#define TILES (GROUP_X * GROUP_Y)
#define STEPS DIVIDE_UP(DEPTH, 32)

INLINE float4 multiply_add(uint2 upper, uint2 lower, uint2 w, float4 sums) {
  float a = sums.x, b = sums.y, c = sums.z, d = sums.w;
  // Volatile, so that it is never moved to where only some of the warp would run it.
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+f"(a), "+f"(b), "+f"(c), "+f"(d)
      : "r"(upper.x), "r"(lower.x), "r"(upper.y), "r"(lower.y), "r"(w.x), "r"(w.y));
  return (float4)(a, b, c, d);
}

INLINE uint as_halves(float2 pair) {
  uint bits;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(pair.y), "f"(pair.x));
  return bits;
}

INLINE uint4 gather_halves(PARAMETERS, int4 row, uint k) {
#ifdef X_HALVES
  uint index;
  return find(ARGUMENTS, row, k, &index) ? *(global const uint4*)(X_HALVES + index) : (uint4)(0);
#else
  const float8 x = gather(ARGUMENTS, row, k);
  CHECK_HALVES(x);
  return (uint4)(as_halves(x.s01), as_halves(x.s23), as_halves(x.s45), as_halves(x.s67));
#endif
}

INLINE void fetch(PARAMETERS, const int4* rows, uint first_panel, uint step, uint4* x, uint4* w) {
  const uint lane = get_local_id(0) % 32;
#pragma unroll
  for (int i = 0; i < ROW_GROUPS; ++i) x[i] = gather_halves(ARGUMENTS, rows[i], 32 * step + lane % 4 * 8);
#pragma unroll
  for (int j = 0; j < COLUMN_GROUPS; ++j) {
    const uint panel = min(first_panel + j / 4, (uint)(BATCH * DIVIDE_UP(COLUMNS, 32) - 1));
    w[j] = ((global const uint4*)W_HALVES)[((panel * STEPS + min(step, (uint)STEPS - 1)) * 4 + j % 4) * 32 + lane];
  }
}

KERNEL product_nvidia(PARAMETERS) {
  const uint4 corner = group_corner(ARGUMENTS);
  const uint lane = get_local_id(0) % 32;
  const uint tile = get_local_id(0) / 32 % TILES;
  const uint part = get_local_id(0) / 32 / TILES;
  const uint first_row = corner.y + tile / GROUP_X * TILE_ROWS + lane / 4;
  const uint first_column = corner.x + tile % GROUP_X * TILE_COLUMNS;
  const uint first_panel = corner.z * DIVIDE_UP(COLUMNS, 32) + first_column / 32;

  int4 rows[ROW_GROUPS];
  float4 sums[ROW_GROUPS / 2][COLUMN_GROUPS];
#pragma unroll
  for (int i = 0; i < ROW_GROUPS; ++i) {
    rows[i] = locate(ARGUMENTS, corner.z, first_row + 8 * i);
#pragma unroll
    for (int j = 0; j < COLUMN_GROUPS; ++j) sums[i / 2][j] = 0;
  }

  // A ring of UNROLL steps is on its way from memory.
  uint4 x[UNROLL][ROW_GROUPS];
  uint4 w[UNROLL][COLUMN_GROUPS];
#pragma unroll
  for (int slot = 0; slot < UNROLL; ++slot) fetch(ARGUMENTS, rows, first_panel, part + SPLIT * slot, x[slot], w[slot]);
#pragma unroll 1
  for (uint start = 0; start < STEPS; start += SPLIT * UNROLL) {
#pragma unroll
    for (int slot = 0; slot < UNROLL; ++slot) {
#pragma unroll
      for (int i = 0; i < ROW_GROUPS; i += 2) {
#pragma unroll
        for (int j = 0; j < COLUMN_GROUPS; ++j)
          sums[i / 2][j] = multiply_add(x[slot][i].xy, x[slot][i + 1].xy, w[slot][j].xy, sums[i / 2][j]);
#pragma unroll
        for (int j = 0; j < COLUMN_GROUPS; ++j)
          sums[i / 2][j] = multiply_add(x[slot][i].zw, x[slot][i + 1].zw, w[slot][j].zw, sums[i / 2][j]);
      }
      if (STEPS > SPLIT * UNROLL)
        fetch(ARGUMENTS, rows, first_panel, start + part + SPLIT * (UNROLL + slot), x[slot], w[slot]);
    }
  }

#if SPLIT > 1
  local float4 parts[ROW_GROUPS * PANELS][2][SPLIT][32 * TILES];
  const uint own = 32 * tile + lane;
#endif
#pragma unroll
  for (int i = 0; i < ROW_GROUPS * PANELS; ++i) {
    const float4* four = sums[i / PANELS / 2] + i % PANELS * 4;
    const float8 eight = i / PANELS % 2 == 0 ? (float8)(four[0].xy, four[1].xy, four[2].xy, four[3].xy)
                                             : (float8)(four[0].zw, four[1].zw, four[2].zw, four[3].zw);
#if SPLIT == 1
    finish_row(ARGUMENTS, corner.z, first_row + i / PANELS * 8, first_column + i % PANELS * 32 + lane % 4 * 8, eight);
#else
    parts[i][0][part][own] = eight.lo;
    parts[i][1][part][own] = eight.hi;
#endif
  }
#if SPLIT > 1
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint i = part; i < ROW_GROUPS * PANELS; i += SPLIT) {
    float8 total = 0;
#pragma unroll
    for (int other = 0; other < SPLIT; ++other) total += (float8)(parts[i][0][other][own], parts[i][1][other][own]);
    finish_row(ARGUMENTS, corner.z, first_row + i / PANELS * 8, first_column + i % PANELS * 32 + lane % 4 * 8, total);
  }
#endif
}
