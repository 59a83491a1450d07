// Winograd's F(2,3) along both axes. A tile is 2 x 2 outputs, and a work-item takes four of its channels. Between
// the two transforms, each of the 16 points of a tile goes through a product of its own.

#define TILES_X DIVIDE_UP(OUTPUT_X, 2)
#define TILES_Y DIVIDE_UP(OUTPUT_Y, 2)
#define TILE ((uint)get_global_id(0) / (CHANNELS / 4))
#define CHANNEL ((uint)get_global_id(0) % (CHANNELS / 4) * 4)

/// The tile's first output.
INLINE int4 tile_corner(PARAMETERS) {
  return (int4)(TILE % TILES_X * 2, TILE / TILES_X % TILES_Y * 2, 0, TILE / TILES_X / TILES_Y);
}
