// What happens when a value does not fit into fp16. The backend gives the run up, and the session runs it
// again with that node in fp32, where it then stays.
#pragma once

#include <memory>
#include <set>
#include <string>

#include "ulna/error.h"

namespace ulna::compiler {

class HalfOverflow : public Error {
 public:
  /// `node` is a label.
  explicit HalfOverflow(const std::string& node)
      : Error(ErrorKind::invalid_argument, node + ": a value is too large for fp16"), node_(node) {}

  std::string node() const { return node_.what(); }

 private:
  /// Unlike a string, this is copied without throwing.
  std::runtime_error node_;
};

/// The labels of the nodes that have overflowed. It is immutable, and cheap to copy.
class Overflowed {
 public:
  bool contains(const std::string& node) const { return nodes_ && nodes_->contains(node); }
  /// It only ever grows, so its size tells one state from another.
  std::size_t size() const { return nodes_ ? nodes_->size() : 0; }

  Overflowed with(const std::string& node) const {
    Overflowed grown;
    std::set nodes = nodes_ ? *nodes_ : std::set<std::string>();
    nodes.insert(node);
    grown.nodes_ = std::make_shared<const std::set<std::string>>(std::move(nodes));
    return grown;
  }

 private:
  std::shared_ptr<const std::set<std::string>> nodes_;
};

}  // namespace ulna::compiler
