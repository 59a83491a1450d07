// Convolutions and matmuls, all as one matrix product whose left operand is gathered as it is read.
#include "backends/opencl/rules/blocks.h"
#include "backends/opencl/rules/byte_dots.h"
#include "backends/opencl/rules/depthwise.h"
#include "backends/opencl/rules/product_tiles.h"
#include "backends/opencl/views.h"
#include "ops/conv_transpose.h"
#include "ops/matmul.h"
#include "ops/normalize.h"

namespace ulna::opencl {
namespace {

/// The names of kernels/product.cl.
struct Product {
  Size batch = 1;
  Size rows;
  Size columns;
  Size depth;
  /// Of one tap.
  Size channels;
  Size x_stride;
  Size x_batch;
  Size y_stride;
  Size y_batch;
  Size channel_batch;
  std::optional<Geometry> window;
  /// With neither of these, the node's second operand is read as it is. A matmul's is [batch, depth,
  /// columns], and a convolution's [depth, batch, columns].
  std::optional<WeightView> weights;
  std::optional<BlockTables> blocks = {};
};

/// Writes a product's kernel for any tile.
class ProductWriter {
 public:
  ProductWriter(Lowering& lowering, const ir::Node& node, Product product, const ops::Bounds& bounds)
      : lowering_(lowering),
        node_(node),
        product_(std::move(product)),
        sums_(lowering, node, product_.depth.value, bounds),
        bytes_(product_.weights ? ByteProduct::of(lowering, node, *product_.weights, sums_) : std::nullopt),
        norm_(lowering.norms.contains(&node) ? lowering.norms.at(&node) : nullptr),
        on_tensor_cores_(bytes_ ? bytes_->is_on_tensor_cores()
                                : sums_.are_narrow() && product_.weights && lowering.device.has_tensor_cores),
        width_(on_tensor_cores_ ? 8 : 4),
        x_width_(bytes_ ? 4 : width_),
        stored_x_(find_stored_x()) {}

  ProductShape shape() const {
    // The cores count the depth in words, or on tensor cores in halves.
    const std::int64_t per_operand = !bytes_ ? 1 : on_tensor_cores_ ? 2 : 4;
    const std::int64_t cost =
        stored_x_ ? 0 : lowering_.storage[x()].cost + (norm_ != nullptr || bytes_ ? 2 : 0);
    return {product_.batch.value,
            product_.rows.value,
            product_.columns.value,
            divide_up(product_.depth.value, per_operand),
            product_.window.has_value(),
            !is_in_vectors(),
            on_tensor_cores_,
            sums_.sum_bytes(),
            cost,
            norm_ != nullptr};
  }

  Launch operator()(const Tile& tile) const {
    KernelWriter kernel(lowering_, node_);
    kernel.define_sizes({{"BATCH", product_.batch},
                         {"ROWS", product_.rows},
                         {"COLUMNS", product_.columns},
                         {"DEPTH", product_.depth},
                         {"CHANNELS", product_.channels},
                         {"X_STRIDE", stored_x_ ? stored_x_->pitch : product_.x_stride},
                         {"X_BATCH", product_.x_batch},
                         {"Y_STRIDE", product_.y_stride},
                         {"Y_BATCH", product_.y_batch},
                         {"CHANNEL_BATCH", product_.channel_batch}});
    kernel.define_sizes({{"TILE_ROWS", tile.rows},
                         {"TILE_COLUMNS", tile.columns},
                         {"GROUP_X", tile.group_x},
                         {"GROUP_Y", tile.group_y},
                         {"SPLIT", tile.split},
                         {"UNROLL", tile.unroll}});
    kernel.define_flags({{"HAS_WINDOW", product_.window.has_value()},
                         {"TRANSPOSED", product_.window && product_.window->is_transposed}});
    if (product_.window) product_.window->define(kernel);
    const Access results = Access::rows(width_, product_.columns);
    sums_.define(kernel, results);
    define_arithmetic(kernel, tile);
    define_rows(kernel);
    define_weights(kernel, results);

    constexpr std::array<std::string_view, 3> cores{"product_direct", "product_local", "product_nvidia"};
    std::vector<std::string_view> templates{"sums",
                                            "product",
                                            norm_ != nullptr ? "normalized_x" : "plain_x",
                                            bytes_ ? "byte_rows" : "rows",
                                            on_tensor_cores_ ? "nvidia" : "weights",
                                            cores[static_cast<int>(tile.core)]};
    if (product_.window) templates.insert(templates.begin(), "window");
    const std::int64_t groups = product_.batch.value *
                                divide_up<std::int64_t>(product_.rows.value, tile.rows * tile.group_y) *
                                divide_up<std::int64_t>(product_.columns.value, tile.columns * tile.group_x);
    return std::move(kernel).finish(templates, tile.group_size(), groups);
  }

 private:
  ir::ValueId x() const { return (norm_ != nullptr ? *norm_ : node_).inputs[0]; }
  bool is_in_vectors() const { return product_.channels.value % x_width_ == 0; }

  /// Where x lies, if the kernel can take 16 bytes of it at a time just as they are.
  std::optional<StoredRows> find_stored_x() const {
    const std::int64_t run = bytes_ ? 16 : 8;
    if (!(bytes_ || on_tensor_cores_) || norm_ != nullptr || product_.channels.value % run != 0)
      return std::nullopt;
    const std::optional<StoredRows> rows = stored_rows(lowering_, x(), run);
    return rows && (bytes_ || lowering_.storage[rows->buffer].is_narrow) ? rows : std::nullopt;
  }

  void define_arithmetic(KernelWriter& kernel, const Tile& tile) const {
    const bool half_arithmetic =
        tile.core == Tile::Core::direct && sums_.are_narrow() && lowering_.device.has_half_arithmetic &&
        (norm_ != nullptr || lowering_.storage[view_under(lowering_, x()).base].is_narrow);
    kernel.define_flags({{"HALF_ARITHMETIC", half_arithmetic}});
    if (!half_arithmetic) return;
    kernel.enable("cl_khr_fp16");
    kernel.define("CHECK_SUMS(x)", text("if (!all(isfinite(x))) {}", kernel.report_overflow(node_)));
  }

  void define_rows(KernelWriter& kernel) const {
    if (stored_x_) {
      for (const ir::Node* view : view_under(lowering_, x()).nodes) kernel.credit(*view);
      const std::string buffer = kernel.pointer(Place{stored_x_->buffer}, bytes_ ? "uchar" : "half");
      kernel.define("X_STORED", text("({} + {})", buffer, kernel.number(stored_x_->start)));
    }
    kernel.define_sizes({{"X_WIDTH", x_width_}});
    kernel.define_flags({{"X_IN_VECTORS", is_in_vectors()}});
    kernel.reader("x", stored_x_ ? ir::none : x(), {is_in_vectors() ? x_width_ : 1});
    if (on_tensor_cores_ && !bytes_ && !stored_x_)
      kernel.define("CHECK_HALVES(x)", check_halves(kernel, lanes_of("x", width_), node_));
    if (norm_ == nullptr) return;
    kernel.credit(*norm_);
    kernel.converter("after_norm", norm_->outputs[0], node_.inputs[0], x_width_);
    const auto& op = *norm_->op.as<ops::Normalize>();
    kernel.define("EPSILON", literal(op.epsilon));
    kernel.define_flags({{"CENTRE", op.centre}, {"HAS_NORM_SCALE", operand(*norm_, 1) != ir::none}});
    kernel.reader("norm_scale", operand(*norm_, 1), {x_width_});
    kernel.reader("norm_bias", operand(*norm_, 2), {x_width_});
  }

  void define_weights(KernelWriter& kernel, Access results) const {
    const bool is_packed = product_.weights || product_.blocks;
    kernel.define_sizes(
        {{"W_STRIDE", is_packed ? packed_stride(product_.columns.value) : product_.y_stride}});
    kernel.define("W_BATCH",
                  is_packed || node_.op.is<ops::MatMul>() ? "(OPERAND_DEPTH * W_STRIDE)" : "COLUMNS");
    if (bytes_) return bytes_->define(kernel, lowering_, results, product_.window.has_value());
    if (product_.blocks) return product_.blocks->define(kernel);
    if (!product_.weights) return kernel.reader("w", node_.inputs[1], results);
    if (!on_tensor_cores_)
      return kernel.reader("w", pack_weights(lowering_, *product_.weights, sums_.weight_dtype()), {width_});
    kernel.define("W_PANELS",
                  kernel.pointer(pack_for_tensor_cores(lowering_, *product_.weights, DType::f16), "uint4"));
  }

  Lowering& lowering_;
  const ir::Node& node_;
  Product product_;
  Sums sums_;
  std::optional<ByteProduct> bytes_;
  const ir::Node* norm_;
  bool on_tensor_cores_;
  /// How many results, and how many elements of x, are taken at a time.
  int width_;
  int x_width_;
  std::optional<StoredRows> stored_x_;
};

Step product_step(Lowering& lowering, const ir::Node& node, const Product& product,
                  const ops::Bounds& bounds) {
  const ProductWriter writer(lowering, node, product, bounds);
  return {product_tiles(lowering.device, writer.shape()), writer};
}

/// `inputs` and `outputs` are the channels of one group.
Product convolution_product(const Geometry& geometry, std::int64_t groups, std::int64_t inputs,
                            std::int64_t outputs) {
  return {.batch = groups,
          .rows = geometry.output_pixels(),
          .columns = outputs,
          .depth = geometry.taps() * inputs,
          .channels = inputs,
          .x_stride = groups * inputs,
          .x_batch = inputs,
          .y_stride = groups * outputs,
          .y_batch = outputs,
          .channel_batch = outputs,
          .window = is_pointwise(geometry.slides) ? std::nullopt : std::optional(geometry),
          .weights = {}};
}

Step convolution_step(Lowering& lowering, const ir::Node& node, const Geometry& geometry,
                      const WeightView& weights, const ops::Bounds& bounds) {
  Product product = convolution_product(geometry, weights.groups, weights.inputs, weights.group_outputs());
  product.weights = weights;
  return product_step(lowering, node, product, bounds);
}

/// Whether a kernel can read the second operand as it reads the first, without packing it.
bool can_read_weights(const ir::Graph& graph, const ir::Node& node) {
  const TensorType& weights = graph.type(node.inputs[1]);
  return graph.type(node.inputs[0]).quantization
             ? weights.quantization.is_per_tensor() && is_byte(weights.dtype)
             : weights.dtype == DType::f32 || weights.dtype == DType::f16;
}

ops::Slides slides_of(const ir::Graph& graph, const ir::Node& node, const ops::Conv& op) {
  return op.window.slides(graph.type(node.inputs[0]).shape,
                          ops::Filter(op.layout, graph.type(node.inputs[1]).shape).window);
}

ops::Slides slides_of(const ir::Graph& graph, const ir::Node& node, const ops::ConvTranspose& op) {
  const std::vector<Tensor> constants = graph.constants_of(node);
  return op.slides(graph.type(node.inputs[0]).shape,
                   ops::Filter(op.layout, graph.type(node.inputs[1]).shape).window,
                   ir::Tensors(constants)[3]);
}

template <typename Op>
std::string refuse_convolution(const ir::Graph& graph, const ir::Node& node) {
  if (!has_packed_weights(graph, node) && !(node.op.is<ops::Conv>() && can_read_weights(graph, node)))
    return "the filter is not a constant";
  const std::string refusal = refuse_window(slides_of(graph, node, *node.op.as<Op>()));
  return refusal.empty() ? refuse_sums(graph, node) : refusal;
}

bool is_depthwise(const ops::Conv& op, const ops::Filter& filter) {
  return op.groups > 1 && filter.inputs == 1 && filter.outputs == op.groups;
}

/// A depthwise filter is one matrix, with a row for each tap.
WeightView weights_of(const ops::Conv& op, const Tensor& tensor) {
  return WeightView::of_filter(tensor, op.layout,
                               is_depthwise(op, {op.layout, tensor.shape()}) ? 1 : op.groups);
}

Step lower_conv(Lowering& lowering, const ir::Node& node) {
  const auto& op = *node.op.as<ops::Conv>();
  const Tensor& tensor = lowering.graph.value(node.inputs[1]).constant;
  if (!tensor) {
    // `prepare` has given the filter the layout `tio`.
    const ops::Filter filter(op.layout, lowering.type(node.inputs[1]).shape);
    return product_step(lowering, node,
                        convolution_product({lowering, node, slides_of(lowering.graph, node, op)}, op.groups,
                                            filter.inputs, filter.outputs / op.groups),
                        op.bounds);
  }
  const auto step = is_depthwise(op, {op.layout, tensor.shape()}) ? depthwise_step : convolution_step;
  return step(lowering, node, {lowering, node, slides_of(lowering.graph, node, op)}, weights_of(op, tensor),
              op.bounds);
}

/// Only a small depthwise window can be computed where it is read.
int conv_cost(const ir::Graph& graph, const ir::Node& node) {
  const auto& op = *node.op.as<ops::Conv>();
  const ops::Filter filter(op.layout, graph.type(node.inputs[1]).shape);
  const bool can_compute = has_packed_weights(graph, node) && is_depthwise(op, filter) &&
                           filter.window.elements() <= 25 && graph.type(node.outputs[0]).dtype != DType::i32;
  return can_compute ? 5 * static_cast<int>(filter.window.elements()) : 0;
}

Lanes compute_conv(Expression& code, const ir::Node& node, const Run& run) {
  const auto& op = *node.op.as<ops::Conv>();
  return compute_depthwise(code, node, run, {code.lowering, node, slides_of(code.graph, node, op)},
                           weights_of(op, code.graph.value(node.inputs[1]).constant), op.bounds);
}

Step lower_conv_transpose(Lowering& lowering, const ir::Node& node) {
  const auto& op = *node.op.as<ops::ConvTranspose>();
  const Tensor& tensor = lowering.graph.value(node.inputs[1]).constant;
  const Geometry geometry(lowering, node, slides_of(lowering.graph, node, op), true);
  return convolution_step(lowering, node, geometry,
                          WeightView::of_transposed_filter(tensor, op.layout, op.groups), op.bounds);
}

/// A work-item reads its rows for about this many columns.
constexpr std::int64_t columns_per_read = 16;

template <typename Op>
std::int64_t convolution_rereads(const ir::Graph& graph, const ir::Node& node) {
  const auto& op = *node.op.as<Op>();
  const std::int64_t taps = ops::Filter(op.layout, graph.type(node.inputs[1]).shape).window.elements();
  return taps * divide_up(graph.type(node.outputs[0]).shape[-1] / op.groups, columns_per_read);
}

std::int64_t matmul_rereads(const ir::Graph& graph, const ir::Node& node) {
  const Shape& shape = graph.type(node.outputs[0]).shape;
  return divide_up(has_packed_weights(graph, node) ? shape[-1] : std::max(shape[-1], 2 * shape[-2]),
                   columns_per_read);
}

std::string refuse_matmul(const ir::Graph& graph, const ir::Node& node) {
  if (!has_packed_weights(graph, node) && !can_read_weights(graph, node))
    return text("no kernel takes a batch of {}", graph.type(node.inputs[1]));
  return refuse_sums(graph, node);
}

/// `prepare` has made b [depth, columns] unless it is packed, and given both operands any batch that b has.
Step lower_matmul(Lowering& lowering, const ir::Node& node) {
  const auto& op = *node.op.as<ops::MatMul>();
  const Sizes a = lowering.sizes(node.inputs[0]);
  const Sizes b = lowering.sizes(node.inputs[1]);
  Product product{.batch = b.product(0, b.rank() - 2), .columns = b.back(), .depth = a.back()};
  product.rows = product.batch.value == 1 ? a.product(0, a.rank() - 1) : a[a.rank() - 2];
  if (has_packed_weights(lowering.graph, node)) {
    const Tensor& tensor = lowering.graph.value(node.inputs[1]).constant;
    product.weights = WeightView::of_matrix(tensor, op.transpose_b);
    product.columns = product.weights->outputs;
    product.depth = product.weights->depth();
  }
  product.channels = product.x_stride = product.depth;
  product.x_batch = product.rows * product.depth;
  product.y_stride = product.columns;
  product.y_batch = product.rows * product.columns;
  return product_step(lowering, node, product, op.bounds);
}

Step lower_block_matmul(Lowering& lowering, const ir::Node& node) {
  const Sizes a = lowering.sizes(node.inputs[0]);
  const BlockTables blocks(lowering, node, node.op.as<ops::BlockMatMul>()->format);
  const Size depth = blocks.format.depth;
  return product_step(lowering, node,
                      {.rows = a.product(0, a.rank() - 1),
                       .columns = blocks.rows,
                       .depth = depth,
                       .channels = depth,
                       .x_stride = depth,
                       .x_batch = 0,
                       .y_stride = blocks.rows,
                       .y_batch = 0,
                       .channel_batch = 0,
                       .window = {},
                       .weights = {},
                       .blocks = blocks},
                      {});
}

}  // namespace

std::optional<std::int64_t> row_length_of(const ir::Graph& graph, const ir::Node& node) {
  const auto* conv = node.op.as<ops::Conv>();
  const bool takes_rows =
      conv != nullptr
          ? conv->groups == 1 && is_pointwise(slides_of(graph, node, *conv))
          : node.op.is<ops::BlockMatMul>() || (node.op.is<ops::MatMul>() && has_packed_weights(graph, node));
  return takes_rows ? std::optional(graph.type(node.inputs[0]).shape[-1]) : std::nullopt;
}

bool has_packed_weights(const ir::Graph& graph, const ir::Node& node) {
  const ir::Value& weights = graph.value(node.inputs[1]);
  if (!weights.constant || !node.op.is<ops::MatMul>()) return static_cast<bool>(weights.constant);
  const Shape& shape = weights.type.shape;
  return shape.elements() == shape[-1] * shape[-2];
}

std::span<const Rule> product_rules() {
  static constexpr std::array rules{
      Rule{.op = ops::Conv::name,
           .refuse = refuse_convolution<ops::Conv>,
           .compute = compute_conv,
           .cost = conv_cost,
           .lower = lower_conv,
           .rereads = convolution_rereads<ops::Conv>,
           .packs_weights = true},
      Rule{.op = ops::ConvTranspose::name,
           .refuse = refuse_convolution<ops::ConvTranspose>,
           .lower = lower_conv_transpose,
           .rereads = convolution_rereads<ops::ConvTranspose>,
           .packs_weights = true},
      Rule{.op = ops::MatMul::name,
           .refuse = refuse_matmul,
           .lower = lower_matmul,
           .rereads = matmul_rereads,
           .packs_weights = true},
      Rule{.op = ops::BlockMatMul::name,
           .lower = lower_block_matmul,
           .rereads = matmul_rereads,
           .packs_weights = true},
  };
  return rules;
}

}  // namespace ulna::opencl
