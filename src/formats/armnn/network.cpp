#include "formats/armnn/network.h"

#include <queue>

#include "core/elements.h"
#include "core/memory.h"
#include "ops/view.h"

namespace ulna::arm {
namespace {

using Type = Setting::Type;
using Pairs = std::vector<std::pair<unsigned, unsigned>>;

/// Three enums are numbered otherwise in a file. Each difference is a swap, so one function serves both ways.
template <typename Enum>
int renumbered(int code) {
  const auto swapped = [code](int a, int b) { return code == a ? b : code == b ? a : code; };
  if (std::is_same_v<Enum, UnaryOperation>) return swapped(1, 3);
  return std::is_same_v<Enum, ResizeMethod> || std::is_same_v<Enum, DataLayout> ? swapped(0, 1) : code;
}
template <typename Enum>
constexpr int first_value = std::is_same_v<Enum, DataLayout> ? 1 : 0;

template <typename T>
Setting to_setting(const T& field) {
  if constexpr (std::is_enum_v<T>) {
    const double code = renumbered<T>(static_cast<int>(field) - first_value<T>);
    return {{}, Type::byte, {code}, ulna_name_of(field)};
  } else if constexpr (std::is_arithmetic_v<T>) {
    const Type type = sizeof(T) == 1                ? Type::byte
                      : std::is_floating_point_v<T> ? Type::real
                      : std::is_signed_v<T>         ? Type::integer
                                                    : Type::count;
    return {{}, type, {static_cast<double>(field)}, text_of(field)};
  } else if constexpr (std::is_same_v<T, TensorShape>) {
    const Shape shape = shape_of(field);
    return to_setting(shape.has_rank() ? shape : Shape());
  } else if constexpr (std::is_same_v<T, Pairs>) {
    std::vector<unsigned> flat;
    for (const auto& [before, after] : field) flat.insert(flat.end(), {before, after});
    return to_setting(flat);
  } else {
    const std::vector<double> values(field.begin(), field.end());
    return {{}, std::is_same_v<T, std::vector<int>> ? Type::integers : Type::counts, values, text_of(values)};
  }
}

template <typename T>
void assign(T& field, const Setting& setting) {
  const std::vector<double>& values = setting.values;
  if constexpr (std::is_enum_v<T>) {
    field = static_cast<T>(renumbered<T>(static_cast<int>(values[0])) + first_value<T>);
    require(std::string_view(ulna_name_of(field)) != "Unknown", "its {} cannot be {}", setting.name,
            values[0]);
  } else if constexpr (std::is_arithmetic_v<T>) {
    field = static_cast<T>(values[0]);
  } else if constexpr (std::is_same_v<T, Pairs>) {
    require(values.size() % 2 == 0, "its {} {} is not a list of pairs", setting.name, values);
    field.clear();
    for (std::size_t i = 0; i < values.size(); i += 2) field.emplace_back(values[i], values[i + 1]);
  } else if constexpr (requires { typename T::value_type; }) {
    field.assign(values.begin(), values.end());
  } else {
    const std::vector<unsigned> list(values.begin(), values.end());
    try {
      if constexpr (std::is_same_v<T, TensorShape>) {
        field = T(static_cast<unsigned>(list.size()), list.data());
      } else {
        field = T(list.data(), static_cast<unsigned>(list.size()));
      }
    } catch (const InvalidArgumentException& error) {
      fail(ErrorKind::invalid_model, "its {} cannot be {}: {}", setting.name, list, error.what());
    }
  }
}

std::vector<Setting> named(std::vector<Setting> settings, std::string_view names) {
  for (std::size_t i = 0; i < settings.size(); ++i) settings[i].name = list_item(names, i).substr(2);
  return settings;
}

template <typename D>
constexpr bool has_fields = requires { D::ulna_field_names; };

template <typename D>
constexpr DescriptorKind descriptor_kind{
    [](const BaseDescriptor& descriptor) {
      return std::shared_ptr<BaseDescriptor>(
          static_cast<BaseDescriptor*>(new D(static_cast<const D&>(descriptor))));
    },
    []([[maybe_unused]] std::span<const Setting> settings) {
      D descriptor;
      if constexpr (has_fields<D>) {
        descriptor.ulna_fields([&](auto&... fields) {
          std::size_t next = 0;
          ((next < settings.size() ? assign(fields, settings[next++]) : void()), ...);
        });
      }
      return std::shared_ptr<BaseDescriptor>(static_cast<BaseDescriptor*>(new D(descriptor)));
    },
    []([[maybe_unused]] const BaseDescriptor& descriptor) {
      std::vector<Setting> settings;
      if constexpr (has_fields<D>) {
        static_cast<const D&>(descriptor).ulna_fields([&](const auto&... fields) {
          (settings.push_back(to_setting(fields)), ...);
        });
        settings = named(std::move(settings), D::ulna_field_names);
      }
      return settings;
    }};

/// The input and output slots that a descriptor adds to its kind's.
std::pair<std::size_t, std::size_t> further_slots(const Layer& layer) {
  switch (layer.type) {
    using enum LayerType;
    case Concat: return {layer.as<OriginsDescriptor>().GetNumViews(), 0};
    case Convolution2d: return {layer.as<Convolution2dDescriptor>().m_BiasEnabled, 0};
    case Convolution3d: return {layer.as<Convolution3dDescriptor>().m_BiasEnabled, 0};
    case DepthwiseConvolution2d: return {layer.as<DepthwiseConvolution2dDescriptor>().m_BiasEnabled, 0};
    case FullyConnected: return {layer.as<FullyConnectedDescriptor>().m_BiasEnabled, 0};
    case Splitter: return {0, layer.as<ViewsDescriptor>().GetNumViews()};
    case Stack: return {layer.as<StackDescriptor>().m_NumInputs, 0};
    case Fused:
    case PreCompiled:
    case StandIn: {
      const std::vector<Setting> counts = kind_of(layer.type).descriptor.settings(*layer.descriptor);
      return {counts[0].values[0], counts[1].values[0]};
    }
    default: return {};
  }
}

constexpr std::array<std::pair<DataType, DType>, 10> element_types{{{DataType::Float32, DType::f32},
                                                                    {DataType::Float16, DType::f16},
                                                                    {DataType::BFloat16, DType::bf16},
                                                                    {DataType::QAsymmU8, DType::u8},
                                                                    {DataType::QAsymmS8, DType::i8},
                                                                    {DataType::QSymmS8, DType::i8},
                                                                    {DataType::QSymmS16, DType::i16},
                                                                    {DataType::Signed32, DType::i32},
                                                                    {DataType::Signed64, DType::i64},
                                                                    {DataType::Boolean, DType::boolean}}};

}  // namespace

std::span<const LayerKind> layer_kinds() {
#define ULNA_ROW(Name, Described, form, ...) \
  LayerKind{LayerType::Name, descriptor_kind<Described##Descriptor>, __VA_ARGS__},
  static constexpr std::array kinds{ULNA_ARMNN_LAYERS(ULNA_ROW)};
#undef ULNA_ROW
  return kinds;
}

Layer::Layer(LayerType type, const BaseDescriptor& descriptor, std::string name)
    : type(type), name(std::move(name)), descriptor(kind_of(type).descriptor.copy(descriptor)) {
  constexpr std::size_t most_slots = 1 << 12;
  const auto [more_inputs, more_outputs] = further_slots(*this);
  if (std::max(more_inputs, more_outputs) > most_slots)
    fail(ErrorKind::limit, "a layer has {} slots at most, not {}", most_slots,
         std::max(more_inputs, more_outputs));
  inputs.resize(kind_of(type).inputs + more_inputs);
  outputs.resize(kind_of(type).outputs + more_outputs);
}

std::string Layer::label(std::size_t position) const {
  return name.empty() ? text("{}_{}", GetLayerTypeAsCString(type), position) : name;
}

std::vector<std::size_t> producers_first(const Network& network) {
  std::vector<std::vector<std::size_t>> consumers(network.size());
  std::vector<std::size_t> waiting;
  // The earliest first, so that a list that is in order stays as it is.
  std::priority_queue<std::size_t, std::vector<std::size_t>, std::greater<>> ready;
  for (std::size_t i = 0; i < network.size(); ++i) {
    for (const InputSlot& input : network[i].inputs) {
      require(input.source && input.source->slot < network[input.source->layer].outputs.size(),
              "input slot {} of layer {} is not connected", &input - network[i].inputs.data(),
              network[i].label(i));
      consumers[input.source->layer].push_back(i);
    }
    if (waiting.emplace_back(network[i].inputs.size()) == 0) ready.push(i);
  }
  std::vector<std::size_t> order;
  while (!ready.empty()) {
    order.push_back(ready.top());
    ready.pop();
    for (const std::size_t consumer : consumers[order.back()]) {
      if (--waiting[consumer] == 0) ready.push(consumer);
    }
  }
  for (std::size_t i = 0; i < network.size(); ++i)
    require(waiting[i] == 0, "layer {} depends on a cycle", network[i].label(i));
  return order;
}

Source add_constant(Network& network, Constant constant, std::string name) {
  Layer& layer = network.emplace_back(LayerType::Constant, NullDescriptor(), std::move(name));
  constant.info.SetConstant();
  layer.outputs[0] = constant.info;
  layer.held.emplace_back(std::move(constant));
  return {network.size() - 1, 0};
}

bool takes_weights(LayerType type) {
  using enum LayerType;
  return type == Convolution2d || type == Convolution3d || type == DepthwiseConvolution2d ||
         type == FullyConnected;
}

void release_weights(Network& network, std::size_t position, bool old_layout) {
  Layer& layer = network[position];
  if (!takes_weights(layer.type) || layer.held.empty()) return;
  std::vector<std::optional<Constant>> held = std::exchange(layer.held, {});
  held.resize(layer.inputs.size() - 1);
  require(held.front() && held.back(), "layer {} lacks its weights, or the bias that it enables",
          layer.label(position));
  if (old_layout && layer.type == LayerType::DepthwiseConvolution2d) held[0] = modernise_depthwise(*held[0]);
  for (std::size_t i = 0; i < held.size(); ++i)
    layer.inputs[i + 1].source = add_constant(network, std::move(*held[i]));
}

void append(Network& network, Layer layer, bool old_layout) {
  network.push_back(std::move(layer));
  try {
    release_weights(network, network.size() - 1, old_layout);
  } catch (const Error&) {
    network.pop_back();
    throw;
  }
}

Network network_around(Layer layer, const std::vector<TensorInfo>& inputs) {
  Network network;
  layer.inputs.assign(layer.inputs.size(), {});
  append(network, std::move(layer), false);
  for (std::size_t slot = 0; slot < inputs.size(); ++slot) {
    network[0].inputs[slot].source = {network.size(), 0};
    Layer& input = network.emplace_back(LayerType::Input, NullDescriptor(), "");
    input.outputs[0] = inputs[slot];
    input.binding = static_cast<LayerBindingId>(slot);
  }
  for (std::size_t slot = 0; slot < network[0].outputs.size(); ++slot) {
    Layer& output = network.emplace_back(LayerType::Output, NullDescriptor(), "");
    output.inputs[0].source = {0, slot};
    output.binding = static_cast<LayerBindingId>(slot);
  }
  return network;
}

Constant modernise_depthwise(const Constant& weights) {
  const TensorShape& old = weights.info.GetShape();
  require(old.GetNumDimensions() == 4, "depthwise weights cannot have shape {}", shape_of(old));
  // Any scales are already in the order of the output's channels.
  const Constant plain{TensorInfo(old, weights.info.GetDataType()), weights.data};
  Constant modern{weights.info, constant_of(transposed(tensor_of(plain), {2, 3, 1, 0})).data};
  modern.info.SetShape({1, old[2], old[3], old[1] * old[0]});
  if (modern.info.HasPerAxisQuantization()) modern.info.SetQuantizationDim(3);
  return modern;
}

Shape shape_of(const TensorShape& shape) {
  if (shape.GetDimensionality() == Dimensionality::Scalar) return {};
  if (shape.GetNumDimensions() == 0) return Shape::unranked();
  Shape dims;
  for (unsigned i = 0; i < shape.GetNumDimensions(); ++i)
    dims.push_back(shape.GetDimensionSpecificity(i) ? std::int64_t{shape[i]} : any);
  return dims;
}

TensorShape tensor_shape_of(const Shape& shape) {
  if (!shape.has_rank()) return TensorShape(Dimensionality::NotSpecified);
  if (shape.rank() == 0) return TensorShape(Dimensionality::Scalar);
  require_supported(shape.rank() <= int{MaxNumOfTensorDimensions} && std::ranges::max(shape) <= UINT32_MAX &&
                        shape.elements() <= UINT32_MAX,
                    "Arm NN has no tensors of shape {}", shape);
  TensorShape result(static_cast<unsigned>(shape.rank()), false);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] != any) result.SetDimensionSize(axis, shape[axis]);
  }
  return result;
}

TensorType type_of(const TensorInfo& info) {
  const auto* row = std::ranges::find(element_types, info.GetDataType(), &std::pair<DataType, DType>::first);
  require(row != element_types.end(), "there is no data type {}", static_cast<int>(info.GetDataType()));
  TensorType type{row->second, shape_of(info.GetShape())};
  if (info.IsQuantized() && info.HasMultipleQuantizationScales()) {
    const Optional<unsigned> axis = info.GetQuantizationDim();
    require(axis && axis.value() < info.GetNumDimensions(), "the scales of {} have no valid axis", type);
    type.quantization = {info.GetQuantizationScales(), {}, static_cast<int>(axis.value())};
  } else if (info.IsQuantized()) {
    // Before 23.05 a scale that was never set was 0.
    const float scale = info.GetQuantizationScale();
    type.quantization = {scale == 0 ? 1 : scale, info.GetQuantizationOffset()};
  }
  validate(type);
  return type;
}

TensorInfo info_of(const TensorType& type) {
  const auto* row = std::ranges::find(element_types, type.dtype, &std::pair<DataType, DType>::second);
  const Quantization& quantization = type.quantization;
  const bool is_symmetric = std::ranges::all_of(quantization.zero_points(), std::logical_not());
  require_supported(row != element_types.end() && (!quantization || quantization.block_size() == 0) &&
                        (is_symmetric || quantization.is_per_tensor()),
                    "Arm NN has no tensors of type {}", type);
  const TensorShape shape = tensor_shape_of(type.shape);
  if (!quantization) return {shape, row->first};
  if (quantization.is_per_tensor())
    return {shape, row->first, quantization.scale(), quantization.zero_point()};
  return {shape, type.dtype == DType::i8 ? DataType::QSymmS8 : row->first,
          std::vector(quantization.scales().begin(), quantization.scales().end()),
          static_cast<unsigned>(resolve_axis(quantization.axis(), type.shape.rank()))};
}

Tensor tensor_of(const Constant& constant) {
  const TensorType type = type_of(constant.info);
  require(type.shape.is_static() && type.byte_size() == constant.data.bytes.size(),
          "a constant of {} cannot have {} bytes", type, constant.data.bytes.size());
  return Tensor::borrow(type, static_cast<const void*>(constant.data.bytes.data()), constant.data.owner);
}

Constant constant_of(const Tensor& tensor) {
  return {info_of(tensor.type()), {tensor.bytes(), tensor.owner()}};
}

Tensor transposed(const Tensor& tensor, const Ints& permutation) {
  if (std::ranges::is_sorted(permutation)) return tensor;
  TensorType type{tensor.dtype(), {}, tensor.quantization()};
  for (const std::int64_t axis : permutation) type.shape.push_back(tensor.shape()[axis]);
  if (const Quantization& old = tensor.quantization(); old.scales().size() > 1) {
    require_supported(old.block_size() == 0, "Arm NN has no tensors of type {}", tensor.type());
    const auto axis = std::ranges::find(permutation, resolve_axis(old.axis(), tensor.shape().rank()));
    type.quantization = {{old.scales().begin(), old.scales().end()},
                         {old.zero_points().begin(), old.zero_points().end()},
                         static_cast<int>(axis - permutation.begin())};
  }
  const Tensor result = uninitialised_tensor(type);
  ops::Transpose{permutation}.reference(std::span(&tensor, 1), std::span(&result, 1));
  return result;
}

}  // namespace ulna::arm
