#pragma once

#include "support/models.h"

namespace ulna::testing {

/// Builds a network of random layers and wiring, in floats or in bytes, whose batch may be open. A session
/// with `options` must agree on it with the reference, which is given it without any rewrite.
void check_random_network(std::uint64_t seed, const Options& options);

/// `count`, times ULNA_TEST_ROUNDS if that is set.
int rounds_of(int count);

}  // namespace ulna::testing
