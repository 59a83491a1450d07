// The parsers, the deserializer and the serializer.
#include "armnnDeserializer/IDeserializer.hpp"
#include "armnnOnnxParser/IOnnxParser.hpp"
#include "armnnSerializer/ISerializer.hpp"
#include "armnnTfLiteParser/ITfLiteParser.hpp"
#include "formats/armnn/armnn.h"
#include "formats/armnn/file.h"
#include "formats/tflite/tflite.h"
#include "internal.h"
#include "raise.h"
#include "ulna/unstable/tflite_contents.h"

namespace armnn {
namespace {

namespace arm = ulna::arm;
using Shapes = std::map<std::string, TensorShape>;

ulna::SharedBytes shared(std::vector<std::uint8_t> content) {
  const auto owner = std::make_shared<const std::vector<std::uint8_t>>(std::move(content));
  return {std::as_bytes(std::span(*owner)), owner};
}

INetworkPtr network_of(arm::Network layers) {
  INetworkPtr network = INetwork::Create();
  UlnaAccess::list(*network).layers = std::move(layers);
  UlnaAccess::list(*network).adopt_new_layers();
  return network;
}

/// Ulna has one type for signed bytes. To Arm NN, a TFLite tensor without exactly one zero point is QSymmS8.
void mark_symmetric_ports(arm::Network& layers, std::span<const std::byte> file) {
  if (!ulna::tflite::recognises(file)) return;
  const ulna::unstable::TfliteContents contents(file);
  const auto subgraph = contents.subgraph(0);
  const auto mark = [&](std::optional<TensorInfo>& info, std::int64_t tensor) {
    if (info->GetDataType() == DataType::QAsymmS8 && contents.tensor(0, tensor).zero_points.size() != 1)
      info->SetDataType(DataType::QSymmS8);
  };
  Layer& model = layers.front();
  auto input = model.inputs.begin();
  for (const std::int64_t tensor : subgraph.inputs) {
    if (contents.tensor(0, tensor).bytes.empty()) mark(layers[input++->source->layer].outputs[0], tensor);
  }
  for (std::size_t i = 0; i < model.outputs.size(); ++i) mark(model.outputs[i], subgraph.outputs.at(i));
}

INetworkPtr network_of(const ulna::Graph& model, const Shapes& shapes) {
  std::vector<ulna::Port> ports = model.inputs();
  for (const auto& [name, shape] : shapes) {
    const auto port = std::ranges::find(ports, name, &ulna::Port::name);
    ulna::require(port != ports.end(), "there is no input '{}'", name);
    ulna::require(may_equal(port->type.shape, arm::shape_of(shape)),
                  "input '{}' has shape {}, so it cannot be {}", name, port->type.shape,
                  arm::shape_of(shape));
    port->type.shape = arm::shape_of(shape);
  }
  for (ulna::Port& port : ports) {
    ulna::Shape fixed = port.type.shape;
    if (fixed.has_rank() && fixed.rank() > 0 && fixed[0] == ulna::any) fixed[0] = 1;
    ulna::require(fixed.is_static(), "input '{}' has the open shape {}; give its shape", port.name,
                  port.type.shape);
    port.type.shape = fixed;
  }
  arm::Network layers = arm::as_one_layer(model, ports);
  mark_symmetric_ports(layers, ulna::unstable::files_of(model)[""].bytes);
  INetworkPtr network = network_of(std::move(layers));
  UlnaAccess::list(*network).is_parsed_model = true;
  return network;
}

INetworkPtr parse_bytes(const std::vector<std::uint8_t>& content, const Shapes& shapes) {
  const ulna::SharedBytes copy = shared(content);
  INetworkPtr network =
      translated<ParseException>([&] { return network_of(ulna::load(copy.bytes), shapes); });
  UlnaAccess::list(*network).model_bytes = copy.owner;
  return network;
}

INetworkPtr deserialize(std::vector<std::uint8_t> content) {
  return translated<ParseException>(
      [&] { return network_of(arm::read_network(shared(std::move(content)))); });
}

INetworkPtr noting_bindings(INetworkPtr network, UlnaBindings& inputs, UlnaBindings& outputs) {
  inputs = bindings_of(UlnaAccess::list(*network), LayerType::Input);
  outputs = bindings_of(UlnaAccess::list(*network), LayerType::Output);
  return network;
}

std::string path_from(const char* path) {
  check_argument(path != nullptr, "the path is null");
  return path;
}

}  // namespace

INetworkPtr parse_model(const std::string& path, const Shapes& shapes) {
  return translated<ParseException>([&] {
    if (compat::normalised(path).ends_with(".armnn") && shapes.empty()) {
      const ulna::SharedBytes file = ulna::snapshot_file(path);
      if (arm::recognises(file.bytes)) return network_of(arm::read_network(file));
    }
    return network_of(ulna::load(path), shapes);
  });
}

UlnaBindings bindings_of(const UlnaNetwork& network, LayerType type) {
  UlnaBindings bindings;
  for (std::size_t i = 0; i < network.layers.size(); ++i) {
    if (network.layers[i].type != type) continue;
    const IConnectableLayer& layer = network.handle(i);
    TensorInfo info = type == LayerType::Input ? layer.GetOutputSlot(0).GetTensorInfo()
                                               : layer.GetInputSlot(0).GetTensorInfo();
    bindings.names.emplace_back(layer.GetName());
    bindings.points.emplace_back(network.layers[i].binding, std::move(info));
  }
  return bindings;
}

const BindingPointInfo& UlnaBindings::find(const std::string& name) const {
  const auto found = std::ranges::find(names, name);
  if (found == names.end())
    throw ParseException(text("there is no binding called '{}', only {}", name, names));
  return points[found - names.begin()];
}

}  // namespace armnn

namespace armnnTfLiteParser {

ITfLiteParser::ITfLiteParser(const armnn::Optional<TfLiteParserOptions>& options) {
  if (options && options.value().m_StandInLayerForUnsupported)
    armnn::warn_of_no_effect("m_StandInLayerForUnsupported",
                             "an operator that Ulna does not know is a ParseException");
}

armnn::INetworkPtr ITfLiteParser::CreateNetworkFromBinaryFile(const char* path) {
  return armnn::noting_bindings(armnn::parse_model(armnn::path_from(path), {}), inputs_, outputs_);
}

armnn::INetworkPtr ITfLiteParser::CreateNetworkFromBinary(const std::vector<std::uint8_t>& content) {
  return armnn::noting_bindings(armnn::parse_bytes(content, {}), inputs_, outputs_);
}

const ITfLiteParser& ITfLiteParser::of(std::size_t subgraph) const {
  if (subgraph >= GetSubgraphCount())
    throw armnn::ParseException(ulna::text("there is no subgraph {}", subgraph));
  return *this;
}

}  // namespace armnnTfLiteParser

namespace armnnOnnxParser {

armnn::INetworkPtr IOnnxParser::CreateNetworkFromBinaryFile(const char* path, const Shapes& shapes) {
  return armnn::noting_bindings(armnn::parse_model(armnn::path_from(path), shapes), inputs_, outputs_);
}

armnn::INetworkPtr IOnnxParser::CreateNetworkFromBinary(const std::vector<std::uint8_t>& content,
                                                        const Shapes& shapes) {
  return armnn::noting_bindings(armnn::parse_bytes(content, shapes), inputs_, outputs_);
}

armnn::INetworkPtr IOnnxParser::CreateNetworkFromString(const std::string&, const Shapes&) {
  throw armnn::ParseException(
      "Ulna does not read ONNX as text; convert it with onnx.save(onnx.load(path, format='textproto'), "
      "'model.onnx')");
}

}  // namespace armnnOnnxParser

namespace armnnDeserializer {

armnn::INetworkPtr IDeserializer::CreateNetworkFromBinary(const std::vector<std::uint8_t>& content) {
  return armnn::noting_bindings(armnn::deserialize(content), inputs_, outputs_);
}

armnn::INetworkPtr IDeserializer::CreateNetworkFromBinary(std::istream& stream) {
  return armnn::noting_bindings(armnn::deserialize({std::istreambuf_iterator<char>(stream), {}}), inputs_,
                                outputs_);
}

}  // namespace armnnDeserializer

void armnnSerializer::ISerializer::Serialize(const armnn::INetwork& network) {
  content_.clear();
  content_ = armnn::translated<armnn::InvalidArgumentException>([&] {
    const armnn::UlnaNetwork& list = armnn::UlnaAccess::list(network);
    const bool has_model =
        std::ranges::any_of(list.layers, [](const armnn::Layer& layer) { return layer.graph != nullptr; });
    ulna::arm::Network layers = has_model ? ulna::arm::spelled_out(list.layers) : list.layers;
    if (std::ranges::any_of(layers, armnn::lacks_a_type)) ulna::arm::lower(layers);
    return ulna::arm::write_network(layers);
  });
}
