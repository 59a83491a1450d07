// The parts of a decoder that can be computed wherever they are read.
#include "backends/opencl/rules/blocks.h"
#include "ops/rotate.h"
#include "ops/write_cache.h"

namespace ulna::opencl {
namespace {

Lanes block_gather(Expression& code, const ir::Node& node, const Run& run) {
  if (run.width > 1) return code.compute_apart(node, run);
  const BlockTables tables(code.lowering, node, node.op.as<ops::BlockGather>()->format);
  const auto [bits, block_size, depth] = tables.format;
  const std::string given =
      code.read(node.inputs[0], {code.let_index(text("{} / {}", run.index, depth))}).front();
  const std::string row =
      code.let("ulong", text("{} < 0 ? (long){} + {} : {}", given, given, tables.rows, given));
  const std::string k = code.let_index(text("{} % {}", run.index, depth));
  const Lanes result = code.declare("float", 1, "0");
  code.block(text("if ({} < {})", row, tables.rows), [&] {
    const auto entry = [&](const Table& table, std::int64_t per_row) {
      return code
          .read(table,
                {code.let_index(text("{} / {} * {} + {}", k, per_row, packed_stride(tables.rows), row))})
          .front();
    };
    const std::string own =
        text("({} >> {} % 4 * {} & {})", entry(tables.codes, 4), k, bits, (1 << bits) - 1);
    const std::string zero_point =
        tables.zero_points.buffer ? entry(tables.zero_points, block_size) : literal(tables.zero_point);
    code.assign(result, {text("({} - {}) * {}", own, zero_point, entry(tables.scales, block_size))});
  });
  return result;
}

Lanes rotate(Expression& code, const ir::Node& node, const Run& run) {
  if (run.width > 1) return code.compute_apart(node, run);
  const auto& op = *node.op.as<ops::Rotate>();
  const Sizes sizes = code.lowering.sizes(node.outputs[0]);
  const Size angles = code.lowering.sizes(node.inputs[1]).back();
  const std::string pairs = code.number(op.by_element ? angles / 2 : angles);
  const std::string row = code.let_index(text("{} / {}", run.index, code.number(sizes.back())));
  const std::string column = code.let_index(text("{} % {}", run.index, code.number(sizes.back())));
  const Lanes result = code.declare("float", 1, code.read(node.inputs[0], run).front());
  code.block(text("if ({} < 2 * {})", column, pairs), [&] {
    const std::string is_second =
        code.let("int", op.interleaved ? text("{} % 2", column) : text("{} >= {}", column, pairs));
    const std::string distance = op.interleaved ? "1" : pairs;
    const std::string other =
        code.read(node.inputs[0],
                  {code.let_index(text("{} + ({} ? -{} : {})", run.index, is_second, distance, distance))})
            .front();
    const std::string angle = op.by_element    ? column
                              : op.interleaved ? text("{} / 2", column)
                                               : text("{} % {}", column, pairs);
    const Run among_angles{code.let_index(text("{} * {} + {}", row, code.number(angles), angle))};
    Sizes angle_sizes = sizes;
    angle_sizes.back() = angles;
    const std::string cosine = code.read_broadcast(node.inputs[1], angle_sizes, among_angles).front();
    const std::string sine = code.read_broadcast(node.inputs[2], angle_sizes, among_angles).front();
    const std::string turned =
        text("{} * {} + ({} ? {} : -{}) * {}", result[0], cosine, is_second, other, other, sine);
    code.assign(result, {code.from_real(turned, code.graph.type(node.outputs[0]))});
  });
  return result;
}

Lanes write_cache(Expression& code, const ir::Node& node, const Run& run) {
  const Sizes sizes = code.lowering.sizes(node.outputs[0]);
  const int axis = resolve_axis(node.op.as<ops::WriteCache>()->axis, sizes.rank());
  if (sizes.product(axis + 1).value % run.width != 0) return code.compute_apart(node, run);
  const std::string inner = code.number(sizes.product(axis + 1));
  const std::string length = code.number(sizes[axis]);
  const std::string held = code.number(code.lowering.sizes(node.inputs[0])[axis]);
  const std::string count = code.number(code.lowering.sizes(node.inputs[1])[axis]);
  const std::string row = code.let_index(text("{} / {} % {}", run.index, inner, length));
  const std::string outer = code.let_index(text("{} / {} / {}", run.index, inner, length));
  const std::string start =
      code.read(node.inputs[2], {code.let_index(text("{} / {}", run.index, code.number(sizes.product(1))))})
          .front();
  code.line(text(
      "if ({} < 0 || {} > {} || {} > {} - {}) {}", start, start, held, count, length, start,
      code.kernel.report(text("{}: the new rows do not fit into the cache, or leave a gap", node.label()))));
  const std::string fresh = code.let("ulong", text("{} - (ulong){}", row, start));
  const Lanes result = code.declare(scalar_type(code.graph.type(node.outputs[0]).dtype), run.width, "0");
  const auto take = [&](ir::ValueId from, const std::string& own, const std::string& rows) {
    if (code.graph.type(from).shape.elements() == 0) return;
    code.block(text("if ({} < {})", own, rows), [&] {
      const std::string index =
          text("({} * {} + {}) * {} + {} % {}", outer, rows, own, inner, run.index, inner);
      code.assign(result, code.read(from, {code.let_index(index), run.width}));
    });
  };
  take(node.inputs[0], row, held);
  take(node.inputs[1], fresh, count);
  return result;
}

int with_branches(const ir::Graph&, const ir::Node&) { return 12; }

}  // namespace

std::span<const Rule> decoder_rules() {
  static constexpr std::array rules{
      Rule{.op = ops::BlockGather::name,
           .compute = block_gather,
           .cost = with_branches,
           .packs_weights = true},
      Rule{.op = ops::Rotate::name, .compute = rotate, .cost = with_branches},
      Rule{.op = ops::WriteCache::name, .compute = write_cache, .cost = with_branches, .may_be_empty = {0}},
  };
  return rules;
}

}  // namespace ulna::opencl
