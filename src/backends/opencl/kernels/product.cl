// What the three matrix products share. Each multiplies BATCH matrices of ROWS x DEPTH by as many of
// DEPTH x COLUMNS. For a convolution a row is an output pixel, its depth runs over the taps and their channels,
// and the batch is the groups. A work-group takes GROUP_ROWS x GROUP_COLUMNS results.
//
// The templates that follow this one give the operands, which may each stand for several elements:
//
//   OPERAND_DEPTH                 how many operands a row has
//   BEGIN_ROWS(corner)            the first statement of the kernel
//   LOCATE(corner, row)           what `gather` needs to know of a row
//   READ_X(row, k, index)         X_WIDTH elements of a row, which `find` has placed at the index
//   gather(row, k)                a vector of a row's operands, from k on
//   weights(matrix, k, column)    a vector of the columns of row k

#define GROUP_ROWS (GROUP_Y * TILE_ROWS)
#define GROUP_COLUMNS (GROUP_X * TILE_COLUMNS)

/// The work-group's first column and row, and its matrix.
INLINE uint4 group_corner(PARAMETERS) {
  const uint across = DIVIDE_UP(COLUMNS, GROUP_COLUMNS);
  const uint down = DIVIDE_UP(ROWS, GROUP_ROWS);
  const uint group = get_group_id(0);
  return (uint4)(group % across * GROUP_COLUMNS, group / across % down * GROUP_ROWS, group / across / down, 0);
}

/// Where a row starts. Rows past the end repeat the last.
INLINE int4 locate(PARAMETERS, uint matrix, uint row) {
  row = min(row, (uint)ROWS - 1);
#if !HAS_WINDOW
  return (int4)(0, 0, 0, matrix * X_BATCH + row * X_STRIDE);
#elif TRANSPOSED
  const int4 at = output_place(ARGUMENTS, row) + (int4)(BEFORE_X, BEFORE_Y, BEFORE_Z, 0);
  return (int4)(at.xyz, matrix * X_BATCH + input_pixel(ARGUMENTS, (int4)(0, 0, 0, at.w)) * X_STRIDE);
#else
  const int4 at = window_start(ARGUMENTS, output_place(ARGUMENTS, row));
  return (int4)(at.xyz, matrix * X_BATCH + input_pixel(ARGUMENTS, at) * X_STRIDE);
#endif
}

/// Finds element k of a row in x. False if it is padding.
INLINE bool find(PARAMETERS, int4 row, uint k, uint* index) {
#if !HAS_WINDOW
  *index = row.w + k;
  return k < DEPTH;
#else
  const int4 offset = tap_offset(ARGUMENTS, k / CHANNELS);
#if TRANSPOSED
  const int4 stride = (int4)(STRIDE_X, STRIDE_Y, STRIDE_Z, 1);
  const int4 stretched = (int4)(row.xyz - offset.xyz, 0);
  const int4 at = stretched / stride;
  *index = row.w + input_pixel(ARGUMENTS, at) * X_STRIDE + k % CHANNELS;
  return k < DEPTH && all(at * stride == stretched) && is_inside(ARGUMENTS, at);
#else
  *index = row.w + input_pixel(ARGUMENTS, offset) * X_STRIDE + k % CHANNELS;
  return (k < DEPTH) & is_inside(ARGUMENTS, row + offset);
#endif
#endif
}

INLINE void finish_row(PARAMETERS, uint matrix, uint row, uint column, VECTOR(SUM) sums) {
  if ((ROWS % GROUP_ROWS == 0 || row < ROWS) && (COLUMNS % GROUP_COLUMNS == 0 || column < COLUMNS))
    finish(ARGUMENTS, matrix * Y_BATCH + row * Y_STRIDE + column, matrix * CHANNEL_BATCH + column, sums,
           COLUMNS - column);
}
