/* A whole plug-in backend, called "tiny". It adds float tensors, and defines the operator example.RowSum.
   docs/backends.md walks through it.

     cc -shared -fPIC tiny.c -o libtiny.so
     ulna run model.onnx x.npy --plugin ./libtiny.so --backend tiny */
#include <stdlib.h>
#include <string.h>
#include <ulna/plugin.h>

static const char row_sum[] = "example.RowSum";

/* All that `run` needs, since the nodes themselves do not outlast `prepare`. */
struct step {
  void (*kernel)(const struct step* step, void* const* data);
  int32_t a, b, result;
  int64_t results, row_length;
  double low, high, scale;
};

static const ulna_attribute* attribute(const ulna_node* node, const char* name) {
  for (size_t i = 0; i < node->attribute_count; ++i) {
    if (strcmp(node->attributes[i].name, name) == 0) return &node->attributes[i];
  }
  return NULL;
}

static int64_t elements(const ulna_tensor* tensor) {
  int64_t count = 1;
  for (int axis = 0; axis < tensor->rank; ++axis) count *= tensor->shape[axis];
  return count;
}

/* A constant lies where the model's file has it, which may not be aligned. */
static float load(const void* data, int64_t index) {
  float value;
  memcpy(&value, (const char*)data + index * sizeof value, sizeof value);
  return value;
}

static void add(const struct step* step, void* const* data) {
  float* result = data[step->result];
  for (int64_t i = 0; i < step->results; ++i) {
    const double sum = load(data[step->a], i) + load(data[step->b], i);
    result[i] = (float)(sum < step->low ? step->low : sum > step->high ? step->high : sum);
  }
}

static void sum_rows(const struct step* step, void* const* data) {
  float* result = data[step->result];
  for (int64_t row = 0; row < step->results; ++row) {
    double sum = 0;
    for (int64_t i = 0; i < step->row_length; ++i) sum += load(data[step->a], row * step->row_length + i);
    result[row] = (float)(step->scale * sum);
  }
}

/* A custom node comes straight from a file, so nothing about it can be assumed. */
static const char* infer(const ulna_node* node, ulna_tensor* outputs) {
  if (node->input_count != 1 || node->inputs[0].id < 0 || node->output_count != 1)
    return "RowSum has one input and one output";
  if (outputs[0].dtype != ULNA_F32 || outputs[0].rank == 0) return "RowSum takes rows of floats";
  const ulna_attribute* scale = attribute(node, "scale");
  if (scale != NULL && (scale->kind != ULNA_REALS || scale->count != 1)) return "RowSum's scale is one float";
  if (outputs[0].rank > 0) --outputs[0].rank;
  return NULL;
}

static const char* supports(const ulna_node* node) {
  if (strcmp(node->op, row_sum) == 0) return NULL;
  if (strcmp(node->op, "Binary") != 0 || strcmp(attribute(node, "function")->text, "add") != 0)
    return "it only adds";
  const ulna_tensor* result = &node->outputs[0].tensor;
  for (size_t i = 0; i < node->input_count; ++i) {
    const ulna_tensor* operand = &node->inputs[i].tensor;
    if (operand->dtype != ULNA_F32 || result->dtype != ULNA_F32) return "it only adds floats";
    if (elements(operand) != elements(result)) return "it does not broadcast";
  }
  return NULL;
}

static const char* prepare(const ulna_node* nodes, size_t count, size_t* taken, void** prepared) {
  (void)count, (void)taken; /* It fuses nothing. */
  struct step* step = malloc(sizeof *step);
  if (step == NULL) return "out of memory";
  const ulna_operand* a = &nodes->inputs[0];
  *step =
      (struct step){.a = a->id, .result = nodes->outputs->id, .results = elements(&nodes->outputs->tensor)};
  if (strcmp(nodes->op, row_sum) == 0) {
    const ulna_attribute* scale = attribute(nodes, "scale");
    step->kernel = sum_rows;
    step->row_length = a->tensor.shape[a->tensor.rank - 1];
    step->scale = scale == NULL ? 1 : scale->reals[0];
  } else {
    step->kernel = add;
    step->b = nodes->inputs[1].id;
    /* A ReLU that follows has been folded into these. */
    step->low = attribute(nodes, "bounds.low")->reals[0];
    step->high = attribute(nodes, "bounds.high")->reals[0];
  }
  *prepared = step;
  return NULL;
}

static const char* run(const void* prepared, void* const* data) {
  const struct step* step = prepared;
  step->kernel(step, data);
  return NULL;
}

const ulna_plugin* ulna_plugin_entry(void) {
  static const char* const custom_operators[] = {row_sum, NULL};
  static const ulna_plugin table = {.version = ULNA_PLUGIN_VERSION,
                                    .name = "tiny",
                                    .custom_operators = custom_operators,
                                    .infer = infer,
                                    .supports = supports,
                                    .prepare = prepare,
                                    .run = run,
                                    .release = free};
  return &table;
}
