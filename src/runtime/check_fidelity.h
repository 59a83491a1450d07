// Which values `check` holds to the reference's very bytes. docs/accuracy.md has the promise.
#pragma once

#include "graph/graph.h"
#include "ulna/unstable/report.h"

namespace ulna::runtime {

/// How close to the reference a value must be, from the closest.
enum class Fidelity {
  exact,
  /// Floats were computed on the way, whose last digits may differ.
  rounded,
  /// Integers on the way may be a step off.
  stepped,
};

/// The fidelity of each value, when `graph` runs as `plan`. What reads one of `fed` is given the reference's
/// own value.
std::vector<Fidelity> fidelities(const ir::Graph& graph, const unstable::PlanReport& plan,
                                 Precision precision, std::span<const ir::ValueId> fed = {});

}  // namespace ulna::runtime
