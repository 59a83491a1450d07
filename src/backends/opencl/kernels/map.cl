// Elementwise work and movement that no other kernel has taken in. All of it is in the accessor.

KERNEL map(PARAMETERS) {
  const uint index = get_global_id(0) * WIDTH;
  if (index < ELEMENTS) compute_y(index, ELEMENTS - index);
}
