// The field numbers are those of onnx.proto.
#include "formats/onnx/header.h"

#include "formats/onnx/fields.h"

namespace ulna::onnx {
namespace {

std::vector<unstable::DeclaredDimension> declared_shape(std::string_view value) {
  const std::string_view tensor_type = field_of(field_of(value, 2), 1);
  std::vector<unstable::DeclaredDimension> shape;
  for (Fields field(field_of(tensor_type, 2)); field.next();) {
    if (field.number() != 1) continue;
    const std::string_view dimension = field.bytes();
    shape.push_back({integer_of(dimension, 1, any), std::string(field_of(dimension, 2)),
                     std::string(field_of(dimension, 3))});
  }
  return shape;
}

void read_graph(std::string_view graph, unstable::OnnxHeader& header) {
  for (Fields field(graph); field.next();) {
    switch (field.number()) {
      case 2: header.graph_name = field.bytes(); break;
      case 10: header.graph_description = field.bytes(); break;
      case 11:
      case 12: {
        const std::string_view port = field.bytes();
        header.shapes[std::string(field_of(port, 1))] = declared_shape(port);
        break;
      }
      default: break;
    }
  }
}

}  // namespace

unstable::OnnxHeader read_header(std::span<const std::byte> model) try {
  unstable::OnnxHeader header;
  for (Fields field({reinterpret_cast<const char*>(model.data()), model.size()}); field.next();) {
    switch (field.number()) {
      case 2: header.producer_name = field.bytes(); break;
      case 4: header.domain = field.bytes(); break;
      case 5: header.version = field.integer(); break;
      case 6: header.description = field.bytes(); break;
      case 7: read_graph(field.bytes(), header); break;
      case 14: {
        const std::string_view entry = field.bytes();
        header.metadata[std::string(field_of(entry, 1))] = field_of(entry, 2);
        break;
      }
      default: break;
    }
  }
  return header;
} catch (const protozero::exception& error) {
  fail_as_damaged(error);
}

}  // namespace ulna::onnx
