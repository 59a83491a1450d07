// The integer LSTM, which must round exactly as the reference does. A work-group takes one sequence through all
// its steps. Activations are tables of every 16-bit value, and weights are packed as [depth, rows].

#define FOR_EACH(i, count) for (uint i = get_local_id(0); i < (count); i += GROUP_SIZE)
#define SYNCHRONISE() barrier(CLK_GLOBAL_MEM_FENCE)

/// Sets `sum` to what a gate's activation is given, as an index into its table.
#define GATE_SUM(gate, sum)                                                                              \
  {                                                                                                      \
    long from_input = read_bias_##gate(i, 1);                                                            \
    for (uint k = 0; k < FEATURES; ++k)                                                                  \
      from_input += read_x(step * FEATURES + k, 1) * read_input_weights_##gate(k * UNITS_STRIDE + i, 1); \
    long from_state = 0;                                                                                 \
    for (uint k = 0; k < OUTPUTS; ++k)                                                                   \
      from_state += state[k] * read_state_weights_##gate(k * UNITS_STRIDE + i, 1);                       \
    sum = saturate_to(scale_by(from_input, INPUT_SCALE_##gate), 16);                                     \
    sum = saturate_to(sum + scale_by(from_state, STATE_SCALE_##gate), 16);                               \
    sum = saturate_to(sum + scale_by((long)read_peephole_##gate(i, 1) * cell[i], PEEPHOLE_SCALE_##gate), 16); \
    sum += 32768;                                                                                        \
  }

KERNEL integer_lstm(PARAMETERS) {
  const uint sequence = get_group_id(0);
  global int* cell = SCRATCH + sequence * (2 * UNITS + OUTPUTS);
  global int* hidden = cell + UNITS;
  global int* state = hidden + UNITS;
  FOR_EACH(i, UNITS) cell[i] = read_first_cell(sequence * UNITS + i, 1) + CELL_ZERO;
  FOR_EACH(i, OUTPUTS) state[i] = read_first_output(sequence * OUTPUTS + i, 1);
  SYNCHRONISE();

  for (uint step = sequence * TIME; step < (sequence + 1) * TIME; ++step) {
    FOR_EACH(i, UNITS) {
      long sum;
      GATE_SUM(1, sum);
      const long keep = read_sigmoid(sum, 1);
#if ADMIT_IS_COUPLED
      const long admit = 32767 - keep;
#else
      GATE_SUM(0, sum);
      const long admit = read_sigmoid(sum, 1);
#endif
      GATE_SUM(2, sum);
      const long next = shift_down(keep * cell[i], 15) + shift_down(admit * read_tanh(sum, 1), 15 + CELL_BITS);
      cell[i] = clamp(next, (long)LEAST_CELL, (long)GREATEST_CELL);
      GATE_SUM(3, sum);
      const long product = (long)read_sigmoid(sum, 1) * read_cell_tanh(cell[i] + 32768, 1);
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
