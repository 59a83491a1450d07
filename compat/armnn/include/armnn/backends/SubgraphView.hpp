#pragma once

#include <iterator>
#include <list>
#include <memory>
#include <utility>
#include <vector>

#include "armnn/INetwork.hpp"

namespace armnn {

/// Some layers of a network, with the slots by which they meet the rest. It does not own them.
class SubgraphView final : public std::enable_shared_from_this<SubgraphView> {
 public:
  using SubgraphViewPtr = std::shared_ptr<SubgraphView>;
  using IConnectableLayers = std::list<IConnectableLayer*>;
  using IInputSlots = std::vector<IInputSlot*>;
  using IOutputSlots = std::vector<IOutputSlot*>;
  using IConnectableLayerIterator = IConnectableLayers::iterator;
  using ConstIConnectableIterator = IConnectableLayers::const_iterator;

  SubgraphView(IConnectableLayers layers, IInputSlots inputs, IOutputSlots outputs)
      : layers_(std::move(layers)), inputs_(std::move(inputs)), outputs_(std::move(outputs)) {
    require_distinct(layers_);
    require_distinct(inputs_);
    require_distinct(outputs_);
    put_producers_first();
  }
  /// One layer, with all its slots.
  SubgraphView(IConnectableLayer* layer) : layers_{layer} {
    require_distinct(layers_);
    for (unsigned i = 0; i < layer->GetNumInputSlots(); ++i) inputs_.push_back(&layer->GetInputSlot(i));
    for (unsigned i = 0; i < layer->GetNumOutputSlots(); ++i) outputs_.push_back(&layer->GetOutputSlot(i));
  }

  /// Producers come before their consumers.
  const IConnectableLayers& GetIConnectableLayers() const { return layers_; }
  const IInputSlots& GetIInputSlots() const { return inputs_; }
  const IOutputSlots& GetIOutputSlots() const { return outputs_; }
  IInputSlot* GetIInputSlot(unsigned index) const { return inputs_.at(index); }
  IOutputSlot* GetIOutputSlot(unsigned index) const { return outputs_.at(index); }
  unsigned GetNumInputSlots() const { return static_cast<unsigned>(inputs_.size()); }
  unsigned GetNumOutputSlots() const { return static_cast<unsigned>(outputs_.size()); }

  // NOLINTBEGIN(bugprone-macro-parentheses)
#define ULNA_ARMNN_END(end)                                                     \
  IConnectableLayerIterator end() { return layers_.end(); }                     \
  ConstIConnectableIterator end() const { return layers_.end(); }               \
  ConstIConnectableIterator c##end() const { return layers_.end(); }            \
  IConnectableLayerIterator end##IConnectable() { return layers_.end(); }       \
  ConstIConnectableIterator end##IConnectable() const { return layers_.end(); } \
  ConstIConnectableIterator c##end##IConnectable() const { return layers_.end(); }
  // NOLINTEND(bugprone-macro-parentheses)
  ULNA_ARMNN_END(begin)
  ULNA_ARMNN_END(end)
#undef ULNA_ARMNN_END

  /// `visit` may substitute the layer that it is given.
  template <typename Visit>
  void ForEachIConnectableLayer(Visit visit) const {
    for (IConnectableLayer* layer : IConnectableLayers(layers_)) visit(layer);
  }
  void Clear() { *this = SubgraphView({}, {}, {}); }

  /// A copy in a network of its own, which a backend may edit and then offer as the replacement of this view.
  SubgraphView GetWorkingCopy() const {
    ConditionalThrow<Exception>(original_ == nullptr, "the view is a working copy already");
    const std::shared_ptr<INetwork> network = ulna_host().make_network();
    SubgraphView copy = ulna_host().copy(*this, *network);
    copy.network_ = network;
    copy.original_ = std::make_shared<const SubgraphView>(*this);
    return copy;
  }

  // The rest is for working copies.

  void SubstituteSubgraph(const SubgraphView& pattern, const SubgraphView& replacement) {
    original();
    SubgraphView changed = ulna_host().substitute(*this, pattern, replacement);
    layers_ = std::move(changed.layers_);
    inputs_ = std::move(changed.inputs_);
    outputs_ = std::move(changed.outputs_);
  }
  const IInputSlots& GetOriginalInputSlots() const { return original().inputs_; }
  const IOutputSlots& GetOriginalOutputSlots() const { return original().outputs_; }

 private:
  template <typename List>
  static void require_distinct(const List& list) {
    const std::set<const void*> distinct(list.begin(), list.end());
    ConditionalThrow<InvalidArgumentException>(distinct.size() == list.size() && distinct.count(nullptr) == 0,
                                               "a view's layers and slots must be distinct, and not null");
  }

  void put_producers_first() {
    std::set<const IConnectableLayer*> waiting(layers_.begin(), layers_.end());
    const auto waiting_producer = [&](IConnectableLayer* layer) -> IConnectableLayer* {
      for (unsigned i = 0; i < layer->GetNumInputSlots(); ++i) {
        IOutputSlot* source = layer->GetInputSlot(i).GetConnection();
        if (source != nullptr && waiting.erase(&source->GetOwningIConnectableLayer()) > 0)
          return &source->GetOwningIConnectableLayer();
      }
      return nullptr;
    };
    for (IConnectableLayer* layer : std::exchange(layers_, {})) {
      std::vector<IConnectableLayer*> path(waiting.erase(layer), layer);
      while (!path.empty()) {
        if (IConnectableLayer* producer = waiting_producer(path.back())) {
          path.push_back(producer);
        } else {
          layers_.push_back(path.back());
          path.pop_back();
        }
      }
    }
  }

  const SubgraphView& original() const {
    ConditionalThrow<Exception>(original_ != nullptr, "the view is not a working copy");
    return *original_;
  }

  IConnectableLayers layers_;
  IInputSlots inputs_;
  IOutputSlots outputs_;
  /// Of a working copy.
  std::shared_ptr<INetwork> network_;
  std::shared_ptr<const SubgraphView> original_;
};

}  // namespace armnn
