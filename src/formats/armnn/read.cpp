#include <flatbuffers/flatbuffers.h>

#include <map>

#include "core/limits.h"
#include "core/memory.h"
#include "formats/armnn/armnn.h"
#include "formats/armnn/file.h"

namespace ulna::arm {
namespace {

namespace fb = flatbuffers;

void require_sound(bool sound) { require(sound, "the Arm NN file is truncated or damaged"); }

class File {
 public:
  explicit File(SharedBytes file)
      : content(aligned(std::move(file))),
        verifier(start(), content.bytes.size(), 1, content.bytes.size()),
        copies_left_(8 * content.bytes.size()) {}

  const std::uint8_t* start() const { return reinterpret_cast<const std::uint8_t*>(content.bytes.data()); }
  /// Many tables may point to one long list, so that a small file would take all the memory and time.
  void count_copy(std::size_t bytes) {
    require_sound(bytes <= copies_left_);
    copies_left_ -= bytes;
  }

  const SharedBytes content;
  fb::Verifier verifier;

 private:
  static SharedBytes aligned(SharedBytes file) {
    if (file.bytes.size() >= FLATBUFFERS_MAX_BUFFER_SIZE)
      fail(ErrorKind::limit, "an Arm NN file is under 2 GiB");
    if (reinterpret_cast<std::uintptr_t>(file.bytes.data()) % alignof(std::uint64_t) == 0) return file;
    const std::shared_ptr<std::byte> copy = allocate(file.bytes.size());
    std::ranges::copy(file.bytes, copy.get());
    return {{copy.get(), file.bytes.size()}, copy};
  }

  std::size_t copies_left_;
};

/// Verifies each field as it is read. A table that is absent has no fields.
class Table {
 public:
  Table(File& file, const fb::Table* table) : file_(&file), table_(table) {
    if (table != nullptr) require_sound(table->VerifyTableStart(file.verifier) && file.verifier.EndTable());
  }

  explicit operator bool() const { return table_ != nullptr; }
  bool has(int slot) const { return table_ != nullptr && table_->CheckField(field(slot)); }

  template <typename T>
  T get(int slot, T otherwise = {}) const {
    if (!has(slot)) return otherwise;
    require_sound(table_->VerifyField<T>(file_->verifier, field(slot), alignof(T)));
    return *table_->GetStruct<const T*>(field(slot));
  }
  Table table(int slot) const { return {*file_, pointer<fb::Table>(slot)}; }

  /// A list of elements of `width` bytes, in place.
  std::span<const std::byte> bytes(int slot, std::size_t width) const {
    const auto* list = pointer<fb::Vector<std::uint8_t>>(slot);
    if (list == nullptr) return {};
    require_sound(file_->verifier.VerifyVectorOrString(reinterpret_cast<const std::uint8_t*>(list), width));
    return {reinterpret_cast<const std::byte*>(list->Data()), list->size() * width};
  }
  template <typename T, typename Wanted = T>
  std::vector<Wanted> list(int slot) const {
    const std::span<const T> stored = in_place<T>(slot);
    return {stored.begin(), stored.end()};
  }
  std::string string(int slot) const {
    const std::span<const char> letters = in_place<char>(slot);
    return {letters.begin(), letters.end()};
  }
  std::vector<Table> tables(int slot) const {
    std::vector<Table> all;
    for (const fb::uoffset_t& offset : in_place<fb::uoffset_t>(slot))
      all.push_back(at(*file_, reinterpret_cast<const std::uint8_t*>(&offset)));
    return all;
  }
  std::int64_t length(int slot) const { return std::ssize(bytes(slot, 1)); }
  File& file() const { return *file_; }

  /// The table to which the offset at `place` points.
  static Table at(File& file, const std::uint8_t* place) {
    const auto offset = file.verifier.VerifyOffset(place - file.start());
    require_sound(offset != 0);
    return {file, reinterpret_cast<const fb::Table*>(place + offset)};
  }

 private:
  static fb::voffset_t field(int slot) { return fb::FieldIndexToOffset(slot); }

  template <typename T>
  const T* pointer(int slot) const {
    if (!has(slot)) return nullptr;
    require_sound(table_->VerifyOffset(file_->verifier, field(slot)));
    return table_->GetPointer<const T*>(field(slot));
  }
  template <typename T>
  std::span<const T> in_place(int slot) const {
    const std::span<const std::byte> stored = bytes(slot, sizeof(T));
    file_->count_copy(stored.size());
    return {reinterpret_cast<const T*>(stored.data()), stored.size() / sizeof(T)};
  }

  File* file_;
  const fb::Table* table_;
};

TensorShape read_shape(const Table& table) {
  const auto dimensionality = table.get<std::uint32_t>(slot::info::dimensionality, 1);
  require(dimensionality <= 2, "there is no dimensionality {}", dimensionality);
  if (dimensionality != 1) return TensorShape(static_cast<Dimensionality>(dimensionality));
  const auto sizes = table.list<std::uint32_t, std::int64_t>(slot::info::sizes);
  const auto specified = table.list<std::uint8_t>(slot::info::specified);
  const std::size_t rank = specified.empty() ? sizes.size() : specified.size();
  require(rank <= MaxNumOfTensorDimensions, "a tensor cannot have {} dimensions", rank);
  Shape shape;
  for (std::size_t i = 0; i < rank; ++i)
    shape.push_back(i < sizes.size() && (specified.empty() || specified[i] != 0) ? sizes[i] : any);
  return tensor_shape_of(rank == 0 ? Shape::unranked() : shape);
}

std::optional<TensorInfo> read_info(const Table& table) {
  if (!table) return {};
  const auto code = table.get<std::uint8_t>(slot::info::type);
  require(code < file_data_types.size(), "there is no data type {}", code);
  if (table.length(slot::info::scales) > 0) {
    return TensorInfo(read_shape(table), file_data_types[code], table.list<float>(slot::info::scales),
                      table.get<std::uint32_t>(slot::info::axis));
  }
  return TensorInfo(read_shape(table), file_data_types[code], table.get<float>(slot::info::scale, 1),
                    table.get<std::int32_t>(slot::info::offset));
}

std::optional<Constant> read_constant(const Table& table) {
  std::optional<TensorInfo> info = read_info(table.table(slot::constant::info));
  if (!info) return {};
  info->SetConstant();
  const DataType type = info->GetDataType();
  const auto tag = table.get<std::uint8_t>(slot::constant::tag);
  // 20.08 writes the bytes of a QAsymmS8 constant, but not their tag.
  require(tag == data_tag(type) || (tag == 0 && GetDataTypeSize(type) == 1),
          "a {} constant cannot have data of kind {}", GetDataTypeName(type), tag);
  const auto bytes = table.table(slot::constant::data).bytes(0, GetDataTypeSize(type));
  require(bytes.size() / GetDataTypeSize(type) == info->GetNumElements(),
          "a constant of shape {} has {} bytes", shape_of(info->GetShape()), bytes.size());
  table.file().count_copy(bytes.size());  // Lowering may copy it.
  return Constant{*info, {bytes, table.file().content.owner}};
}

/// What a descriptor's field is if the file leaves it out.
double file_default(LayerType type, std::string_view field) {
  using enum LayerType;
  const auto among = [&](std::initializer_list<LayerType> types) {
    return std::ranges::count(types, type) > 0;
  };
  if (field.starts_with("DataLayout")) {
    if (type == Convolution3d) return 2;
    return among({BatchMatMul, Convolution2d, DepthwiseConvolution2d, L2Normalization, Normalization,
                  TransposeConvolution2d});
  }
  if (field == "Axis" && among({LogSoftmax, Softmax})) return -1;
  if (field == "Eps" && type == L2Normalization) return 1e-12F;
  return field.starts_with("Dilation") || field == "CifgEnabled" || field == "ConstantWeights" ||
         field == "InputEnabled" || (field == "Beta" && type == LogSoftmax);
}

std::shared_ptr<BaseDescriptor> read_settings(const Table& table, const LayerKind& kind) {
  std::vector<Setting> settings = kind.descriptor.settings(*kind.descriptor.make({}));
  settings.resize(stored_fields(kind.type, settings.size()));
  for (int i = 0; i < std::ssize(settings); ++i) {
    std::vector<double>& values = settings[i].values;
    values = {file_default(kind.type, settings[i].name)};
    const auto scalar = [&]<typename T>(T) { values[0] = table.has(i) ? table.get<T>(i) : values[0]; };
    switch (settings[i].type) {
      case Setting::Type::byte: scalar(std::int8_t{}); break;
      case Setting::Type::count: scalar(std::uint32_t{}); break;
      case Setting::Type::integer: scalar(std::int32_t{}); break;
      case Setting::Type::real: values[0] = table.get<float>(i, values[0]); break;
      case Setting::Type::counts: values = table.list<std::uint32_t, double>(i); break;
      case Setting::Type::integers: values = table.list<std::int32_t, double>(i); break;
    }
  }
  return kind.descriptor.make(settings);
}

/// Calls `set(view, axis, number)` for each number of a list with a row for each view.
void read_rows(const std::vector<Table>& rows, std::size_t views, std::size_t rank, const auto& set) {
  require(rows.size() == views, "it has {} views, but lists {}", views, rows.size());
  for (std::size_t view = 0; view < views; ++view) {
    const auto numbers = rows[view].list<std::uint32_t>(0);
    require(numbers.size() == rank, "view {} is {}, but there are {} dimensions", view, numbers, rank);
    for (std::size_t axis = 0; axis < rank; ++axis) set(view, axis, numbers[axis]);
  }
}

template <typename Descriptor>
Descriptor read_origins(const Table& table) {
  const std::vector<Table> rows = table.tables(slot::origins::origins);
  const auto rank = table.get<std::uint32_t>(slot::origins::rank);
  require(rank <= MaxNumOfTensorDimensions, "a view cannot have {} dimensions", rank);
  Descriptor views(rows.size(), rank);
  read_rows(rows, table.get<std::uint32_t>(slot::origins::views), rank,
            std::bind_front(&Descriptor::SetViewOriginCoord, &views));
  return views;
}

Layer read_concat(const Table& table) {
  auto origins = read_origins<OriginsDescriptor>(table);
  origins.SetConcatAxis(table.get<std::uint32_t>(slot::origins::axis));
  return {LayerType::Concat, origins, {}};
}

Layer read_splitter(const Table& table) {
  auto views = read_origins<ViewsDescriptor>(table.table(slot::views::origins));
  read_rows(table.tables(slot::views::sizes), views.GetNumViews(), views.GetNumDimensions(),
            std::bind_front(&ViewsDescriptor::SetViewSize, &views));
  if (table.get<std::uint8_t>(slot::views::has_axis) != 0) views.SetAxis(table.get<int>(slot::views::axis));
  return {LayerType::Splitter, views, {}};
}

Layer read_resize_bilinear(const Table& table) {
  ResizeBilinearDescriptor old;
  old.m_TargetWidth = table.get<std::uint32_t>(0);
  old.m_TargetHeight = table.get<std::uint32_t>(1);
  old.m_DataLayout = table.get<std::uint8_t>(2) == 0 ? DataLayout::NHWC : DataLayout::NCHW;
  old.m_AlignCorners = table.get<std::uint8_t>(3) != 0;
  old.m_HalfPixelCenters = table.get<std::uint8_t>(4) != 0;
  return {LayerType::Resize, ulna_modernised(old), {}};
}

/// A layer with its descriptor, and nothing else yet.
Layer read_described(std::uint8_t tag, const Table& table) {
  const auto descriptor = [&] { return table.table(slot::layer::descriptor); };
  switch (tag) {  // Those that later layers replaced.
    case 19: return {LayerType::Comparison, ComparisonDescriptor(ComparisonOperation::Equal), {}};
    case 23: return {LayerType::ElementwiseUnary, ElementwiseUnaryDescriptor(UnaryOperation::Rsqrt), {}};
    case 25: return {LayerType::Comparison, ComparisonDescriptor(ComparisonOperation::Greater), {}};
    case 26: return read_resize_bilinear(descriptor());
    case 31: return read_concat(descriptor());
    case 47: return {LayerType::ElementwiseUnary, ElementwiseUnaryDescriptor(UnaryOperation::Abs), {}};
    default: break;
  }
  const auto kind = std::ranges::find(layer_kinds(), tag, &LayerKind::file_tag);
  require_supported(tag != 0 && kind != layer_kinds().end(), "there is no layer of kind {}", tag);
  if (kind->type == LayerType::Concat) return read_concat(descriptor());
  if (kind->type == LayerType::Splitter) return read_splitter(descriptor());
  if (kind->descriptor.make({})->IsNull()) return {kind->type, NullDescriptor(), {}};
  return {kind->type, *read_settings(descriptor(), *kind), {}};
}

void read_held(const Table& table, Layer& layer) {
  const int first = first_held_slot(layer);
  const std::vector<std::size_t> positions = lstm_positions(layer.type);
  if (positions.empty()) {
    constexpr int most_held = 4;
    for (int i = 0; i < most_held && table.has(first + i); ++i)
      layer.held.push_back(read_constant(table.table(first + i)));
    return;
  }
  layer.held.resize(lstm::positions);
  for (int i = 0; i < std::ssize(positions); ++i)
    layer.held[positions[i]] = read_constant(table.table(first).table(i));
}

/// Sources are left as the file's layer indices.
void read_slots(const Table& base, Layer& layer) {
  const std::vector<Table> inputs = base.tables(slot::base::inputs);
  const std::vector<Table> outputs = base.tables(slot::base::outputs);
  const std::size_t wanted = takes_weights(layer.type) && !layer.held.empty() ? 1 : layer.inputs.size();
  require(inputs.size() == wanted && outputs.size() == layer.outputs.size(),
          "it has {} input and {} output slots, but should have {} and {}", inputs.size(), outputs.size(),
          wanted, layer.outputs.size());
  base.file().count_copy(layer.name.size() * outputs.size());  // Each output is named after the layer.
  for (const Table& input : inputs) {
    const auto index = input.get<std::uint32_t>(slot::input::index);
    require_sound(index < wanted && input.has(slot::input::connection));
    const auto connection = input.get<Connection>(slot::input::connection);
    layer.inputs[index].source = {connection.layer, connection.slot};
    if (input.get<std::uint8_t>(slot::input::is_overridden) != 0)
      layer.inputs[index].seen_as = read_info(input.table(slot::input::info));
  }
  for (const Table& output : outputs) {
    const auto index = output.get<std::uint32_t>(slot::output::index);
    require_sound(index < outputs.size());
    layer.outputs[index] = read_info(output.table(slot::output::info));
    if (layer.type == LayerType::Constant && layer.outputs[index]) layer.outputs[index]->SetConstant();
  }
}

struct Indexed {
  std::uint32_t index;
  Layer layer;
};

Indexed read_layer(const Table& entry, std::size_t position) {
  const auto tag = entry.get<std::uint8_t>(slot::any_layer::tag);
  const Table table = entry.table(slot::any_layer::layer);
  const Table outer = table.table(slot::layer::base);
  const bool bound = tag == kind_of(LayerType::Input).file_tag || tag == kind_of(LayerType::Output).file_tag;
  const Table base = bound ? outer.table(slot::bindable::base) : outer;
  const std::string name = base.string(slot::base::name);
  try {
    Layer layer = read_described(tag, table);
    layer.name = name;
    if (bound) layer.binding = outer.get<std::int32_t>(slot::bindable::binding);
    read_held(table, layer);
    read_slots(base, layer);
    return {base.get<std::uint32_t>(slot::base::index), std::move(layer)};
  } catch (const Error& error) {
    throw in_context(text("layer {}", name.empty() ? text_of(position) : name), error);
  }
}

/// Brings the weights of older files to where they are today.
void modernise_weights(Network& network, bool old_depthwise_layout) {
  std::map<std::size_t, Source> rearranged;
  for (std::size_t i = 0, count = network.size(); i < count; ++i) {
    Layer& layer = network[i];
    if (!layer.held.empty()) {
      release_weights(network, i, old_depthwise_layout);
    } else if (old_depthwise_layout && layer.type == LayerType::DepthwiseConvolution2d) {
      require_sound(layer.inputs[1].source.has_value());
      const std::size_t source = layer.inputs[1].source->layer;
      const Layer& weights = network[source];
      require_supported(weights.type == LayerType::Constant && !weights.held.empty() && weights.held[0],
                        "layer {} has weights in the layout of 20.08 that are not constant", layer.label(i));
      if (!rearranged.contains(source))
        rearranged[source] = add_constant(network, modernise_depthwise(*weights.held[0]));
      layer.inputs[1].source = rearranged[source];
    }
  }
}

}  // namespace

Network read_network(SharedBytes bytes) {
  File file(std::move(bytes));
  const Table root = Table::at(file, file.start());
  const Table versions = root.table(slot::root::versions);
  const auto count = root.length(slot::root::layers);
  require_within(Limit::nodes, count, "the model has {} layers", count);
  std::vector<Indexed> layers;
  for (const Table& entry : root.tables(slot::root::layers))
    layers.push_back(read_layer(entry, layers.size()));

  Network network;
  std::map<std::size_t, std::size_t> positions;
  const auto place = [&](const Indexed& entry) {
    require(positions.emplace(entry.index, network.size()).second, "layer {} is listed twice", entry.index);
    network.push_back(entry.layer);
  };
  const bool by_binding = versions.get<std::uint32_t>(slot::versions::binding_ids) != 0;
  const auto place_bound = [&](LayerType type, int list) {
    std::map<std::int64_t, const Indexed*> by_id;
    for (const Indexed& entry : layers) {
      if (entry.layer.type == type)
        by_id.emplace(by_binding ? std::int64_t{entry.layer.binding} : entry.index, &entry);
    }
    for (const std::int32_t id : root.list<std::int32_t>(list)) {
      require(by_id.contains(id), "there is no {} layer with id {}", GetLayerTypeAsCString(type), id);
      place(*by_id[id]);
    }
  };
  place_bound(LayerType::Input, slot::root::input_ids);
  for (const Indexed& entry : layers) {
    if (!is_bound(entry.layer.type)) place(entry);
  }
  place_bound(LayerType::Output, slot::root::output_ids);

  for (Layer& layer : network) {
    for (InputSlot& input : layer.inputs) {
      if (!input.source) continue;
      const auto found = positions.find(input.source->layer);
      require(found != positions.end() && input.source->slot < network[found->second].outputs.size(),
              "layer '{}' reads slot {} of layer {}, which is missing", layer.name, input.source->slot,
              input.source->layer);
      input.source->layer = found->second;
    }
  }
  modernise_weights(network, versions.get<std::uint32_t>(slot::versions::weights_layout) == 0);
  return network;
}

bool recognises(std::span<const std::byte> bytes) {
  // Arm NN leaves the identifier out. So look for a root table near the start, with three or four fields.
  const auto number = [&]<typename T>(T value, std::int64_t at) {
    if (at >= 0 && at + std::int64_t{sizeof value} <= std::ssize(bytes))
      std::memcpy(&value, &bytes[at], sizeof value);
    return value;
  };
  if (bytes.size() >= 8 && std::memcmp(&bytes[4], "ARMN", 4) == 0) return true;
  const std::int64_t root = number(std::uint32_t{}, 0);
  const std::uint16_t list_size = number(std::uint16_t{}, root - number(std::int32_t{}, root));
  return root >= 4 && root <= 64 && root % 4 == 0 && (list_size == 10 || list_size == 12);
}

ir::Graph read(const formats::Source& source) {
  require_argument(source.options.signature.empty(), "an Arm NN model has no signatures, so none called '{}'",
                   source.options.signature);
  Network network = read_network(source.file);
  return lower(network);
}

}  // namespace ulna::arm
