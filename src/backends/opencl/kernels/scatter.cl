// Updates along the middle axis of [outer, EXTENT, INNER]. They must apply in order, so a work-item owns every
// PARTS-th element of one line, and goes through all of that line's updates for those that are its own.

KERNEL scatter(PARAMETERS) {
  const uint line = (uint)get_global_id(0) % LINES;
  const uint part = (uint)get_global_id(0) / LINES;
  if (part >= PARTS) return;
  const uint start = line / INNER * EXTENT * INNER + line % INNER;
  for (uint i = part; i < EXTENT; i += PARTS) SCRATCH[start + i * INNER] = read_x(start + i * INNER, 1);
  const int first = first_update(line);
  for (uint i = 0; first >= 0 && i < UPDATES; ++i) {
    const uint update = first + i * UPDATE_STRIDE;
    const uint position = position_of(update);
    if (position % PARTS != part) continue;
    const OPERAND old = SCRATCH[start + position * INNER];
    const OPERAND value = read_updates(update, 1);
    SCRATCH[start + position * INNER] = UPDATED;
  }
  for (uint i = part; i < EXTENT; i += PARTS) write_y(start + i * INNER, SCRATCH[start + i * INNER], 1);
}
