#pragma once

#include "offer.h"

namespace ulna::delegate {

/// As LiteRT takes a list: the count, and then the indices.
class IndexList {
 public:
  explicit IndexList(const Indices& indices) : words_{static_cast<int>(indices.size())} {
    words_.insert(words_.end(), indices.begin(), indices.end());
  }
  const litert::Ints* get() const { return reinterpret_cast<const litert::Ints*>(words_.data()); }

 private:
  std::vector<int> words_;
};

/// The nodes to take from LiteRT. Those that Ulna cannot run are refused in `offer`.
Indices choose_nodes(Offer& offer);

}  // namespace ulna::delegate
