// LiteRT's C structs, as its published interface lays them out. Those that LiteRT allocates are declared only
// as far as the delegate reads them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace ulna::litert {

enum class Status : int { ok, error };

/// A count, and then that many elements.
template <typename T>
struct Array {
  int size;
};

/// None for a null array.
template <typename T>
std::span<const T> elements(const Array<T>* array) {
  if (array == nullptr) return {};
  return {reinterpret_cast<const T*>(array + 1), static_cast<std::size_t>(array->size)};
}

using Ints = Array<int>;

/// Stands for an optional operand that is left out.
inline constexpr int no_tensor = -1;

enum class Type : int {
  f32 = 1,
  i32,
  u8,
  i64,
  boolean = 6,
  i16,
  i8 = 9,
  f16,
  f64,
  u64 = 13,
  u32 = 16,
  u16,
  i4,
  bf16,
};

enum class Allocation : int { constant = 1, dynamic = 4 };
enum class QuantizationKind : int { none, affine };

struct AffineQuantization {
  const Array<float>* scales;
  const Ints* zero_points;
  std::int32_t axis;
};

struct SparseLevel {
  int is_sparse;
  int dense_size;
  const Ints* segments;
  const Ints* indices;
};

struct Sparsity {
  const Ints* traversal_order;
  const Ints* block_map;
  const SparseLevel* levels;
  int level_count;
};

struct Delegate;

struct Tensor {
  Type type;
  void* data;
  const Ints* dims;
  float scale;
  std::int32_t zero_point;
  Allocation allocation;
  std::size_t bytes;
  const void* mapping;
  const char* name;
  Delegate* delegate;
  int buffer_handle;
  bool is_stale;
  bool is_variable;
  QuantizationKind quantization_kind;
  const AffineQuantization* quantization;
  const Sparsity* sparsity;
  /// As `dims`, with -1 for those that are open. Null or empty if none is.
  const Ints* open_dims;
};

struct Node {
  const Ints* inputs;
  const Ints* outputs;
  const Ints* intermediates;
  const Ints* temporaries;
  /// What the registration's `init` gave.
  void* kernel;
  /// A struct of the builtin operator's own, if it has options.
  const void* parameters;
  const std::uint8_t* custom_options;
  int custom_options_size;
};

struct Context;

struct Registration {
  void* (*init)(Context* context, const char* buffer, std::size_t length);
  void (*free)(Context* context, void* kernel);
  Status (*prepare)(Context* context, Node* node);
  Status (*invoke)(Context* context, Node* node);
  void* profiling_string;
  std::int32_t code;
  const char* custom_name;
  int version;
  void* external;
  void* async_kernel;
  std::uint64_t in_place;
};

/// Nodes that become one kernel.
struct Partition {
  Delegate* delegate;
  const Ints* nodes;
  const Ints* inputs;
  const Ints* outputs;
};

/// One subgraph.
struct Context {
  std::size_t tensor_count;
  Status (*get_plan)(Context* context, const Ints** nodes);
  /// Moves when tensors are added.
  Tensor* tensors;
  void* subgraph;
  /// Takes over `dims`, which comes from malloc.
  Status (*resize)(Context* context, Tensor* tensor, Ints* dims);
  void (*report_error)(Context* context, const char* format, ...);
  void* add_tensors;
  Status (*get_node)(Context* context, int index, const Node** node, const Registration** registration);
  Status (*replace_nodes)(Context* context, Registration kernel, const Ints* nodes, Delegate* delegate);
  int threads;
  void* get_external_context;
  void* set_external_context;
  bool allows_fp16;
  void* profiler;
  void* allocate_persistent_buffer;
  void* allocate_buffer_for_eval;
  void* request_scratch_buffer;
  void* get_scratch_buffer;
  void* resize_explicit;
  Status (*preview_partitions)(Context* context, const Ints* nodes, const Partition** partitions, int* count);
};

inline constexpr std::int64_t allow_dynamic_tensors = 1;

struct Delegate {
  void* data;
  Status (*prepare)(Context* context, Delegate* delegate);
  void* copy_from_buffer_handle;
  void* copy_to_buffer_handle;
  void* free_buffer_handle;
  std::int64_t flags;
  void* opaque_builder;
};

}  // namespace ulna::litert
