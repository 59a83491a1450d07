// Operators that assemble their result from copies of elements of any type.
#include "backends/cpu/packing/stored_types.h"
#include "backends/cpu/tasks/row_job.h"
#include "backends/cpu/tasks/rules.h"
#include "backends/cpu/tasks/strided_copy.h"
#include "ops/assemble.h"
#include "ops/regroup.h"
#include "ops/update_slice.h"
#include "ops/write_cache.h"

namespace ulna::cpu {
namespace {

/// Copies only the pieces that were not placed in the result to begin with.
class Concat final : public Task {
 public:
  Concat(const Context& context, const Fusion& fusion)
      : Task(context, fusion, ports_of(*fusion.node), Layout::dense_rows),
        element_(element_size(context.graph.type(fusion.result))) {}

  std::unique_ptr<Job> reshape(const Operands& operands) const override {
    const Placement& result = operands.outputs[0];
    const int axis = resolve_axis(fusion.op<ops::Concat>().axis, operands.shape(fusion.result).rank());
    std::vector<StridedCopy> copies;
    ops::View to{0, result.strides};
    for (std::size_t i = 0; i < fusion.node->inputs.size(); ++i) {
      const Shape& piece = operands.shape(fusion.input(i));
      if (piece[axis] > 0 && !coincide(piece, operands.inputs[i], result.advanced(to.offset * element_)))
        copies.emplace_back(kernels, piece, element_, StridedCopy::Source{i, {0, operands.inputs[i].strides}},
                            to);
      to.offset += piece[axis] * to.strides[axis];
    }
    return copies.empty() ? nullptr : make_copy_job("concat", std::move(copies));
  }

 private:
  static std::vector<Port> ports_of(const ir::Node& node) {
    std::vector<Port> ports(node.inputs.size());
    std::ranges::transform(node.inputs, ports.begin(),
                           [](ir::ValueId input) { return Port{input, Layout::any}; });
    return ports;
  }

  Size element_;
};

/// A run of the output along one axis whose sources are evenly spaced, or are all the padding value.
struct PadRun {
  Size first = 0;
  Size count = 0;
  std::optional<Size> source;
  Size step = 0;
};

std::vector<PadRun> pad_runs(const ops::Pad& op, Size extent, Size before, Size padded) {
  std::vector<PadRun> runs;
  for (Size index = 0; index < padded;) {
    const std::optional<Size> source = op.source_index(index - before, extent);
    PadRun run{index, 1, source};
    if (source == index - before) {
      run = {index, std::min(extent - *source, padded - index), source, 1};
    } else {
      const auto next = [&] { return op.source_index(index + run.count - before, extent); };
      if (source) run.step = next().value_or(0) - *source;
      const auto expected = [&] {
        return source ? std::optional(*source + run.count * run.step) : std::nullopt;
      };
      while (index + run.count < padded && index + run.count != before && next() == expected()) ++run.count;
    }
    runs.push_back(run);
    index += run.count;
  }
  return runs;
}

std::string refuse_pad(const ir::Graph& graph, const ir::Node& node) {
  // Each combination of runs is one copy, and a mirror that repeats has many runs.
  const Shape& from = graph.type(node.inputs[0]).shape;
  const Shape& to = graph.type(node.outputs[0]).shape;
  const bool repeats = !std::ranges::equal(
      from, to, [](std::int64_t extent, std::int64_t padded) { return padded <= 4 * extent + 8; });
  return node.op.as<ops::Pad>()->mode != ops::PadMode::constant && repeats
             ? "no kernel for padding that repeats the input"
             : "";
}

class Pad final : public Task {
 public:
  Pad(const Context& context, const Fusion& fusion)
      : Task(context, fusion, {{fusion.input(0), Layout::any}, {fusion.input(2)}}, Layout::dense_rows),
        element_(element_size(context.graph.type(fusion.result))) {
    if (fusion.input(2) == ir::none) zero_ = ops::Pad::fill_value(context.type(fusion.input(0)), {});
  }

  std::unique_ptr<Job> reshape(const Operands& operands) const override {
    const Shape& x = operands.shape(fusion.input(0));
    const Shape& shape = operands.shape(fusion.result);
    const PerAxis before = ops::Pad::amounts(shape.rank(), operands.dims.constants_of(*fusion.node)).before;
    const StridedCopy::Source value{1, {}, zero_.bytes().data()};
    std::vector<StridedCopy> copies;
    // Splits the output into boxes, axis by axis, and stops splitting a box once it is all padding value.
    const auto split = [&](const auto& again, int axis, Shape box, ops::View from, ops::View to,
                           bool is_value) -> void {
      if (axis == shape.rank() || is_value) {
        copies.emplace_back(kernels, box, element_, is_value ? value : StridedCopy::Source{0, from}, to);
        return;
      }
      for (const PadRun& run : pad_runs(fusion.op<ops::Pad>(), x[axis], before[axis], shape[axis])) {
        ops::View source = from;
        ops::View target = to;
        box[axis] = run.count;
        source.offset += run.source.value_or(0) * from.strides[axis];
        source.strides[axis] *= run.step;
        target.offset += run.first * to.strides[axis];
        again(again, axis + 1, box, source, target, !run.source);
      }
    };
    split(split, 0, shape, {0, operands.inputs[0].strides}, {0, operands.outputs[0].strides}, false);
    return make_copy_job("pad", std::move(copies));
  }

 private:
  Size element_;
  /// The padding value, unless that is an operand.
  Tensor zero_;
};

/// Where the box goes is data, so its copy is moved as each run begins.
class UpdateSlice final : public Task {
 public:
  UpdateSlice(const Context& context, const Fusion& fusion)
      : Task(context, fusion, {{fusion.input(0)}, {fusion.input(1), Layout::any}, {fusion.input(2)}}),
        element_(element_size(context.graph.type(fusion.result))),
        start_type_(context.graph.type(fusion.input(2)).dtype) {}

  std::unique_ptr<Job> reshape(const Operands& operands) const override {
    const Shape& whole = operands.shape(fusion.result);
    const Shape& box = operands.shape(fusion.input(1));
    const PerAxis strides = strides_of(whole);
    return make_row_job(
        {"update slice"}, [=, this,
                           copy = StridedCopy(kernels, box, element_, {1, {0, operands.inputs[1].strides}},
                                              {0, strides})](const Frame& frame, Interval, std::byte*) {
          std::memcpy(frame.output(), frame.input(0), whole.elements() * element_);
          Size first = 0;
          for (int axis = 0; axis < whole.rank(); ++axis) {
            const Size start = with_integer_type(
                start_type_, [&]<typename T>(T) { return static_cast<Size>(load<T>(frame.input(2), axis)); });
            first += std::clamp<Size>(start, 0, whole[axis] - box[axis]) * strides[axis];
          }
          if (box.elements() > 0)
            copy.run(frame.input(1), frame.output() + first * element_, {0, Nest::shares});
        });
  }

 private:
  Size element_;
  DType start_type_;
};

class WriteCache final : public Task {
 public:
  WriteCache(const Context& context, const Fusion& fusion)
      : Task(context, fusion, {{fusion.input(0)}, {fusion.input(1)}, {fusion.input(2)}}),
        element_(element_size(context.graph.type(fusion.result))) {}

  std::unique_ptr<Job> reshape(const Operands& operands) const override {
    const Size axis = fusion.op<ops::WriteCache>().axis;
    const Shape& shape = operands.shape(fusion.result);
    const AxisSplit split = split_at(shape, axis);
    const Size held = operands.shape(fusion.input(0))[axis];
    const Size count = operands.shape(fusion.input(1))[axis];
    const Size row = split.inner * element_;
    return make_row_job(
        {"write cache", split.outer, shape.elements() * element_ / 16},
        [=, this, per_sequence = split.outer / shape[0]](const Frame& frame, Interval own, std::byte*) {
          for (Size i = own.first; i < own.end; ++i) {
            const auto start = load<std::int64_t>(frame.input(2), i / per_sequence);
            naming_errors(*this, [&] { ops::WriteCache::check_start(start, count, held, split.extent); });
            std::byte* target = frame.output() + i * split.extent * row;
            std::copy_n(frame.input(0) + i * held * row, held * row, target);
            std::memset(target + held * row, 0, (split.extent - held) * row);
            std::copy_n(frame.input(1) + i * count * row, count * row, target + start * row);
          }
        });
  }

 private:
  Size element_;
};

/// A view cannot change the size of the elements, so the bytes are copied.
class Regroup final : public Task {
 public:
  Regroup(const Context& context, const Fusion& fusion)
      : Task(context, fusion, {{fusion.input(0)}}),
        kernel_(context.is_flipped(fusion.input(0)) ? kernels.flip_sign : kernels.copy),
        element_(element_size(context.graph.type(fusion.result))) {}

  std::unique_ptr<Job> reshape(const Operands& operands) const override {
    return make_row_job({kernel_.entry.name},
                        [this, size = operands.shape(fusion.result).elements() * element_](
                            const Frame& frame, Interval, std::byte*) {
                          kernel_({{frame.input(0), 0}, {frame.output(), 0}, 1, size});
                        });
  }

 private:
  const Kernel<UnaryArgs>& kernel_;
  Size element_;
};

}  // namespace

std::span<const Rule> movement_rules() {
  static constexpr std::array rules{
      Rule{ops::UpdateSlice::name, never_refuse, construct<UpdateSlice>},
      Rule{ops::WriteCache::name, never_refuse, construct<WriteCache>},
      Rule{ops::Regroup::name, never_refuse, construct<Regroup>},
      Rule{ops::Concat::name, never_refuse, construct<Concat>},
      Rule{ops::Pad::name, refuse_pad, construct<Pad>},
  };
  return rules;
}

}  // namespace ulna::cpu
