// A quantized product, softmax and product, each rounded as if it stood alone. A work-group takes TILE_ROWS queries of
// one head, and keeps their scores in local memory. For the softmax, SPLIT work-items share each query.

#define VECTORS DIVIDE_UP(SIZE, 4)
#define VALUE_VECTORS DIVIDE_UP(VALUE_SIZE, 4)
#define PARTS (GROUP_SIZE / VALUE_VECTORS)

KERNEL quantized_attention(PARAMETERS) {
  local int4 queries[TILE_ROWS][VECTORS];
  local int scores[MOST_KEYS][TILE_ROWS];
  local int4 parts[PARTS][TILE_ROWS][VALUE_VECTORS];
  DECLARE_SCRATCH(int, maxima);
  DECLARE_SCRATCH(long, totals);
  const uint own = get_local_id(0);
  const uint tiles = DIVIDE_UP(QUERIES, TILE_ROWS);
  const uint2 head = (uint2)(get_group_id(0) / tiles / HEADS, get_group_id(0) / tiles % HEADS);
  const uint first = get_group_id(0) % tiles * TILE_ROWS;
  for (uint i = own; i < TILE_ROWS * VECTORS; i += GROUP_SIZE)
    queries[i / VECTORS][i % VECTORS] = read_queries((uint4)(head, min(first + i / VECTORS, (uint)QUERIES - 1), i % VECTORS * 4));
  barrier(CLK_LOCAL_MEM_FENCE);

  for (uint key = own; key < KEYS; key += GROUP_SIZE) {
    int sums[TILE_ROWS] = {0};
#pragma unroll 4
    for (uint vector = 0; vector < VECTORS; ++vector) {
      const int4 k = read_keys((uint4)(head, key, 4 * vector));
#pragma unroll
      for (int i = 0; i < TILE_ROWS; ++i) {
        const int4 q = queries[i][vector];
        sums[i] += q.x * k.x + q.y * k.y + q.z * k.z + q.w * k.w;
      }
    }
#pragma unroll
    for (int i = 0; i < TILE_ROWS; ++i) scores[key][i] = round_score(sums[i] * SCORE_MULTIPLIER);
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  const uint row = own / SPLIT;
  int greatest = INT_MIN;
  for (uint key = PART; key < KEYS; key += SPLIT) greatest = max(greatest, scores[key][row]);
  COMBINE_PARTS(maxima, greatest, max);
  long total = 0;
#pragma unroll 4
  for (uint key = PART; key < KEYS; key += SPLIT) total += scores[key][row] = read_weights(greatest - scores[key][row], 1);
  COMBINE_PARTS(totals, total, PLUS);
  const float multiplier = softmax_multiplier(total);
  for (uint key = PART; key < KEYS; key += SPLIT) scores[key][row] = round_share(scores[key][row] * multiplier);
  barrier(CLK_LOCAL_MEM_FENCE);

  if (own / VALUE_VECTORS < PARTS) {
    int4 sums[TILE_ROWS] = {(int4)(0)};
#pragma unroll 4
    for (uint key = own / VALUE_VECTORS; key < KEYS; key += PARTS) {
      const int4 v = read_values((uint4)(head, key, own % VALUE_VECTORS * 4));
#pragma unroll
      for (int i = 0; i < TILE_ROWS; ++i) sums[i] += scores[key][i] * v;
    }
#pragma unroll
    for (int i = 0; i < TILE_ROWS; ++i) parts[own / VALUE_VECTORS][i][own % VALUE_VECTORS] = sums[i];
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  for (uint i = own; i < TILE_ROWS * VALUE_VECTORS && first + i / VALUE_VECTORS < QUERIES; i += GROUP_SIZE) {
    int4 sums = 0;
    for (int part = 0; part < PARTS; ++part) sums += parts[part][i / VALUE_VECTORS][i % VALUE_VECTORS];
    const uint query = first + i / VALUE_VECTORS;
    const uint line = QUERIES_FIRST ? (head.x * QUERIES + query) * HEADS + head.y : (head.x * HEADS + head.y) * QUERIES + query;
    const uint column = i % VALUE_VECTORS * 4;
    write_y(line * VALUE_SIZE + column, convert_float4(sums) * RESULT_MULTIPLIER, VALUE_SIZE - column);
  }
}
