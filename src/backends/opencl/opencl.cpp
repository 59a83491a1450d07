#include "backends/opencl/opencl.h"

#include <charconv>

#include "backends/opencl/compile.h"
#include "core/dtype.h"

namespace ulna::opencl {
namespace {

std::string refuse_type(const TensorType& type) {
  using enum DType;
  if (std::ranges::count(std::array{f32, f16, i8, u8, i16, i32, i64, boolean}, type.dtype) == 0)
    return text("no kernel for {}", type.dtype);
  if (type.shape.elements() >= std::int64_t{1} << 30)
    return text("{} is too large for 32-bit indices", type.shape);
  if (!type.quantization) return "";
  if (!type.quantization.is_per_tensor() || bits_of(type.dtype) > 16) return text("no kernel for {}", type);
  // Beyond these, the correction of a quotient could underflow.
  return type.quantization.scale() >= 0x1p-80F && type.quantization.scale() <= 0x1p80F
             ? ""
             : text("no kernel for {}", type.quantization);
}

std::string refuse(const ir::Graph& graph, const ir::Node& node) {
  const Rule* rule = rule_for(node);
  if (rule == nullptr) return text("no kernel for {}", node.op.name());
  for (const auto* values : {&node.inputs, &node.outputs}) {
    for (std::size_t i = 0; i < values->size(); ++i) {
      const ir::ValueId id = (*values)[i];
      const bool is_input = values == &node.inputs;
      if (id == ir::none || (is_input && node.op.traits().deciding.contains(i))) continue;
      const ir::Value& value = graph.value(id);
      const bool may_be_empty = is_input && (node.op.name() == "Concat" || rule->may_be_empty.contains(i));
      if (value.type.shape.elements() == 0 && !may_be_empty) return "no kernel for empty tensors";
      if (is_input && i > 0 && value.constant && rule->packs_weights) continue;
      if (std::string refusal = refuse_type(value.type); !refusal.empty()) return refusal;
    }
  }
  return rule->refuse != nullptr ? rule->refuse(graph, node) : "";
}

std::shared_ptr<const Queue> open_queue(std::string_view name, const OpenClOptions& options) {
  const std::size_t colon = name.find(':');
  if (options.queue != nullptr) {
    require_argument(colon == std::string_view::npos,
                     "the OpenCL queue that is given decides the device, so '{}' cannot", name);
    return std::make_shared<const Queue>(options.queue);
  }
  std::size_t index = 0;
  if (colon != std::string_view::npos) {
    const char* end = name.data() + name.size();
    const auto [rest, error] = std::from_chars(name.data() + colon + 1, end, index);
    require_argument(error == std::errc() && rest == end, "'{}' is not like opencl:0", name);
  }
  const std::vector<Device> devices = list_devices();
  if (index >= devices.size())
    fail(ErrorKind::device, "there are only {} OpenCL devices; 'ulna devices' lists them", devices.size());
  return std::make_shared<const Queue>(devices[index]);
}

class Backend final : public compiler::PerShapeBackend {
 public:
  Backend(std::string name, const Options& options, const Overrides& overrides) : name_(std::move(name)) {
    try {
      const auto executor = std::make_shared<Executor>(
          open_queue(name_, options.opencl), compiler::DiskCache::from_environment(options.opencl.cache));
      const auto log = [log = options.log](const std::string& message) {
        if (log) log(Severity::debug, "opencl: " + message);
      };
      compiler_.emplace(Compiler{executor, executor->queue->device(),
                                 Tuner(*executor, options.opencl.tuning, log), overrides.pick_tile});
      if (overrides.change_device) overrides.change_device(compiler_->device);
      if (options.log) options.log(Severity::info, text("{} is {}", name_, compiler_->device.identity));
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::device) throw;
      failure_ = error.what();
    }
  }

  std::string_view name() const override { return name_; }
  std::shared_ptr<const Queue> queue() const { return compiler_ ? compiler_->executor->queue : nullptr; }

  passes::Target target() const override { return passes::Target::decoders; }

  std::shared_ptr<const DeviceMemory> allocate(std::size_t size) const override {
    return compiler_ ? std::make_shared<const Buffer>(queue(), size) : nullptr;
  }

  compiler::Support supports(const ir::Graph& graph, const ir::Node& node) const override {
    return {compiler_ ? refuse(graph, node) : failure_};
  }

  compiler::Support is_worth_taking(const ir::Graph& open_part, const compiler::Dims& dims) const override {
    const ir::Graph part = compiler::instantiate(open_part, dims);
    // Round figures for a few CPU cores, and for copying to a GPU and waiting for it.
    constexpr double operations_per_second = 50e9;
    constexpr double bytes_per_second = 10e9;
    constexpr double copied_bytes_per_second = 5e9;
    constexpr double round_trip = 50e-6;
    double on_the_host = 0;
    for (const ir::Node& node : part.nodes()) {
      const compiler::StepInfo work = compiler::describe_node(part, node, {});
      on_the_host += static_cast<double>(work.operations) / operations_per_second +
                     static_cast<double>(work.bytes) / bytes_per_second;
    }
    std::size_t copied = 0;
    for (const ir::ValueId input : part.inputs()) copied += part.type(input).byte_size();
    for (const ir::Output& output : part.outputs()) copied += part.type(output.value).byte_size();
    const bool gains = on_the_host > round_trip + static_cast<double>(copied) / copied_bytes_per_second;
    return {gains ? "" : "these nodes would cost more to hand to the device than to compute here"};
  }

  std::unique_ptr<const compiler::Executable> compile(
      const ir::Graph& graph, const compiler::CompileContext& context) const override {
    return compiler_->compile(graph, context);
  }

 private:
  std::string name_;
  std::string failure_;
  /// Its executor's mutex guards what it changes.
  mutable std::optional<Compiler> compiler_;
};

}  // namespace

std::unique_ptr<compiler::Backend> make_backend(std::string name, const Options& options,
                                                const Overrides& overrides) {
  return std::make_unique<Backend>(std::move(name), options, overrides);
}

std::vector<std::string> device_names() {
  std::vector<std::string> names;
  for (const Device& device : list_devices())
    names.push_back(text("{} ({})", device.name, device.is_gpu ? "GPU" : "not a GPU"));
  return names;
}

std::shared_ptr<const Queue> queue_of(const compiler::Backend& backend) {
  const auto* own = dynamic_cast<const Backend*>(&backend);
  return own != nullptr ? own->queue() : nullptr;
}

}  // namespace ulna::opencl
