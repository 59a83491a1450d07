#include "loaded_network.h"

#include <charconv>
#include <cmath>
#include <iostream>
#include <nlohmann/json.hpp>

#include "armnn/backends/TensorHandle.hpp"
#include "tools/common/numbers.h"
#include "ulna/unstable/elements.h"
#include "ulna/unstable/replace_file.h"
#include "ulna/unstable/report.h"
#include "workloads.h"

namespace armnn {
namespace {

namespace arm = ulna::arm;

class CustomMemory final : public std::pmr::memory_resource {
 public:
  explicit CustomMemory(std::shared_ptr<ICustomAllocator> allocator) : allocator_(std::move(allocator)) {}

 private:
  void* do_allocate(std::size_t size, std::size_t alignment) override {
    const std::scoped_lock lock(mutex_);
    // Many allocators pass both on to aligned_alloc, which wants a multiple.
    void* memory = allocator_->allocate((size + alignment - 1) / alignment * alignment, alignment);
    if (memory == nullptr) throw std::bad_alloc();
    if (reinterpret_cast<std::uintptr_t>(memory) % alignment == 0) return memory;
    allocator_->free(memory);
    ulna::fail(ulna::ErrorKind::invalid_argument,
               "the custom allocator gave memory that is not aligned to {} bytes", alignment);
  }
  void do_deallocate(void* memory, std::size_t, std::size_t) override {
    const std::scoped_lock lock(mutex_);
    allocator_->free(memory);
  }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  std::shared_ptr<ICustomAllocator> allocator_;
  std::mutex mutex_;
};

/// Lays the strategy's bins end to end. The Session refuses a layout in which live buffers overlap.
std::vector<std::size_t> offsets_by(IMemoryOptimizerStrategy& strategy,
                                    std::span<const ulna::Lifetime> lifetimes) {
  const auto aligned = [](std::size_t size) { return (size + 63) / 64 * 64; };
  std::vector<MemBlock> blocks;
  for (const ulna::Lifetime& life : lifetimes)
    blocks.emplace_back(life.first_step, life.last_step, aligned(life.size), 0, blocks.size());
  std::vector<std::size_t> offsets(blocks.size(), SIZE_MAX);
  std::size_t start = 0;
  for (const MemBin& bin : strategy.Optimize(blocks)) {
    for (const MemBlock& block : bin.m_MemBlocks) {
      if (block.m_Index < offsets.size()) offsets[block.m_Index] = start + block.m_Offset;
    }
    start += aligned(bin.m_MemSize);
  }
  ulna::require_argument(std::ranges::count(offsets, SIZE_MAX) == 0, "the strategy {} left a block out",
                         strategy.GetName());
  return offsets;
}

/// The entry of the first preferred backend that has one. `what` says what the entries are.
template <typename T>
std::shared_ptr<T> preferred(const std::map<BackendId, std::shared_ptr<T>>& entries,
                             const std::vector<BackendId>& preferences, std::string_view what) {
  const auto chosen =
      std::ranges::find_if(preferences, [&](const BackendId& id) { return entries.contains(id); });
  for (const auto& [id, entry] : entries) {
    const std::string option = text("the {} of {}", what, id.Get());
    if (chosen == preferences.end() || id != *chosen) {
      warn_of_no_effect(option, "a network uses that of the first preferred backend that has one");
    } else if (compat::find_backend(id.Get()).name.starts_with("opencl")) {
      warn_of_no_effect(text("on the GPU's own memory, {}", option), "it serves the host's");
    }
  }
  return chosen == preferences.end() ? nullptr : entries.at(*chosen);
}

bool is_aligned(const ulna::Tensor& tensor) {
  const std::size_t alignment = ulna::TensorType{tensor.dtype(), {}}.byte_size();
  return tensor.is_on_device() || reinterpret_cast<std::uintptr_t>(tensor.bytes().data()) % alignment == 0;
}

void log_from_ulna(ulna::Severity severity, std::string_view message) {
  ScopedRecord(static_cast<LogSeverity>(compat::level_of(severity))) << message;
}

/// Named as Arm NN names its workloads, which tells tools the backend.
std::string event_name(const ulna::unstable::StepReport& step) {
  const std::string prefix = step.backend == "reference"                    ? "Ref"
                             : step.backend == "cpu"                        ? "Neon"
                             : step.backend == "opencl"                     ? "Cl"
                             : step.backend == "tosa"                       ? "TosaRef"
                             : step.backend == ulna::plugin::hosted_backend ? step.kernel
                                                                            : step.backend;
  return text("{}Workload_Execute {}: {}", prefix, step.kernel, ulna::join(step.nodes));
}

/// With floats in place of doubles, so that a value is written with no more digits than it has.
using Json = nlohmann::basic_json<nlohmann::ordered_map, std::vector, std::string, bool, std::int64_t,
                                  std::uint64_t, float>;

Json element(double value, ulna::DType dtype) {
  const bool is_integer = !ulna::tools::is_float(dtype) && std::abs(value) < 0x1p53;
  return is_integer ? Json(static_cast<std::int64_t>(value)) : Json(static_cast<float>(value));
}

Json nested_lists(std::span<const double> values, std::span<const std::int64_t> dims, ulna::DType dtype) {
  if (dims.empty()) return element(values[0], dtype);
  Json items = Json::array();
  for (std::int64_t i = 0; i < dims[0]; ++i) {
    const std::size_t size = values.size() / dims[0];
    items.push_back(nested_lists(values.subspan(i * size, size), dims.subspan(1), dtype));
  }
  return items;
}

std::string debug_line(const IConnectableLayer& layer, unsigned slot, const ulna::Tensor& tensor) {
  const std::vector<double> values = ulna::unstable::stored_values(tensor);
  const auto [least, greatest] =
      values.empty() ? std::ranges::minmax_result<double>{} : std::ranges::minmax(values);
  Json line = {{"layerGuid", layer.GetGuid()},
               {"layerName", layer.GetName()},
               {"outputSlot", slot},
               {"shape", std::vector(tensor.shape().begin(), tensor.shape().end())},
               {"min", element(least, tensor.dtype())},
               {"max", element(greatest, tensor.dtype())}};
  line["data"] = nested_lists(values, tensor.shape(), tensor.dtype());
  // As ASCII, so that a name cannot steer a terminal.
  return line.dump(-1, ' ', true, Json::error_handler_t::replace) + '\n';
}

void write_debug_file(std::string name, const std::string& line) {
  std::ranges::replace(name, '/', '_');
  const std::filesystem::path folder =
      std::filesystem::temp_directory_path() / "ArmNNIntermediateLayerOutputs";
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  error = ulna::unstable::replace_file(folder / (name + ".numpy"), {std::as_bytes(std::span(line))});
  if (error) ARMNN_LOG(warning) << "cannot write " << name << " in " << folder << ": " << error.message();
}

}  // namespace

LoadedNetwork::LoadedNetwork(IOptimizedNetworkPtr network, const IRuntime::CreationOptions& options,
                             const INetworkProperties& properties, const ulna::OpenClOptions& gpu)
    : network_(std::move(network)),
      optimized_(UlnaAccess::state(*network_)),
      inputs_{bindings_of(optimized_.network, LayerType::Input), properties.m_InputSource,
              properties.m_ImportEnabled},
      outputs_{bindings_of(optimized_.network, LayerType::Output), properties.m_OutputSource,
               properties.m_ExportEnabled},
      session_(open(options, gpu)) {
  UlnaAccess::describe_layers(*profiler(), optimized_.network);
}

ulna::Session LoadedNetwork::open(const IRuntime::CreationOptions& options, const ulna::OpenClOptions& gpu) {
  ulna::Options session = optimized_.settings.session;
  session.opencl.tuning = gpu.tuning;
  // The runtime's folder comes first, since its tunings serve every network.
  if (!gpu.cache.empty()) session.opencl.cache = gpu.cache;
  session.log = log_from_ulna;
  if (auto allocator = preferred(options.m_CustomAllocatorMap, optimized_.preferences, "custom allocator"))
    session.allocator = (memory_ = std::make_unique<CustomMemory>(std::move(allocator))).get();
  if (const auto strategy =
          preferred(options.m_MemoryOptimizerStrategyMap, optimized_.preferences, "memory strategy"))
    session.arena_planner = [strategy](std::span<const ulna::Lifetime> lifetimes) {
      return offsets_by(*strategy, lifetimes);
    };
  if (optimized_.graph && !optimized_.debugs) return ulna::Session(*optimized_.graph, session);

  UlnaNetwork network = optimized_.network;
  if (optimized_.debugs) {
    // Names may repeat, so here each layer goes by its position.
    for (std::size_t i = 0; i < network.layers.size(); ++i) network.layers[i].name = text("#{}", i);
    session.observer = [this](std::string_view, std::string_view value, const ulna::Tensor& tensor) {
      observe(value, tensor);
    };
  }
  return ulna::Session(
      optimized_.graph ? arm::model_of(network.layers) : load_workloads(network, optimized_.settings.named),
      session);
}

void LoadedNetwork::observe(std::string_view value, const ulna::Tensor& tensor) {
  std::size_t position = 0;
  unsigned slot = 0;
  const char* end = value.data() + value.size();
  if (!value.starts_with('#')) return;  // A value inside a layer.
  const char* colon = std::from_chars(value.data() + 1, end, position).ptr;
  if (colon != end) std::from_chars(colon + 1, end, slot);
  const arm::Network& layers = optimized_.network.layers;
  if (position >= layers.size() || slot >= layers[position].outputs.size()) return;

  const IConnectableLayer& layer = optimized_.network.handle(position);
  const DebugCallbackFunction callback = (std::scoped_lock(mutex_), debug_callback_);
  if (callback) {
    ConstPassthroughTensorHandle handle(layer.GetOutputSlot(slot).GetTensorInfo(), tensor.bytes().data());
    callback(layer.GetGuid(), slot, &handle);
  } else if (optimized_.debugs_to_files) {
    write_debug_file(layers[position].label(position) + (slot == 0 ? "" : text("_{}", slot)),
                     debug_line(layer, slot, tensor));
  } else {
    std::cout << debug_line(layer, slot, tensor);
  }
}

void LoadedNetwork::set_debug_callback(DebugCallbackFunction callback) {
  if (!optimized_.debugs)
    warn_of_no_effect("the debug callback", "the network was optimized without DebugEnabled");
  const std::scoped_lock lock(mutex_);
  debug_callback_ = std::move(callback);
}

std::size_t LoadedNetwork::position_of(LayerType side, LayerBindingId binding) const {
  const std::vector<BindingPointInfo>& points =
      (side == LayerType::Input ? inputs_ : outputs_).bindings.points;
  const auto found = std::ranges::find(points, binding, &BindingPointInfo::first);
  check_argument(found != points.end(), "no {} layer has the binding {}", GetLayerTypeAsCString(side),
                 binding);
  return found - points.begin();
}

const TensorInfo& LoadedNetwork::info(LayerType side, LayerBindingId binding) const {
  return (side == LayerType::Input ? inputs_ : outputs_).bindings.points[position_of(side, binding)].second;
}

LoadedNetwork::Memory LoadedNetwork::view(LayerType side, LayerBindingId binding, const ConstTensor& tensor,
                                          MemorySource source) {
  const std::size_t position = position_of(side, binding);
  const UlnaBindings& bindings = side_of(side).bindings;
  ulna::TensorType type = arm::type_of(bindings.points[position].second);
  const ulna::TensorType given = arm::type_of(TensorInfo(tensor.GetShape(), tensor.GetDataType()));
  if (!type.shape.is_static()) type.shape = given.shape;
  check_argument(given.dtype == type.dtype && given.shape.elements() == type.shape.elements(),
                 "{} '{}' is {}, but its tensor is {}{}", GetLayerTypeAsCString(side),
                 bindings.names[position], type, given.dtype, given.shape);
  check_argument(tensor.GetMemoryArea() != nullptr, "the tensor for '{}' has no memory",
                 bindings.names[position]);
  // The memory of an output was not const when it was given.
  if (source != MemorySource::DmaBuf)
    return {position, ulna::Tensor::borrow(type, const_cast<void*>(tensor.GetMemoryArea()))};
  // As in Arm NN, the tensor then points to the buffer's descriptor.
  const auto buffer = std::make_shared<const DmaBuf>(*static_cast<const int*>(tensor.GetMemoryArea()), type,
                                                     side == LayerType::Output, session_);
  return {position, buffer->tensor(), buffer};
}

std::optional<unsigned> LoadedNetwork::import(LayerType side, LayerBindingId binding,
                                              const ConstTensor& tensor, MemorySource source) {
  const Memory memory = view(side, binding, tensor, source);
  if (!is_aligned(memory.tensor)) return {};
  const std::scoped_lock lock(mutex_);
  Side& own = side_of(side);
  own.imported.try_emplace(own.next_import, memory);
  return own.next_import++;
}

void LoadedNetwork::forget(LayerType side, unsigned imported) {
  const std::scoped_lock lock(mutex_);
  check_argument(side_of(side).imported.erase(imported) > 0, "nothing is imported with the id {}", imported);
}

std::vector<ulna::Tensor> LoadedNetwork::gather(LayerType side, const auto& given,
                                                const std::vector<unsigned>& imported,
                                                std::list<DmaBuf::Access>& accesses) {
  const Side& own = side_of(side);
  std::vector<ulna::Tensor> tensors(own.bindings.points.size());
  const auto take = [&](const Memory& memory) {
    tensors[memory.position] = memory.tensor;
    if (memory.dma_buf) accesses.emplace_back(memory.dma_buf);
  };
  for (const auto& [binding, tensor] : given) take(view(side, binding, tensor, own.source));
  for (const unsigned id : imported) {
    const std::scoped_lock lock(mutex_);
    const auto found = own.imported.find(id);
    check_argument(found != own.imported.end(), "nothing is imported with the id {}", id);
    take(found->second);
  }
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    check_argument(static_cast<bool>(tensors[i]), "there is no tensor for {} '{}', whose binding is {}",
                   GetLayerTypeAsCString(side), own.bindings.names[i], own.bindings.points[i].first);
  }
  return tensors;
}

/// Misaligned memory is refused where it was to be imported or exported, and otherwise stood in for by a
/// copy.
std::vector<ulna::Tensor> LoadedNetwork::aligned(LayerType side, std::vector<ulna::Tensor> tensors) {
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (is_aligned(tensors[i])) continue;
    if (side_of(side).is_in_place) {
      const std::string message =
          text("the memory of {} '{}' is not aligned for {}", GetLayerTypeAsCString(side),
               side_of(side).bindings.names[i], tensors[i].dtype());
      side == LayerType::Input ? throw MemoryImportException(message) : throw MemoryExportException(message);
    }
    tensors[i] = ulna::Tensor::copy_of(tensors[i].type(), tensors[i].bytes());
  }
  return tensors;
}

void LoadedNetwork::run(const InputTensors& inputs, const OutputTensors& outputs,
                        const std::vector<unsigned>& imported_inputs,
                        const std::vector<unsigned>& imported_outputs) {
  const HighResolutionClock start = now();
  std::list<DmaBuf::Access> accesses;
  const std::vector<ulna::Tensor> arguments =
      aligned(LayerType::Input, gather(LayerType::Input, inputs, imported_inputs, accesses));
  const std::vector<ulna::Tensor> targets = gather(LayerType::Output, outputs, imported_outputs, accesses);
  const std::vector<ulna::Tensor> results = aligned(LayerType::Output, targets);
  session_.run(arguments, results);
  for (std::size_t i = 0; i < targets.size(); ++i) {
    if (!is_aligned(targets[i])) std::ranges::copy(results[i].bytes(), targets[i].mutable_bytes().begin());
  }
  if (!profiler()->IsProfilingEnabled()) return;
  const HighResolutionClock end = now();
  std::vector<ProfiledStep> steps;
  for (const ulna::unstable::StepReport& step : ulna::unstable::profile(session_, arguments, 1).steps)
    steps.push_back({event_name(step), step.seconds * 1e6});
  UlnaAccess::record(*profiler(), UlnaAccess::Phase::inference, start, end, steps);
}

}  // namespace armnn
