// For kernels that work along the middle axis of [outer, EXTENT, INNER]. SPLIT work-items share each of the
// LINES. Neighbours among the work-items read neighbours in memory.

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
/// Leaves every work-item of a line with the combination of all their values.
#define COMBINE_PARTS(scratch, value, combine)                                             \
  {                                                                                        \
    const uint item = get_local_id(0);                                                     \
    const uint pitch = LINES_ARE_DENSE ? 1 : GROUP_LINES;                                  \
    scratch[item] = value;                                                                 \
    barrier(CLK_LOCAL_MEM_FENCE);                                                          \
    for (uint reach = SPLIT / 2; reach > 0; reach /= 2) {                                  \
      if (PART < reach) scratch[item] = combine(scratch[item], scratch[item + reach * pitch]); \
      barrier(CLK_LOCAL_MEM_FENCE);                                                        \
    }                                                                                      \
    value = scratch[item - PART * pitch];                                                  \
  }
#endif

#define PLUS(a, b) ((a) + (b))
#define TIMES(a, b) ((a) * (b))
