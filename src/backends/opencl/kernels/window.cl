// How a window slides over the depth, height and width of a channels-last image. Places are (x, y, z, image).

INLINE int4 output_place(PARAMETERS, uint pixel) {
  const uint row = pixel / OUTPUT_X;
  const uint plane = row / OUTPUT_Y;
  return (int4)(pixel % OUTPUT_X, row % OUTPUT_Y, plane % OUTPUT_Z, plane / OUTPUT_Z);
}

/// Where the window's first tap falls.
INLINE int4 window_start(PARAMETERS, int4 output) {
  return output * (int4)(STRIDE_X, STRIDE_Y, STRIDE_Z, 1) - (int4)(BEFORE_X, BEFORE_Y, BEFORE_Z, 0);
}

/// From the first tap to another.
INLINE int4 tap_offset(PARAMETERS, uint tap) {
  return (int4)(tap % SIZE_X * DILATION_X, tap / SIZE_X % SIZE_Y * DILATION_Y,
                tap / (SIZE_X * SIZE_Y) % SIZE_Z * DILATION_Z, 0);
}

INLINE bool is_inside(PARAMETERS, int4 at) {
  return (!OVERHANGS_X || (uint)at.x < INPUT_X) & (!OVERHANGS_Y || (uint)at.y < INPUT_Y) &
         (!OVERHANGS_Z || (uint)at.z < INPUT_Z);
}

INLINE uint input_pixel(PARAMETERS, int4 at) {
  return (((uint)at.w * INPUT_Z + at.z) * INPUT_Y + at.y) * INPUT_X + at.x;
}
