// Matrix products: with constant weights, and between two computed operands.
#include "ops/matmul.h"

#include "backends/cpu/tasks/gemm.h"
#include "backends/cpu/tasks/matrices.h"
#include "backends/cpu/tasks/narrow_matmul.h"
#include "backends/cpu/tasks/rules.h"

namespace ulna::cpu {
namespace {

std::string refuse_matmul(const ir::Graph& graph, const ir::Node& node) {
  const ir::Value& b = graph.value(node.inputs[1]);
  return refuse_product(graph, node, graph.type(node.inputs[0]).shape[-1],
                        !b.constant || batch_of(b.type.shape).elements() > 1);
}

bool has_constant_weights(const Context& context, const ir::Node& node) {
  const ir::Value& b = context.graph.value(node.inputs[1]);
  const auto is_one = [&](int axis) { return context.sample.has_extent(node.inputs[1], axis, 1); };
  return compiler::is_constant(b) &&
         std::ranges::all_of(std::views::iota(0, b.type.shape.rank() - 2), is_one);
}

/// A fully connected layer, which is a pointwise convolution of one column of pixels.
class WeightedMatMul final : public Task {
 public:
  WeightedMatMul(Context& context, const Fusion& fusion)
      : Task(context, fusion, product_ports(context, fusion, Layout::pitched), Layout::pitched),
        gemm_(pack(context, fusion)),
        output_element_(element_size(context.graph.type(fusion.result))) {}

  std::unique_ptr<Job> reshape(const Operands& operands) const override {
    const Size rows = operands.shape(fusion.input(0)).elements() / gemm_.depth();
    const Geometry column{1,
                          {rows, rows},
                          {},
                          Pixels::of_input(*this, operands, gemm_.input_element()),
                          Pixels::of_output(*this, operands, output_element_)};
    return make_gemm_job(*this, operands, column, gemm_);
  }

 private:
  static Gemm pack(Context& context, const Fusion& fusion) {
    const auto& op = fusion.op<ops::MatMul>();
    Product product = product_of(
        context, fusion, WeightView::of_matrix(context.constant(fusion.input(1)), op.transpose_b), op.bounds);
    product.may_quantize_rows = op.may_quantize_a;
    const GemmProblem problem{context.packer, product};
    return {problem, choose_scheme(context, problem)};
  }

  Gemm gemm_;
  Size output_element_;
};

/// Its images are the result's matrices. It packs one panel of b at a time, and takes the region's rows of a
/// through it.
class BatchedMatMulJob final : public Job {
 public:
  BatchedMatMulJob(const Task& task, const Operands& operands, const GemmProblem& problem)
      : Job(task, operands),
        gemm_(problem),
        geometry_(geometry_of(task, operands, problem.product)),
        image_gemm_(geometry_, gemm_) {
    const Shape& result = operands.shape(task.fusion.node->outputs[0]);
    batch_ = batch_of(result);
    a_ = Matrices(operands.shape(task.fusion.input(0)), operands.inputs[0].strides, result,
                  geometry_.input.element);
    b_ = Matrices(operands.shape(task.fusion.input(1)), operands.inputs[1].strides, result,
                  element_size(problem.product.weights.tensor.type()));
    operations = 2 * gemm_.depth() * result.elements();
    is_integer = gemm_.multiplies_bytes();
  }

  Extent extent() const override { return {geometry_.batch, geometry_.y.output, gemm_.panels().size()}; }
  Cost cost() const override {
    // Packing a panel costs about as much as eight rows do, so bands are never short.
    constexpr Size fewest_rows = 192;
    constexpr Size band_size = Size{384} << 10;
    const Size rows = geometry_.y.output;
    return {.cycles = geometry_.batch * (rows + 8) * gemm_.row_cycles(),
            .band_rows = std::max(
                fewest_rows, band_size / (geometry_.input.size() + (epilogue ? geometry_.output.size() : 0))),
            .weight_size = gemm_.weight_size(),
            .input_size = rows * geometry_.input.size()};
  }
  std::size_t scratch_size(Size rows) const override { return image_gemm_.scratch_size(rows); }
  std::string kernel_name() const override { return text("pack + {}", gemm_.kernel_name()); }

  void run(const Frame& frame, const Region& region, std::byte* scratch) const override {
    const Size first = region.image * geometry_.y.output;
    const auto matrix = [&](const Matrices& operand, std::size_t input) {
      return static_cast<const std::byte*>(operand.rows(frame.input(input), batch_, region.image, 0).data);
    };
    image_gemm_.compute({region,
                         {matrix(a_, 0)},
                         frame.output() + (first + region.rows.first) * geometry_.output.pitch,
                         scratch},
                        {matrix(b_, 1), frame.input(2)});
    epilogue.run(frame, {first + region.rows.first, first + region.rows.end},
                 gemm_.panels().columns_of(region.slices));
  }

 private:
  /// If there is only one b, the rows of all of a's matrices go through it together.
  static Geometry geometry_of(const Task& task, const Operands& operands, const Product& product) {
    const Shape& result = operands.shape(task.fusion.node->outputs[0]);
    const Shape& a = operands.shape(task.fusion.input(0));
    const PerAxis& strides = operands.inputs[0].strides;
    const std::optional<Size> pitch =
        batch_of(operands.shape(task.fusion.input(1))).elements() == 1 ? pitch_of(a, strides) : std::nullopt;
    const Size rows = pitch ? result.elements() / result[-1] : result[-2];
    const Size element = element_size(product.x);
    return {result.elements() / result[-1] / rows,
            {rows, rows},
            {},
            {a[-1], element, pitch.value_or(strides[a.rank() - 2]) * element},
            Pixels::of_output(task, operands, element_size(product.result))};
  }

  Gemm gemm_;
  Geometry geometry_;
  ImageGemm image_gemm_;
  Shape batch_;
  Matrices a_;
  Matrices b_;
};

class BatchedMatMul final : public Task {
 public:
  BatchedMatMul(const Context& context, const Fusion& fusion)
      : Task(context, fusion,
             {{fusion.input(0), Layout::dense_rows},
              {fusion.input(1), Layout::any},
              product_ports(context, fusion, {})[2]},
             Layout::pitched),
        packer_(context.packer),
        b_(context.type(fusion.input(1))),
        product_{.x = context.type(fusion.input(0)),
                 .result = context.type(fusion.node->outputs[0]),
                 .bias = context.constant(fusion.input(2)),
                 .bounds = fusion.op<ops::MatMul>().bounds} {
    if (inputs[2].value != ir::none) bias_type_ = context.graph.type(inputs[2].value).dtype;
  }

  std::unique_ptr<Job> reshape(const Operands& operands) const override {
    const Shape& shape = operands.shape(fusion.input(1));
    const bool transposed = fusion.op<ops::MatMul>().transpose_b;
    Product product = product_;
    product.weights =
        WeightView::of_matrix(placeholder_for(ops::Encoding::of(b_).with_shape(shape)), transposed);
    product.weights.input_stride = operands.inputs[1].strides[shape.rank() - (transposed ? 1 : 2)];
    product.weights.output_stride = operands.inputs[1].strides[shape.rank() - (transposed ? 2 : 1)];
    product.feed_weights();
    if (bias_type_) product.feed_bias(*bias_type_);
    return std::make_unique<BatchedMatMulJob>(*this, operands, GemmProblem{packer_, product});
  }

 private:
  Packer packer_;
  TensorType b_;
  /// It lacks its weights.
  Product product_;
  /// It is set if the bias is fed.
  std::optional<DType> bias_type_;
};

Fusable matmul_fusable(const Context& context, const ir::Node& node) {
  const bool has_weights = has_constant_weights(context, node);
  return {.prologue = has_weights && !has_narrow_weights(context, node),
          .residual = has_weights,
          .epilogue = true};
}

std::unique_ptr<Task> prepare_matmul(Context& context, const Fusion& fusion) {
  if (!has_constant_weights(context, *fusion.node)) return construct<BatchedMatMul>(context, fusion);
  return has_narrow_weights(context, *fusion.node) ? prepare_narrow_matmul(context, fusion)
                                                   : construct<WeightedMatMul>(context, fusion);
}

}  // namespace

std::span<const Rule> matmul_rules() {
  static constexpr std::array rules{Rule{ops::MatMul::name, refuse_matmul, prepare_matmul, matmul_fusable}};
  return rules;
}

}  // namespace ulna::cpu
