// Quantized attention as one kernel, for problems so small that launches are most of their cost.
#include "backends/opencl/rules/quantized_attention.h"

#include <bit>

#include "backends/opencl/rules/lines.h"
#include "ops/products.h"
#include "ops/reduce.h"
#include "ops/view.h"

namespace ulna::opencl {
namespace {

struct ByteProblem {
  ByteProblem(const Shape& q, const Shape& v)
      : heads(q[0] * q[1]),
        queries(q[2]),
        most_keys(round_up<std::int64_t>(v[2], 64)),
        vectors(divide_up<std::int64_t>(q[3], 4)),
        value_vectors(divide_up<std::int64_t>(v[3], 4)) {}

  std::int64_t groups(const Tile& tile) const { return heads * divide_up<std::int64_t>(queries, tile.rows); }
  std::int64_t local_bytes(const Tile& tile) const {
    return tile.rows * (16 * vectors + 4 * most_keys + 16 * tile.group_size()) + 12 * tile.group_size();
  }

  /// Of the whole batch.
  std::int64_t heads;
  std::int64_t queries;
  /// Rounded up, so that most new shapes need no new kernel.
  std::int64_t most_keys;
  std::int64_t vectors;
  std::int64_t value_vectors;
};

/// More queries to a work-group read the keys less often, and fewer keep more of the device busy.
std::vector<Tile> tiles_for(const Device& device, const ByteProblem& problem) {
  const auto best =
      static_cast<std::int32_t>(std::bit_floor(static_cast<std::uint64_t>(std::clamp<std::int64_t>(
          problem.heads * problem.queries / device.compute_units, 1, device.most_registers > 64 ? 8 : 4))));
  std::vector<Tile> tiles;
  for (const std::int32_t rows : {best, best / 2, 1}) {
    for (const std::int32_t size :
         {problem.most_keys > 128 && device.has_fast_local_memory ? 256 : 64, 128, 64, 16}) {
      const Tile tile{.core = Tile::Core::local, .rows = rows, .group_x = size};
      if (rows >= 1 && size >= problem.value_vectors && size <= device.most_group_size &&
          problem.local_bytes(tile) <= device.local_bytes && std::ranges::count(tiles, tile) == 0)
        tiles.push_back(tile);
    }
  }
  return tiles;
}

std::string multiplier(const TensorType& a, const TensorType& b, const ops::Encoding& result) {
  return literal(ops::product_multipliers(a, b, result.with_shape({}), 1).front());
}

void define_rounding(KernelWriter& kernel, Lowering& lowering, std::string_view name,
                     const ops::Encoding& encoding) {
  Expression code(lowering, kernel);
  code.line("return " + code.from_steps("steps", encoding.with_shape({}), {}));
  kernel.define_function("int", name, "float steps", code.body());
}

Step lower_quantized_attend(Lowering& lowering, const ir::Node& node) {
  const ByteProblem problem(lowering.type(node.inputs[0]).shape, lowering.type(node.inputs[2]).shape);
  return {tiles_for(lowering.device, problem), [problem, &lowering, &node](const Tile& tile) {
            const auto& op = *node.op.as<QuantizedAttend>();
            const auto type = [&](int operand) { return lowering.type(node.inputs[operand]); };
            const Sizes q = lowering.sizes(node.inputs[0]);
            const Sizes v = lowering.sizes(node.inputs[2]);
            KernelWriter kernel(lowering, node);
            kernel.define_sizes({{"HEADS", q[1]},
                                 {"QUERIES", q[2]},
                                 {"KEYS", v[2]},
                                 {"MOST_KEYS", problem.most_keys},
                                 {"SIZE", q[3].value},
                                 {"VALUE_SIZE", v[3].value},
                                 {"TILE_ROWS", tile.rows},
                                 {"SPLIT", tile.group_x / tile.rows}});
            kernel.define_flags({{"QUERIES_FIRST", op.queries_first}, {"LINES_ARE_DENSE", true}});
            kernel.define("SCORE_MULTIPLIER", multiplier(type(0), type(1), op.scores));
            kernel.define("RESULT_MULTIPLIER", multiplier(op.shares.with_shape({}), type(2), op.result));
            define_rounding(kernel, lowering, "round_score", op.scores);
            define_rounding(kernel, lowering, "round_share", op.shares);
            define_quantized_softmax(kernel, lowering, op.scores, op.beta, op.shares);
            kernel.place_reader("queries", node.inputs[0], 4);
            kernel.place_reader("keys", node.inputs[1], 4);
            kernel.place_reader("values", node.inputs[2], 4);
            kernel.writer("y", node.outputs[0], Access::rows(4, v[3]));
            return std::move(kernel).finish({"lines", "softmax_multiplier", "quantized_attention"},
                                            tile.group_size(), problem.groups(tile));
          }};
}

bool holds_bytes(const ops::Encoding& encoding) {
  return is_byte(encoding.dtype) && encoding.quantization.is_per_tensor();
}

}  // namespace

ir::Types QuantizedAttend::infer(ir::Inputs in) const {
  Shape shape = in[0].shape();
  shape[3] = in[2].shape()[3];
  if (queries_first) std::swap(shape[1], shape[2]);
  return {result.with_shape(shape)};
}

ir::Refs as_quantized_attention(const ir::Node& node, ir::Inputs in, const Device& device) {
  // The sums must fit into 32 bits, and this kernel's arithmetic is slower than a product's.
  constexpr std::int64_t most_depth = 1 << 15;
  constexpr std::int64_t most_launches_of_work = 4;
  const auto& op = *node.op.as<ops::MatMul>();
  const ir::Ref shares = in[0];
  const auto* softmax = ir::made_by<ops::Softmax>(shares);
  if (softmax == nullptr || softmax->logarithm || shares.rank() != 4 || resolve_axis(softmax->axis, 4) != 3)
    return {};
  const ir::Ref scores = shares.operand(0);
  const auto* first = ir::made_by<ops::MatMul>(scores);
  if (first == nullptr || scores.operand(2) || in[2] || first->bounds != ops::Bounds{} ||
      op.bounds != ops::Bounds{})
    return {};
  const ir::Ref q = scores.operand(0);
  const ir::Ref k = scores.operand(1);
  const ir::Ref v = in[1];
  const TensorType result = op.infer(in).front();
  const auto suits = [&](ir::Ref x) {
    return holds_bytes(ops::Encoding::of(x.type())) && x.rank() == 4 &&
           sub_shape(x.shape(), 0, 2) == sub_shape(q.shape(), 0, 2);
  };
  if (q.rank() != 4 || !std::ranges::all_of(std::array{q, k, v, scores, shares}, suits) ||
      !holds_bytes(ops::Encoding::of(result)) || std::max(q.shape()[3], scores.shape()[3]) > most_depth ||
      scores.shape().elements() * (q.shape()[3] + result.shape[3]) >
          most_launches_of_work * launch_cost(device) ||
      tiles_for(device, {q.shape(), {1, 1, scores.shape()[3], result.shape[3]}}).empty())
    return {};
  q.graph().set_origins(merge(merge(scores.producer()->origins, shares.producer()->origins), node.origins));
  const QuantizedAttend attend{ops::Encoding::of(scores.type()), softmax->beta,
                               ops::Encoding::of(shares.type()), ops::Encoding::of(result)};
  const Ints swap_last_two{0, 1, 3, 2};
  return {ir::emit(attend, {q, first->transpose_b ? k : ops::transpose(k, swap_last_two),
                            op.transpose_b ? ops::transpose(v, swap_last_two) : v})};
}

std::span<const Rule> quantized_attention_rules() {
  static constexpr std::array rules{
      Rule{.op = QuantizedAttend::name,
           .lower = lower_quantized_attend,
           .rereads = [](const ir::Graph&, const ir::Node&) -> std::int64_t { return 8; }}};
  return rules;
}

}  // namespace ulna::opencl
