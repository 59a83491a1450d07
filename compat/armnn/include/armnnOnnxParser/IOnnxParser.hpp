#pragma once

#include <map>

#include "armnn/UlnaBindings.hpp"
#include "armnnOnnxParser/Version.hpp"

namespace armnnOnnxParser {

class IOnnxParser;
using IOnnxParserPtr = std::unique_ptr<IOnnxParser, void (*)(IOnnxParser*)>;
using BindingPointInfo = armnn::BindingPointInfo;

/// Reads any model that Ulna runs. Bindings count from 0, and an open batch that `shapes` leaves becomes 1.
class IOnnxParser {
 public:
  using Shapes = std::map<std::string, armnn::TensorShape>;

  static IOnnxParser* CreateRaw() { return new IOnnxParser(); }
  static IOnnxParserPtr Create() { return {CreateRaw(), Destroy}; }
  static void Destroy(IOnnxParser* object) { delete object; }

  static std::string GetVersion() { return ONNX_PARSER_VERSION; }

  armnn::INetworkPtr CreateNetworkFromBinaryFile(const char* path, const Shapes& shapes = {});
  armnn::INetworkPtr CreateNetworkFromBinary(const std::vector<std::uint8_t>& content,
                                             const Shapes& shapes = {});
  /// Both refuse Protobuf's text format, and say how to convert it.
  armnn::INetworkPtr CreateNetworkFromTextFile(const char* path, const Shapes& shapes = {}) {
    return CreateNetworkFromString(path, shapes);
  }
  armnn::INetworkPtr CreateNetworkFromString(const std::string& text, const Shapes& shapes = {});

  BindingPointInfo GetNetworkInputBindingInfo(const std::string& name) const { return inputs_.find(name); }
  BindingPointInfo GetNetworkOutputBindingInfo(const std::string& name) const { return outputs_.find(name); }

 private:
  armnn::UlnaBindings inputs_;
  armnn::UlnaBindings outputs_;
};

}  // namespace armnnOnnxParser
