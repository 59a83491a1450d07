// What the rules for operators have to work with, and what they give.
#pragma once

#include <functional>

#include "backends/opencl/kernel.h"
#include "backends/opencl/slabs.h"
#include "compiler/backend.h"
#include "core/dtype.h"
#include "ulna/options.h"

namespace ulna::opencl {

/// One way to share a kernel's work out. What the fields mean is up to the kernel.
struct Tile {
  enum class Core : std::int32_t { direct, local, nvidia };

  Core core = Core::direct;
  /// The results that one work-item keeps in registers.
  std::int32_t rows = 1;
  std::int32_t columns = 1;
  /// The work-items of a group, across and down.
  std::int32_t group_x = 1;
  std::int32_t group_y = 1;
  /// How many share one sum.
  std::int32_t split = 1;
  std::int32_t unroll = 1;

  std::int64_t group_size() const {
    return std::int64_t{group_x} * group_y * split * (core == Core::nvidia ? 32 : 1);
  }
  bool operator==(const Tile&) const = default;
};

std::string to_string(const Tile& tile);

/// A kernel whose tile is still to be chosen.
struct Step {
  /// The most promising first.
  std::vector<Tile> tiles;
  std::function<Launch(const Tile&)> generate;
  /// The sizes, for the log.
  std::string problem = {};
};

/// Where a piece of a concatenation lies in the whole: `length` elements from `start` on, in each row of
/// `pitch`.
struct Piece {
  ir::ValueId whole;
  Size start;
  Size length;
  Size pitch;
};

/// How a value is kept.
struct Storage {
  /// Otherwise it is computed wherever it is read.
  bool is_stored = false;
  /// What each element costs then, in simple operations.
  std::int64_t cost = 0;
  /// Floats that are kept as halves.
  bool is_narrow = false;
  /// For a kernel's own result: what the kernel stores, having fused the elementwise nodes that follow.
  ir::ValueId stored_as = ir::none;
  /// It then has no buffer of its own.
  std::optional<Piece> piece = {};
};

class Lowering {
 public:
  Lowering(const ir::Graph& graph, Slabs& slabs, const Device& device,
           const compiler::CompileContext& context)
      : graph(graph),
        device(device),
        threads(context.options.threads),
        storage(graph.values().size()),
        ports(graph.inputs().begin(), graph.inputs().end()),
        slabs_(slabs),
        weights_(context.weights) {
    for (const ir::Output& output : graph.outputs()) ports.insert(output.value);
  }

  const ir::Graph& graph;
  const Device& device;
  /// The host's, for packing.
  int threads;
  std::vector<Storage> storage;
  /// The graph's inputs and outputs.
  std::set<ir::ValueId> ports;
  /// The products that may round their operands to halves.
  std::set<const ir::Node*> narrow_products;
  /// For a product, the norm that it applies to its rows as it reads them.
  std::map<const ir::Node*, const ir::Node*> norms;
  /// The device's instruction for bytes, if it has one that works.
  std::optional<ByteDot> byte_dot;

  const TensorType& type(ir::ValueId value) const { return graph.type(value); }
  Sizes sizes(ir::ValueId value) const { return {graph, value}; }
  const ir::Node& producer(ir::ValueId value) const { return graph.nodes()[graph.value(value).producer]; }
  /// The value whose buffer holds this one.
  ir::ValueId outermost(ir::ValueId value) const {
    const std::optional<Piece>& piece = storage[value].piece;
    return piece ? outermost(piece->whole) : value;
  }
  DType stored_dtype(ir::ValueId value) const {
    return storage[value].is_narrow ? DType::f16 : type(value).dtype;
  }
  std::size_t stored_bytes(ir::ValueId value) const {
    return size_of(stored_dtype(value)) * type(value).shape.elements();
  }

  /// What `make` gives, on the device, once for all plans. `layout` must name all that it depends on besides
  /// `sources`.
  Constant shared(ir::Tensors sources, std::string_view layout, const TensorType& type,
                  FunctionRef<Tensor()> make);
  Constant constant(ir::ValueId value);
  /// For this plan alone.
  Constant upload(const Tensor& tensor) const { return slabs_.upload(tensor.bytes()); }
  Place add_scratch(std::size_t size);
  /// The size of each Place.
  std::vector<std::size_t> slot_sizes() const;

 private:
  Slabs& slabs_;
  compiler::WeightStore& weights_;
  std::vector<std::size_t> scratch_sizes_;
};

class Expression;
/// Consecutive elements, from an index that is a multiple of their number.
struct Run {
  std::string index;
  int width = 1;
};
/// An expression for each of them.
using Lanes = std::vector<std::string>;

/// How the backend deals with one kind of operator. It has `compute`, `lower`, or both.
struct Rule {
  std::string_view op;
  /// Why the node cannot be taken, its operands' types being ones that kernels have. Null if it always can.
  std::string (*refuse)(const ir::Graph& graph, const ir::Node& node) = nullptr;
  /// For an operator that can be fused into any kernel: writes the code for some elements of its result.
  Lanes (*compute)(Expression& code, const ir::Node& node, const Run& run) = nullptr;
  /// What one element costs then, in simple operations. With `lower` too, 0 says that this node needs its
  /// kernel.
  int (*cost)(const ir::Graph& graph, const ir::Node& node) = nullptr;
  /// Whether each element comes from those at its own position.
  bool is_elementwise = false;
  /// For one with a kernel of its own.
  Step (*lower)(Lowering& lowering, const ir::Node& node) = nullptr;
  /// About how often that kernel reads each element of an operand. Null means once.
  std::int64_t (*rereads)(const ir::Graph& graph, const ir::Node& node) = nullptr;
  /// Constant operands after the first are packed on the host, and so may be of any type.
  bool packs_weights = false;
  ir::OperandSet may_be_empty = {};
};

std::span<const Rule> elementwise_rules();
std::span<const Rule> movement_rules();
std::span<const Rule> product_rules();
std::span<const Rule> window_rules();
std::span<const Rule> line_rules();
std::span<const Rule> recurrent_rules();
std::span<const Rule> attention_rules();
std::span<const Rule> quantized_attention_rules();
std::span<const Rule> decoder_rules();
std::span<const Rule> sampling_rules();
std::span<const Rule> scatter_rules();
std::span<const Rule> winograd_rules();
/// Null if there is none.
const Rule* rule_for(const ir::Node& node);

inline ir::ValueId operand(const ir::Node& node, std::size_t index) {
  return index < node.inputs.size() ? node.inputs[index] : ir::none;
}

/// Whether a convolution's or matmul's second operand is one constant set of weights.
bool has_packed_weights(const ir::Graph& graph, const ir::Node& node);

/// For a product that multiplies each row of its first operand by constant weights, the length of those rows.
std::optional<std::int64_t> row_length_of(const ir::Graph& graph, const ir::Node& node);

/// A constant that `fill` makes from others, once for all plans. `layout` must name all that it depends on
/// besides them.
Tensor derived_constant(compiler::WeightStore& weights, ir::Tensors sources, std::string_view layout,
                        const TensorType& type, FunctionRef<void(const Tensor&)> fill);

/// About how many simple operations the device does in the time of one launch.
inline std::int64_t launch_cost(const Device& device) { return 320'000 * device.compute_units; }

/// Tiles that differ only in the size of the work-group, for `items` work-items that work alone.
std::vector<Tile> group_sizes(const Device& device, std::int64_t items);

}  // namespace ulna::opencl
