#include "backends/cpu/schedule/place.h"

#include "backends/cpu/tasks/elementwise.h"
#include "backends/cpu/tasks/strided_copy.h"
#include "backends/cpu/tasks/views.h"
#include "ops/assemble.h"
#include "ops/reshape.h"

namespace ulna::cpu {
namespace {

using compiler::Location;

class Placer {
 public:
  Placer(const Schedule& schedule, const compiler::Dims& dims)
      : schedule_(schedule), graph_(schedule.graph), dims_(dims), entries_(schedule.values.size(), unplaced) {
    placements_.reserve(schedule.items.size() + graph_.inputs().size() + graph_.outputs().size());
    result_.jobs.reserve(schedule.items.size());
    result_.operands.reserve(3 * schedule.items.size());
  }

  PlacedJobs place_all() && {
    for (std::size_t i = 0; i < graph_.outputs().size(); ++i)
      try_claiming(graph_.outputs()[i].value, output_placement(i));
    for (const auto& [task, view] : schedule_.items | std::views::reverse) {
      if (view != nullptr) {
        claim_for_transpose(*view);
      } else if (const ir::Node* node = task->fusion.node;
                 node != nullptr && node->op.is<ops::Concat>() && !schedule_.lean) {
        claim_pieces(*node);
      }
    }
    for (std::size_t i = 0; i < graph_.inputs().size(); ++i)
      enter(graph_.inputs()[i], {Location::Region::input, i});
    add_flips();
    for (int item = 0; item < std::ssize(schedule_.items); ++item) {
      const auto& [task, view] = schedule_.items[item];
      view != nullptr ? add_view(*view) : add_task(*task, item);
      deliver_outputs_of(item);
    }
    flip_outputs();
    return std::move(result_);
  }

 private:
  static constexpr std::int32_t unplaced = -1;

  struct Entry {
    Placement placement;
    /// The buffer holds this value and its views alone.
    bool is_private = false;
  };

  struct Flip {
    Location from;
    Location to;
    Size size;
  };

  const Schedule::Value& info(ir::ValueId value) const { return schedule_.values[value]; }
  const Shape& shape(ir::ValueId value) const { return dims_.shape(value); }
  Size size_of(ir::ValueId value) const { return shape(value).elements() * info(value).element_size; }
  const ir::Node* view_making(ir::ValueId value) const {
    return info(value).maker == Schedule::no_item ? nullptr : schedule_.items[info(value).maker].view;
  }

  bool is_placed(ir::ValueId value) const { return entries_[value] != unplaced; }
  void put(ir::ValueId value, const Placement& placement, bool is_private = false) {
    entries_[value] = static_cast<std::int32_t>(placements_.size());
    placements_.push_back({placement, is_private});
  }
  Placement dense(ir::ValueId value, const Location& location) const {
    return {location, strides_of(shape(value))};
  }
  Placement new_buffer(ir::ValueId value) {
    return dense(value, {Location::Region::workspace, result_.buffers.add(size_of(value))});
  }
  Placement output_placement(std::size_t i) const {
    return dense(graph_.outputs()[i].value, {Location::Region::output, i});
  }

  /// Places an input, or a constant that was folded for these shapes.
  void enter(ir::ValueId value, const Location& location) {
    if (!info(value).is_flipped || size_of(value) == 0) return put(value, dense(value, location));
    if (!is_placed(value)) put(value, new_buffer(value));
    flips_.push_back({location, placement_of(value).location, size_of(value)});
  }

  /// They make one job, because a streaming model has many small states and each step has its cost.
  void add_flips() {
    if (flips_.empty()) return;
    const std::size_t first = result_.operands.size();
    std::vector<Size> sizes;
    std::int64_t bytes = 0;
    for (const Flip& flip : flips_) {
      result_.operands.push_back(flip.from);
      bytes += 2 * sizes.emplace_back(flip.size);
    }
    for (const Flip& flip : flips_) result_.operands.push_back(flip.to);
    result_.jobs.push_back({make_flip_job(schedule_.kernels, std::move(sizes)), nullptr, ir::none, first,
                            flips_.size(), result_.operands.size(), bytes});
    flips_.clear();
  }

  Placement placement_of(ir::ValueId value) {
    if (!is_placed(value)) {
      if (graph_.value(value).constant) return dense(value, {.fixed = info(value).fixed});
      const Tensor& folded = dims_.constant(value);
      result_.constants.push_back(folded.owner());
      enter(value, {.fixed = folded.bytes().data()});
      add_flips();
    }
    return placements_[entries_[value]].placement;
  }

  // The backward pass.

  /// Has the task behind `value` write it as `wanted`, if that task can. Otherwise a Reshape on the way that
  /// needs a copy will make it there.
  bool try_claiming(ir::ValueId value, Placement wanted) {
    bool is_shared = info(value).uses > 1;
    bool is_past_reshape = false;
    while (const ir::Node* view = view_making(value)) {
      const std::optional<PerAxis> strides = strides_of_operand(*view, dims_, wanted.strides);
      if (!strides) return false;
      wanted.strides = *strides;
      value = view->inputs[0];
      is_shared = is_shared || info(value).uses > 1;
      if (view->op.is<ops::Reshape>() && !is_shared && !std::exchange(is_past_reshape, true) &&
          has_layout(Layout::dense_rows, shape(value), wanted.strides))
        destinations_.emplace(value, wanted);
    }
    // Other readers should not be made to copy the value, and most can take a pitch.
    Layout layout = is_shared ? std::min(info(value).layout, Layout::pitched) : info(value).layout;
    // An input whose sign must be flipped is written too, and densely.
    if (info(value).maker == Schedule::no_item) {
      if (!info(value).is_flipped || std::ranges::count(graph_.inputs(), value) == 0) return false;
      layout = Layout::dense;
    }
    if (is_placed(value) || !has_layout(layout, shape(value), wanted.strides)) return false;
    put(value, wanted);
    return true;
  }

  /// Attention writes its heads side by side in this way, as the layer after it wants them.
  void claim_for_transpose(const ir::Node& view) {
    const ir::ValueId x = view.inputs[0];
    if (view.op.is<ops::Transpose>() && info(x).layout == Layout::dense_rows && info(x).uses == 1 &&
        !is_placed(x))
      try_claiming(view.outputs[0], new_buffer(view.outputs[0]));
  }

  /// If the first of `pieces` are all the parts of a Split along `axis`, in order, this gives the whole.
  ir::ValueId whole_of(std::span<const ir::ValueId> pieces, int axis) const {
    const ir::Node* first = view_making(pieces.front());
    if (first == nullptr || !first->op.is<ops::Slice>()) return ir::none;
    const ir::ValueId whole = first->inputs[0];
    Placement expected = dense(whole, {});
    Size covered = 0;
    for (const ir::ValueId piece : pieces) {
      const ir::Node* slice = view_making(piece);
      if (slice == nullptr || !slice->op.is<ops::Slice>() || slice->inputs[0] != whole) return ir::none;
      Shape full = shape(piece);
      full[axis] = shape(whole)[axis];
      const ops::View view = view_of_result(*slice, dims_, {0, expected.strides}).value_or(ops::View{});
      if (full != shape(whole) || view.offset != covered * expected.strides[axis] ||
          !coincide(shape(piece), {{}, view.strides}, expected))
        return ir::none;
      covered += shape(piece)[axis];
      if (covered == full[axis]) return whole;
    }
    return ir::none;
  }

  void claim_pieces(const ir::Node& concat) {
    const ir::ValueId result = concat.outputs[0];
    if (!is_placed(result)) put(result, new_buffer(result));
    Placement next = placement_of(result);
    const int axis = resolve_axis(concat.op.as<ops::Concat>()->axis, shape(result).rank());
    for (std::span<const ir::ValueId> pieces = concat.inputs; !pieces.empty(); pieces = pieces.subspan(1)) {
      const ir::ValueId whole = whole_of(pieces, axis);
      try_claiming(whole != ir::none ? whole : pieces.front(), next);
      next = next.advanced(shape(pieces.front())[axis] * next.strides[axis] * info(result).element_size);
    }
  }

  // The forward pass.

  void copy(ir::ValueId value, const Placement& to) {
    const Placement from = placement_of(value);
    const StridedCopy copy(schedule_.kernels, shape(value), info(value).element_size, {0, {0, from.strides}},
                           {0, to.strides});
    const std::size_t first = result_.operands.size();
    result_.operands.insert(result_.operands.end(), {from.location, to.location});
    result_.jobs.push_back(
        {make_copy_job(copy.name(), {copy}), nullptr, value, first, 1, first + 2, 2 * size_of(value)});
  }

  /// From here on, every reader takes the copy if one is made.
  Placement placement_as(ir::ValueId value, Layout layout) {
    Placement placement = placement_of(value);
    if (has_layout(layout, shape(value), placement.strides)) return placement;
    placement = new_buffer(value);
    copy(value, placement);
    put(value, placement);
    return placement;
  }

  void add_view(const ir::Node& node) {
    Placement x = placement_of(node.inputs[0]);
    std::optional<ops::View> view = view_of_result(node, dims_, {0, x.strides});
    if (const auto destination = destinations_.find(node.inputs[0]);
        !view && destination != destinations_.end()) {
      x = destination->second;
      copy(node.inputs[0], x);
      view = view_of_result(node, dims_, {0, x.strides}).value();
    } else if (!view) {
      x = placement_as(node.inputs[0], Layout::dense);
      view = {0, strides_of(shape(node.outputs[0]))};
    }
    put(node.outputs[0],
        {x.advanced(view->offset * info(node.outputs[0]).element_size).location, view->strides});
  }

  /// An operand of an epilogue whose buffer the result can take over.
  std::optional<Placement> dead_input(const Task& task, int item) const {
    const ir::ValueId result = task.fusion.result;
    for (std::size_t i = task.epilogue.first_input;
         task.may_overwrite_epilogue_operand && i < task.inputs.size(); ++i) {
      const ir::ValueId input = task.inputs[i].value;
      if (input == ir::none || !is_placed(input) || !placements_[entries_[input]].is_private ||
          info(input).last_reader != item || info(input).element_size != info(result).element_size ||
          shape(input) != shape(result))
        continue;
      const auto shares_buffer = [&](const Placement& other) {
        return other.location.region == Location::Region::workspace &&
               other.location.index == inputs_[i].location.index;
      };
      if (std::ranges::count_if(inputs_, shares_buffer) == 1) return inputs_[i];
    }
    return std::nullopt;
  }

  void add_task(const Task& task, int item) {
    inputs_.clear();
    outputs_.clear();
    std::int64_t bytes = 0;
    for (const auto& [value, layout] : task.inputs) {
      inputs_.push_back(value == ir::none ? Placement() : placement_as(value, layout));
      bytes += value == ir::none ? 0 : size_of(value);
    }
    for (const Port& output : task.outputs) {
      if (!is_placed(output.value)) {
        const std::optional<Placement> dead = dead_input(task, item);
        put(output.value, dead ? *dead : new_buffer(output.value), true);
      }
      outputs_.push_back(placement_of(output.value));
      bytes += size_of(output.value);
    }
    std::unique_ptr<Job> job = task.reshape({dims_, inputs_, outputs_});
    if (job == nullptr) return;
    std::vector<Location>& operands = result_.operands;
    const std::size_t first = operands.size();
    for (const Placement& input : inputs_) operands.push_back(input.location);
    for (const Placement& output : outputs_) operands.push_back(output.location);
    if (const std::size_t size = job->shared_size())
      operands.push_back({Location::Region::workspace, result_.buffers.add(size)});
    result_.jobs.push_back({std::move(job), &task, ir::none, first, inputs_.size(), operands.size(), bytes});
  }

  /// An output that has to be copied is copied at once, so that the buffer it comes from is soon free.
  void deliver_outputs_of(int item) {
    for (; delivered_ < schedule_.outputs_in_order.size(); ++delivered_) {
      const std::size_t i = schedule_.outputs_in_order[delivered_];
      const ir::ValueId value = graph_.outputs()[i].value;
      if (info(value).maker > item) return;
      const Placement target = output_placement(i);
      const Placement from = placement_of(value);
      if (coincide(shape(value), from, target)) continue;
      // The flip can be the copy, but it keeps the buffer to the end, so that must be a small one.
      constexpr std::size_t largest_kept = 16 << 10;
      if (info(value).is_flipped && from.location.region == Location::Region::workspace &&
          result_.buffers.size_of(from.location.index) <= largest_kept &&
          has_layout(Layout::dense, shape(value), from.strides)) {
        sources_of_flips_[i] = from.location;
      } else {
        copy(value, target);
      }
    }
  }

  /// An output is flipped last of all, because other tasks and other outputs may read it where it lies.
  void flip_outputs() {
    const std::vector<ir::Output>& outputs = graph_.outputs();
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (!info(outputs[i].value).is_flipped) continue;
      const Location output{Location::Region::output, i};
      flips_.push_back(
          {sources_of_flips_.try_emplace(i, output).first->second, output, size_of(outputs[i].value)});
    }
    add_flips();
  }

  const Schedule& schedule_;
  const ir::Graph& graph_;
  const compiler::Dims& dims_;
  /// For each value, its position in `placements_`. Most constants, and the values inside tasks, never get
  /// one.
  std::vector<std::int32_t> entries_;
  std::vector<Entry> placements_;
  /// The bytes whose sign is yet to be flipped.
  std::vector<Flip> flips_;
  /// For the outputs that are not flipped in place.
  std::unordered_map<std::size_t, Location> sources_of_flips_;
  /// Where the operand of a Reshape should go if it has to be copied.
  std::unordered_map<ir::ValueId, Placement> destinations_;
  /// The operands of the task at hand.
  std::vector<Placement> inputs_;
  std::vector<Placement> outputs_;
  std::size_t delivered_ = 0;
  PlacedJobs result_;
};

}  // namespace

PlacedJobs place(const Schedule& schedule, const compiler::Dims& dims) {
  return Placer(schedule, dims).place_all();
}

}  // namespace ulna::cpu
