#include "backends/cpu/tasks/narrow_matmul.h"

#include "backends/cpu/packing/gemm.h"
#include "backends/cpu/packing/narrow_source.h"
#include "backends/cpu/tasks/rules.h"
#include "core/arithmetic.h"
#include "core/memory.h"
#include "ops/matmul.h"

namespace ulna::cpu {
namespace {

WeightView matrix_of(const Context& context, const ir::Node& node) {
  return WeightView::of_matrix(context.constant(node.inputs[1]), node.op.as<ops::MatMul>()->transpose_b);
}

std::optional<Narrow> format_for(const Context& context, const ir::Node& node) {
  if (!is_f32(context.graph.type(node.inputs[0])) || is_fed(context.graph, node.input(2)))
    return std::nullopt;
  const WeightView matrix = matrix_of(context, node);
  const Tensor& tensor = matrix.tensor;
  // Arithmetic in halves, and rows that are rounded as a whole, keep their weights narrow too, and are
  // quicker.
  if (!tensor.quantization() && context.precision != Precision::fp32) return std::nullopt;
  if (node.op.as<ops::MatMul>()->may_quantize_a && is_byte(tensor.dtype()) &&
      has_scale_for_each_column(matrix) && !has_zero_points(matrix))
    return std::nullopt;
  // Most language models were trained in halves, and exporters only widen them.
  if (is_f32(tensor.type()) && context.has_kv_cache && context.graph.value(node.inputs[1]).constant)
    return exact_halves_of(context.packer, tensor);
  return narrow_format_of(matrix);
}

ir::ValueId bias_of(const ir::Node& node) { return node.input(node.op.is<ops::MatMul>() ? 2 : 4); }

class NarrowMatMul final : public Task {
 public:
  NarrowMatMul(const Context& context, const Fusion& fusion)
      : Task(context, fusion, {{fusion.input(0), Layout::pitched}}, Layout::pitched),
        weights(pack_narrow_weights(context, *fusion.node)) {
    may_overwrite_epilogue_operand = true;
    if (const auto* op = fusion.node->op.as<ops::MatMul>()) range = float_range(op->bounds);
    if (fusion.sum != nullptr) residual_range = float_range(fusion.sum->op.as<ops::Binary>()->bounds);
    if (const Tensor& given = context.constant(bias_of(*fusion.node))) {
      const Size padded = weights.panels() * weights.width();
      bias = context.packer.store.get(
          {&given, 1}, text("floats {}", padded), padded * 4, [&](std::byte* packed) {
            read_into(given, 0, std::span(reinterpret_cast<float*>(packed), weights.columns()));
          });
    }
  }

  std::unique_ptr<Job> reshape(const Operands& operands) const override;

  const NarrowWeights weights;
  PackedWeights bias;
  FloatRange range = unbounded;
  FloatRange residual_range = unbounded;
};

/// Its rows are runs of `row_run` rows of the matrix, and its slices are panels.
class NarrowMatMulJob final : public Job {
 public:
  NarrowMatMulJob(const NarrowMatMul& task, const Operands& operands)
      : Job(task, operands),
        task_(task),
        kernels_(task.kernels),
        weights_(task.weights),
        rows_(operands.shape(task.fusion.input(0)).elements() / weights_.depth()),
        method_(weights_.meets_bytes() ? Method::round_rows
                : rows_ <= few_rows()  ? Method::widen_in_registers
                                       : Method::widen_panels) {
    const auto pitch = [&](ir::ValueId value, const Placement& placement) {
      return value == ir::none ? 0 : pitch_of(operands.shape(value), placement.strides).value_or(0) * 4;
    };
    input_pitch_ = pitch(task.fusion.input(0), operands.inputs[0]);
    residual_pitch_ = pitch(task.fusion.residual, operands.inputs[task.residual]);
    output_pitch_ = pitch(task.fusion.result, operands.outputs[0]);
    overwrites_operand_ =
        std::ranges::count(operands.inputs, operands.outputs[0].location, &Placement::location) > 0;
    operations = 2 * rows_ * weights_.depth() * weights_.columns();
    is_integer = method_ == Method::round_rows;
  }

  Extent extent() const override { return {1, divide_up(rows_, row_run), weights_.panels()}; }
  Cost cost() const override {
    // A band's rows stay in the L2 cache while all the weights pass them.
    constexpr Size band_size = Size{384} << 10;
    const Size row_size =
        method_ == Method::round_rows ? rounded_row_size() : std::min(weights_.depth(), deepest) * 4;
    return {.cycles = operations / kernels_.lanes / (method_ == Method::round_rows ? 8 : 4),
            .band_rows = band_size / row_size / row_run,
            .weight_size = weights_.panels() * weights_.panel_size(),
            .input_size = rows_ * weights_.depth() * 4};
  }
  std::size_t scratch_size(Size runs) const override {
    const Size rows = std::min(runs * row_run, rows_);
    return method_scratch_size(rows) + (overwrites_operand_ ? group_size + rows * weights_.width() * 4 : 0);
  }
  std::string kernel_name() const override {
    if (method_ != Method::widen_panels) return kernel().entry.name;
    return text("{} + {}", kernels_.widen_panel[weights_.format()].entry.name, float_kernel(1).entry.name);
  }

  void run(const Frame& frame, const Region& region, std::byte* scratch) const override {
    const Interval rows{region.rows.first * row_run, std::min(region.rows.end * row_run, rows_)};
    const Rows input =
        ready_input({frame.input(0) + rows.first * input_pitch_, input_pitch_}, rows.size(), scratch);
    const Size group = divide_up(group_size, weights_.panel_size() + rows.size() * weights_.width() * 4);
    for (Size first = region.slices.first; first < region.slices.end; first += group) {
      const Interval columns{
          first * weights_.width(),
          std::min(std::min(first + group, region.slices.end) * weights_.width(), weights_.columns())};
      const std::byte* residual = frame.input(task_.residual);
      const MutableRows output{frame.output() + rows.first * output_pitch_ + columns.first * 4,
                               output_pitch_};
      // The epilogue has yet to read what is in the output, so the results wait in the scratch.
      const MutableRows sums =
          overwrites_operand_ ? MutableRows{scratch + method_scratch_size(rows.size()), columns.size() * 4}
                              : output;
      const NarrowGemmArgs args{
          .weights = weights_.from(first),
          .columns = columns.size(),
          .input = input,
          .rows = rows.size(),
          .bias = task_.bias ? reinterpret_cast<const float*>(task_.bias.get()) + columns.first : nullptr,
          .output = sums,
          .residual = {residual != nullptr ? residual + rows.first * residual_pitch_ + columns.first * 4
                                           : nullptr,
                       residual_pitch_},
          .range = task_.range,
          .residual_range = task_.residual_range};
      method_ == Method::widen_panels ? multiply_widened(args, reinterpret_cast<float*>(scratch))
                                      : kernel()(args);
      epilogue.run(frame, rows, columns, {static_cast<float*>(sums.data) - columns.first, sums.stride});
      if (overwrites_operand_)
        kernels_.copy({{sums.data, sums.stride}, output, rows.size(), columns.size() * 4});
    }
  }

 private:
  enum class Method : std::uint8_t { round_rows, widen_in_registers, widen_panels };

  /// This is a multiple of the kernels' tallest tile.
  static constexpr Size row_run = 8;
  /// Each tile of rows reads a group of panels again, and the epilogue then reads their results.
  static constexpr Size group_size = Size{192} << 10;
  /// So much of a widened panel stays near the L1 cache.
  static constexpr Size deepest = 384;

  /// Up to here, widening the weights again for each tile of rows costs less than storing them.
  Size few_rows() const { return weights_.has_codes() ? 8 : 32; }
  const Kernel<NarrowGemmArgs>& kernel() const {
    return (method_ == Method::round_rows ? kernels_.codes_by_bytes
                                          : kernels_.narrow_by_floats)[weights_.format()];
  }
  const Kernel<GemmArgs>& float_kernel(Size vectors) const {
    return gemm_microkernel(kernels_, Word::f32, {.vectors = vectors});
  }
  Size rounded_row_size() const {
    return weights_.from(0).blocks * rounded_block_header + weights_.padded_depth();
  }

  Size method_scratch_size(Size rows) const {
    if (method_ == Method::widen_panels) return (deepest + deepest_narrow_block) * weights_.width() * 4;
    return round_up<Size>(
        rows * (method_ == Method::round_rows ? rounded_row_size() : weights_.padded_depth() * 4),
        memory_alignment);
  }

  /// The rows as the method's kernel takes them.
  Rows ready_input(Rows input, Size rows, std::byte* scratch) const {
    if (method_ == Method::round_rows) {
      kernels_.round_blocks[weights_.format()]({weights_.from(0), input, rows, weights_.depth(), scratch});
      return {scratch, 0};
    }
    if (method_ == Method::widen_panels || weights_.depth() == weights_.padded_depth()) return input;
    const Size row_size = weights_.padded_depth() * 4;
    std::memset(scratch, 0, rows * row_size);
    kernels_.copy({input, {scratch, row_size}, rows, weights_.depth() * 4});
    return {scratch, row_size};
  }

  void multiply_widened(const NarrowGemmArgs& all, float* widened) const {
    const Size blocks_at_once = divide_up(all.weights.blocks, divide_up(weights_.padded_depth(), deepest));
    const auto* next = static_cast<const std::byte*>(all.weights.data);
    for (Size column = 0; column < all.columns; column += weights_.width()) {
      const Size columns = std::min(weights_.width(), all.columns - column);
      for (Size block = 0; block < all.weights.blocks; block += blocks_at_once) {
        NarrowPanels part = all.weights;
        part.blocks = std::min(blocks_at_once, all.weights.blocks - block);
        part.data = std::exchange(next, next + part.blocks * part.block_size);
        kernels_.widen_panel[weights_.format()]({part, widened});
        const Size first = block * part.block_depth;
        const Size depth = std::min(part.blocks * part.block_depth, weights_.depth() - first);
        // The microkernel for fewer columns wants a narrower panel.
        const Size vectors = divide_up<Size>(columns, kernels_.lanes);
        for (Size k = 1; vectors < narrow_vectors && k < depth; ++k)
          std::copy_n(widened + k * weights_.width(), vectors * kernels_.lanes,
                      widened + k * vectors * kernels_.lanes);

        const bool is_last = first + depth == weights_.depth();
        const bool adds_residual = is_last && all.residual.data != nullptr;
        float_kernel(vectors)(
            {.input = plain_rows(static_cast<const float*>(all.input.data) + first, all.input.stride, depth),
             .rows = all.rows,
             .columns = columns,
             .panel = widened,
             .upcoming = next,
             .upcoming_size = part.blocks * part.block_size,
             .bias = all.bias != nullptr ? all.bias + column : nullptr,
             .output = {static_cast<float*>(all.output.data) + column, all.output.stride},
             .residual = {adds_residual ? static_cast<const float*>(all.residual.data) + column : nullptr,
                          all.residual.stride},
             .accumulate = first > 0,
             .prefetch_output = true,
             .real = {is_last ? all.range : unbounded, all.residual_range}});
      }
    }
  }

  const NarrowMatMul& task_;
  const Kernels& kernels_;
  const NarrowWeights& weights_;
  Size rows_;
  /// It follows from the whole matrix, so that the result does not depend on how threads share that.
  Method method_;
  Size input_pitch_;
  Size residual_pitch_;
  Size output_pitch_;
  bool overwrites_operand_;
};

std::unique_ptr<Job> NarrowMatMul::reshape(const Operands& operands) const {
  return std::make_unique<NarrowMatMulJob>(*this, operands);
}

std::string refuse_block_matmul(const ir::Graph& graph, const ir::Node& node) {
  const ops::BlockFormat& format = node.op.as<ops::BlockMatMul>()->format;
  if (graph.type(node.inputs[1]).dtype != DType::u8 || !suits_panels(format.block_size, format.depth))
    return text("no kernel for blocks of {} codes of {}", format.block_size,
                graph.type(node.inputs[1]).dtype);
  return is_fed(graph, bias_of(node)) ? "no kernel for a bias that is not constant" : unless_f32(graph, node);
}

Fusable residual_and_epilogue(const Context&, const ir::Node&) {
  return {.residual = true, .epilogue = true};
}

}  // namespace

bool has_narrow_weights(const Context& context, const ir::Node& node) {
  return format_for(context, node).has_value();
}

NarrowWeights pack_narrow_weights(const Context& context, const ir::Node& node) {
  if (const auto* op = node.op.as<ops::MatMul>())
    return {context.packer, matrix_of(context, node), format_for(context, node).value(), op->may_quantize_a};
  const auto& op = *node.op.as<ops::BlockMatMul>();
  const std::array stored{context.constant(node.input(1)), context.constant(node.input(2)),
                          context.constant(node.input(3))};
  return {context.packer, ops::BlockedMatrix(op.format, stored), op.may_quantize_a};
}

std::unique_ptr<Task> prepare_narrow_matmul(Context& context, const Fusion& fusion) {
  return construct<NarrowMatMul>(context, fusion);
}

std::span<const Rule> narrow_matmul_rules() {
  static constexpr std::array rules{
      Rule{ops::BlockMatMul::name, refuse_block_matmul, prepare_narrow_matmul, residual_and_epilogue}};
  return rules;
}

}  // namespace ulna::cpu
