#include "ops/write_cache.h"

#include "ops/assemble.h"
#include "ops/binary.h"
#include "ops/gather.h"
#include "ops/generate.h"
#include "ops/reshape.h"
#include "ops/view.h"

namespace ulna::ops {

void WriteCache::check_start(std::int64_t start, std::int64_t count, std::int64_t held, std::int64_t length) {
  require_argument(start >= 0 && start <= held, "new rows cannot start at {} in a cache that holds {}", start,
                   held);
  require_argument(count <= length - start, "{} new rows from {} on do not fit into a cache of {}", count,
                   start, length);
}

Types WriteCache::infer(Inputs in) const {
  require_movable(in[0]);
  require_same_encoding(in[0], in[1]);
  Shape shape = in[0].shape();
  const Shape rows = with_rank(in[1].shape(), shape.rank());
  const int along = resolve_axis(axis, shape.rank());
  require(along > 0, "a cache cannot be written along its batch");
  for (int other = 0; other < shape.rank(); ++other) {
    if (other == along) continue;
    require(may_equal(shape[other], rows[other]), "the rows {} do not suit the cache {}", rows,
            in[0].shape());
    shape[other] = std::max(shape[other], rows[other]);
  }
  require(in[2].dtype() == DType::i64 && may_equal(in[2].shape(), {shape[0]}),
          "the positions {} do not suit the cache {}", in[2].type(), shape);
  if (in[3]) {
    require_supported(!in[0].quantization(), "a quantized cache that grows");
    const std::optional<Ints> length = in[3].integers();
    require(may_equal(in[3].shape().elements(), 1), "a length cannot be {}", in[3].type());
    shape[along] = length && shape[along] != any ? std::max(shape[along], length->front()) : any;
  }
  return {with_shape(in[0], shape)};
}

void WriteCache::reference(Tensors in, Tensors out) const {
  const auto [outer, length, inner] = split_at(out[0].shape(), axis);
  const std::int64_t held = in[0].shape()[axis];
  const std::int64_t count = in[1].shape()[axis];
  const Ints starts = read<std::int64_t>(in[2]);
  const auto row_size = static_cast<std::int64_t>(inner * size_of(out[0].dtype()));
  std::ranges::fill(out[0].mutable_bytes(), std::byte{0});
  for (std::int64_t i = 0; i < outer; ++i) {
    const std::int64_t start = starts[i / (outer / std::ssize(starts))];
    check_start(start, count, held, length);
    std::byte* target = out[0].mutable_bytes().data() + i * length * row_size;
    std::copy_n(in[0].bytes().data() + i * held * row_size, held * row_size, target);
    std::copy_n(in[1].bytes().data() + i * count * row_size, count * row_size, target + start * row_size);
  }
}

Refs WriteCache::expand(Inputs in) const {
  ir::Graph& graph = in[0].graph();
  const int rank = in[0].rank();
  const Ref held = dimension(in[0], axis);
  Ref cache = in[0];
  if (in[3]) {
    const Ref zero = integer_list(graph, {0});
    const Ref missing = binary(BinaryFunction::maximum, subtract(reshape(in[3], {1}), held), zero);
    cache = emit(Pad{}, {cache, concat({zero, missing}, 0), Ref(), integer_list(graph, {axis})});
  }
  // A scatter would count a negative position from the end, so a start that is not valid is put out of its
  // range.
  const Ref is_valid =
      binary(BinaryFunction::bit_and, compare(Relation::greater_equal, in[2], scalar_like(held, 0)),
             compare(Relation::less_equal, in[2], held));
  const Ref starts = select(is_valid, in[2], dimension(cache, axis));
  const Ref positions = add(lay_along(iota(dimension(in[1], axis)), axis, rank), lay_along(starts, 0, rank));
  return {emit(ScatterElements{axis}, {cache, broadcast_to(positions, shape_of(in[1])), in[1]})};
}

}  // namespace ulna::ops
