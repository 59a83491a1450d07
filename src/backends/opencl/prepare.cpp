#include <numeric>
#include "backends/opencl/passes.h"
#include "backends/opencl/rules/recurrent.h"
#include "graph/copier.h"
#include "ops/assemble.h"
#include "ops/attention.h"
#include "ops/matmul.h"
#include "ops/pool.h"
#include "ops/reduce.h"
#include "ops/reshape.h"
#include "ops/view.h"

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

/// Each piece takes some of a kernel's few arguments.
Refs concat_few_at_a_time(const ops::Concat& op, Inputs in) {
  constexpr std::ptrdiff_t most = 8;
  Refs pieces;
  std::ranges::copy_if(in, std::back_inserter(pieces),
                       [](Ref piece) { return piece.shape().elements() != 0; });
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

Refs split_lstm(const ops::Lstm& op, Inputs in) {
  Refs operands(in.begin(), in.end());
  operands[ops::recurrent::x] =
      emit(ops::MatMul{.transpose_b = true},
           {in[ops::recurrent::x], std::exchange(operands[ops::recurrent::input_weights], {})});
  return in[0].graph().add_all(LstmRecurrence{op}, operands);
}

Refs simpler_form(const ir::Op& op, Inputs in) {
  if (const auto* matmul = op.as<ops::MatMul>()) return plain_matmul(*matmul, in);
  if (const auto* reduce = op.as<ops::Reduce>()) return reduce_adjacent_axes(*reduce, in);
  if (const auto* pool = op.as<ops::Pool>()) return mean_for_whole_pool(*pool, in);
  if (const auto* concat = op.as<ops::Concat>()) return concat_few_at_a_time(*concat, in);
  if (const auto* lstm = op.as<ops::Lstm>()) return split_lstm(*lstm, in);
  return {};
}

Refs expand_attention(const ir::Op& op, Inputs in) {
  return op.is<ops::Attention>() ? op.expand(in) : Refs();
}

ir::Graph rewritten(const ir::Graph& graph, Refs (*rule)(const ir::Op&, Inputs)) {
  ir::Graph result;
  ir::Copier copier(graph, result, ir::Copier::Names::drop);
  copier.copy_inputs();
  for (const ir::Node& node : graph.nodes()) {
    const Refs operands = copier.begin_node(node);
    const auto first_new = static_cast<ir::ValueId>(result.values().size());
    Refs outputs = rule(node.op, operands);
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

}  // namespace

ir::Graph prepare(const ir::Graph& graph) {
  return rewritten(rewritten(graph, expand_attention), simpler_form);
}

}  // namespace ulna::opencl
