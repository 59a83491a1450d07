#include "ops/rotate.h"

#include "backends/cpu/tasks/row_job.h"
#include "backends/cpu/tasks/rules.h"

namespace ulna::cpu {
namespace {

class Rotate final : public Task {
 public:
  Rotate(const Context& context, const Fusion& fusion)
      : Task(context, fusion,
             {{fusion.input(0), Layout::dense_rows},
              {fusion.input(1), Layout::dense_rows},
              {fusion.input(2), Layout::dense_rows}},
             Layout::dense_rows) {}

  std::unique_ptr<Job> reshape(const Operands& operands) const override {
    const Shape& shape = operands.shape(fusion.result);
    std::array<PerAxis, 4> strides{{{}, {}, {}, operands.outputs[0].strides}};
    for (std::size_t i = 0; i < 3; ++i)
      strides[i] = broadcast_strides(operands.shape(fusion.input(i)), operands.inputs[i].strides, shape);
    const auto& op = fusion.op<ops::Rotate>();
    const RotateArgs sizes{.columns = shape[-1],
                           .pairs = op.pairs(operands.shape(fusion.input(1))),
                           .interleaved = op.interleaved,
                           .by_element = op.by_element};
    return make_row_job(
        {kernels.rotate.entry.name, shape.elements() / shape[-1], shape.elements() / 4},
        [this, sizes, nest = Nest(shape, strides, true)](const Frame& frame, Interval own, std::byte*) {
          nest.for_each_block(own, {0, sizes.columns}, [&](const Nest::Offsets& offsets, Size rows, Size) {
            const auto rows_of = [&](std::size_t i) {
              return Rows{frame.input(i) + offsets[i] * 4, nest.row_stride(i) * 4};
            };
            RotateArgs args = sizes;
            args.input = rows_of(0);
            args.cosines = rows_of(1);
            args.sines = rows_of(2);
            args.output = {frame.output() + offsets[3] * 4, nest.row_stride(3) * 4};
            args.rows = rows;
            kernels.rotate(args);
          });
        });
  }
};

}  // namespace

std::span<const Rule> rotate_rules() {
  static constexpr std::array rules{Rule{ops::Rotate::name, unless_f32, construct<Rotate>}};
  return rules;
}

}  // namespace ulna::cpu
