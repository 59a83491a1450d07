// Turns the nodes of a static graph into steps: prepared calls of kernels, with no shape logic left in them.
#pragma once

#include <functional>

#include "backend/storage.h"
#include "backends/cpu/kernels/table.h"
#include "ops/view.h"

namespace ulna::cpu {

/// Positions from `first` up to `end`.
struct Interval {
  Size first = 0;
  Size end = 0;

  Size size() const { return end - first; }
  /// The `index`th of `count` nearly equal pieces.
  Interval piece(Size index, Size count) const {
    if (count == 1) return *this;
    return {first + size() * index / count, first + size() * (index + 1) / count};
  }
};

/// What a step is given when it runs.
class Frame {
 public:
  Frame(const backend::RunContext& context, std::span<const backend::Location> operands,
        std::size_t scratch_size)
      : context_(context), operands_(operands), scratch_size_(scratch_size) {}

  /// Null for an operand that is left out.
  std::byte* input(std::size_t index) const { return operands_[index].resolve(context_); }
  std::byte* output(std::size_t index = 0) const {
    return operands_[operands_.size() - 2 - index].resolve(context_);
  }
  std::byte* scratch(int thread = 0) const {
    return operands_.back().resolve(context_) + thread * scratch_size_;
  }

 private:
  const backend::RunContext& context_;
  /// The inputs, the outputs in reverse, and the scratch.
  std::span<const backend::Location> operands_;
  std::size_t scratch_size_;
};

struct Step {
  std::vector<ir::ValueId> inputs;
  std::vector<ir::ValueId> outputs;
  std::function<void(const Frame&)> run;
  /// Each of `threads` threads gets this much.
  std::size_t scratch_size = 0;
  int threads = 1;
};

/// A node, and those after it whose work its kernel takes over.
struct Fusion {
  const ir::Node* node;
  /// An addition of `residual` to the node's result.
  const ir::Node* sum = nullptr;
  ir::ValueId residual = ir::none;
  /// A function of each element, applied last.
  const ir::Node* activation = nullptr;

  ir::ValueId input(std::size_t index) const {
    return index < node->inputs.size() ? node->inputs[index] : ir::none;
  }
  ir::ValueId output() const {
    return (activation != nullptr ? activation : sum != nullptr ? sum : node)->outputs[0];
  }
  template <typename T>
  const T& op() const {
    return *node->op.as<T>();
  }
};

/// A value's elements where they lie in another's memory.
struct Strided {
  ir::ValueId base;
  ops::View view;
};

class Layer;

class Lowering {
 public:
  Lowering(const ir::Graph& graph, const Kernels& kernels, const backend::CompileContext& context,
           int pieces_per_thread);

  const ir::Graph& graph;
  const Kernels& kernels;
  backend::WeightStore& weights;
  /// Memory is short.
  const bool lean;

  /// A value's type as steps find it in memory. Quantized bytes all have the kernels' signedness, with their
  /// zero points moved to match, which changes no result; they are flipped only where they enter or leave the
  /// graph.
  TensorType type(ir::ValueId value) const;
  const Shape& shape(ir::ValueId value) const { return graph.type(value).shape; }
  bool is_flipped(ir::ValueId value) const;
  /// Absent unless the value is a constant.
  Tensor constant(ir::ValueId value) const {
    return value == ir::none ? Tensor() : graph.value(value).constant;
  }
  int uses(ir::ValueId value) const { return uses_[value]; }

  /// How many threads are worth waking for work of about this many cycles.
  int threads_for(std::int64_t cycles) const;

  /// How many pieces to cut such work into. Where cores differ, the quicker ones then take more.
  int pieces_for(int threads) const { return threads == 1 ? 1 : threads * pieces_per_thread_; }
  /// The narrow floats in which products may be computed, if any.
  std::optional<Word> reduced_word() const { return reduced_word_; }
  /// Something that the user should know.
  void note(std::string text) { description_.notes.insert(std::move(text)); }

  backend::StepInfo describe(const Fusion& fusion, std::string kernel) const;
  void add_step(backend::StepInfo info, Step step);
  /// Layers are held back, so that consecutive ones can become one step.
  void add_layer(const Fusion& fusion, std::shared_ptr<Layer> layer);
  /// Leaves the fusion's result where it lies. It is copied out only if a step needs it dense.
  void add_view(const Fusion& fusion, const Strided& elements);
  /// For steps that take strides: the value without that copy. With `dense_rows`, only if its last axis is
  /// dense.
  Strided strided(ir::ValueId value, bool dense_rows = false) const;
  ir::ValueId add_buffer(std::size_t size) { return storage_.add_buffer(size); }
  /// Has the step read a constant from `stand_in`, which it returns as an operand.
  ir::ValueId add_constant(backend::PackedWeights stand_in);

  std::unique_ptr<const backend::Executable> finish();

 private:
  struct HeldLayer {
    Fusion fusion;
    std::shared_ptr<Layer> layer;
  };

  struct HeldView {
    Strided elements;
    ir::Origins origins;
  };

  void release_layers();
  void release_view(ir::ValueId value);
  void append(backend::StepInfo info, Step step);
  void add_flip(ir::ValueId from, ir::ValueId to, std::size_t size);
  /// Where steps read and write a value, which for an input, output or constant may be a converted copy.
  ir::ValueId slot(ir::ValueId value);

  const ArenaPlanner& arena_planner_;
  int threads_;
  int pieces_per_thread_;
  std::optional<Word> reduced_word_;
  std::vector<int> uses_;
  std::vector<ir::ValueId> slots_;
  backend::StoragePlanner storage_;
  std::vector<HeldLayer> held_layers_;
  std::unordered_map<ir::ValueId, HeldView> held_views_;
  std::vector<Step> steps_;
  std::vector<ir::ValueId> scratches_;
  std::vector<std::shared_ptr<const void>> constants_;
  backend::Description description_;
};

/// How the backend deals with one kind of operator.
struct Rule {
  std::string_view op;
  /// Why the node cannot be taken; empty if it can.
  std::string (*refuse)(const ir::Graph& graph, const ir::Node& node);
  void (*lower)(Lowering& lowering, const Fusion& fusion);
  /// Null, or whether the node's kernel can add a residual to its result. It can then apply an activation,
  /// too.
  bool (*takes_residual)(const ir::Graph& graph, const ir::Node& node) = nullptr;
};

inline bool is_f32(const TensorType& type) { return type.dtype == DType::f32; }
inline bool is_quantized_byte(const TensorType& type) {
  return is_byte(type.dtype) && type.quantization.is_per_tensor();
}

inline bool is_quantized_short(const TensorType& type) {
  return type.dtype == DType::i16 && type.quantization.is_per_tensor();
}

/// The usual refusal: unless the first operand and the result are both f32, or both quantized bytes.
std::string unless_f32_or_bytes(const ir::Graph& graph, const ir::Node& node);
std::string unless_f32(const ir::Graph& graph, const ir::Node& node);
inline std::string never_refuse(const ir::Graph&, const ir::Node&) { return {}; }

inline Size element_size(const TensorType& type) { return static_cast<Size>(size_of(type.dtype)); }
FloatRange float_range(const ops::Bounds& bounds);
ByteRange byte_range(const TensorType& type, const ops::Bounds& bounds = {});

}  // namespace ulna::cpu
