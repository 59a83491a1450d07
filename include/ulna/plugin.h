/* What a plug-in backend implements. It is a shared library that needs this header and nothing else of
   Ulna's. docs/backends.md walks through one.

   A function that returns text returns null on success, and otherwise a message, which must last until the
   thread next calls the plug-in. All may be called from several threads at once. What Ulna passes lasts for
   the call, but for the data of constants, which lasts until `release`. */
#ifndef ULNA_PLUGIN_H
#define ULNA_PLUGIN_H

#include "ulna/c.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { ULNA_PLUGIN_VERSION = 1 };

typedef struct ulna_operand {
  /* Names the value among the nodes of one call; -1 for an optional operand that is left out. */
  int32_t id;
  /* How many operands and outputs of the graph it is. A fused step need not write a value that only it reads.
   */
  int32_t uses;
  /* Its `data` is null unless it is a constant, whose memory may not be aligned. */
  ulna_tensor tensor;
} ulna_operand;

typedef enum ulna_attribute_kind { ULNA_INTEGERS, ULNA_REALS, ULNA_TEXT } ulna_attribute_kind;

/* A single number is a list of one. Text has `count` bytes, and then a zero. */
typedef struct ulna_attribute {
  const char* name;
  ulna_attribute_kind kind;
  size_t count;
  const int64_t* integers;
  const double* reals;
  const char* text;
} ulna_attribute;

typedef struct ulna_node {
  /* One of Ulna's operators, such as "Conv", or one of `custom_operators`. */
  const char* op;
  /* The model's own names for the node, for messages. */
  const char* label;
  size_t input_count;
  const ulna_operand* inputs;
  size_t output_count;
  const ulna_operand* outputs;
  size_t attribute_count;
  const ulna_attribute* attributes;
} ulna_node;

typedef struct ulna_plugin {
  /* ULNA_PLUGIN_VERSION. It is the first field in every version. */
  uint32_t version;
  /* What users call the backend. */
  const char* name;

  /* Null, or the names of operators that Ulna lacks and then a null pointer: a TFLite custom code, or an ONNX
     "domain.Type". */
  const char* const* custom_operators;
  /* For those: sets the type and shape of each output, which start as the first input's. It is called when
     the model is read, perhaps with open shapes, and again once they are known. */
  const char* (*infer)(const ulna_node* node, ulna_tensor* outputs);

  /* Gives the reason if the plug-in does not take the node. All shapes are known from here on. */
  const char* (*supports)(const ulna_node* node);
  /* Makes one step from the first of `nodes`, all of which it supports. It may raise `*taken` from 1 to fuse
     those that follow. */
  const char* (*prepare)(const ulna_node* nodes, size_t count, size_t* taken, void** step);
  /* `data[id]` is the memory of each operand of the step's nodes. */
  const char* (*run)(const void* step, void* const* data);
  void (*release)(void* step);
} ulna_plugin;

/* The one function that a plug-in exports. */
__attribute__((visibility("default"))) const ulna_plugin* ulna_plugin_entry(void);

#ifdef __cplusplus
}
#endif

#endif
