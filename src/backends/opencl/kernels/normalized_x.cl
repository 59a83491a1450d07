// The left operand of a product, with a layer norm or an RMS norm applied as it is read. Each work-group
// measures its own rows first, which on a small problem is quicker than a kernel for the norm.

#define FLOATS JOIN(float, X_WIDTH)
#define ROW_PARTS (GROUP_SIZE >= 16 * GROUP_ROWS ? 16 : GROUP_SIZE >= GROUP_ROWS ? GROUP_SIZE / GROUP_ROWS : 1)
#define PART_LENGTH(part) (DIVIDE_UP(DEPTH / X_WIDTH - (int)(part), ROW_PARTS) * X_WIDTH)
#define BEGIN_ROWS(corner)                     \
  local float2 moments[GROUP_ROWS][ROW_PARTS]; \
  measure_rows(ARGUMENTS, corner, moments)
#define LOCATE(corner, row) \
  (int4)(as_int2(moments[min((uint)(row) - corner.y, (uint)GROUP_ROWS - 1)][0]), locate(ARGUMENTS, corner.z, row).zw)

/// The sum of one part of a row, and of the squares about that part's mean. They are taken about an estimate of the
/// mean, so that a large mean does not swamp the variance.
INLINE float2 measure_part(PARAMETERS, uint start, uint part) {
  if (part * X_WIDTH >= DEPTH) return 0;
  const float estimate = CENTRE ? LANE_SUM(X_WIDTH, read_x(start + part * X_WIDTH, X_WIDTH)) / X_WIDTH : 0;
  FLOATS sums = 0;
  FLOATS squares = 0;
#pragma unroll 6
  for (uint k = part * X_WIDTH; k < DEPTH; k += ROW_PARTS * X_WIDTH) {
    const FLOATS x = read_x(start + k, X_WIDTH) - estimate;
    sums += x;
    squares = fma(x, x, squares);
  }
  const float sum = CENTRE ? LANE_SUM(X_WIDTH, sums) : 0;
  return (float2)(sum + estimate * PART_LENGTH(part), LANE_SUM(X_WIDTH, squares) - sum * sum / PART_LENGTH(part));
}

/// Leaves each row's mean and the inverse of its deviation in its first part.
INLINE void measure_rows(PARAMETERS, uint4 corner, local float2 (*moments)[ROW_PARTS]) {
  for (uint i = get_local_id(0); i < GROUP_ROWS * ROW_PARTS; i += GROUP_SIZE) {
    const uint start = locate(ARGUMENTS, corner.z, corner.y + i / ROW_PARTS).w;
    moments[i / ROW_PARTS][i % ROW_PARTS] = measure_part(ARGUMENTS, start, i % ROW_PARTS);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint row = get_local_id(0); row < GROUP_ROWS; row += GROUP_SIZE) {
    float2 whole = 0;
#pragma unroll
    for (int part = 0; part < ROW_PARTS; ++part) whole += moments[row][part];
    const float mean = whole.x / DEPTH;
#pragma unroll
    for (int part = 0; CENTRE && part < ROW_PARTS && part * X_WIDTH < DEPTH; ++part) {
      const float distance = moments[row][part].x / PART_LENGTH(part) - mean;
      whole.y = fma(distance * PART_LENGTH(part), distance, whole.y);
    }
    moments[row][0] = (float2)(mean, rsqrt((whole.y < 0 ? 0 : whole.y) / DEPTH + EPSILON));
  }
  barrier(CLK_LOCAL_MEM_FENCE);
}

INLINE FLOATS normalized(PARAMETERS, int4 row, uint k) {
  const FLOATS x = (read_x(row.w + k, X_WIDTH) - as_float(row.x)) * as_float(row.y);
#if HAS_NORM_SCALE
  return fma(x, read_norm_scale(k, X_WIDTH), (FLOATS)(read_norm_bias(k, X_WIDTH)));
#else
  return x + read_norm_bias(k, X_WIDTH);
#endif
}

#define READ_X(row, k, index) after_norm(index, normalized(ARGUMENTS, row, k))
