// Attention in fp16 on NVIDIA's tensor cores. Each warp is a part, and takes KEYS keys at a time for 16 queries.
// The scores come out of one product laid out as the next one wants its weights, so they never leave the registers.
//
// A lane reads four consecutive columns of a value, which go to four products, so it ends with eight consecutive ones.

#define KEYS (16 * UNROLL)
#define STEPS DIVIDE_UP(SIZE, 16)
#define PANELS DIVIDE_UP(VALUE_SIZE, 32)

INLINE float4 checked(PARAMETERS, float4 x) {
  CHECK_HALVES(x);
  return x;
}

INLINE uint2 four_halves(float4 x) { return (uint2)(as_halves(x.xy), as_halves(x.zw)); }

KERNEL attention_nvidia(PARAMETERS) {
  local float4 parts[PARTS][TILE_ROWS][VALUE_VECTORS];
  local float2 softmax[PARTS][TILE_ROWS];
  const uint part = get_local_id(0) / 32;
  const int row = get_local_id(0) % 32 / 4;
  const int quarter = get_local_id(0) % 4;
  const uint4 corner = group_corner(ARGUMENTS);
  const int4 sequence = sequence_of(ARGUMENTS, corner.x);
  const int2 keys = group_keys(ARGUMENTS, corner, sequence);
  const int2 upper = visible_keys(ARGUMENTS, corner.x, sequence, corner.z + row);
  const int2 lower = visible_keys(ARGUMENTS, corner.x, sequence, corner.z + row + 8);

  uint2 queries[STEPS][2];
#pragma unroll
  for (int i = 0; i < 2 * STEPS; ++i) {
    const uint column = i / 2 * 16 + 4 * quarter;
    queries[i / 2][i % 2] = column < SIZE ? four_halves(checked(ARGUMENTS, QUERY(corner, row + i % 2 * 8, column))) : (uint2)(0);
  }
  float2 greatest = -INFINITY;
  float2 totals = 0;
  float4 sums[PANELS][4] = {{(float4)(0)}};

#pragma unroll 1
  for (int first = keys.x + part * KEYS; first < keys.y; first += PARTS * KEYS) {
    // All the loads come first, so that they wait for memory together.
    uint2 k[KEYS / 8][STEPS];
#pragma unroll
    for (int i = 0; i < KEYS / 8 * STEPS; ++i) {
      const int key = min(first + i / STEPS * 8 + row, keys.y - 1);
      const uint column = i % STEPS * 16 + 4 * quarter;
      const float4 x = KEY(corner, sequence, key, min(column, 4u * VECTORS - 4));
      k[i / STEPS][i % STEPS] = column < SIZE ? four_halves(checked(ARGUMENTS, x)) : (uint2)(0);
    }
    uint2 v[UNROLL][PANELS][4];
#pragma unroll
    for (int i = 0; i < UNROLL * PANELS; ++i) {
      float4 x[4];
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        const int key = first + i / PANELS * 16 + j / 2 * 8 + 2 * quarter + j % 2;
        const float4 value = VALUE(corner, sequence, min(key, keys.y - 1), min(i % PANELS * 32 + 4 * row, 4 * VALUE_VECTORS - 4));
        x[j] = key < keys.y ? checked(ARGUMENTS, value) : (float4)(0);
      }
      v[i / PANELS][i % PANELS][0] = four_halves((float4)(x[0].x, x[1].x, x[2].x, x[3].x));
      v[i / PANELS][i % PANELS][1] = four_halves((float4)(x[0].y, x[1].y, x[2].y, x[3].y));
      v[i / PANELS][i % PANELS][2] = four_halves((float4)(x[0].z, x[1].z, x[2].z, x[3].z));
      v[i / PANELS][i % PANELS][3] = four_halves((float4)(x[0].w, x[1].w, x[2].w, x[3].w));
    }

    float4 scores[KEYS / 8];
    float2 most = greatest;
#pragma unroll
    for (int j = 0; j < KEYS / 8; ++j) {
      float4 s = 0;
#pragma unroll
      for (int step = 0; step < STEPS; ++step) s = multiply_add(queries[step][0], queries[step][1], k[j][step], s);
      const int key = first + 8 * j + 2 * quarter;
      s = (float4)(score_of(ARGUMENTS, s.x, corner, row, upper, key), score_of(ARGUMENTS, s.y, corner, row, upper, key + 1),
                   score_of(ARGUMENTS, s.z, corner, row + 8, lower, key), score_of(ARGUMENTS, s.w, corner, row + 8, lower, key + 1));
      most = fmax(most, fmax(s.xz, s.yw));
      scores[j] = s;
    }
#pragma unroll
    for (int bits = 1; bits <= 2; ++bits) most = fmax(most, (float2)(from_lane(most.x, bits), from_lane(most.y, bits)));
    const float2 base = (float2)(BASE_FOR(most.x), BASE_FOR(most.y));
    const float2 factors = native_exp(greatest - base);
    greatest = most;
    totals *= factors;
#pragma unroll
    for (int i = 0; i < 4 * PANELS; ++i) sums[i / 4][i % 4] *= factors.xxyy;
#pragma unroll
    for (int j = 0; j < UNROLL; ++j) {
      const float4 a = native_exp(scores[2 * j] - base.xxyy);
      const float4 b = native_exp(scores[2 * j + 1] - base.xxyy);
      totals += a.xz + a.yw + (b.xz + b.yw);
#pragma unroll
      for (int i = 0; i < 4 * PANELS; ++i) {
        sums[i / 4][i % 4] = multiply_add(four_halves((float4)(a.xy, b.xy)), four_halves((float4)(a.zw, b.zw)),
                                          v[j][i / 4][i % 4], sums[i / 4][i % 4]);
      }
    }
  }

#pragma unroll
  for (int bits = 1; bits <= 2; ++bits) totals += (float2)(from_lane(totals.x, bits), from_lane(totals.y, bits));
  if (quarter == 0) {
    softmax[part][row] = (float2)(greatest.x, totals.x);
    softmax[part][row + 8] = (float2)(greatest.y, totals.y);
  }
#pragma unroll
  for (int panel = 0; panel < PANELS; ++panel) {
    const float4* four = sums[panel];
    const int vector = 8 * panel + 2 * quarter;
    if (vector < VALUE_VECTORS) {
      parts[part][row][vector] = (float4)(four[0].x, four[1].x, four[2].x, four[3].x);
      parts[part][row + 8][vector] = (float4)(four[0].z, four[1].z, four[2].z, four[3].z);
    }
    if (vector + 1 < VALUE_VECTORS) {
      parts[part][row][vector + 1] = (float4)(four[0].y, four[1].y, four[2].y, four[3].y);
      parts[part][row + 8][vector + 1] = (float4)(four[0].w, four[1].w, four[2].w, four[3].w);
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  finish_queries(ARGUMENTS, corner, sequence, parts, softmax);
}
