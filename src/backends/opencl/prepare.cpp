#include <numeric>

#include "backends/opencl/passes.h"
#include "backends/opencl/rules/attention.h"
#include "backends/opencl/rules/quantized_attention.h"
#include "backends/opencl/rules/recurrent.h"
#include "backends/opencl/rules/winograd.h"
#include "graph/copier.h"
#include "ops/assemble.h"
#include "ops/gather.h"
#include "ops/matmul.h"
#include "ops/pool.h"
#include "ops/reduce.h"
#include "ops/reshape.h"
#include "ops/view.h"
#include "passes/rewrite.h"

namespace ulna::opencl {
namespace {

using ir::Inputs;
using ir::Ref;
using ir::Refs;

Ref with_batch(Ref x, const Shape& batch) {
  Ints dims(batch.begin(), batch.end());
  dims.insert(dims.end(), x.shape().end() - 2, x.shape().end());
  return Shape(dims).elements() == x.shape().elements()
             ? x
             : ops::broadcast_to(x, ops::integer_list(x.graph(), dims));
}

/// The kernel takes b as [depth, columns], and either one b for all or a pair of operands for each result.
Refs plain_matmul(ops::MatMul op, Inputs in) {
  Ref a = in[0];
  Ref b = in[1];
  const auto batch_of = [](Ref x) { return sub_shape(x.shape(), 0, x.rank() - 2); };
  const bool is_one_matrix = batch_of(b).elements() == 1;
  if (is_one_matrix && b.is_constant()) return {};
  if (std::exchange(op.transpose_b, false)) {
    Ints order(b.rank());
    std::iota(order.begin(), order.end(), 0);
    std::swap(order[b.rank() - 1], order[b.rank() - 2]);
    b = ops::transpose(b, order);
  }
  if (!is_one_matrix) {
    const Shape batch = broadcast(batch_of(a), batch_of(b));
    a = with_batch(a, batch);
    b = with_batch(b, batch);
  }
  return {emit(op, {a, b, in[2]})};
}

/// A filter that is not packed is read with its outputs last, and its inputs before them.
Refs with_outputs_last(ops::Conv op, Inputs in) {
  const ops::Filter filter(std::exchange(op.layout, ops::FilterLayout::tio), in[1].shape());
  Ints order(filter.window.rank());
  std::iota(order.begin(), order.end(), filter.first_tap_axis);
  order.insert(order.end(), {filter.input_axis, filter.output_axis});
  return {emit(op, {in[0], ops::transpose(in[1], order), in[2]})};
}

/// Moves the reduced axes to the end, unless they follow each other already.
Refs reduce_adjacent_axes(const ops::Reduce& op, Inputs in) {
  const Shape& shape = in[0].shape();
  const Shape kept = ops::Reduce::kept_shape(shape, in[1] ? in[1].constant() : Tensor());
  Ints order;
  Ints reduced;
  bool has_gap = false;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const bool is_reduced = kept[axis] != shape[axis];
    has_gap = has_gap || (is_reduced && !reduced.empty() &&
                          sub_shape(shape, static_cast<int>(reduced.back()) + 1, axis).elements() > 1);
    (is_reduced ? reduced : order).push_back(axis);
  }
  if (!has_gap) return {};
  order.insert(order.end(), reduced.begin(), reduced.end());
  std::iota(reduced.begin(), reduced.end(), shape.rank() - std::ssize(reduced));
  const Ref result = emit(op, {ops::transpose(in[0], order), ops::integer_list(in[0].graph(), reduced)});
  return {ops::reshape_to(result, op.infer(in).front().shape)};
}

/// A reduction shares each window among many work-items, and rounds as the pool does.
Refs mean_for_whole_pool(const ops::Pool& op, Inputs in) {
  const bool covers_image =
      std::ranges::all_of(op.window.slides(in[0].shape(), Shape(op.size)), [](const ops::Slide& slide) {
        return slide.size == slide.input && slide.output == 1 && slide.dilation == 1 && slide.before == 0;
      });
  if (!covers_image || op.function != ops::PoolFunction::average || op.bounds != ops::Bounds{}) return {};
  Ints axes(op.size.size());
  std::iota(axes.begin(), axes.end(), 1);
  return {emit(ops::Reduce{ops::ReduceFunction::mean, true, op.result},
               {in[0], ops::integer_list(in[0].graph(), axes)})};
}

/// How many of the first pieces are the parts into which one value was split along `axis`, all and in order.
std::size_t count_parts(std::span<const Ref> pieces, int axis) {
  if (ir::made_by<ops::Slice>(pieces[0]) == nullptr) return 0;
  const Ref whole = pieces[0].operand(0);
  const ops::View dense{.strides = strides_of(whole.shape())};
  std::int64_t end = 0;
  for (std::size_t count = 0; count < pieces.size();) {
    const Ref piece = pieces[count++];
    const auto* slice = ir::made_by<ops::Slice>(piece);
    if (slice == nullptr || piece.operand(0) != whole) break;
    const ops::View view =
        slice->view(dense, whole.shape(), piece.shape(), piece.graph().constants_of(*piece.producer()));
    Shape joined = piece.shape();
    joined[axis] = whole.shape()[axis];
    if (joined != whole.shape() || view.strides != dense.strides || view.offset != end * dense.strides[axis])
      break;
    end += piece.shape()[axis];
    if (end == whole.shape()[axis]) return count;
  }
  return 0;
}

/// Each piece takes some of a kernel's few arguments.
Refs concat_few_at_a_time(const ops::Concat& op, Inputs in) {
  constexpr std::ptrdiff_t most = 8;
  Refs pieces;
  for (std::size_t i = 0; i < in.size();) {
    // A value that was split can be written into the concatenation whole.
    const std::size_t parts = count_parts(in.subspan(i), resolve_axis(op.axis, in[i].rank()));
    if (in[i].shape().elements() != 0) pieces.push_back(parts > 0 ? in[i].operand(0) : in[i]);
    i += std::max<std::size_t>(parts, 1);
  }
  while (std::ssize(pieces) > most) {
    Refs joined;
    for (auto first = pieces.begin(); first != pieces.end();) {
      const auto end = first + std::min(most, pieces.end() - first);
      joined.push_back(emit(op, {std::exchange(first, end), end}));
    }
    pieces = std::move(joined);
  }
  return {emit(op, pieces)};
}

/// The input is multiplied by its weights for all steps at once.
Refs split_layer(const ir::Op& recurrence, Inputs in) {
  Refs operands(in.begin(), in.end());
  operands[ops::recurrent::x] =
      emit(ops::MatMul{.transpose_b = true},
           {in[ops::recurrent::x], std::exchange(operands[ops::recurrent::input_weights], {})});
  return in[0].graph().add_all(recurrence, operands);
}

/// Unlike a gather, a slice needs no check of its index, and kernels can step through it.
Refs slice_for_gather(const ops::Gather& op, Inputs in) {
  if (!in[1].is_constant() || in[1].shape().elements() != 1 || op.batch_axes != 0 ||
      in[1].graph().value(in[1].id()).variation)
    return {};
  const std::int64_t extent = in[0].shape()[op.axis];
  const std::int64_t given = read<std::int64_t>(in[1].constant()).front();
  if (given < -extent || given >= extent) return {};
  const std::int64_t index = given < 0 ? given + extent : given;
  return {ops::reshape_to(ops::slice(in[0], op.axis, index, index + 1), op.infer(in).front().shape)};
}

Refs attend(const ir::Node& node, Inputs in, const Device& device) {
  const ir::Op& op = node.op;
  if (op.is<ops::MatMul>()) return as_quantized_attention(node, in, device);
  const auto* plain = op.as<ops::Attention>();
  if (plain != nullptr && std::max(in[0].shape()[-1], in[2].shape()[-1]) > most_head_size)
    return op.expand(in);
  if (plain == nullptr && !op.is<ops::DecoderAttention>()) return {};
  return {ir::emit(Attend{plain != nullptr ? ops::DecoderAttention{*plain} : *op.as<ops::DecoderAttention>()},
                   {in.begin(), in.end()})};
}

template <typename Op>
Refs attend_with_queries_first(const ops::Transpose& op, Ref result) {
  const auto* attend = ir::made_by<Op>(result);
  if (attend == nullptr || attend->queries_first || op.permutation != Ints{0, 2, 1, 3}) return {};
  Refs operands;
  for (std::size_t i = 0; i < result.producer()->inputs.size(); ++i) operands.push_back(result.operand(i));
  result.graph().set_origins(result.producer()->origins);
  Op changed = *attend;
  changed.queries_first = true;
  return {ir::emit(changed, operands)};
}

}  // namespace

ir::Graph rewritten(const ir::Graph& graph, FunctionRef<Refs(const ir::Node&, Inputs)> rule) {
  ir::Graph result;
  ir::Copier copier(graph, result, ir::Copier::Names::drop);
  copier.copy_inputs();
  const std::vector<bool> live = passes::live_nodes(graph);
  for (std::size_t position = 0; position < live.size(); ++position) {
    if (!live[position]) continue;
    const ir::Node& node = graph.nodes()[position];
    const Refs operands = copier.begin_node(node);
    const auto first_new = static_cast<ir::ValueId>(result.values().size());
    Refs outputs = rule(node, operands);
    if (outputs.empty()) outputs = result.add_all(node.op, operands);
    const bool varies =
        std::ranges::any_of(operands, [&](Ref x) { return x && result.value(x.id()).variation.axes != 0; });
    for (ir::ValueId id = first_new; varies && id < std::ssize(result.values()); ++id) {
      if (!result.value(id).constant && std::ranges::count(outputs, result.ref(id)) == 0)
        result.set_variation(id, {.axes = 0xff});
    }
    copier.end_node(node, outputs);
  }
  copier.copy_outputs();
  return result;
}

ir::Graph prepare(const ir::Graph& given, const Device& device, const compiler::CompileContext& context) {
  const ir::Graph graph =
      rewritten(join_products(given, context.weights),
                [&](const ir::Node& node, Inputs in) { return attend(node, in, device); });
  const std::vector<int> uses = graph.count_uses();
  const ir::Graph simpler = rewritten(graph, [&](const ir::Node& node, Inputs in) -> Refs {
    const ir::Op& op = node.op;
    if (const auto* matmul = op.as<ops::MatMul>()) return plain_matmul(*matmul, in);
    if (const auto* conv = op.as<ops::Conv>())
      return in[1].is_constant() ? by_winograd(*conv, in, device, context) : with_outputs_last(*conv, in);
    if (const auto* reduce = op.as<ops::Reduce>()) return reduce_adjacent_axes(*reduce, in);
    if (const auto* pool = op.as<ops::Pool>()) return mean_for_whole_pool(*pool, in);
    if (const auto* concat = op.as<ops::Concat>()) return concat_few_at_a_time(*concat, in);
    if (const auto* gather = op.as<ops::Gather>()) return slice_for_gather(*gather, in);
    if (const auto* lstm = op.as<ops::Lstm>()) return split_layer(LstmRecurrence{*lstm}, in);
    if (const auto* gru = op.as<ops::Gru>()) return split_layer(GruRecurrence{*gru}, in);
    const auto* transpose = op.as<ops::Transpose>();
    if (transpose == nullptr || uses[node.inputs[0]] != 1) return {};
    return ir::made_by<Attend>(in[0]) != nullptr
               ? attend_with_queries_first<Attend>(*transpose, in[0])
               : attend_with_queries_first<QuantizedAttend>(*transpose, in[0]);
  });
  // This drops the nodes that have been replaced.
  return rewritten(simpler, [](const ir::Node&, Inputs) { return Refs(); });
}

}  // namespace ulna::opencl
