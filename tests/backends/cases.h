// The cases of the differential suite: families of random graphs that a backend must run without falling
// back.
#pragma once

#include "support/models.h"

namespace ulna::testing {

struct Family {
  std::string_view name;
  void (*build)(RandomModel& model);
  int cases;
  /// Beside the agreement of floats in general, for what a backend may compute with rounded operands.
  double tolerance = 1e-4;
  Precision precision = Precision::fp32;
};

inline Ref float_or_byte_input(RandomModel& model, const Shape& shape, double reach = 1) {
  return model.input(model.encoding(model.one_in(2), reach).with_shape(shape), -reach, reach);
}

/// Convolutions, matmuls and what is built on them; and all the rest.
std::span<const Family> product_families();
std::span<const Family> other_families();
/// Several nodes that a backend may fuse, or whose results it may place side by side.
std::span<const Family> schedule_families();
/// Less usual forms of those operators.
std::span<const Family> wider_families();
std::span<const Family> decoder_families();
/// Forms that `cpu` has kernels for, and other backends need not: of products, and of all the rest.
std::span<const Family> cpu_product_families();
std::span<const Family> cpu_other_families();

}  // namespace ulna::testing
