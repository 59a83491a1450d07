// Pooling. A work-item takes WIDTH channels of one pixel.

/// The taps along one axis that fall on the input or its padding.
#define PADDED_TAPS(A, start) clamp(DIVIDE_UP(INPUT_##A + AFTER_##A - (start), DILATION_##A), 1, SIZE_##A)

KERNEL pool(PARAMETERS) {
  const uint vectors = DIVIDE_UP(CHANNELS, WIDTH);
  const uint channel = get_global_id(0) % vectors * WIDTH;
  const uint pixel = (uint)get_global_id(0) / vectors;
  if (pixel >= PIXELS) return;
  const int4 start = window_start(ARGUMENTS, output_place(ARGUMENTS, pixel));

  VECTOR(OPERAND) pooled = MAXIMUM ? LOWEST : 0;
  int taps = 0;
  // With all the taps unrolled, NVIDIA's compiler makes each load wait for the one before.
#pragma unroll 5
  for (int tap = 0; tap < SIZE_X * SIZE_Y * SIZE_Z; ++tap) {
    const int4 at = start + tap_offset(ARGUMENTS, tap);
    const bool inside = is_inside(ARGUMENTS, at);
    const VECTOR(OPERAND) x = read_x((inside ? input_pixel(ARGUMENTS, at) * CHANNELS : 0) + channel, CHANNELS - channel);
    const VECTOR(OPERAND) counted = inside ? x : (VECTOR(OPERAND))(MAXIMUM ? LOWEST : 0);
    pooled = MAXIMUM ? GREATER(pooled, counted) : pooled + counted;
    taps += inside;
  }
  if (taps == 0) pooled = 0;

  const int divisor = !AVERAGE        ? 1
                      : COUNT_PADDING ? PADDED_TAPS(X, start.x) * PADDED_TAPS(Y, start.y) * PADDED_TAPS(Z, start.z)
                                      : max(taps, 1);
#if INTEGERS
  write_y(pixel * CHANNELS + channel, CONVERT(float, pooled) * read_multipliers(divisor - 1, 1), CHANNELS - channel);
#else
  write_y(pixel * CHANNELS + channel, AVERAGE ? pooled / (float)divisor : pooled, CHANNELS - channel);
#endif
}
