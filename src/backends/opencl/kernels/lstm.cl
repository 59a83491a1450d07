// The recurrence of an LSTM, given the products of its input. A work-group takes one sequence through all its
// steps. The gates are input, output, forget and candidate, and weights are packed as [depth, rows].

#define FOR_EACH(i, count) for (uint i = get_local_id(0); i < (count); i += GROUP_SIZE)
#define SYNCHRONISE() barrier(CLK_GLOBAL_MEM_FENCE)

INLINE float activated(PARAMETERS, const global float* gates, uint gate, uint unit) {
  const uint row = gate * UNITS + unit;
  float x = gates[row];
#if HAS_LAYER_NORM
  float mean = 0;
  for (uint i = 0; i < UNITS; ++i) mean += gates[gate * UNITS + i];
  mean /= UNITS;
  float squares = 0;
  for (uint i = 0; i < UNITS; ++i) squares += (gates[gate * UNITS + i] - mean) * (gates[gate * UNITS + i] - mean);
  x = (x - mean) * rsqrt(squares / UNITS + 1e-8f) * read_layer_norm(row, 1);
#endif
  x = bound_gate(x + read_bias(row, 1));
  return gate == 3 ? candidate_activation(x) : gate_activation(x);
}

KERNEL lstm(PARAMETERS) {
  const uint sequence = get_group_id(0);
  global float* gates = SCRATCH + sequence * (6 * UNITS + OUTPUTS);
  global float* cell = gates + 4 * UNITS;
  global float* hidden = cell + UNITS;
  global float* output = hidden + UNITS;
  FOR_EACH(i, UNITS) cell[i] = read_first_cell(sequence * UNITS + i, 1);
  FOR_EACH(i, OUTPUTS) output[i] = read_first_output(sequence * OUTPUTS + i, 1);
  SYNCHRONISE();

  for (uint turn = 0; turn < TIME; ++turn) {
    const uint step = (REVERSE ? TIME - 1 - turn : turn) * BATCH + sequence;
    FOR_EACH(row, 4 * UNITS) {
      float sum = read_x(step * 4 * UNITS + row, 1);
      for (uint k = 0; k < OUTPUTS; ++k) sum = fma(output[k], read_recurrent(k * RECURRENT_STRIDE + row, 1), sum);
      if (HAS_PEEPHOLES && row / UNITS % 2 == 0) sum = fma(read_peepholes(row, 1), cell[row % UNITS], sum);
      gates[row] = sum;
    }
    SYNCHRONISE();
    FOR_EACH(i, UNITS) {
      const float admit = ADMIT_IS_COUPLED ? 1 - activated(ARGUMENTS, gates, 2, i) : activated(ARGUMENTS, gates, 0, i);
      const float keep = KEEP_IS_COUPLED ? 1 - admit : activated(ARGUMENTS, gates, 2, i);
      cell[i] = bound_cell(keep * cell[i] + admit * activated(ARGUMENTS, gates, 3, i));
      if (HAS_PEEPHOLES) gates[UNITS + i] += read_peepholes(UNITS + i, 1) * cell[i];
    }
    SYNCHRONISE();
    FOR_EACH(i, UNITS) hidden[i] = activated(ARGUMENTS, gates, 1, i) * output_activation(cell[i]);
    SYNCHRONISE();
    FOR_EACH(i, OUTPUTS) {
#if HAS_PROJECTION
      float sum = read_projection_bias(i, 1);
      for (uint k = 0; k < UNITS; ++k) sum = fma(hidden[k], read_projection(k * PROJECTION_STRIDE + i, 1), sum);
      output[i] = bound_projection(sum);
#else
      output[i] = hidden[i];
#endif
      write_y(step * OUTPUTS + i, output[i], 1);
    }
    SYNCHRONISE();
  }
  FOR_EACH(i, OUTPUTS) write_last_output(sequence * OUTPUTS + i, output[i], 1);
  FOR_EACH(i, UNITS) write_last_cell(sequence * UNITS + i, cell[i], 1);
}
