#include "backends/cpu/tasks/elementwise.h"

#include <numeric>

#include "backends/cpu/tasks/row_job.h"
#include "core/arithmetic.h"

namespace ulna::cpu {
namespace {

class ElementwiseJob final : public Job {
 public:
  ElementwiseJob(const FusedProgram& program, const Operands& operands) : program_(program) {
    const Shape& shape = operands.shape(program.result);
    const std::size_t count = program.operands.size();
    std::array<PerAxis, Nest::most_tensors> strides;
    for (std::size_t i = 0; i < count; ++i)
      strides[i] = broadcast_strides(operands.shape(program.operands[i].value),
                                     operands.inputs[program.first_input + i].strides, shape);
    strides[count] = operands.outputs[0].strides;
    nest_ = Nest(shape, std::span(strides).first(count + 1));
  }

  Extent extent() const override { return {.rows = Nest::shares}; }
  Cost cost() const override {
    Size cycles_per_64 = 0;
    for (const Instruction& instruction : program_.code)
      cycles_per_64 += std::holds_alternative<LoopCall>(instruction.call) ? 64 : 16;
    return {nest_.elements() / 64 * cycles_per_64};
  }
  std::string kernel_name() const override { return {}; }

  void run(const Frame& frame, const Region& region, std::byte*) const override {
    const std::size_t count = program_.operands.size();
    nest_.for_each_block(region.rows, [&](const Nest::Offsets& offsets, Size rows, Size columns) {
      std::array<Block, ElementwiseProgram::most_operands> blocks;
      for (std::size_t i = 0; i < count; ++i) {
        const Size element = program_.operands[i].element_size;
        blocks[i] = {frame.input(program_.first_input + i) + offsets[i] * element,
                     nest_.row_stride(i) * element, nest_.column_stride(i) == 0};
      }
      const Size element = program_.code.back().target.element_size;
      program_.run(std::span(blocks).first(count),
                   {frame.output() + offsets[count] * element, nest_.row_stride(count) * element}, rows,
                   columns);
    });
  }

 private:
  const FusedProgram& program_;
  Nest nest_;
};

class ElementwiseTask final : public Task {
 public:
  ElementwiseTask(const Context& context, const Fusion& fusion)
      : Task(context, fusion, {}, Layout::dense_rows) {}

  std::unique_ptr<Job> reshape(const Operands& operands) const override {
    return std::make_unique<ElementwiseJob>(epilogue, operands);
  }
};

}  // namespace

std::unique_ptr<Task> prepare_elementwise(const Context& context, const Fusion& fusion) {
  return std::make_unique<ElementwiseTask>(context, fusion);
}

std::unique_ptr<Job> make_flip_job(const Kernels& kernels, std::vector<Size> sizes) {
  constexpr Size line = 64;
  const RowWork work{kernels.flip_sign.entry.name, divide_up(std::ranges::max(sizes), line),
                     std::accumulate(sizes.begin(), sizes.end(), Size{0}) / 32};
  return make_row_job(work,
                      [&kernels, sizes = std::move(sizes)](const Frame& frame, Interval lines, std::byte*) {
                        const Size first = lines.first * line;
                        for (std::size_t i = 0; i < sizes.size(); ++i) {
                          if (first >= sizes[i]) continue;
                          kernels.flip_sign({.input = {frame.input(i) + first, 0},
                                             .output = {frame.output(i) + first, 0},
                                             .rows = 1,
                                             .columns = std::min(lines.end * line, sizes[i]) - first});
                        }
                      });
}

}  // namespace ulna::cpu
