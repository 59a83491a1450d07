// The recurrence of a GRU, given the products of its input. A work-group takes one sequence through all its steps.
// The gates are update, reset and candidate, and weights are packed as [depth, rows].

#define FOR_EACH(i, count) for (uint i = get_local_id(0); i < (count); i += GROUP_SIZE)
#define SYNCHRONISE() barrier(CLK_GLOBAL_MEM_FENCE)

INLINE float recurrent_sum(PARAMETERS, const global float* state, uint row) {
  float sum = read_recurrent_bias(row, 1);
  for (uint k = 0; k < UNITS; ++k) sum = fma(state[k], read_recurrent(k * RECURRENT_STRIDE + row, 1), sum);
  return sum;
}

KERNEL gru(PARAMETERS) {
  const uint sequence = get_group_id(0);
  global float* gates = SCRATCH + sequence * 4 * UNITS;
  global float* state = gates + 2 * UNITS;
  global float* output = state + UNITS;
  FOR_EACH(i, UNITS) output[i] = read_first_output(sequence * UNITS + i, 1);
  SYNCHRONISE();

  for (uint turn = 0; turn < TIME; ++turn) {
    const uint step = (REVERSE ? TIME - 1 - turn : turn) * BATCH + sequence;
    FOR_EACH(row, 2 * UNITS) {
      const float sum = read_x(step * 3 * UNITS + row, 1) + read_bias(row, 1) + recurrent_sum(ARGUMENTS, output, row);
      gates[row] = gate_activation(bound_gate(sum));
      if (row >= UNITS) state[row - UNITS] = output[row - UNITS] * (RESET_AFTER ? 1 : gates[row]);
    }
    SYNCHRONISE();
    FOR_EACH(i, UNITS) {
      const uint row = 2 * UNITS + i;
      const float remembered = recurrent_sum(ARGUMENTS, state, row) * (RESET_AFTER ? gates[UNITS + i] : 1);
      const float sum = read_x(step * 3 * UNITS + row, 1) + read_bias(row, 1) + remembered;
      output[i] = (1 - gates[i]) * candidate_activation(bound_gate(sum)) + gates[i] * output[i];
      write_y(step * UNITS + i, output[i], 1);
    }
    SYNCHRONISE();
  }
  FOR_EACH(i, UNITS) write_last_output(sequence * UNITS + i, output[i], 1);
}
