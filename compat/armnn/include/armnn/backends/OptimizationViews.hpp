#pragma once

#include "armnn/backends/SubgraphView.hpp"

namespace armnn {

/// What a backend makes of the subgraph that it is offered. Layers that it does not mention stay as they are.
class OptimizationViews {
 public:
  /// Their slots correspond in order.
  struct SubstitutionPair {
    SubgraphView m_SubstitutableSubgraph;
    SubgraphView m_ReplacementSubgraph;
  };
  using Subgraphs = std::vector<SubgraphView>;
  using Substitutions = std::vector<SubstitutionPair>;

  OptimizationViews(const NetworkOptions& = {}) {}

  void AddSubstitution(SubstitutionPair substitution) { substitutions_.push_back(std::move(substitution)); }
  /// Its layers go to the next backend.
  void AddFailedSubgraph(SubgraphView subgraph) { failed_.push_back(std::move(subgraph)); }
  void AddUntouchedSubgraph(SubgraphView subgraph) { untouched_.push_back(std::move(subgraph)); }
  /// Its consumers read its inputs instead.
  void AddDeletedSubgraph(SubgraphView subgraph) { deleted_.push_back(std::move(subgraph)); }

  const Substitutions& GetSubstitutions() const { return substitutions_; }
  const Subgraphs& GetFailedSubgraphs() const { return failed_; }
  const Subgraphs& GetUntouchedSubgraphs() const { return untouched_; }
  const Subgraphs& GetDeletedSubgraphs() const { return deleted_; }
  Substitutions& GetSubstitutions() { return substitutions_; }
  Subgraphs& GetFailedSubgraphs() { return failed_; }
  Subgraphs& GetUntouchedSubgraphs() { return untouched_; }

  /// Whether each layer of `original` is mentioned once, and no other.
  bool Validate(const SubgraphView& original) const {
    std::multiset<const IConnectableLayer*> mentioned;
    for (const Subgraphs* list : {&failed_, &untouched_, &deleted_}) {
      for (const SubgraphView& view : *list) mentioned.insert(view.begin(), view.end());
    }
    for (const SubstitutionPair& pair : substitutions_)
      mentioned.insert(pair.m_SubstitutableSubgraph.begin(), pair.m_SubstitutableSubgraph.end());
    return mentioned == std::multiset<const IConnectableLayer*>(original.begin(), original.end());
  }

  /// Where the layers of replacements are made.
  INetwork* GetINetwork() {
    if (network_ == nullptr) network_ = ulna_host().make_network();
    return network_.get();
  }
  INetwork& GetINetworkRef() { return *GetINetwork(); }

 private:
  std::shared_ptr<INetwork> network_;
  Substitutions substitutions_;
  Subgraphs failed_;
  Subgraphs untouched_;
  Subgraphs deleted_;
};

}  // namespace armnn
