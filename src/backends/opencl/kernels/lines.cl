// For kernels that work along the middle axis of [outer, EXTENT, INNER]. SPLIT work-items share each of the
// LINES, whose elements are vectors of WIDTH. Neighbours among the work-items read neighbours in memory.

#define GROUP_LINES (GROUP_SIZE / SPLIT)
#define PART ((uint)(LINES_ARE_DENSE ? get_local_id(0) % SPLIT : get_local_id(0) / GROUP_LINES))
#define LINE \
  ((uint)(get_group_id(0) * GROUP_LINES + (LINES_ARE_DENSE ? get_local_id(0) / SPLIT : get_local_id(0) % GROUP_LINES)))

/// Sets `i` to this work-item's positions along its line, and `index` to the elements there. One without a line
/// has none, but must still reach the barriers.
#define ALONG_LINE(i, index)                                                                          \
  for (uint i = PART, index = (LINE / INNER * EXTENT + i) * INNER + LINE % INNER; LINE < LINES && i < EXTENT; \
       i += SPLIT, index += SPLIT * INNER)

#if SPLIT == 1
#define DECLARE_SCRATCH(type, name)
#define COMBINE_PARTS(scratch, value, combine)
#else
#define DECLARE_SCRATCH(type, name) local type name[GROUP_SIZE]
#define LEADERS (SPLIT <= 8 ? SPLIT : SPLIT <= 64 ? 8 : 16)
/// Leaves every work-item of a line with the combination of all their values. A barrier costs more than several
/// reads, so the parts meet in two steps at most.
#define COMBINE_PARTS(scratch, value, combine)                                                      \
  {                                                                                                 \
    const uint item = get_local_id(0);                                                              \
    const uint pitch = LINES_ARE_DENSE ? 1 : GROUP_LINES;                                           \
    scratch[item] = value;                                                                          \
    barrier(CLK_LOCAL_MEM_FENCE);                                                                   \
    if (SPLIT > LEADERS) {                                                                          \
      if (PART < LEADERS) {                                                                         \
        for (int other = LEADERS; other < SPLIT; other += LEADERS)                                  \
          value = combine(value, scratch[item + other * pitch]);                                    \
        scratch[item] = value;                                                                      \
      }                                                                                             \
      barrier(CLK_LOCAL_MEM_FENCE);                                                                 \
    }                                                                                               \
    const uint first = item - PART * pitch;                                                         \
    value = scratch[first];                                                                         \
    for (int other = 1; other < LEADERS; ++other) value = combine(value, scratch[first + other * pitch]); \
  }
#endif

#define PLUS(a, b) ((a) + (b))
#define TIMES(a, b) ((a) * (b))
