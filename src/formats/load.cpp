#include "ulna/load.h"

#include "formats/armnn/armnn.h"
#include "formats/formats.h"
#include "formats/onnx/onnx.h"
#include "formats/tflite/tflite.h"
#include "graph/internals.h"
#include "ulna/unstable/report.h"

namespace ulna {
namespace {

const std::vector<formats::Format>& known_formats() {
  static const std::vector<formats::Format> known = {
      {"TFLite", tflite::recognises, tflite::read, tflite::operator_names},
      {"Arm NN", arm::recognises, arm::read, arm::operator_names},
      {"ONNX", onnx::recognises, onnx::read, onnx::operator_names},
  };
  return known;
}

/// Names the things that people most often have in place of a model.
std::string describe_unknown(std::span<const std::byte> bytes) {
  std::string_view start(reinterpret_cast<const char*>(bytes.data()),
                         std::min<std::size_t>(bytes.size(), 256));
  if (start.empty()) return "the file is empty";
  if (start.starts_with("version https://git-lfs"))
    return "this is a Git LFS pointer, not the model; run 'git lfs pull'";
  if (start.starts_with("PK\x03\x04"))
    return "this is a zip archive, such as a PyTorch or Keras checkpoint; unpack or export the model";
  // White space, and the bytes of a byte-order mark.
  start.remove_prefix(std::min(start.find_first_not_of(" \t\r\n\xef\xbb\xbf"), start.size()));
  if (start.starts_with('<')) return "this is a web page, not a model; download the raw file";
  return text("this is not a model in a format that Ulna reads ({}), or it is truncated",
              join(known_formats() | std::views::transform(&formats::Format::name)));
}

ir::Graph read_model(const formats::Source& source) {
  for (const formats::Format& format : known_formats()) {
    if (format.recognises(source.file.bytes)) return format.read(source);
  }
  throw Error(ErrorKind::invalid_model, describe_unknown(source.file.bytes));
}

}  // namespace

Graph load(const std::filesystem::path& path, const LoadOptions& options) {
  const SharedBytes file = map_file(path);
  try {
    ir::Graph graph = read_model({file, std::filesystem::absolute(path).parent_path(), options});
    graph.source = path.string();
    return Internals::wrap(std::move(graph));
  } catch (const Error& error) {
    throw in_context(path.string(), error);
  }
}

Graph load(std::span<const std::byte> bytes, const LoadOptions& options) {
  return Internals::wrap(read_model({{bytes, nullptr}, {}, options}));
}

std::map<std::string, std::vector<std::string>> unstable::readable_operators() {
  std::map<std::string, std::vector<std::string>> operators;
  for (const formats::Format& format : known_formats())
    operators.emplace(format.name, format.operator_names());
  return operators;
}

}  // namespace ulna
