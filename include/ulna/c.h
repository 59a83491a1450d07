/* The C API: load a model, see what it takes and gives, and run it. No function here throws. */
#ifndef ULNA_C_H
#define ULNA_C_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* As ulna::DType. */
typedef enum ulna_dtype {
  ULNA_F32,
  ULNA_F16,
  ULNA_BF16,
  ULNA_F64,
  ULNA_I8,
  ULNA_U8,
  ULNA_I16,
  ULNA_U16,
  ULNA_I32,
  ULNA_U32,
  ULNA_I64,
  ULNA_U64,
  ULNA_BOOL,
  ULNA_I4,
  ULNA_U4
} ulna_dtype;

enum { ULNA_MAX_RANK = 8 };

/* A dense, row-major tensor, or just its type. */
typedef struct ulna_tensor {
  ulna_dtype dtype;
  /* -1 if the rank, or a dimension, is not known yet. */
  int32_t rank;
  int64_t shape[ULNA_MAX_RANK];
  /* The quantization, as in ulna::Quantization; none if `scale_count` is 0. Ulna only ever writes these. */
  size_t scale_count;
  const float* scales;
  const int32_t* zero_points;
  int64_t scale_axis;
  int64_t block_size;
  void* data;
} ulna_tensor;

/* After ULNA_OK, as ulna::ErrorKind. */
typedef enum ulna_status {
  ULNA_OK,
  ULNA_INVALID_MODEL,
  ULNA_UNSUPPORTED,
  ULNA_INVALID_ARGUMENT,
  ULNA_LIMIT,
  ULNA_DEVICE,
  ULNA_IO,
  ULNA_CANCELLED
} ulna_status;

typedef enum ulna_precision { ULNA_PRECISION_FP32, ULNA_PRECISION_FP16, ULNA_PRECISION_BF16 } ulna_precision;

/* As ulna::Options. Zeros are the defaults. */
typedef struct ulna_options {
  /* sizeof(ulna_options), by which later releases know the fields that a program has. */
  size_t size;
  /* Names with commas between them, such as "opencl,cpu". */
  const char* backends;
  int32_t threads;
  ulna_precision precision;
  int32_t strict;
  /* Paths, and then a null pointer. */
  const char* const* plugins;
  size_t memory_limit;
  /* If it is not 0, outputs are fed back to the inputs that are named like them. */
  int32_t automatic_state;
  /* The names of an input and of the output that is fed back to it, for each such pair, and then a null
   * pointer. */
  const char* const* state;
} ulna_options;

typedef struct ulna_session ulna_session;
typedef struct ulna_outputs ulna_outputs;

const char* ulna_version(void);
/* The message of this thread's last failure. It lasts until the next. */
const char* ulna_last_error(void);

/* `options` may be null. The bytes must outlive the session. */
ulna_status ulna_load(const char* path, const ulna_options* options, ulna_session** session);
ulna_status ulna_load_bytes(const void* bytes, size_t size, const ulna_options* options,
                            ulna_session** session);
void ulna_free(ulna_session* session);

size_t ulna_input_count(const ulna_session* session);
size_t ulna_output_count(const ulna_session* session);
/* What these point to lasts as long as the session. Either of `name` and `type` may be null. */
ulna_status ulna_describe_input(const ulna_session* session, size_t index, const char** name,
                                ulna_tensor* type);
ulna_status ulna_describe_output(const ulna_session* session, size_t index, const char** name,
                                 ulna_tensor* type);

/* Runs into the caller's memory, with no copy. Many threads may run one session at once. */
ulna_status ulna_run_into(const ulna_session* session, const ulna_tensor* inputs, size_t input_count,
                          const ulna_tensor* outputs, size_t output_count);
/* Runs into new memory, for outputs whose shapes are not known beforehand. */
ulna_status ulna_run(const ulna_session* session, const ulna_tensor* inputs, size_t input_count,
                     ulna_outputs** outputs);
/* Null if there is no such output. It lasts until `ulna_free_outputs`. */
const ulna_tensor* ulna_output(const ulna_outputs* outputs, size_t index);
void ulna_free_outputs(ulna_outputs* outputs);

ulna_status ulna_reset_state(ulna_session* session);

#ifdef __cplusplus
}
#endif

#endif
