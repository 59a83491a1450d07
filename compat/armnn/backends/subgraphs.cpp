#include "subgraphs.h"

#include <numeric>

namespace armnn {
namespace {

template <typename Visit>
void for_each_input(IConnectableLayer& layer, Visit visit) {
  for (unsigned slot = 0; slot < layer.GetNumInputSlots(); ++slot) visit(layer.GetInputSlot(slot));
}

template <typename Visit>
void for_each_output(IConnectableLayer& layer, Visit visit) {
  for (unsigned slot = 0; slot < layer.GetNumOutputSlots(); ++slot) visit(layer.GetOutputSlot(slot));
}

using Members = std::set<const IConnectableLayer*>;

bool is_read_outside(const IOutputSlot& output, const Members& members) {
  for (unsigned i = 0; i < output.GetNumConnections(); ++i) {
    if (!members.contains(&output.GetConnection(i)->GetOwningIConnectableLayer())) return true;
  }
  return false;
}

void require_own_slots(const SubgraphView& view) {
  const Members members(view.begin(), view.end());
  const auto is_own = [&](const auto* slot) { return members.contains(&slot->GetOwningIConnectableLayer()); };
  check_argument(std::ranges::all_of(view.GetIInputSlots(), is_own) &&
                     std::ranges::all_of(view.GetIOutputSlots(), is_own),
                 "a view has a slot of a layer that is not in it");
}

/// Hands the consumers of each of the pattern's outputs to one of `sources`, and cuts the pattern off.
void take_over(const SubgraphView& pattern, const SubgraphView::IOutputSlots& sources) {
  for (IConnectableLayer* layer : pattern) {
    for_each_input(*layer, [](IInputSlot& input) {
      if (IOutputSlot* source = input.GetConnection()) source->Disconnect(input);
    });
  }
  for (unsigned i = 0; i < pattern.GetNumOutputSlots(); ++i) {
    IOutputSlot& old = *pattern.GetIOutputSlot(i);
    while (old.GetNumConnections() > 0) reconnect(*old.GetConnection(0), *sources[i]);
  }
}

}  // namespace

IConnectableLayer& producer_of(IInputSlot& input) {
  check_argument(input.GetConnection() != nullptr, "input slot {} of layer '{}' is not connected",
                 input.GetSlotIndex(), input.GetOwningIConnectableLayer().GetName());
  return input.GetConnection()->GetOwningIConnectableLayer();
}

void reconnect(IInputSlot& input, IOutputSlot& source) {
  if (IOutputSlot* old = input.GetConnection()) old->Disconnect(input);
  source.Connect(input);
}

std::vector<Layers> groups_on(const UlnaNetwork& network, const BackendId& backend) {
  const ulna::arm::Network& layers = network.layers;
  const auto backend_of = [&](std::size_t position) { return network.handle(position).GetBackendId(); };
  const auto is_computed = [&](std::size_t position) {
    return layers[position].type != LayerType::Input && layers[position].type != LayerType::Constant;
  };
  std::vector<std::size_t> leaders(layers.size());
  std::iota(leaders.begin(), leaders.end(), 0);
  const auto leader_of = [&](std::size_t position) {
    while (leaders[position] != position) position = leaders[position] = leaders[leaders[position]];
    return position;
  };

  // A layer's stage is the most changes of backend on any path to it. So every edge between groups leads to a
  // later stage, and the groups form no cycle.
  std::vector<int> stages(layers.size());
  const std::vector<std::size_t> order = ulna::arm::producers_first(layers);
  for (const std::size_t position : order) {
    std::vector<std::size_t> producers;
    for (const ulna::arm::InputSlot& input : layers[position].inputs) {
      if (is_computed(input.source->layer)) producers.push_back(input.source->layer);
    }
    for (const std::size_t producer : producers) {
      const int change = backend_of(producer) == backend_of(position) ? 0 : 1;
      stages[position] = std::max(stages[position], stages[producer] + change);
    }
    for (const std::size_t producer : producers) {
      if (stages[producer] == stages[position]) leaders[leader_of(position)] = leader_of(producer);
    }
  }

  std::vector<Layers> groups;
  std::map<std::size_t, std::size_t> numbers;
  for (const std::size_t position : order) {
    if (!is_computed(position) || backend_of(position) != backend) continue;
    const auto [entry, is_new] = numbers.try_emplace(leader_of(position), groups.size());
    (is_new ? groups.emplace_back() : groups[entry->second]).push_back(&network.handle(position));
  }
  return groups;
}

SubgraphView view_of(Layers layers) {
  const Members members(layers.begin(), layers.end());
  SubgraphView::IInputSlots inputs;
  SubgraphView::IOutputSlots outputs;
  for (IConnectableLayer* layer : layers) {
    for_each_input(*layer, [&](IInputSlot& input) {
      if (!members.contains(&producer_of(input))) inputs.push_back(&input);
    });
    for_each_output(*layer, [&](IOutputSlot& output) {
      if (is_read_outside(output, members)) outputs.push_back(&output);
    });
  }
  return {std::move(layers), std::move(inputs), std::move(outputs)};
}

void check_substitution(const SubgraphView& pattern, const SubgraphView* replacement) {
  check_argument(pattern.begin() != pattern.end(), "there are no layers to replace");
  require_own_slots(pattern);
  const Members members(pattern.begin(), pattern.end());
  const std::set<const IOutputSlot*> outputs(pattern.GetIOutputSlots().begin(),
                                             pattern.GetIOutputSlots().end());
  for (IConnectableLayer* layer : pattern) {
    for_each_output(*layer, [&](const IOutputSlot& output) {
      check_argument(layer->GetType() == LayerType::Constant || outputs.contains(&output) ||
                         !is_read_outside(output, members),
                     "an output of layer '{}' is needed, but is not replaced", layer->GetName());
    });
  }
  for (IInputSlot* input : pattern.GetIInputSlots()) {
    const IConnectableLayer& producer = producer_of(*input);
    check_argument(producer.GetType() == LayerType::Constant || !members.contains(&producer),
                   "layer '{}' is replaced, but also feeds its replacement", producer.GetName());
  }

  if (replacement != nullptr) require_own_slots(*replacement);
  const unsigned results =
      replacement != nullptr ? replacement->GetNumOutputSlots() : pattern.GetNumInputSlots();
  const unsigned inputs = replacement != nullptr ? replacement->GetNumInputSlots() : results;
  check_argument(inputs == pattern.GetNumInputSlots() && results == pattern.GetNumOutputSlots(),
                 "{} inputs and {} outputs cannot replace {} and {}", inputs, results,
                 pattern.GetNumInputSlots(), pattern.GetNumOutputSlots());
  for (unsigned i = 0; i < results; ++i) {
    const IOutputSlot& result =
        replacement != nullptr ? *replacement->GetIOutputSlot(i) : *pattern.GetIInputSlot(i)->GetConnection();
    const TensorInfo& wanted = pattern.GetIOutputSlot(i)->GetTensorInfo();
    check_argument(
        !result.IsTensorInfoSet() || (result.GetTensorInfo().GetDataType() == wanted.GetDataType() &&
                                      result.GetTensorInfo().GetNumElements() == wanted.GetNumElements()),
        "output {} of a replacement has another type or size", i);
  }
}

SubgraphView copy_into(UlnaNetwork& network, const SubgraphView& view) {
  std::map<const IConnectableLayer*, IConnectableLayer*> copies;
  Layers layers;
  const auto copy_of = [&](const IConnectableLayer& layer) -> IConnectableLayer& {
    if (!copies.contains(&layer)) layers.push_back(copies[&layer] = &network.add_copy(layer));
    return *copies[&layer];
  };
  const auto input_copy = [&](const IInputSlot* input) {
    return &copy_of(input->GetOwningIConnectableLayer()).GetInputSlot(input->GetSlotIndex());
  };
  const auto output_copy = [&](const IOutputSlot* output) {
    return &copy_of(output->GetOwningIConnectableLayer()).GetOutputSlot(output->CalculateIndexOnOwner());
  };
  const std::set<const IInputSlot*> edge(view.GetIInputSlots().begin(), view.GetIInputSlots().end());
  for (IConnectableLayer* layer : view) {
    copy_of(*layer);
    for_each_input(*layer, [&](IInputSlot& input) {
      if (edge.contains(&input)) return;
      // Add calls that take weights make Constant layers, which a backend cannot know to list.
      const IConnectableLayer& producer = producer_of(input);
      check_argument(copies.contains(&producer) || producer.GetType() == LayerType::Constant,
                     "layer '{}' is fed from outside its view", layer->GetName());
      output_copy(input.GetConnection())->Connect(*input_copy(&input));
    });
  }
  SubgraphView::IInputSlots inputs;
  SubgraphView::IOutputSlots outputs;
  std::ranges::transform(view.GetIInputSlots(), std::back_inserter(inputs), input_copy);
  std::ranges::transform(view.GetIOutputSlots(), std::back_inserter(outputs), output_copy);
  return {std::move(layers), std::move(inputs), std::move(outputs)};
}

SubgraphView substitute(const SubgraphView& pattern, const SubgraphView& replacement) {
  check_substitution(pattern, &replacement);
  SubgraphView copy = copy_into(UlnaAccess::list(**pattern.begin()), replacement);
  for (unsigned i = 0; i < copy.GetNumInputSlots(); ++i) {
    IInputSlot& old = *pattern.GetIInputSlot(i);
    IInputSlot& input = *copy.GetIInputSlot(i);
    old.GetConnection()->Connect(input);
    if (old.IsTensorInfoOverridden() && !input.IsTensorInfoOverridden())
      input.SetTensorInfo(old.GetTensorInfo());
  }
  // The consumers must go on seeing what they did.
  for (unsigned i = 0; i < copy.GetNumOutputSlots(); ++i)
    copy.GetIOutputSlot(i)->SetTensorInfo(pattern.GetIOutputSlot(i)->GetTensorInfo());
  take_over(pattern, copy.GetIOutputSlots());
  return copy;
}

void bypass(const SubgraphView& pattern) {
  check_substitution(pattern, nullptr);
  SubgraphView::IOutputSlots sources;
  for (unsigned i = 0; i < pattern.GetNumOutputSlots(); ++i) {
    sources.push_back(pattern.GetIInputSlot(i)->GetConnection());
    IOutputSlot& old = *pattern.GetIOutputSlot(i);
    for (unsigned reader = 0; reader < old.GetNumConnections(); ++reader)
      old.GetConnection(reader)->SetTensorInfo(TensorInfo(old.GetConnection(reader)->GetTensorInfo()));
  }
  take_over(pattern, sources);
}

}  // namespace armnn
