#pragma once

#include "armnn/UlnaBindings.hpp"
#include "armnnTfLiteParser/Version.hpp"

namespace armnnTfLiteParser {

class ITfLiteParser;
using ITfLiteParserPtr = std::unique_ptr<ITfLiteParser, void (*)(ITfLiteParser*)>;
using BindingPointInfo = armnn::BindingPointInfo;

/// Reads the main subgraph of any model that Ulna runs. Bindings count from 0, and an open batch becomes 1.
class ITfLiteParser {
 public:
  /// Shapes are always inferred, and dimensions of 1 always allowed.
  struct TfLiteParserOptions {
    bool m_AllowExpandedDims = false;
    bool m_StandInLayerForUnsupported = false;
    bool m_InferAndValidate = false;
  };

  static ITfLiteParser* CreateRaw(
      const armnn::Optional<TfLiteParserOptions>& options = armnn::EmptyOptional()) {
    return new ITfLiteParser(options);
  }
  static ITfLiteParserPtr Create(
      const armnn::Optional<TfLiteParserOptions>& options = armnn::EmptyOptional()) {
    return {CreateRaw(options), Destroy};
  }
  static void Destroy(ITfLiteParser* object) { delete object; }

  static std::string GetVersion() { return TFLITE_PARSER_VERSION; }

  armnn::INetworkPtr CreateNetworkFromBinaryFile(const char* path);
  armnn::INetworkPtr CreateNetworkFromBinary(const std::vector<std::uint8_t>& content);

  std::size_t GetSubgraphCount() const { return outputs_.names.empty() ? 0 : 1; }
  BindingPointInfo GetNetworkInputBindingInfo(std::size_t subgraph, const std::string& name) const {
    return of(subgraph).inputs_.find(name);
  }
  BindingPointInfo GetNetworkOutputBindingInfo(std::size_t subgraph, const std::string& name) const {
    return of(subgraph).outputs_.find(name);
  }
  std::vector<std::string> GetSubgraphInputTensorNames(std::size_t subgraph) const {
    return of(subgraph).inputs_.names;
  }
  std::vector<std::string> GetSubgraphOutputTensorNames(std::size_t subgraph) const {
    return of(subgraph).outputs_.names;
  }

 private:
  explicit ITfLiteParser(const armnn::Optional<TfLiteParserOptions>& options);
  /// Throws unless it is the one subgraph.
  const ITfLiteParser& of(std::size_t subgraph) const;

  armnn::UlnaBindings inputs_;
  armnn::UlnaBindings outputs_;
};

}  // namespace armnnTfLiteParser
