#include <flatbuffers/flatbuffers.h>

#include <variant>

#include "formats/armnn/armnn.h"
#include "formats/armnn/file.h"

namespace ulna::arm {
namespace {

namespace fb = flatbuffers;
using Offset = fb::Offset<void>;
/// A table's fields, by slot. A null offset is a field that is left out.
using Field = std::variant<Offset, std::uint8_t, std::uint32_t, std::int32_t, float, Connection>;

Field byte(auto value) { return static_cast<std::uint8_t>(value); }
Field count(std::size_t value) { return static_cast<std::uint32_t>(value); }

class Writer {
 public:
  /// Every scalar is written, so that no default matters.
  Writer() { builder_.ForceDefaults(true); }

  std::string write(const Network& network) {
    require_distinct_bindings(network);
    const std::vector<std::size_t> order = producers_first(network);
    indices_.resize(order.size());
    for (std::size_t i = 0; i < order.size(); ++i) indices_[order[i]] = i;
    std::vector<Offset> layers;
    for (const std::size_t position : order) {
      const Layer& layer = network[position];
      try {
        layers.push_back(table({kind_of(layer.type).file_tag, write(layer, indices_[position])}));
      } catch (const Error& error) {
        throw in_context(text("layer {} ({})", layer.label(position), GetLayerTypeAsCString(layer.type)),
                         error);
      }
    }
    const auto bindings = [&](LayerType type) {
      std::vector<std::int32_t> ids;
      for (const Layer& layer : network) {
        if (layer.type == type) ids.push_back(layer.binding);
      }
      return list(ids);
    };
    builder_.Finish(table({list(layers), bindings(LayerType::Input), bindings(LayerType::Output),
                           table({count(1), count(1), count(1)})}),
                    "ARMN");
    return {reinterpret_cast<const char*>(builder_.GetBufferPointer()), builder_.GetSize()};
  }

 private:
  Offset table(const std::vector<Field>& fields) {
    const fb::uoffset_t start = builder_.StartTable();
    for (std::size_t slot = 0; slot < fields.size(); ++slot) {
      const fb::voffset_t field = fb::FieldIndexToOffset(slot);
      std::visit(
          [&]<typename T>(const T& value) {
            if constexpr (std::is_same_v<T, Offset>) {
              builder_.AddOffset(field, value);
            } else if constexpr (std::is_same_v<T, Connection>) {
              builder_.AddStruct(field, &value);
            } else {
              builder_.AddElement(field, value, T{});
            }
          },
          fields[slot]);
    }
    return {builder_.EndTable(start)};
  }

  template <typename T>
  Offset list(const std::vector<T>& items) {
    return builder_.CreateVector(items).Union();
  }

  Offset write(const TensorInfo& info) {
    const auto code = std::find(file_data_types.rbegin(), file_data_types.rend(), info.GetDataType());
    require_supported(code != file_data_types.rend(), "a file cannot hold {}",
                      GetDataTypeName(info.GetDataType()));
    const TensorShape& shape = info.GetShape();
    std::vector<std::uint32_t> sizes;
    std::vector<std::uint8_t> specified;
    for (unsigned axis = 0; axis < shape.GetNumDimensions(); ++axis) {
      sizes.push_back(shape[axis]);
      specified.push_back(shape.GetDimensionSpecificity(axis) ? 1 : 0);
    }
    const Optional<unsigned> axis = info.GetQuantizationDim();
    return table({list(sizes), byte(file_data_types.rend() - code - 1), info.GetQuantizationScale(),
                  info.GetQuantizationOffset(),
                  info.HasMultipleQuantizationScales() ? list(info.GetQuantizationScales()) : Offset(),
                  count(axis ? axis.value() : 0), count(static_cast<std::size_t>(shape.GetDimensionality())),
                  list(specified)});
  }

  Offset write(const std::optional<Constant>& constant) {
    if (!constant) return {};
    const std::span<const std::byte> bytes = constant->data.bytes;
    // The builder aborts past its limit. What follows the last constant is far smaller than this margin.
    if (builder_.GetSize() + bytes.size() > FLATBUFFERS_MAX_BUFFER_SIZE - (std::size_t{64} << 20))
      fail(ErrorKind::limit, "the weights do not fit in an Arm NN file, which is under 2 GiB");
    const std::size_t width = GetDataTypeSize(constant->info.GetDataType());
    std::uint8_t* target = nullptr;
    const Offset elements(builder_.CreateUninitializedVector(bytes.size() / width, width, &target));
    std::ranges::copy(bytes, reinterpret_cast<std::byte*>(target));
    const Offset data = table({elements});
    return table({write(constant->info), data_tag(constant->info.GetDataType()), data});
  }

  template <typename Views>
  Offset rows(const Views& views, const std::uint32_t* (Views::*row)(std::uint32_t) const) {
    std::vector<Offset> all;
    for (std::uint32_t view = 0; view < views.GetNumViews(); ++view) {
      const std::uint32_t* numbers = (views.*row)(view);
      all.push_back(table({list(std::vector(numbers, numbers + views.GetNumDimensions()))}));
    }
    return list(all);
  }

  Offset write(const OriginsDescriptor& origins) {
    return table({origins.GetConcatAxis(), origins.GetNumViews(), origins.GetNumDimensions(),
                  rows(origins, &OriginsDescriptor::GetViewOrigin)});
  }

  Field write(const Setting& setting) {
    const std::vector<double>& values = setting.values;
    switch (setting.type) {
      case Setting::Type::byte: return byte(values[0]);
      case Setting::Type::count: return static_cast<std::uint32_t>(values[0]);
      case Setting::Type::integer: return static_cast<std::int32_t>(values[0]);
      case Setting::Type::real: return static_cast<float>(values[0]);
      case Setting::Type::counts: return list(std::vector<std::uint32_t>(values.begin(), values.end()));
      case Setting::Type::integers: break;
    }
    return list(std::vector<std::int32_t>(values.begin(), values.end()));
  }

  Offset descriptor(const Layer& layer) {
    if (layer.type == LayerType::Concat) return write(layer.as<OriginsDescriptor>());
    if (layer.type == LayerType::Splitter) {
      const auto& views = layer.as<ViewsDescriptor>();
      return table({write(views.GetOrigins()), rows(views, &ViewsDescriptor::GetViewSizes),
                    byte(views.HasAxis()), views.GetAxis()});
    }
    const std::vector<Setting> settings = kind_of(layer.type).descriptor.settings(*layer.descriptor);
    std::vector<Field> fields;
    for (const Setting& setting : std::span(settings).first(stored_fields(layer.type, settings.size())))
      fields.push_back(write(setting));
    return table(fields);
  }

  Offset base(const Layer& layer, std::size_t index) {
    std::vector<Offset> inputs;
    std::vector<Offset> outputs;
    for (const auto& [source, seen_as] : layer.inputs) {
      const Connection connection{static_cast<std::uint32_t>(indices_[source->layer]),
                                  static_cast<std::uint32_t>(source->slot)};
      inputs.push_back(table({count(inputs.size()), connection, byte(seen_as.has_value()),
                              seen_as ? write(*seen_as) : Offset()}));
    }
    for (const std::optional<TensorInfo>& info : layer.outputs) {
      require(info.has_value(), "output slot {} has no TensorInfo", outputs.size());
      outputs.push_back(table({count(outputs.size()), write(*info)}));
    }
    const Offset common = table({count(index), builder_.CreateString(layer.name).Union(),
                                 kind_of(layer.type).file_type, list(inputs), list(outputs)});
    return is_bound(layer.type) ? table({common, layer.binding}) : common;
  }

  /// Refuses what would come back as something else.
  static void require_storable(const Layer& layer) {
    require_supported(kind_of(layer.type).file_tag != 0, "a file cannot hold such a layer");
    require_supported(layer.type != LayerType::ScatterNd ||
                          layer.as<ScatterNdDescriptor>().m_Function != ScatterNdFunction::Mul,
                      "a file cannot hold the function Mul");
    require_supported(layer.type != LayerType::UnidirectionalSequenceLstm ||
                          layer.as<LstmDescriptor>().m_HiddenStateScale == 0,
                      "a file cannot hold the scales of an integer LSTM");
  }

  Offset write(const Layer& layer, std::size_t index) {
    require_storable(layer);
    std::vector<Field> fields{base(layer, index)};
    if (!layer.descriptor->IsNull()) fields.emplace_back(descriptor(layer));
    std::vector<Field> tensors;
    for (const std::size_t position : lstm_positions(layer.type))
      tensors.emplace_back(write(layer.held[position]));
    if (tensors.empty()) {
      for (const std::optional<Constant>& constant : layer.held) fields.emplace_back(write(constant));
    } else {
      fields.emplace_back(table(tensors));
    }
    return table(fields);
  }

  fb::FlatBufferBuilder builder_;
  /// Each layer's position in the file.
  std::vector<std::size_t> indices_;
};

}  // namespace

std::string write_network(const Network& network) { return Writer().write(network); }

std::string write(const ir::Graph& graph) { return write_network(raise(graph)); }

}  // namespace ulna::arm
