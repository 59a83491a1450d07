#include <numeric>

#include "core/dtype.h"
#include "formats/armnn/armnn.h"
#include "formats/armnn/operation.h"
#include "graph/internals.h"
#include "ops/reshape.h"

namespace ulna::arm {
namespace {

const std::vector<Lowering>& lowerings() {
  static const std::vector<Lowering> all = [] {
    std::vector<Lowering> rows = arithmetic_lowerings();
    for (const auto family : {movement_lowerings, product_lowerings})
      std::ranges::copy(family(), std::back_inserter(rows));
    return rows;
  }();
  return all;
}

Ints without_ones(const Shape& shape) {
  Ints dims(shape.begin(), shape.end());
  std::erase(dims, 1);
  return dims;
}

/// `y` as its output slot declares it. Dimensions of 1 may come and go, since Arm NN mostly has no scalars.
Ref as_declared(Ref y, const std::optional<TensorInfo>& info, bool copies_bytes) {
  const TensorType type = info ? type_of(*info) : ops::with_shape(y, Shape::unranked());
  const ops::Encoding encoding = ops::Encoding::of(type);
  if (copies_bytes) {
    require(y.dtype() == type.dtype, "it gives {}, but its output is declared as {}", y.type(), type);
    y = ops::reinterpret(y, encoding);
  }
  y = ops::recode(y, encoding);
  if (!type.shape.has_rank()) return y.shape() == Shape() ? ops::reshape(y, {1}) : y;
  const bool differs_by_ones =
      type.shape.is_static() && y.shape().is_static() && without_ones(type.shape) == without_ones(y.shape());
  require(differs_by_ones || may_equal(type.shape, y.shape()),
          "it gives shape {}, but its output is declared as {}", y.shape(), type.shape);
  return type.shape.is_static() ? ops::reshape_to(y, type.shape) : y;
}

/// Ulna has one type for QAsymmS8 and QSymmS8, so a result that is stored as its input is takes that one's.
TensorInfo inferred_info(Ref y, const Operation& op) {
  TensorInfo info = info_of(y.type());
  if (!op.infos.empty() && op.infos[0] != nullptr &&
      ops::Encoding::of(op.input().type()) == ops::Encoding::of(y.type()))
    info.SetDataType(op.infos[0]->GetDataType());
  return info;
}

class Lowerer {
 public:
  explicit Lowerer(Network& network) : network_(network), values_(network.size()) {}

  ir::Graph lower() && {
    const std::vector<std::size_t> order = producers_first(network_);
    for (std::size_t i = 0; i < network_.size(); ++i) {
      const Layer& layer = network_[i];
      if (layer.type != LayerType::Input) continue;
      require(layer.outputs[0].has_value(), "input {} has no TensorInfo", layer.label(i));
      values_[i] = {graph_.input(layer.label(i), type_of(*layer.outputs[0]))};
    }
    for (const std::size_t position : order) {
      const Layer& layer = network_[position];
      if (layer.type == LayerType::Input || layer.type == LayerType::Output) continue;
      const ir::Origin origin{layer.label(position), GetLayerTypeAsCString(layer.type)};
      graph_.begin_source_node(origin.name, origin.type);
      try {
        lower_layer(position);
      } catch (const Error& error) {
        const std::string place = text("node {}", origin);
        if (std::string_view(error.what()).starts_with("node ")) throw;
        throw in_context(place, error);
      }
    }
    for (std::size_t i = 0; i < network_.size(); ++i) {
      if (network_[i].type == LayerType::Output)
        graph_.output(network_[i].label(i), operand(network_[i].inputs[0]));
    }
    require(!graph_.outputs().empty(), "the network has no outputs");
    for (const auto& [name, value] : next_state_) graph_.output(name, value);
    return std::move(graph_);
  }

 private:
  Ref operand(const InputSlot& input) {
    const Ref x = values_[input.source->layer][input.source->slot];
    if (!input.seen_as) return x;
    const TensorType type = type_of(*input.seen_as);
    if (x.is_constant()) return graph_.constant(x.constant().view_as(type));
    return ops::reinterpret(ops::reshape_to(x, type.shape), ops::Encoding::of(type));
  }

  /// Its state stays hidden, as that of the whole graph.
  Refs inline_model(const ir::Graph& model, Refs inputs) {
    for (const Tensor& first : model.state) {
      const ir::Value& variable = model.value(model.inputs()[inputs.size()]);
      inputs.push_back(graph_.input(variable.name, variable.type));
      graph_.state.push_back(first);
    }
    Refs outputs = graph_.add_graph(model, inputs);
    const std::size_t visible = outputs.size() - model.state.size();
    for (std::size_t i = visible; i < outputs.size(); ++i)
      next_state_.emplace_back(model.outputs()[i].name, outputs[i]);
    outputs.resize(visible);
    return outputs;
  }

  void lower_layer(std::size_t position) {
    Layer& layer = network_[position];
    Operation op{layer, graph_, {}, {}};
    for (const InputSlot& input : layer.inputs) {
      op.inputs.push_back(operand(input));
      op.infos.push_back(info_at(network_, input));
    }
    if (layer.graph) {
      values_[position] = inline_model(*layer.graph, op.inputs);
      return;
    }
    const auto row = std::ranges::find(lowerings(), layer.type, &Lowering::type);
    require_supported(row != lowerings().end(), "no backend runs such a layer");
    const Refs results = row->lower(op);
    require(results.size() == layer.outputs.size(), "it cannot have {} outputs", layer.outputs.size());
    for (std::size_t slot = 0; slot < results.size(); ++slot) {
      std::optional<TensorInfo>& info = layer.outputs[slot];
      const Ref y = values_[position].emplace_back(as_declared(results[slot], info, row->copies_bytes));
      if (graph_.value(y.id()).name.empty()) graph_.set_name(y, text("{}:{}", layer.label(position), slot));
      if (!info) info = inferred_info(y, op);
      if (!shape_of(info->GetShape()).is_static()) info->SetShape(tensor_shape_of(y.shape()));
    }
  }

  Network& network_;
  ir::Graph graph_;
  std::vector<Refs> values_;
  std::vector<std::pair<std::string, Ref>> next_state_;
};

}  // namespace

Ref move_axis(Ref x, std::int64_t from, std::int64_t to) {
  Ints order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  const int moved = resolve_axis(from, x.rank());
  order.erase(order.begin() + moved);
  order.insert(order.begin() + resolve_axis(to, x.rank()), moved);
  return ops::transpose(x, order);
}

Refs channels_last(Ref x, DataLayout layout, FunctionRef<Ref(Ref)> function) {
  return {is_channels_first(layout) ? move_axis(function(move_axis(x, 1, -1)), -1, 1) : function(x)};
}

ir::Graph lower(Network& network) { return Lowerer(network).lower(); }

Graph model_of(Network& network) { return Internals::wrap(lower(network)); }

std::vector<std::string> operator_names() {
  std::vector<std::string> names;
  for (const Lowering& row : lowerings()) names.emplace_back(GetLayerTypeAsCString(row.type));
  return names;
}

}  // namespace ulna::arm
