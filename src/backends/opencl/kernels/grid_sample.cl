// Samples an image where a grid says. A work-item takes WIDTH channels of one sample, from TAPS pixels along each of
// AXES axes.

INLINE float reflected(float position, float low, float high) {
  const float span = high - low;
  return span > 0 ? high - fabs(fmod(fabs(position - low), 2 * span) - span) : low;
}

/// The weight of one tap along an axis, and the pixel that it falls on. That is -1 if there is none.
INLINE float share_of(float coordinate, int extent, int tap, int* pixel) {
  const float last = extent - 1;
  // With one rounding, as on the host.
  const float position = fma(coordinate, last / 2 + MARGIN, last / 2);
  const float offset = tap + 1 - TAPS / 2;
  float index = TAPS > 1 ? floor(position) + offset : rint(REFLECTS ? reflected(position, -MARGIN, last + MARGIN) : position);
  if (REFLECTS) index = reflected(index, -MARGIN, last + MARGIN);
  if (!PADS_WITH_ZEROS) index = clamp(index, 0.0f, last);
  *pixel = isfinite(position) && index >= 0 && index <= last ? (int)index : -1;
  const float distance = fabs(offset - (position - floor(position)));
  if (TAPS < 4) return TAPS == 1 ? 1 : 1 - distance;
  return distance <= 1 ? (1.25f * distance - 2.25f) * distance * distance + 1
                       : -0.75f * (((distance - 5) * distance + 8) * distance - 4);
}

KERNEL grid_sample(PARAMETERS) {
  const uint channel = (uint)get_global_id(0) % (CHANNELS / WIDTH) * WIDTH;
  const uint sample = (uint)get_global_id(0) / (CHANNELS / WIDTH);
  if (sample >= IMAGES * SAMPLES) return;
  const int extents[3] = {INPUT_X, INPUT_Y, INPUT_Z};
  int pixels[3][TAPS] = {{0}};
  float weights[3][TAPS] = {{1}, {1}, {1}};
#pragma unroll
  for (int i = 0; i < AXES * TAPS; ++i) {
    const int axis = i / TAPS;
    weights[axis][i % TAPS] = share_of(read_grid(sample * AXES + axis, 1), extents[axis], i % TAPS, &pixels[axis][i % TAPS]);
  }
  VECTOR(float) sum = 0;
  for (int z = 0; z < (AXES > 2 ? TAPS : 1); ++z) {
#pragma unroll
    for (int i = 0; i < (AXES > 1 ? TAPS * TAPS : TAPS); ++i) {
      const int3 at = (int3)(pixels[0][i % TAPS], pixels[1][i / TAPS], pixels[2][z]);
      if ((at.x | at.y | at.z) < 0) continue;
      const uint pixel = ((sample / SAMPLES * INPUT_Z + at.z) * INPUT_Y + at.y) * INPUT_X + at.x;
      sum += weights[0][i % TAPS] * weights[1][i / TAPS] * weights[2][z] * read_x(pixel * CHANNELS + channel, WIDTH);
    }
  }
  write_y(sample * CHANNELS + channel, sum, WIDTH);
}
