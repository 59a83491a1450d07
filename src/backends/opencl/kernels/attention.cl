// What the two kernels for attention share. A work-group takes TILE_ROWS queries of one head through all their keys,
// and keeps a running softmax, so that no score is ever stored. Its PARTS share the keys, and meet at the end.
//
// A place is (batch, head, row, column), and an operand is read four columns at a time.

#define VECTORS DIVIDE_UP(SIZE, 4)
#define VALUE_VECTORS DIVIDE_UP(VALUE_SIZE, 4)

/// The work-group's first query.
INLINE uint4 group_corner(PARAMETERS) {
  const uint tiles = DIVIDE_UP(QUERIES, TILE_ROWS);
  const uint group = get_group_id(0);
  return (uint4)(group / tiles / HEADS, group / tiles % HEADS, group % tiles * TILE_ROWS, 0);
}

/// Where a sequence's new keys start and end, and how many keys it has. With operands that do not fit, it has none.
INLINE int4 sequence_of(PARAMETERS, uint batch) {
  const long past = HAS_HELD ? min((long)read_held(0, 1), (long)PAST) : PAST;
  const long start = HAS_STARTS ? read_starts(batch, 1) : past;
  const long all = OVERWRITES ? past : start + COUNT;
  const long length = HAS_LENGTHS ? min(max((long)read_lengths(batch, 1), 0L), all) : all;
#if HAS_STARTS || HAS_LENGTHS
  if (start < 0 || start > past || start + COUNT > all || length > COLUMNS) {
    REPORT_MISFIT;
    return 0;
  }
#endif
  return (int4)(start, start + COUNT, length, 0);
}

/// The first key that a query sees, and the end of those that it does.
INLINE int2 visible_keys(PARAMETERS, uint batch, int4 sequence, uint query) {
#if HAS_POSITIONS
  const long next = clamp(read_positions(batch, 1), -(1L << 61), 1L << 61) + min(query, (uint)QUERIES - 1) + 1;
  const long end = clamp(next, 0L, (long)sequence.z);
  return (int2)(WINDOW > 0 && next > WINDOW ? min(next - WINDOW, end) : 0, end);
#else
  return (int2)(0, sequence.z);
#endif
}

/// The keys that any query of the work-group sees.
INLINE int2 group_keys(PARAMETERS, uint4 corner, int4 sequence) {
  return (int2)(visible_keys(ARGUMENTS, corner.x, sequence, corner.z).x,
                visible_keys(ARGUMENTS, corner.x, sequence, corner.z + TILE_ROWS - 1).y);
}

#define QUERY(corner, row, column) read_queries((uint4)(corner.xy, min(corner.z + (row), (uint)QUERIES - 1), column))
#define NEW_ROW(read, corner, sequence, key, column) read((uint4)(corner.x, corner.y / GROUP, (key) - sequence.x, column))
#if HAS_PAST
#define CACHED(read, read_past, corner, sequence, key, column)                              \
  ((key) >= sequence.x && (key) < sequence.y ? NEW_ROW(read, corner, sequence, key, column) \
                                             : read_past((uint4)(corner.x, corner.y / GROUP, key, column)))
#else
#define CACHED(read, read_past, corner, sequence, key, column) NEW_ROW(read, corner, sequence, key, column)
#endif
#define KEY(corner, sequence, key, column) CACHED(read_keys, read_past_keys, corner, sequence, key, column)
#define VALUE(corner, sequence, key, column) CACHED(read_values, read_past_values, corner, sequence, key, column)

/// The masked score for a product. `visible` is the query's own keys, and the key may be any.
INLINE float score_of(PARAMETERS, float product, uint4 corner, uint row, int2 visible, int key) {
  float score = SCALE * product;
#if HAS_SOFTCAP
  score = SOFTCAP * tanh(score / SOFTCAP);
#endif
  // The loads have no branch, so that those for several keys can be made together.
  const uint4 place = (uint4)(corner.xy, min(corner.z + row, (uint)QUERIES - 1), clamp(key, 0, max(visible.y - 1, 0)));
#if HAS_KEEP
  if (!read_keep(place)) score = 0;
#endif
#if HAS_MASK
  score += read_mask(place);
#endif
  return key >= visible.x && key < visible.y ? score : -INFINITY;
}

/// What is taken from the scores before they are raised. While all are hidden, their weights are then 0, and not NaN.
#define BASE_FOR(greatest) ((greatest) == -INFINITY ? 0.0f : (greatest))

/// Joins the parts, each of which has left its weighted values, its greatest score and the total of its weights.
INLINE void finish_queries(PARAMETERS, uint4 corner, int4 sequence, const local float4 (*sums)[TILE_ROWS][VALUE_VECTORS],
                           const local float2 (*softmax)[TILE_ROWS]) {
  for (uint i = get_local_id(0); i < TILE_ROWS * VALUE_VECTORS && corner.z + i / VALUE_VECTORS < QUERIES; i += GROUP_SIZE) {
    const uint row = i / VALUE_VECTORS;
    const uint column = i % VALUE_VECTORS * 4;
    const float sink = HAS_SINKS ? read_sinks(corner.y, 1) : -INFINITY;
    float greatest = sink;
    for (int part = 0; part < PARTS; ++part) greatest = fmax(greatest, softmax[part][row].x);
    float total = HAS_SINKS ? exp(sink - greatest) : 0;
    float4 result = 0;
    for (int part = 0; part < PARTS; ++part) {
      const float factor = exp(softmax[part][row].x - greatest);
      total = fma(factor, softmax[part][row].y, total);
      result = fma((float4)(factor), sums[part][row][column / 4], result);
    }
    result /= total;
    const int2 visible = visible_keys(ARGUMENTS, corner.x, sequence, corner.z + row);
    if (visible.x == visible.y) result = 0;
#ifdef NAN_WEIGHT
    if (isnan(total)) {
      result = 0;
      for (int key = visible.x; key < visible.y; ++key) result += NAN_WEIGHT * VALUE(corner, sequence, key, column);
    }
#endif
    const uint line = QUERIES_FIRST ? (corner.x * QUERIES + corner.z + row) * HEADS + corner.y
                                    : (corner.x * HEADS + corner.y) * QUERIES + corner.z + row;
    write_y(line * VALUE_SIZE + column, result, VALUE_SIZE - column);
  }
}
