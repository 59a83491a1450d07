// Matrix products: with constant weights, and between two computed operands.
#include "ops/matmul.h"

#include "backends/cpu/layers/layer.h"
#include "backends/cpu/steps/batch.h"
#include "backends/cpu/steps/rules.h"
#include "core/thread_pool.h"

namespace ulna::cpu {
namespace {

bool has_constant_weights(const ir::Graph& graph, const ir::Node& node) {
  const ir::Value& b = graph.value(node.inputs[1]);
  return b.constant && batch_of(b.type.shape).elements() == 1;
}

std::string refuse_matmul(const ir::Graph& graph, const ir::Node& node) {
  if (has_constant_weights(graph, node)) return refuse_constant_product(graph, node);
  if (node.inputs.size() > 2 && node.inputs[2] != ir::none && !graph.value(node.inputs[2]).constant)
    return "the bias is not constant";
  const TensorType& b = graph.type(node.inputs[1]);
  return is_f32(b) ? unless_f32(graph, node)
                   : text("no kernel for a right side of {} that is not one constant matrix", b.dtype);
}

void lower_with_weights(Lowering& lowering, const Fusion& fusion) {
  const auto& op = fusion.op<ops::MatMul>();
  const TensorType& a = lowering.graph.type(fusion.input(0));
  const WeightMatrix matrix(lowering.constant(fusion.input(1)), op.transpose_b);
  const Size rows = a.shape.elements() / matrix.inputs;
  const Geometry column{1,
                        {rows, rows},
                        {},
                        matrix.inputs * element_size(a),
                        matrix.outputs,
                        element_size(lowering.graph.type(fusion.node->outputs[0]))};
  Product product = Product::of(lowering, fusion, op.bounds);
  product.quantize_rows = op.may_quantize_a && suits_quantized_rows(a, matrix);
  lowering.add_layer(fusion, make_gemm_layer(lowering, fusion, column, product, matrix));
}

/// Each task packs one panel of b and takes all the rows of a through it.
void lower_with_packing(Lowering& lowering, const Fusion& fusion) {
  const auto& op = fusion.op<ops::MatMul>();
  const Kernels& kernels = lowering.kernels;
  const Shape& result = lowering.shape(fusion.output());
  const Size rows = result[-2];
  const Size columns = result[-1];
  const Size depth = lowering.shape(fusion.input(0))[-1];
  const Panels panels(kernels, columns);
  const Tensor bias = lowering.constant(fusion.input(2));
  const backend::PackedWeights padded_bias = bias ? pack_float_bias(lowering, bias, panels) : nullptr;
  const Size tasks = batch_of(result).elements() * panels.size();
  const int threads = lowering.threads_for(tasks * (rows + 8) * depth * panels.widest() / kernels.lanes / 2);

  const auto a = MatrixOperand::of(lowering, fusion.input(0), result);
  const auto b = MatrixOperand::of(lowering, fusion.input(1), result);
  auto run = [=, &kernels, transposed = op.transpose_b, range = float_range(op.bounds),
              activation = Activation(lowering, fusion.activation)](const Frame& frame) {
    parallel_for(tasks, threads, [&](std::int64_t task, int thread) {
      const Size matrix = task / panels.size();
      const Panel panel = panels[task % panels.size()];
      pack_panel(kernels, b.matrices.rows(frame.input(1), matrix), transposed, depth, panel,
                 frame.scratch(thread));
      const MutableRows output{frame.output() + (matrix * rows * columns + panel.first_column) * 4,
                               columns * 4};
      GemmArgs args =
          plain_gemm(plain_rows(frame.input(0) + a.matrices.offset(matrix), a.matrices.row_stride(), depth),
                     rows, panel, frame.scratch(thread), output);
      args.bias = padded_bias ? padded_bias.get() + panel.first_column * 4 : nullptr;
      args.real.range = range;
      kernels.gemm_floats[panel.vectors - 1](args);
      if (activation) activation({output.data, output.stride}, output, rows, panel.columns);
    });
  };
  lowering.add_step(lowering.describe(fusion, "pack + gemm f32"),
                    {{a.base, b.base},
                     {fusion.output()},
                     std::move(run),
                     static_cast<std::size_t>(depth * panels.widest() * 4),
                     threads});
}

void lower_matmul(Lowering& lowering, const Fusion& fusion) {
  (has_constant_weights(lowering.graph, *fusion.node) ? lower_with_weights : lower_with_packing)(lowering,
                                                                                                 fusion);
}

constexpr std::array rules{
    Rule{ops::MatMul::name, refuse_matmul, lower_matmul, has_constant_weights},
};

}  // namespace

std::span<const Rule> matmul_rules() { return rules; }

}  // namespace ulna::cpu
