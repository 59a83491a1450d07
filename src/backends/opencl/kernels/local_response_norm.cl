// Divides each element by a power of the squares in a window of channels.

KERNEL local_response_norm(PARAMETERS) {
  const uint index = get_global_id(0);
  if (index >= ELEMENTS) return;
  const uint channel = index % CHANNELS;
  float squares = 0;
  for (uint i = index - min(channel, (uint)BEFORE); i <= index + min(CHANNELS - 1 - channel, (uint)AFTER); ++i) {
    const float x = read_x(i, 1);
    squares = fma(x, x, squares);
  }
  write_y(index, read_x(index, 1) / pow(BIAS + ALPHA * squares, BETA), 1);
}
