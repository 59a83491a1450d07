#include "backends/opencl/accessors.h"
#include "ops/gather.h"

namespace ulna::opencl {
namespace {

template <typename Op>
std::string refuse_scatter(const ir::Graph& graph, const ir::Node& node) {
  const TensorType& x = graph.type(node.inputs[0]);
  const ops::Update update = node.op.as<Op>()->update;
  const bool has_formula = update == ops::Update::replace || (!x.quantization && x.dtype != DType::boolean);
  return has_formula ? "" : "no kernel for a scatter that combines quantized values or flags";
}

/// Of `old` and `value`. Integers wrap.
std::string formula_of(ops::Update update, DType dtype) {
  const auto arithmetic = [&](std::string_view sign) {
    return is_float(dtype) ? text("old {} value", sign)
                           : text("({})((ulong)old {} (ulong)value)", memory_type(dtype), sign);
  };
  switch (update) {
    case ops::Update::add: return arithmetic("+");
    case ops::Update::multiply: return arithmetic("*");
    case ops::Update::minimum: return "value < old ? value : old";
    case ops::Update::maximum: return "old < value ? value : old";
    case ops::Update::replace: break;
  }
  return "value";
}

/// The updates of one line of x.
struct Updates {
  Size count;
  Size stride;
  /// Each writes the body of a function: from `line` to its first update, which is -1 if it has none, and
  /// from an `update` to its position along the line.
  std::function<std::string(Expression&)> first;
  std::function<std::string(Expression&)> position;
};

/// The lines run along x's axes from `first` up to `end`.
Step scatter_step(Lowering& lowering, const ir::Node& node, ops::Update update, int first, int end,
                  const Updates& updates) {
  const Sizes x = lowering.sizes(node.inputs[0]);
  const DType dtype = lowering.type(node.inputs[0]).dtype;
  const Size lines = x.product(0, first) * x.product(end);
  // Each part goes through all of a line's updates, so there are only as many as fill the device.
  const std::int64_t plenty = lowering.device.compute_units * (lowering.device.is_gpu ? 512 : 4);
  const Size parts =
      x.product().derive(std::clamp<std::int64_t>(plenty / lines.value, 1, x.product(first, end).value), 0);
  const Place scratch = lowering.add_scratch((dtype == DType::i64 ? 8 : 4) * x.product().value);
  const std::int64_t items = lines.value * parts.value;
  return {group_sizes(lowering.device, items), [=, &lowering, &node](const Tile& tile) {
            KernelWriter kernel(lowering, node);
            kernel.define_sizes({{"LINES", lines},
                                 {"EXTENT", x.product(first, end)},
                                 {"INNER", x.product(end)},
                                 {"PARTS", parts},
                                 {"UPDATES", updates.count},
                                 {"UPDATE_STRIDE", updates.stride}});
            kernel.define("OPERAND", scalar_type(dtype));
            kernel.define("UPDATED", formula_of(update, dtype));
            kernel.define("SCRATCH", kernel.pointer(scratch, scalar_type(dtype), true));
            for (const auto& [name, own, write] : {std::tuple("first_update", "uint line", updates.first),
                                                   {"position_of", "uint update", updates.position}}) {
              Expression code(lowering, kernel);
              code.line("return " + write(code));
              kernel.define_function("int", name, own, code.body());
            }
            kernel.reader("x", node.inputs[0]);
            kernel.reader("updates", node.inputs[2]);
            kernel.writer("y", node.outputs[0]);
            return std::move(kernel).finish({"scatter"}, tile.group_x, divide_up(items, tile.group_x));
          }};
}

Step lower_scatter_elements(Lowering& lowering, const ir::Node& node) {
  const auto& op = *node.op.as<ops::ScatterElements>();
  const Sizes x = lowering.sizes(node.inputs[0]);
  const Sizes indices = lowering.sizes(node.inputs[1]);
  const int axis = resolve_axis(op.axis, x.rank());
  // The indices may be shorter than x along the other axes.
  const auto first = [=](Expression& code) {
    std::string rest = "line";
    Lanes terms{"0"};
    Lanes exists{"true"};
    for (int other = x.rank() - 1; other >= 0; --other) {
      if (other == axis) continue;
      const std::string at = code.let_index(text("{} % {}", rest, code.number(x[other])));
      rest = code.let_index(text("{} / {}", rest, code.number(x[other])));
      exists.push_back(text("{} < {}", at, code.number(indices[other])));
      terms.push_back(text("{} * {}", at, code.number(indices.product(other + 1))));
    }
    return text("{} ? (int)({}) : -1", join(exists, " && "), join(terms, " + "));
  };
  const auto position = [=, &node](Expression& code) { return code.checked_index(node, "update", x[axis]); };
  return scatter_step(lowering, node, op.update, axis, axis + 1,
                      {indices[axis], indices.product(axis + 1), first, position});
}

Step lower_scatter_nd(Lowering& lowering, const ir::Node& node) {
  const Sizes x = lowering.sizes(node.inputs[0]);
  const Sizes indices = lowering.sizes(node.inputs[1]);
  const auto depth = static_cast<int>(indices.back().value);
  const auto position = [=, &node](Expression& code) {
    std::string result = "0";
    for (int axis = 0; axis < depth; ++axis) {
      const std::string index = text("update / {} * {} + {}", code.number(x.product(depth)), depth, axis);
      result = text("({}) * {} + {}", result, code.number(x[axis]), code.checked_index(node, index, x[axis]));
    }
    return result;
  };
  return scatter_step(lowering, node, node.op.as<ops::ScatterND>()->update, 0, depth,
                      {indices.product(0, indices.rank() - 1), x.product(depth),
                       [](Expression&) { return std::string("line"); }, position});
}

std::int64_t for_each_part(const ir::Graph&, const ir::Node&) { return 16; }

}  // namespace

std::span<const Rule> scatter_rules() {
  static constexpr std::array rules{
      Rule{.op = ops::ScatterElements::name,
           .refuse = refuse_scatter<ops::ScatterElements>,
           .lower = lower_scatter_elements,
           .rereads = for_each_part},
      Rule{.op = ops::ScatterND::name,
           .refuse = refuse_scatter<ops::ScatterND>,
           .lower = lower_scatter_nd,
           .rereads = for_each_part},
  };
  return rules;
}

}  // namespace ulna::opencl
