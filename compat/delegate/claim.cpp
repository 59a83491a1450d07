// A node is claimed only once Ulna has compiled it, among the very nodes with which it will run.
#include "claim.h"

#include <algorithm>
#include <set>

#include "ulna/error.h"
#include "ulna/session.h"

namespace ulna::delegate {
namespace {

using litert::elements;

/// The sets into which LiteRT would divide the nodes.
std::vector<Indices> partitions_of(litert::Context& context, const Indices& nodes) {
  const litert::Partition* partitions = nullptr;
  int count = 0;
  if (!nodes.empty() &&
      context.preview_partitions(&context, IndexList(nodes).get(), &partitions, &count) != litert::Status::ok)
    throw Error(ErrorKind::invalid_model, "LiteRT cannot partition the model");
  std::vector<Indices> sets;
  for (const litert::Partition& partition : std::span(partitions, count))
    sets.emplace_back(elements(partition.nodes).begin(), elements(partition.nodes).end());
  return sets;
}

/// Why the nodes cannot run; empty if they can.
std::string try_compiling(Offer& offer, std::span<const int> nodes) {
  try {
    const Part part = offer.part_of({nodes.begin(), nodes.end()});
    std::vector<Shape> shapes;
    for (const int input : part.inputs) {
      const litert::Tensor& tensor = offer.context().tensors[input];
      shapes.push_back(shape_of(elements(tensor.open_dims).empty() ? tensor.dims : tensor.open_dims));
    }
    // Whatever another backend declines comes to this one, which packs no weights.
    const Session trial(offer.load(part, shapes), {.backends = {"reference"}});
    return {};
  } catch (const Error& error) {
    return error.what();
  }
}

/// Refuses the first of the nodes that cannot run. False if they all can.
bool refuse_first_failure(Offer& offer, std::span<const int> nodes) {
  std::string reason = try_compiling(offer, nodes);
  if (reason.empty()) return false;
  std::size_t good = 0;
  for (std::size_t bad = nodes.size(); bad - good > 1;) {
    const std::size_t middle = (good + bad) / 2;
    const std::string failure = try_compiling(offer, nodes.first(middle));
    (failure.empty() ? good : bad) = middle;
    if (!failure.empty()) reason = failure;
  }
  offer.refuse(nodes[good], reason);
  return true;
}

}  // namespace

Indices choose_nodes(Offer& offer) {
  std::set<Indices> proven;
  while (true) {
    Indices nodes = offer.nodes();
    std::vector<Indices> partitions = partitions_of(offer.context(), nodes);
    if (partitions.size() > 1) {
      // The first partition would unpack all the others' weights in every run. Each unpacks its own instead.
      std::erase_if(nodes, [&](int node) { return offer.unpacks_weights(node); });
      partitions = partitions_of(offer.context(), nodes);
    }
    const auto fails = [&](const Indices& partition) {
      if (proven.contains(partition)) return false;
      if (refuse_first_failure(offer, partition)) return true;
      proven.insert(partition);
      return false;
    };
    if (std::ranges::none_of(partitions, fails)) return nodes;
  }
}

}  // namespace ulna::delegate
