#include "backends/cpu/schedule/fuse.h"

#include <numeric>

#include "backends/cpu/schedule/select.h"
#include "backends/cpu/tasks/elementwise.h"
#include "backends/cpu/tasks/instructions.h"
#include "backends/cpu/tasks/views.h"
#include "compiler/fusion.h"
#include "ops/binary.h"
#include "ops/pool.h"
#include "ops/reduce.h"
#include "ops/reshape.h"
#include "ops/unary.h"

namespace ulna::cpu {
namespace {

/// Threads that share a product by its columns each repeat its prologue, so that must be cheap.
bool is_cheap(std::span<const ir::Node* const> nodes) {
  constexpr std::size_t most_nodes = 3;
  return nodes.size() <= most_nodes && std::ranges::all_of(nodes, [](const ir::Node* node) {
           using enum ops::BinaryFunction;
           const auto* binary = node->op.as<ops::Binary>();
           return binary != nullptr ? binary->function == add || binary->function == subtract ||
                                          binary->function == multiply
                                    : node->op.is<ops::Clamp>();
         });
}

class Fuser final : compiler::FusionPolicy {
 public:
  explicit Fuser(const Context& context)
      : FusionPolicy(ElementwiseProgram::most_instructions, ElementwiseProgram::most_operands),
        context_(context),
        graph_(context.graph),
        uses_(graph_.count_uses()),
        is_view_(graph_.values().size()) {
    for (const ir::Node& node : graph_.nodes()) is_view_[node.outputs[0]] = cpu::is_view(context, node);
  }

  bool is_view(const ir::Node& node) const { return is_view_[node.outputs[0]]; }
  const std::vector<int>& uses() const { return uses_; }

  /// A view comes out as a fusion of its own.
  std::vector<Fusion> find() {
    std::vector<Fusion> fusions;
    std::unordered_map<ir::ValueId, std::size_t> makers;
    for (compiler::FusionGroup& group : compiler::find_fusion_groups(graph_, *this)) {
      Fusion fusion{.node = group.anchor, .epilogue_operand = group.anchor_result, .result = group.result()};
      fusion.epilogue = std::move(group.elementwise);
      const auto source = fusion.node != nullptr ? makers.find(fusion.input(0)) : makers.end();
      if (source != makers.end()) {
        if (try_fusing_mean(fusions[source->second], fusion)) continue;
        try_fusing_prologue(fusions[source->second], fusion);
      }
      try_fusing_residual(fusion);
      makers[fusion.result] = fusions.size();
      fusions.push_back(std::move(fusion));
    }
    std::erase_if(fusions, [](const Fusion& fusion) { return fusion.result == ir::none; });
    return fusions;
  }

 private:
  bool is_elementwise(const ir::Node& node) override {
    return !is_view(node) && rule_for(graph_, node)->prepare == nullptr;
  }
  bool can_stay_inside(ir::ValueId value, ir::ValueId result) override {
    return context_.sample.have_same_shape(value, result);
  }

  /// An epilogue works in place, on rows along the last axis.
  bool takes_epilogue(const ir::Node& node, ir::ValueId result) override {
    const TensorType& type = graph_.type(result);
    return fusable(node).epilogue && type.shape.rank() > 0 &&
           element_size(type) == element_size(graph_.type(node.outputs[0]));
  }

  /// So a reshape that keeps that axis makes no difference to it.
  bool only_renames(const ir::Node& node) override {
    if (!node.op.is<ops::Reshape>()) return false;
    const Shape& from = graph_.type(node.inputs[0]).shape;
    return from.rank() > 0 && from[-1] != any && graph_.type(node.outputs[0]).shape.rank() > 0 &&
           context_.sample.has_extent(node.outputs[0], -1, from[-1]);
  }

  Fusable fusable(const ir::Node& node) const {
    const Rule& rule = *rule_for(graph_, node);
    return rule.fusable != nullptr ? rule.fusable(context_, node) : Fusable{};
  }

  /// Moves an addition from the epilogue into the kernel's registers, if it is the first thing to be done.
  void try_fusing_residual(Fusion& fusion) const {
    if (fusion.node == nullptr || fusion.epilogue.empty() || uses_[fusion.epilogue_operand] > 1) return;
    const auto reader = std::ranges::find_if(fusion.epilogue, [&](const ir::Node* node) {
      return std::ranges::count(node->inputs, fusion.epilogue_operand) > 0;
    });
    const ir::Node& sum = **reader;
    if (!is_vector_sum(graph_, sum) || !fusable(*fusion.node).residual) return;
    const ir::ValueId other = sum.inputs[sum.inputs[0] == fusion.epilogue_operand ? 1 : 0];
    const bool is_computed =
        std::ranges::any_of(fusion.epilogue, [&](const ir::Node* node) { return node->outputs[0] == other; });
    if (is_computed || !context_.sample.have_same_shape(other, fusion.result)) return;
    fusion.sum = &sum;
    fusion.residual = other;
    fusion.epilogue_operand = sum.outputs[0];
    fusion.epilogue.erase(reader);
  }

  void try_fusing_prologue(Fusion& source, Fusion& reader) const {
    if (source.node != nullptr || uses_[source.result] > 1 || !is_cheap(source.epilogue) ||
        !fusable(*reader.node).prologue)
      return;
    reader.prologue = std::exchange(source, {}).epilogue;
  }

  /// True for a mean over the height and the width of an NHWC image.
  bool averages_image(const ir::Node& node) const {
    const TensorType& x = graph_.type(node.inputs[0]);
    if (x.shape.rank() != 4 || !(is_f32(x) || is_quantized_byte(x))) return false;
    if (const auto* reduce = node.op.as<ops::Reduce>()) {
      return reduce->function == ops::ReduceFunction::mean &&
             ops::Reduce::kept_shape({2, 2, 2, 2}, context_.constant(node.input(1))) == Shape{2, 1, 1, 2};
    }
    const auto* pool = node.op.as<ops::Pool>();
    if (pool == nullptr || pool->function != ops::PoolFunction::average ||
        Ints{x.shape[1], x.shape[2]} != pool->size)
      return false;
    return std::ranges::all_of(pool->window.slides(x.shape, Shape(pool->size)), [](const ops::Slide& slide) {
      return slide.output == 1 && slide.dilation == 1 && slide.before == 0;
    });
  }

  /// This pays where the image is needed again, as in squeeze-and-excite. A last pool of a small image is
  /// left alone, since taking the sums keeps a product from being divided evenly.
  bool try_fusing_mean(Fusion& source, const Fusion& reader) const {
    if (source.node == nullptr || source.mean != nullptr || uses_[source.result] < 2 ||
        !reader.epilogue.empty() || !averages_image(*reader.node) || !fusable(*source.node).mean ||
        !context_.sample.have_same_shape(source.result, source.node->outputs[0]))
      return false;
    source.mean = reader.node;
    return true;
  }

  const Context& context_;
  const ir::Graph& graph_;
  std::vector<int> uses_;
  /// It is indexed by the node's result.
  std::vector<bool> is_view_;
};

const std::byte* bytes_for_tasks(const Context& context, ir::ValueId value, Schedule& schedule) {
  const Tensor& constant = context.graph.value(value).constant;
  const std::span<const std::byte> bytes = constant.bytes();
  if (!context.is_flipped(value)) return bytes.data();
  const auto flip = [&](std::byte* flipped) {
    context.kernels().flip_sign(
        {.input = {bytes.data(), 0}, .output = {flipped, 0}, .rows = 1, .columns = std::ssize(bytes)});
  };
  return schedule.flipped_constants
      .emplace_back(context.packer.store.get({&constant, 1}, "flipped", bytes.size(), flip))
      .get();
}

/// Notes who makes and who last reads each value.
void index_values(const Context& context, const std::vector<int>& uses, Schedule& schedule) {
  std::vector<Schedule::Value>& values = schedule.values;
  values.resize(uses.size());
  // Each view is read through the value whose elements it shows.
  std::vector<ir::ValueId> owners(uses.size());
  std::iota(owners.begin(), owners.end(), 0);
  const auto note = [&](ir::ValueId id) -> Schedule::Value& {
    Schedule::Value& value = values[id];
    if (value.element_size != 0) return value;
    value = {.uses = uses[id],
             .element_size = static_cast<std::uint8_t>(element_size(context.graph.type(id))),
             .is_flipped = context.is_flipped(id)};
    if (context.graph.value(id).constant) value.fixed = bytes_for_tasks(context, id, schedule);
    return value;
  };
  const auto read = [&](ir::ValueId id, int item) {
    if (id == ir::none) return;
    note(id);
    values[owners[id]].last_reader = item;
  };
  int item = 0;
  for (; item < std::ssize(schedule.items); ++item) {
    const auto& [task, view] = schedule.items[item];
    if (view != nullptr) {
      read(view->inputs[0], item);
      note(view->outputs[0]).maker = item;
      owners[view->outputs[0]] = owners[view->inputs[0]];
      continue;
    }
    for (const Port& input : task->inputs) read(input.value, item);
    for (const Port& output : task->outputs) {
      note(output.value).maker = item;
      values[output.value].layout = output.layout;
    }
  }
  for (const ir::Output& output : context.graph.outputs()) read(output.value, item);
  schedule.outputs_in_order.resize(context.graph.outputs().size());
  std::iota(schedule.outputs_in_order.begin(), schedule.outputs_in_order.end(), 0);
  std::ranges::stable_sort(schedule.outputs_in_order, {},
                           [&](std::size_t i) { return values[context.graph.outputs()[i].value].maker; });
}

}  // namespace

Schedule fuse(Context& context) {
  Schedule schedule{context.graph, context.kernels(), context.lean};
  Fuser fuser(context);
  for (const Fusion& fusion : fuser.find()) {
    if (fusion.node == nullptr) {
      schedule.items.push_back({prepare_elementwise(context, fusion)});
    } else if (fuser.is_view(*fusion.node)) {
      schedule.items.push_back({nullptr, fusion.node});
    } else {
      schedule.items.push_back({rule_for(context.graph, *fusion.node)->prepare(context, fusion)});
    }
  }
  index_values(context, fuser.uses(), schedule);
  schedule.notes = std::move(context.notes);
  return schedule;
}

}  // namespace ulna::cpu
