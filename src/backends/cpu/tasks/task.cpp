#include "backends/cpu/tasks/task.h"

#include "backends/cpu/tasks/instructions.h"

namespace ulna::cpu {
namespace {

FusedProgram fuse(ElementwiseProgram program, ir::ValueId result, bool reads_output,
                  std::vector<Port>& inputs) {
  FusedProgram fused{std::move(program), inputs.size(), reads_output, result};
  for (const auto& operand : fused.operands | std::views::drop(reads_output ? 1 : 0))
    inputs.push_back({operand.value, operand.may_repeat ? Layout::repeated_rows : Layout::dense_rows});
  return fused;
}

}  // namespace

Task::Task(const Context& context, const Fusion& fusion, std::vector<Port> kernel_inputs,
           Layout output_layout)
    : kernels(context.kernels()),
      fusion(fusion),
      inputs(std::move(kernel_inputs)),
      outputs{{fusion.result, output_layout}},
      may_overwrite_epilogue_operand(fusion.node == nullptr) {
  residual = inputs.size();
  inputs.push_back({fusion.residual, Layout::pitched});
  if (!fusion.prologue.empty())
    prologue = fuse(compile_program(context, fusion.prologue), std::exchange(inputs[0].value, ir::none),
                    false, inputs);
  epilogue = fuse(compile_program(context, fusion.epilogue, fusion.epilogue_operand), fusion.result,
                  fusion.node != nullptr, inputs);
  if (fusion.node == nullptr) return;
  for (const ir::ValueId other : std::span(fusion.node->outputs).subspan(1)) outputs.push_back({other});
  if (fusion.mean == nullptr) return;
  outputs.push_back({fusion.mean->outputs[0]});
  mean.emplace(context, *fusion.mean);
}

BoundProgram::BoundProgram(const FusedProgram& program, const Operands& operands) {
  if (!program) return;
  program_ = &program;
  const std::span outside = std::span(program.operands).subspan(program.reads_output ? 1 : 0);
  if (outside.empty()) return;
  const Shape& shape = operands.shape(program.result);
  std::array<PerAxis, Nest::most_tensors> strides;
  for (std::size_t i = 0; i < outside.size(); ++i)
    strides[i] = broadcast_strides(operands.shape(outside[i].value),
                                   operands.inputs[program.first_input + i].strides, shape);
  nest_ = Nest(shape, std::span(strides).first(outside.size()), true);
}

void BoundProgram::run(const Frame& frame, Interval rows, Interval columns, MutableRows output) const {
  const FusedProgram& program = *program_;
  const std::size_t own = program.reads_output ? 1 : 0;
  std::byte* target =
      static_cast<std::byte*>(output.data) + columns.first * program.code.back().target.element_size;
  const auto run_block = [&](const Nest::Offsets& offsets, Size height, Size width) {
    std::array<Block, ElementwiseProgram::most_operands> blocks{Block{target, output.stride}};
    for (std::size_t i = 0; own + i < program.operands.size(); ++i) {
      const Size element = program.operands[own + i].element_size;
      blocks[own + i] = {frame.input(program.first_input + i) + offsets[i] * element,
                         nest_.row_stride(i) * element, nest_.column_stride(i) == 0};
    }
    program.run(std::span(blocks).first(program.operands.size()), {target, output.stride}, height, width);
    target += height * output.stride;
  };
  program.operands.size() == own ? run_block({}, rows.size(), columns.size())
                                 : nest_.for_each_block(rows, columns, run_block);
}

Epilogue::Epilogue(const Task& task, const Operands& operands) : program_(task.epilogue, operands) {
  if (!task.epilogue && !task.mean) return;
  const Shape& shape = operands.shape(task.fusion.result);
  if (task.mean) {
    std::tie(images_, height_, width_) = std::tuple(shape[0], shape[1], shape[2]);
    mean_.emplace(*task.mean, height_ * width_);
  }
  channels_ = shape[-1];
  pitch_ = pitch_of(shape, operands.outputs[0].strides).value_or(0) *
           (mean_ ? mean_->element() : task.epilogue.code.back().target.element_size);
}

void Epilogue::run(const Frame& frame, Interval pixels, Interval channels, MutableRows output) const {
  if (program_) program_.run(frame, pixels, channels, output);
  if (!mean_) return;
  const Size partial = mean_->partial_element();
  mean_->begin({.input = {static_cast<std::byte*>(output.data) + channels.first * mean_->element(),
                          width_ * output.stride},
                .output = {frame.output(2) + (pixels.first / width_ * channels_ + channels.first) * partial,
                           channels_ * partial},
                .windows = pixels.size() / width_,
                .channels = channels.size(),
                .tap_rows = 1,
                .taps = width_,
                .tap_stride = output.stride});
}

void Epilogue::run(const Frame& frame, Interval pixels, Interval channels) const {
  if (*this) run(frame, pixels, channels, {frame.output() + pixels.first * pitch_, pitch_});
}

void Epilogue::finish(const Frame& frame) const {
  if (!mean_) return;
  const Size row = channels_ * mean_->partial_element();
  mean_->finish({.input = {frame.output(2), height_ * row},
                 .output = {frame.output(1), channels_ * mean_->result_element()},
                 .windows = images_,
                 .channels = channels_,
                 .tap_rows = 1,
                 .taps = height_,
                 .tap_stride = row},
                height_ * width_, height_ * width_);
}

}  // namespace ulna::cpu
