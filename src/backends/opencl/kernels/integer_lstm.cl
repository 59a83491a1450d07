// The integer LSTM, which must round exactly as the reference does. A work-group takes one sequence through all
// its steps. Activations are tables of every 16-bit value, and weights are packed as [depth, rows].

#define FOR_EACH(i, count) for (uint i = get_local_id(0); i < (count); i += GROUP_SIZE)
#define SYNCHRONISE() barrier(CLK_GLOBAL_MEM_FENCE)

/// Stores the sum of a gate for unit i. With a layer norm, the bias comes after that.
#define STORE_SUM(gate)                                                                                  \
  {                                                                                                      \
    long from_input = HAS_NORM_##gate ? 0 : read_bias_##gate(i, 1);                                      \
    for (uint k = 0; k < FEATURES; ++k)                                                                  \
      from_input += read_x(step * FEATURES + k, 1) * read_input_weights_##gate(k * UNITS_STRIDE + i, 1); \
    long from_state = 0;                                                                                 \
    for (uint k = 0; k < OUTPUTS; ++k)                                                                   \
      from_state += state[k] * read_state_weights_##gate(k * UNITS_STRIDE + i, 1);                       \
    long sum = saturate_to(scale_by(from_input, INPUT_SCALE_##gate), 16);                                \
    sum = saturate_to(sum + scale_by(from_state, STATE_SCALE_##gate), 16);                               \
    sums[gate * UNITS + i] =                                                                             \
        saturate_to(sum + scale_by((long)read_peephole_##gate(i, 1) * cell[i], PEEPHOLE_SCALE_##gate), 16); \
  }

/// 1 / sqrt(x) as a multiplier, for x from 1 to 2^30. Its fraction is found bit by bit, since few GPUs have doubles.
INLINE int2 inverse_root(long x) {
  const int shift = (65 - (int)clz(x - 1)) / 2;
  ulong fraction = 1 << 30;
  for (ulong bit = 1 << 29; bit > 0; bit /= 2) {
    const ulong twice = 2 * (fraction + bit) - 1;
    if (mul_hi(twice * twice, 4 * (ulong)x) < 1UL << 2 * shift) fraction += bit;
  }
  return (int2)((int)fraction, 1 - shift);
}

/// Unit i of a gate's sums after the layer norm. The mean and the normalised values carry 10 fraction bits.
INLINE long normalised(const global int* sums, uint i, long weight, long bias, int2 multiplier) {
  long total = 0;
  long squares = 0;
  for (uint k = 0; k < UNITS; ++k) total += sums[k], squares += sums[k] * sums[k];
  const long mean = total * 1024 / UNITS;
  const long variance = (squares * ((1 << 20) / UNITS) - mean * mean) / (1 << 20);
  const long weighted = scale_by(1024L * sums[i] - mean, inverse_root(max(variance, 1L))) * weight + bias;
  return saturate_to(scale_by(shift_down(weighted, 10), multiplier), 16);
}

/// What a gate's activation is given for unit i, as an index into its table.
#define GATE(gate)                                                                                                   \
  (32768 + (HAS_NORM_##gate ? normalised(sums + gate * UNITS, i, read_norm_##gate(i, 1), read_bias_##gate(i, 1), NORM_SCALE_##gate) \
                            : sums[gate * UNITS + i]))

KERNEL integer_lstm(PARAMETERS) {
  const uint sequence = get_group_id(0);
  global int* cell = SCRATCH + sequence * (6 * UNITS + OUTPUTS);
  global int* hidden = cell + UNITS;
  global int* sums = hidden + UNITS;
  global int* state = sums + 4 * UNITS;
  FOR_EACH(i, UNITS) cell[i] = read_first_cell(sequence * UNITS + i, 1) + CELL_ZERO;
  FOR_EACH(i, OUTPUTS) state[i] = read_first_output(sequence * OUTPUTS + i, 1);
  SYNCHRONISE();

  for (uint step = sequence * TIME; step < (sequence + 1) * TIME; ++step) {
    FOR_EACH(i, UNITS) {
#if !ADMIT_IS_COUPLED
      STORE_SUM(0);
#endif
      STORE_SUM(1);
      STORE_SUM(2);
    }
    SYNCHRONISE();
    FOR_EACH(i, UNITS) {
      const long keep = read_sigmoid(GATE(1), 1);
      const long admit = ADMIT_IS_COUPLED ? 32767 - keep : read_sigmoid(GATE(0), 1);
      const long next = shift_down(keep * cell[i], 15) + shift_down(admit * read_tanh(GATE(2), 1), 15 + CELL_BITS);
      cell[i] = clamp(next, (long)LEAST_CELL, (long)GREATEST_CELL);
      STORE_SUM(3);
    }
    SYNCHRONISE();
    FOR_EACH(i, UNITS) {
      const long product = (long)read_sigmoid(GATE(3), 1) * read_cell_tanh(cell[i] + 32768, 1);
      hidden[i] = saturate_to(scale_by(product, HIDDEN_SCALE) + HIDDEN_ZERO, 8) - HIDDEN_ZERO;
    }
    SYNCHRONISE();
    FOR_EACH(i, OUTPUTS) {
#if HAS_PROJECTION
      long sum = read_projection_bias(i, 1);
      for (uint k = 0; k < UNITS; ++k) sum += hidden[k] * read_projection(k * PROJECTION_STRIDE + i, 1);
      const long stored = saturate_to(scale_by(sum, PROJECTION_SCALE) + STATE_ZERO, 8);
      state[i] = clamp(stored, (long)-PROJECTION_LIMIT, (long)PROJECTION_LIMIT) - STATE_ZERO;
#else
      state[i] = hidden[i] + HIDDEN_ZERO - STATE_ZERO;
#endif
      write_y(step * OUTPUTS + i, state[i], 1);
    }
    SYNCHRONISE();
  }
  FOR_EACH(i, OUTPUTS) write_last_output(sequence * OUTPUTS + i, state[i], 1);
  FOR_EACH(i, UNITS) write_last_cell(sequence * UNITS + i, cell[i] - CELL_ZERO, 1);
}
