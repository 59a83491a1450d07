/* Runs a model from C on the numbers that it is given, and prints the results.

     cc run.c $(pkg-config --cflags --libs ulna) -o run
     ./run model.onnx 1 2 3 4 5 6

   The model must have one float input. An open first dimension follows from how many numbers there are. */
#include <stdio.h>
#include <stdlib.h>
#include <ulna/c.h>

static void fail(const char* message) {
  fprintf(stderr, "%s\n", message);
  exit(EXIT_FAILURE);
}

static void check(ulna_status status) {
  if (status != ULNA_OK) fail(ulna_last_error());
}

static int64_t elements_from(const ulna_tensor* tensor, int first_axis) {
  int64_t count = 1;
  for (int axis = first_axis; axis < tensor->rank; ++axis) count *= tensor->shape[axis];
  return count;
}

int main(int argc, char** argv) {
  if (argc < 3) fail("usage: run MODEL NUMBER...");
  const ulna_options options = {.size = sizeof options, .threads = 2};
  ulna_session* session = NULL;
  check(ulna_load(argv[1], &options, &session));

  ulna_tensor input;
  check(ulna_describe_input(session, 0, NULL, &input));
  const int count = argc - 2;
  if (input.rank > 0 && input.shape[0] == -1 && elements_from(&input, 1) > 0)
    input.shape[0] = count / elements_from(&input, 1);
  /* Ulna cannot see how much memory lies behind a pointer. */
  if (input.dtype != ULNA_F32 || elements_from(&input, 0) != count) fail("the numbers do not fill the input");
  float* numbers = malloc(count * sizeof *numbers);
  if (numbers == NULL) fail("out of memory");
  for (int i = 0; i < count; ++i) {
    char* end = NULL;
    numbers[i] = strtof(argv[2 + i], &end);
    if (end == argv[2 + i] || *end != '\0') fail("an argument is not a number");
  }
  input.data = numbers;

  ulna_outputs* outputs = NULL;
  check(ulna_run(session, &input, 1, &outputs));
  for (size_t index = 0; index < ulna_output_count(session); ++index) {
    const char* name = NULL;
    check(ulna_describe_output(session, index, &name, NULL));
    const ulna_tensor* output = ulna_output(outputs, index);
    if (output->dtype != ULNA_F32) fail("an output does not hold floats");
    printf("%s:", name);
    for (int64_t i = 0; i < elements_from(output, 0); ++i) printf(" %g", ((const float*)output->data)[i]);
    printf("\n");
  }

  ulna_free_outputs(outputs);
  free(numbers);
  ulna_free(session);
  return EXIT_SUCCESS;
}
