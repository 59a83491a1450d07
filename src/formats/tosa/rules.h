// How each of Ulna's operators is lowered. A rule gives the node's result, or throws an `unsupported` error
// that says why TOSA cannot.
#pragma once

#include "formats/tosa/site.h"

namespace ulna::tosa {

struct Rule {
  std::string_view op;
  Term (*lower)(const ir::Op& op, const Site& in);
};

template <typename T, Term (*lower)(const T&, const Site&)>
constexpr Rule rule() {
  return {T::name, [](const ir::Op& op, const Site& in) { return lower(*op.as<T>(), in); }};
}

std::span<const Rule> elementwise_rules();
std::span<const Rule> movement_rules();
std::span<const Rule> product_rules();
std::span<const Rule> reduction_rules();
std::span<const Rule> resize_rules();

/// Of f32. Attention is made of it too.
Term softmax(const Term& x, int axis);

}  // namespace ulna::tosa
