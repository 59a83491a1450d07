#include "backends/opencl/accessors.h"

#include "backends/opencl/views.h"

namespace ulna::opencl {
namespace {

/// Writes `handle(run, first lane)` once, or else for each element that is there.
void for_each_run(Expression& code, Access access, FunctionRef<void(const Run&, int)> handle) {
  if (access.is_aligned) return handle({"index", access.width}, 0);
  for (int lane = 0; lane < access.width; ++lane)
    code.block(text("if ({} < count)", lane),
               [&] { handle({code.let_index(text("index + {}", lane))}, lane); });
}

}  // namespace

void KernelWriter::define_reader(std::string_view name, std::string_view scalar, Access access,
                                 FunctionRef<Lanes(Expression&, const Run&)> read) {
  Expression code(lowering_, *this);
  const Lanes result = code.declare(scalar, access.width, "0");
  for_each_run(code, access, [&](const Run& run, int lane) {
    code.assign({result.begin() + lane, result.begin() + lane + run.width}, read(code, run));
  });
  code.line("return " + vector_of(scalar, result));
  define_function(vector_type(scalar, access.width), text("read_{}", name), "uint index, uint count",
                  code.body());
}

void KernelWriter::reader(std::string_view name, ir::ValueId value, Access access) {
  if (value == ir::none) return define(text("read_{}(index, count)", name), "0");
  define_reader(name, scalar_type(lowering_.type(value).dtype), access,
                [&](Expression& code, const Run& run) { return code.read(value, run); });
}

void KernelWriter::stored_reader(std::string_view name, ir::ValueId value, Access access) {
  if (value == ir::none || !lowering_.graph.value(value).constant) return reader(name, value, access);
  reader(name, {lowering_.constant(value), lowering_.type(value).dtype}, access);
}

void KernelWriter::reader(std::string_view name, const Table& table, Access access) {
  if (!table.buffer) return reader(name, ir::none);
  define_reader(name, scalar_type(table.dtype), access,
                [&](Expression& code, const Run& run) { return code.read(table, run); });
}

void KernelWriter::place_reader(std::string_view name, ir::ValueId value, int width) {
  if (value == ir::none) return;
  auto [base, view, nodes] = view_under(lowering_, value);
  for (const ir::Node* node : nodes) credit(*node);
  constexpr std::string_view axes = "xyzw";
  view.sizes.insert(view.sizes.begin(), axes.size() - view.sizes.size(), 1);
  view.strides.insert(view.strides.begin(), axes.size() - view.strides.size(), 0);
  Expression code(lowering_, *this);
  Lanes terms{number(view.offset)};
  bool is_aligned = view.strides.back().value == 1 && view.sizes.back().value % width == 0 &&
                    view.offset.value % width == 0;
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    if (view.sizes[axis].value == 1) continue;
    terms.push_back(text("place.{} * {}", axes.substr(axis, 1), number(view.strides[axis])));
    is_aligned = is_aligned && (axis + 1 == axes.size() || view.strides[axis].value % width == 0);
  }
  const std::string index = code.let_index(join(terms, " + "));
  const std::string_view scalar = scalar_type(lowering_.type(value).dtype);
  const Lanes result = code.declare(scalar, width, "0");
  if (is_aligned || width == 1) {
    code.assign(result, code.read(base, {index, width}));
  } else {
    for (int lane = 0; lane < width; ++lane) {
      const auto read_lane = [&] {
        const std::string own =
            code.let_index(text("{} + {} * {}", index, lane, number(view.strides.back())));
        code.assign({result[lane]}, code.read(base, {own}));
      };
      // Without branches, the loads wait for memory together.
      view.sizes.back().value % width == 0
          ? read_lane()
          : code.block(text("if (place.w + {} < {})", lane, number(view.sizes.back())), read_lane);
    }
  }
  code.line("return " + vector_of(scalar, result));
  define_function(vector_type(scalar, width), text("read_{}", name), "uint4 place", code.body());
}

void KernelWriter::writer(std::string_view name, ir::ValueId value, Access access,
                          const ops::Bounds& bounds) {
  const TensorType& type = lowering_.type(value);
  const ir::ValueId stored = lowering_.storage[value].stored_as;
  const bool takes_floats = is_float(type.dtype) || type.quantization;
  const Lanes given = lanes_of("values", access.width);
  Expression code(lowering_, *this);
  for_each_run(code, access, [&](const Run& run, int first) {
    Lanes own;
    for (const std::string& lane : std::span(given).subspan(first, run.width))
      own.push_back(type.quantization ? code.from_steps(lane, type, bounds)
                    : takes_floats    ? code.from_real(lane, type, bounds)
                                      : lane);
    code.assume(value, own);
    code.store(stored, run, code.compute(stored, run));
  });
  const std::string values = vector_type(takes_floats ? "float" : scalar_type(type.dtype), access.width);
  define_function("void", text("write_{}", name), text("uint index, {} values, uint count", values),
                  code.body());
}

void KernelWriter::converter(std::string_view name, ir::ValueId from, ir::ValueId to, int width) {
  const std::string_view scalar = scalar_type(lowering_.type(to).dtype);
  Expression code(lowering_, *this);
  code.assume(from, lanes_of("values", width));
  const Lanes result = code.read(to, {"index", width});
  code.line("return " + vector_of(scalar, result));
  define_function(vector_type(scalar, width), name,
                  text("uint index, {} values", vector_type("float", width)), code.body());
}

void KernelWriter::computer(std::string_view name, ir::ValueId value, Access access) {
  Expression code(lowering_, *this);
  for_each_run(code, access, [&](const Run& run, int) { code.store(value, run, code.compute(value, run)); });
  define_function("void", text("compute_{}", name), "uint index, uint count", code.body());
}

Step map_step(Lowering& lowering, const ir::Node& node) {
  const Size elements = lowering.sizes(node.outputs[0]).product();
  const int width = elements.value % 4 == 0 ? 4 : 1;
  return {group_sizes(lowering.device, elements.value / width),
          [&lowering, &node, elements, width](const Tile& tile) {
            KernelWriter kernel(lowering, node);
            kernel.define_sizes({{"WIDTH", width}, {"ELEMENTS", elements}});
            kernel.computer("y", node.outputs[0], {width});
            return std::move(kernel).finish({"map"}, tile.group_x,
                                            divide_up(elements.value / width, tile.group_x));
          }};
}

}  // namespace ulna::opencl
