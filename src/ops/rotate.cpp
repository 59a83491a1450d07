#include "ops/rotate.h"

#include "ops/assemble.h"
#include "ops/binary.h"
#include "ops/reshape.h"
#include "ops/view.h"

namespace ulna::ops {
namespace {

Shape rows_of(const Shape& shape) { return sub_shape(shape, 0, shape.rank() - 1); }

}  // namespace

Types Rotate::infer(Inputs in) const {
  require_float(in[0]);
  require_same_encoding(in[0], in[1]);
  require_same_encoding(in[0], in[2]);
  const auto [x, cosines, sines] = std::tuple(in[0].shape(), in[1].shape(), in[2].shape());
  if (!x.has_rank() || !cosines.has_rank() || !sines.has_rank())
    return {with_shape(in[0], Shape::unranked())};
  require(may_equal(cosines[-1], sines[-1]) &&
              (cosines[-1] == any ||
               ((!by_element || cosines[-1] % 2 == 0) && (x[-1] == any || pairs(cosines) <= x[-1] / 2))),
          "cosines {} and sines {} cannot turn {}", cosines, sines, x);
  Shape shape = broadcast(rows_of(x), broadcast(rows_of(cosines), rows_of(sines)));
  shape.push_back(x[-1]);
  return {with_shape(in[0], shape)};
}

void Rotate::reference(Tensors in, Tensors out) const {
  const Shape& shape = out[0].shape();
  const std::array operands{read<double>(in[0]), read<double>(in[1]), read<double>(in[2])};
  const std::int64_t count = pairs(in[1].shape());
  std::vector<double> results(shape.elements());
  for_each_index(rows_of(shape), [&](const PerAxis& at, std::int64_t row) {
    const auto row_of = [&](std::size_t i) {
      return operands[i].data() + offset_of(at, broadcast_strides(in[i].shape(), shape));
    };
    const auto [x, cosines, sines] = std::tuple(row_of(0), row_of(1), row_of(2));
    double* y = results.data() + row * shape[-1];
    std::copy_n(x, shape[-1], y);
    for (std::int64_t pair = 0; pair < count; ++pair) {
      const std::int64_t a = interleaved ? 2 * pair : pair;
      const std::int64_t b = interleaved ? a + 1 : a + count;
      y[a] = x[a] * cosines[by_element ? a : pair] - x[b] * sines[by_element ? a : pair];
      y[b] = x[b] * cosines[by_element ? b : pair] + x[a] * sines[by_element ? b : pair];
    }
  });
  write(out[0], results);
}

bool Rotate::can_expand(Inputs in) const {
  return std::ranges::all_of(in, [](Ref operand) { return operand.shape().is_static(); }) &&
         infer(in).front().shape != in[0].shape();
}

Refs Rotate::expand(Inputs in) const {
  ir::Graph& graph = in[0].graph();
  const auto halves = [&](Ref x) {
    return interleaved ? Refs{slice(x, -1, 0, Slice::unbounded, 2), slice(x, -1, 1, Slice::unbounded, 2)}
                       : graph.add_all(Split{-1, 2}, Refs{x});
  };
  const auto for_each_half = [&](Ref table) { return by_element ? halves(table) : Refs{table, table}; };
  const auto part = [&](Ref start, Ref end) {
    return emit(Slice{}, {in[0], start, end, integer_list(graph, {-1})});
  };
  const Ref turned = multiply(dimension(in[1], -1), integer_list(graph, {by_element ? 1 : 2}));
  const bool is_whole = turned.scalar() == in[0].shape()[-1];
  const Refs x = halves(is_whole ? in[0] : part(integer_list(graph, {0}), turned));
  const Refs cosines = for_each_half(in[1]);
  const Refs sines = for_each_half(in[2]);
  const Refs y{subtract(multiply(x[0], cosines[0]), multiply(x[1], sines[0])),
               add(multiply(x[1], cosines[1]), multiply(x[0], sines[1]))};
  const Ref rows = shape_of(y[0], 0, -1);
  const Ref front = interleaved ? emit(Reshape{}, {stack(y, -1), concat({rows, turned}, 0)}) : concat(y, -1);
  if (is_whole) return {front};
  const Ref rest = part(turned, integer_list(graph, {Slice::unbounded}));
  return {concat({front, broadcast_to(rest, concat({rows, integer_list(graph, {1})}, 0))}, -1)};
}

}  // namespace ulna::ops
