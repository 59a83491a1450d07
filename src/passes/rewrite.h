// The machinery of passes. A pass copies a graph node by node and offers each to a rule, which sees operands
// that are already rewritten and may look back through their producers. Nothing is edited in place, so a
// value that something else still needs, such as a graph output, survives any fusion.
#pragma once

#include "ops/common.h"

namespace ulna::passes {

using ir::Graph;
using ir::Inputs;
using ir::made_by;
using ir::Ref;
using ir::Refs;

/// The node on offer.
class Match {
 public:
  Match(const ir::Op& op, Inputs in, const std::vector<int>& uses, ir::Origins origins)
      : op(op), in(in), uses_(uses), origins_(std::move(origins)) {}

  const ir::Op& op;
  const Inputs in;

  /// True if just one operand or output of the graph is `value`.
  bool is_used_once(Ref value) const { return value.id() >= std::ssize(uses_) || uses_[value.id()] <= 1; }

  /// The operator that makes `value`, if it is a `T` and nothing else uses the value, so that the rule can
  /// take over its work without repeating it. What the rule makes is then also credited to that node.
  template <ir::Operator T>
  const T* absorb(Ref value) {
    const T* producer = made_by<T>(value);
    if (producer == nullptr || !is_used_once(value)) return nullptr;
    credit(value);
    return producer;
  }

  /// Credits what the rule makes to the node that makes `value`, too.
  void credit(Ref value) { origins_ = merge(value.producer()->origins, origins_); }
  /// Takes over the credits that a copy of this match has gathered.
  void credit(const Match& trial) { origins_ = trial.origins_; }

  /// The same operator on other operands.
  Refs with_inputs(const Refs& inputs) const { return inputs.at(0).graph().add_all(op, inputs); }
  const ir::Origins& origins() const { return origins_; }

 private:
  const std::vector<int>& uses_;
  ir::Origins origins_;
};

/// Returns the node's new outputs, or nothing to keep it.
using Rule = Refs (*)(Match& match);

struct Rewritten {
  Graph graph;
  bool changed = false;
};

/// Offers each node that an output depends on to the rules, in order, until one takes it. Drops the other
/// nodes. Subgraphs are left as they are.
Rewritten rewrite(const Graph& graph, std::span<const Rule> rules,
                  Graph::Lowering lowering = Graph::Lowering::minimal);

/// Rewrites until no rule applies.
Graph rewrite_fully(const Graph& graph, std::initializer_list<Rule> rules,
                    Graph::Lowering lowering = Graph::Lowering::minimal);

/// For each node, whether an output depends on it.
std::vector<bool> live_nodes(const Graph& graph);

/// The operands of the node that makes `value`.
Refs operands_of(Ref value);

}  // namespace ulna::passes
