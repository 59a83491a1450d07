#include "ulna/unstable/convert.h"

#include "formats/armnn/armnn.h"
#include "formats/tosa/tosa.h"
#include "graph/internals.h"
#include "passes/passes.h"

namespace ulna {
namespace {

struct Writer {
  /// In lower case.
  std::string_view ending;
  /// Is given what a backend would be: an optimized graph, expanded and folded for the inputs' shapes. It may
  /// still have dead nodes, state, control flow, and shapes that depend on data.
  std::string (*write)(const ir::Graph& graph);
};

const Writer& writer_for(std::string_view ending) {
  static const std::vector<Writer> writers = {
      {".armnn", arm::write},
      {".tosa", tosa::write},
  };
  std::string lowered(ending);
  for (char& letter : lowered) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  const auto found = std::ranges::find(writers, lowered, &Writer::ending);
  require_argument(found != writers.end(), "the ending '{}' names no format that Ulna writes ({})", ending,
                   join(writers | std::views::transform(&Writer::ending)));
  return *found;
}

ir::Types settled_types(const ir::Graph& graph, const std::map<std::string, Shape>& shapes) {
  const std::vector<Port> ports = visible_inputs(graph);
  for (const auto& [name, shape] : shapes) {
    require_argument(std::ranges::count(ports, name, &Port::name) > 0,
                     "there is no input '{}'; the model takes {}", name,
                     join(ports | std::views::transform(&Port::name)));
  }
  ir::Types types;
  for (const Port& port : ports) {
    TensorType& type = types.emplace_back(port.type);
    if (const auto given = shapes.find(port.name); given != shapes.end()) {
      require_argument(may_equal(given->second, type.shape), "input '{}' has shape {}, so it cannot be {}",
                       port.name, type.shape, given->second);
      type.shape = given->second;
    }
    require_argument(type.shape.is_static(), "input '{}' has the open shape {}; settle it, as --shape does",
                     port.name, type.shape);
  }
  for (const Tensor& state : graph.state) types.push_back(state.type());
  return types;
}

}  // namespace

std::string unstable::convert(const Graph& graph, std::string_view ending,
                              const std::map<std::string, Shape>& shapes) {
  const Writer& writer = writer_for(ending);
  const ir::Graph& model = Internals::graph(graph);
  try {
    return writer.write(passes::specialise(passes::optimize(model), settled_types(model, shapes), {}));
  } catch (const Error& error) {
    if (model.source.empty()) throw;
    throw in_context(model.source, error);
  }
}

}  // namespace ulna
