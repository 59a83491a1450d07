#include "formats/tflite/converters.h"

namespace ulna::tflite {

Convert find_converter(Builtin code, std::string_view name) {
  static const auto table = [] {
    std::map<std::pair<Builtin, std::string_view>, Convert> rows;
    for (const auto family :
         {convolution_converters, elementwise_converters, reduction_converters, shaping_converters,
          indexing_converters, recurrent_converters, signal_converters, detection_converters,
          control_flow_converters, stablehlo_converters}) {
      for (const Converter& row : family()) rows.emplace(std::pair(row.code, row.custom_name), row.convert);
    }
    return rows;
  }();
  const auto row = table.find({code, code == Builtin::CUSTOM ? name : ""});
  return row != table.end() ? row->second : nullptr;
}

}  // namespace ulna::tflite
