#include "backends/cpu/lowering.h"

#include "backends/cpu/layers/chain.h"
#include "backends/cpu/steps/strided_copy.h"
#include "core/arithmetic.h"
#include "core/memory.h"
#include "ops/requantize.h"
#include "ulna/options.h"

namespace ulna::cpu {
namespace {

struct BoundStep {
  std::function<void(const Frame&)> run;
  std::vector<backend::Location> operands;
  std::size_t scratch_size;
};

class Executable final : public backend::Executable {
 public:
  Executable(std::vector<BoundStep> steps, backend::Description description,
             std::vector<std::shared_ptr<const void>> constants)
      : steps_(std::move(steps)), description_(std::move(description)), constants_(std::move(constants)) {}

  const backend::Description& describe() const override { return description_; }

  void run(const backend::RunContext& context) const override {
    backend::run_steps(steps_.size(), context, [&](std::size_t index) {
      const BoundStep& step = steps_[index];
      step.run(Frame(context, step.operands, step.scratch_size));
    });
  }

 private:
  std::vector<BoundStep> steps_;
  backend::Description description_;
  std::vector<std::shared_ptr<const void>> constants_;
};

void flip_signs(const Kernels& kernels, const void* from, void* to, std::size_t size) {
  kernels.flip_sign({.input = {from, 0}, .output = {to, 0}, .rows = 1, .columns = static_cast<Size>(size)});
}

}  // namespace

Lowering::Lowering(const ir::Graph& graph, const Kernels& kernels, const backend::CompileContext& context,
                   int pieces_per_thread)
    : graph(graph),
      kernels(kernels),
      weights(context.weights),
      lean(context.lean),
      arena_planner_(context.options.arena_planner),
      threads_(context.options.threads),
      pieces_per_thread_(pieces_per_thread),
      uses_(graph.count_uses()),
      slots_(graph.values().size(), ir::none),
      storage_(graph) {
  if (context.options.precision != Precision::fp32) {
    const bool is_fp16 = context.options.precision == Precision::fp16;
    const Word word = is_fp16 ? Word::f16_pair : Word::bf16_pair;
    if (multiplies(kernels, word)) {
      reduced_word_ = word;
    } else {
      note(text("this CPU has no {} arithmetic, so it computes in fp32", is_fp16 ? "fp16" : "bf16"));
    }
  }
  for (const ir::Output& output : graph.outputs()) {
    if (is_flipped(output.value))
      slots_[output.value] = storage_.add_buffer(graph.type(output.value).byte_size());
  }
  for (const ir::ValueId input : graph.inputs()) {
    if (!is_flipped(input) || uses(input) == 0) continue;
    const std::size_t size = graph.type(input).byte_size();
    add_flip(input, slots_[input] = storage_.add_buffer(size), size);
  }
}

bool Lowering::is_flipped(ir::ValueId value) const {
  const TensorType& declared = graph.type(value);
  return is_quantized_byte(declared) && is_signed(declared.dtype) != kernels.signed_bytes;
}

TensorType Lowering::type(ir::ValueId value) const {
  const TensorType& declared = graph.type(value);
  if (!is_flipped(value)) return declared;
  const std::int32_t zero_point = declared.quantization.zero_point() + (kernels.signed_bytes ? -128 : 128);
  return {kernels.signed_bytes ? DType::i8 : DType::u8,
          declared.shape,
          {declared.quantization.scale(), zero_point}};
}

ir::ValueId Lowering::slot(ir::ValueId value) {
  if (value == ir::none || value >= std::ssize(slots_)) return value;
  release_view(value);
  if (slots_[value] != ir::none) return slots_[value];
  const Tensor& tensor = graph.value(value).constant;
  if (!tensor) return value;
  const std::span<const std::byte> bytes = tensor.bytes();
  if (!is_flipped(value)) {
    constants_.push_back(tensor.owner());
    return slots_[value] = value;
  }
  return slots_[value] =
             add_constant(weights.get({&tensor, 1}, "flipped", bytes.size(), [&](std::byte* flipped) {
               flip_signs(kernels, bytes.data(), flipped, bytes.size());
             }));
}

ir::ValueId Lowering::add_constant(backend::PackedWeights stand_in) {
  const ir::ValueId id = storage_.add_fixed(stand_in.get());
  constants_.push_back(std::move(stand_in));
  return id;
}

int Lowering::threads_for(std::int64_t cycles) const {
  // Several times what it costs to hand work to a spinning core and fetch its results back.
  constexpr std::int64_t least_per_thread = 8000;
  return static_cast<int>(std::clamp<std::int64_t>(cycles / least_per_thread, 1, threads_));
}

backend::StepInfo Lowering::describe(const Fusion& fusion, std::string kernel) const {
  backend::StepInfo info = backend::describe_node(graph, *fusion.node, std::move(kernel));
  if (fusion.sum != nullptr) {
    info.kernel += " + residual";
    info.origins = merge(info.origins, fusion.sum->origins);
    info.bytes += static_cast<std::int64_t>(graph.type(fusion.residual).byte_size());
  }
  if (fusion.activation != nullptr) {
    info.kernel += " + activation";
    info.origins = merge(info.origins, fusion.activation->origins);
  }
  return info;
}

void Lowering::append(backend::StepInfo info, Step step) {
  for (const ir::ValueId input : step.inputs) storage_.touch(input, steps_.size());
  for (const ir::ValueId output : step.outputs) storage_.touch(output, steps_.size());
  step.scratch_size = round_up(step.scratch_size, memory_alignment);
  scratches_.push_back(storage_.add_scratch(step.scratch_size * step.threads, steps_.size()));
  steps_.push_back(std::move(step));
  description_.steps.push_back(std::move(info));
}

void Lowering::add_step(backend::StepInfo info, Step step) {
  release_layers();
  for (ir::ValueId& input : step.inputs) input = slot(input);
  for (ir::ValueId& output : step.outputs) output = slot(output);
  append(std::move(info), std::move(step));
}

void Lowering::add_flip(ir::ValueId from, ir::ValueId to, std::size_t size) {
  append({.kernel = kernels.flip_sign.entry.name, .bytes = 2 * static_cast<std::int64_t>(size)},
         {{from}, {to}, [&kernels = kernels, size](const Frame& frame) {
            flip_signs(kernels, frame.input(0), frame.output(), size);
          }});
}

void Lowering::add_view(const Fusion& fusion, const Strided& elements) {
  const auto source = held_views_.find(fusion.input(0));
  const ir::Origins earlier = source != held_views_.end() ? source->second.origins : nullptr;
  held_views_[fusion.output()] = {elements, merge(earlier, fusion.node->origins)};
}

Strided Lowering::strided(ir::ValueId value, bool dense_rows) const {
  const Shape& dims = shape(value);
  const auto held = held_views_.find(value);
  const auto has_dense_rows = [&] {
    return dims.rank() == 0 || dims[-1] == 1 || held->second.elements.view.strides[dims.rank() - 1] == 1;
  };
  if (held != held_views_.end() && (!dense_rows || has_dense_rows())) return held->second.elements;
  return {value, {.strides = strides_of(dims)}};
}

void Lowering::release_view(ir::ValueId value) {
  const auto held = held_views_.extract(value);
  if (!held) return;
  const auto& [base, view] = held.mapped().elements;
  const TensorType& type = graph.type(value);
  const ops::View dense{.strides = strides_of(type.shape)};
  bool is_dense = true;
  for (int axis = 0; axis < type.shape.rank(); ++axis)
    is_dense = is_dense && (type.shape[axis] == 1 || view.strides[axis] == dense.strides[axis]);
  const ir::ValueId from = slot(base);
  const ir::ValueId to = slot(value);
  if (is_dense && storage_.try_alias(to, from, view.offset * element_size(type))) return;
  const StridedCopy copy(*this, type.shape, element_size(type), view, dense);
  append({.kernel = copy.name(),
          .origins = held.mapped().origins,
          .bytes = 2 * static_cast<std::int64_t>(type.byte_size())},
         {{from}, {to}, [copy](const Frame& frame) { copy(frame.input(0), frame.output()); }});
}

void Lowering::add_layer(const Fusion& fusion, std::shared_ptr<Layer> layer) {
  if (!held_layers_.empty()) {
    const ir::ValueId link = held_layers_.back().fusion.output();
    if (fusion.input(0) != link || uses(link) != 1) release_layers();
  }
  held_layers_.push_back({fusion, std::move(layer)});
}

void Lowering::release_layers() {
  const std::vector<HeldLayer> held = std::exchange(held_layers_, {});
  Layers layers;
  for (const HeldLayer& each : held) layers.push_back(each.layer);
  for (std::size_t first = 0; first < held.size();) {
    const std::size_t count = chain_length(std::span(layers).subspan(first), pieces_for(threads_));
    const std::span chain = std::span(held).subspan(first, count);
    Step step = make_layer_step(
        {layers.begin() + static_cast<Size>(first), layers.begin() + static_cast<Size>(first + count)},
        *this);
    step.inputs = {chain.front().fusion.input(0)};
    step.outputs = {chain.back().fusion.output()};
    backend::StepInfo info;
    for (const HeldLayer& each : chain) {
      const backend::StepInfo own = describe(each.fusion, each.layer->kernel_name());
      // What passes from one layer to the next stays in the cache.
      const bool is_first = &each == chain.data();
      const auto passed =
          static_cast<std::int64_t>(is_first ? 0 : graph.type(each.fusion.input(0)).byte_size());
      info = {is_first ? own.kernel : text("{} > {}", info.kernel, own.kernel),
              merge(info.origins, own.origins), info.operations + own.operations, own.integer,
              info.bytes + own.bytes - 2 * passed};
      step.inputs.push_back(each.fusion.residual);
    }
    add_step(std::move(info), std::move(step));
    first += count;
  }
}

std::unique_ptr<const backend::Executable> Lowering::finish() {
  release_layers();
  for (const ir::Output& output : graph.outputs()) {
    release_view(output.value);
    if (is_flipped(output.value))
      add_flip(slots_[output.value], output.value, graph.type(output.value).byte_size());
  }
  description_.workspace_size = storage_.finish(arena_planner_, description_.steps);
  std::vector<BoundStep> bound;
  bound.reserve(steps_.size());
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    Step& step = steps_[i];
    step.inputs.insert(step.inputs.end(), step.outputs.rbegin(), step.outputs.rend());
    step.inputs.push_back(scratches_[i]);
    std::vector<backend::Location> operands;
    operands.reserve(step.inputs.size());
    for (const ir::ValueId value : step.inputs) operands.push_back(storage_.location(value));
    bound.push_back({std::move(step.run), std::move(operands), step.scratch_size});
  }
  return std::make_unique<Executable>(std::move(bound), std::move(description_), std::move(constants_));
}

std::string unless_f32(const ir::Graph& graph, const ir::Node& node) {
  const TensorType& x = graph.type(node.inputs[0]);
  const TensorType& result = graph.type(node.outputs[0]);
  return is_f32(x) && is_f32(result)
             ? ""
             : text("no {} kernel from {} to {}", node.op.name(), x.dtype, result.dtype);
}

std::string unless_f32_or_bytes(const ir::Graph& graph, const ir::Node& node) {
  const bool bytes =
      is_quantized_byte(graph.type(node.inputs[0])) && is_quantized_byte(graph.type(node.outputs[0]));
  return bytes ? "" : unless_f32(graph, node);
}

FloatRange float_range(const ops::Bounds& bounds) {
  return {static_cast<float>(bounds.low), static_cast<float>(bounds.high)};
}

ByteRange byte_range(const TensorType& type, const ops::Bounds& bounds) {
  const ops::OutputRange range(type, bounds);
  return {range.zero_point, range.low, range.high};
}

}  // namespace ulna::cpu
