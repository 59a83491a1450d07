#include "ulna/load.h"

#include "formats/armnn/armnn.h"
#include "formats/formats.h"
#include "formats/onnx/header.h"
#include "formats/onnx/messages.h"
#include "formats/onnx/onnx.h"
#include "formats/tflite/tflite.h"
#include "graph/internals.h"
#include "ulna/unstable/files.h"
#include "ulna/unstable/foreign.h"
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

const formats::Format& format_of(std::span<const std::byte> head) {
  require(!head.empty(), "the file is empty");
  for (const formats::Format& format : known_formats()) {
    if (format.recognises(head)) return format;
  }
  fail(ErrorKind::invalid_model, "this is not a model in a format that Ulna reads ({}), or it is truncated",
       join(known_formats() | std::views::transform(&formats::Format::name)));
}

/// Runs `read`. If that finds `bytes` invalid because they are in a format that Ulna does not read, it names
/// the format.
decltype(auto) naming_foreign_formats(std::span<const std::byte> bytes, const auto& read) {
  try {
    return read();
  } catch (const Error& error) {
    // ONNX and Arm NN files have no signature, so their readers may have been given another format.
    const auto foreign = unstable::describe_foreign(
        {reinterpret_cast<const char*>(bytes.data()), bytes.size()}, unstable::FileRole::model);
    if (error.kind() != ErrorKind::invalid_model || tflite::recognises(bytes) || !foreign) throw;
    throw Error(ErrorKind::invalid_model, *foreign);
  }
}

void check_input_shapes(const ir::Graph& graph, const std::vector<Shape>& shapes) {
  const std::vector<Port> inputs = visible_inputs(graph);
  require_argument(inputs.size() == shapes.size(), "the model has {} inputs, but input_shapes has {}",
                   inputs.size(), shapes.size());
  for (std::size_t i = 0; i < inputs.size(); ++i)
    require_supported(inputs[i].type.shape == shapes[i], "input '{}' keeps the file's shape", inputs[i].name);
}

ir::Graph read_model(const formats::Source& source) {
  const std::span<const std::byte> bytes = source.file.bytes;
  if (!source.options.overridden.empty()) {
    const std::vector<std::string> allowed = unstable::overridable_inputs(bytes);
    for (const std::string& name : source.options.overridden)
      require_argument(std::ranges::count(allowed, name) > 0,
                       "the model has no input '{}' whose initializer may be overridden", name);
  }
  ir::Graph graph = naming_foreign_formats(bytes, [&] { return format_of(bytes).read(source); });
  if (!source.options.input_shapes.empty()) check_input_shapes(graph, source.options.input_shapes);
  graph.files[""] = source.file;
  return graph;
}

/// Runs `read`, and names the file in any error that it throws.
decltype(auto) reading(const std::filesystem::path& path, const auto& read) {
  try {
    return read();
  } catch (const Error& error) {
    throw in_context(path.string(), error);
  }
}

}  // namespace

Graph load(const std::filesystem::path& path, const LoadOptions& options) {
  // What is not a model is refused before it is copied, however large it is.
  constexpr std::size_t head_size = 1 << 16;
  const std::vector<std::byte> head = read_head(path, head_size);
  reading(path, [&] { naming_foreign_formats(head, [&] { format_of(head); }); });
  const formats::Source source{snapshot_file(path), std::filesystem::absolute(path), options};
  ir::Graph graph = reading(path, [&] { return read_model(source); });
  graph.source = path.string();
  return Internals::wrap(std::move(graph));
}

Graph load(std::span<const std::byte> bytes, const LoadOptions& options) {
  return Internals::wrap(read_model({{bytes, nullptr}, {}, options}));
}

unstable::ModelFiles unstable::files_of(const Graph& graph) { return Internals::graph(graph).files; }

Graph unstable::load_files(const ModelFiles& files, const LoadOptions& options) {
  return Internals::wrap(read_model({files.at(""), {}, options, files}));
}

std::optional<unstable::OnnxHeader> unstable::read_onnx_header(std::span<const std::byte> model) {
  if (format_of(model).read != onnx::read) return std::nullopt;
  return onnx::read_header(model);
}

std::vector<std::string> unstable::overridable_inputs(std::span<const std::byte> model) {
  if (format_of(model).read != onnx::read) return {};
  return onnx::parse_model({reinterpret_cast<const char*>(model.data()), model.size()}).overridable_inputs();
}

std::map<std::string, std::vector<std::string>> unstable::readable_operators() {
  std::map<std::string, std::vector<std::string>> operators;
  for (const formats::Format& format : known_formats())
    operators.emplace(format.name, format.operator_names());
  return operators;
}

}  // namespace ulna
