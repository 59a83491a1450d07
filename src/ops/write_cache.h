#pragma once

#include "ops/common.h"

namespace ulna::ops {

/// A KV cache with new rows written into it along `axis`, which is not the batch's. Operands: the cache; the
/// rows; for each sequence of the batch, the i64 position of its first new row; optionally a length, to which
/// the cache is first extended with zeros if it is shorter.
///
/// Elsewhere this is called TensorScatter.
struct WriteCache {
  static constexpr std::string_view name = "WriteCache";
  static constexpr OperandSet deciding = {3};
  std::int64_t axis = 2;
  ULNA_FIELDS(axis)

  /// Throws unless `count` rows from `start` on fit into `length`, and leave no gap after those that are
  /// `held`.
  static void check_start(std::int64_t start, std::int64_t count, std::int64_t held, std::int64_t length);

  Types infer(Inputs in) const;
  void reference(Tensors in, Tensors out) const;
  bool can_expand(Inputs) const { return false; }
  Refs expand(Inputs in) const;
};

}  // namespace ulna::ops
