// Attention over blocks of as many keys as there are work-items. Each work-item scores one key for all the queries,
// and then adds up one vector of the values over its part of the block.

#define PIECES 8

KERNEL attention_local(PARAMETERS) {
  local float4 queries[TILE_ROWS][VECTORS];
  local float weights[GROUP_SIZE][TILE_ROWS];
  local float maxima[PIECES][TILE_ROWS];
  local float4 parts[PARTS][TILE_ROWS][VALUE_VECTORS];
  local float2 softmax[PARTS][TILE_ROWS];
  const uint item = get_local_id(0);
  const uint part = item / VALUE_VECTORS;
  const uint4 corner = group_corner(ARGUMENTS);
  const int4 sequence = sequence_of(ARGUMENTS, corner.x);
  const int2 keys = group_keys(ARGUMENTS, corner, sequence);
  for (uint i = item; i < TILE_ROWS * VECTORS; i += GROUP_SIZE)
    queries[i / VECTORS][i % VECTORS] = QUERY(corner, i / VECTORS, i % VECTORS * 4);
  float greatest[TILE_ROWS];
  float totals[TILE_ROWS];
  float4 sums[TILE_ROWS];
#pragma unroll
  for (int i = 0; i < TILE_ROWS; ++i) greatest[i] = -INFINITY, totals[i] = 0, sums[i] = 0;

  for (int first = keys.x; first < keys.y; first += GROUP_SIZE) {
    barrier(CLK_LOCAL_MEM_FENCE);
    const int own = min(first + (int)item, keys.y - 1);
    float scores[TILE_ROWS] = {0};
#pragma unroll 8
    for (uint vector = 0; vector < VECTORS; ++vector) {
      const float4 k = KEY(corner, sequence, own, 4 * vector);
#pragma unroll
      for (int i = 0; i < TILE_ROWS; ++i) {
        const float4 q = queries[i][vector];
        scores[i] = fma(q.w, k.w, fma(q.z, k.z, fma(q.y, k.y, fma(q.x, k.x, scores[i]))));
      }
    }
#pragma unroll
    for (int i = 0; i < TILE_ROWS; ++i) {
      const int2 visible = visible_keys(ARGUMENTS, corner.x, sequence, corner.z + i);
      weights[item][i] = scores[i] = score_of(ARGUMENTS, scores[i], corner, i, visible, first + item);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = item; i < PIECES * TILE_ROWS; i += GROUP_SIZE) {
      float most = -INFINITY;
      for (uint key = i / TILE_ROWS; key < GROUP_SIZE; key += PIECES) most = fmax(most, weights[key][i % TILE_ROWS]);
      maxima[i / TILE_ROWS][i % TILE_ROWS] = most;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
    for (int i = 0; i < TILE_ROWS; ++i) {
      const float before = greatest[i];
#pragma unroll
      for (int piece = 0; piece < PIECES; ++piece) greatest[i] = fmax(greatest[i], maxima[piece][i]);
      const float factor = exp(before - BASE_FOR(greatest[i]));
      totals[i] *= factor;
      sums[i] *= factor;
      weights[item][i] = exp(scores[i] - BASE_FOR(greatest[i]));
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    const int count = part < PARTS ? min(GROUP_SIZE, keys.y - first) : 0;
#pragma unroll 4
    for (int key = part; key < count; key += PARTS) {
      const float4 v = VALUE(corner, sequence, first + key, item % VALUE_VECTORS * 4);
#pragma unroll
      for (int i = 0; i < TILE_ROWS; ++i) {
        totals[i] += weights[key][i];
        sums[i] = fma((float4)(weights[key][i]), v, sums[i]);
      }
    }
  }

#pragma unroll
  for (int i = 0; i < TILE_ROWS; ++i) {
    if (part < PARTS) parts[part][i][item % VALUE_VECTORS] = sums[i];
    if (part < PARTS && item % VALUE_VECTORS == 0) softmax[part][i] = (float2)(greatest[i], totals[i]);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  finish_queries(ARGUMENTS, corner, sequence, parts, softmax);
}
