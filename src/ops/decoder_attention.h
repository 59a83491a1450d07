#pragma once

#include "ops/attention.h"

namespace ulna::ops {

/// Attention as decoders use it: over a KV cache and the new keys, which are never joined in memory. Its
/// first five operands are Attention's, and those from `mask` on are optional.
///
/// A query that `lengths` or `positions` leave without a key gives zeros. The keys that they hide are not
/// read by every backend, so a NaN there may or may not reach the result.
///
/// Elsewhere this is called GroupQueryAttention.
struct DecoderAttention {
  static constexpr std::string_view name = "DecoderAttention";
  enum Operand : std::uint8_t {
    queries,
    /// The new ones, as [batch, heads / group, count, size].
    keys,
    values,
    /// These have a column for each key, past or new. With `starts` or `lengths` they may have more.
    mask,
    keep,
    past_keys,
    past_values,
    /// This and the next two have an i64 for each sequence of the batch. It is where the new keys go; by
    /// default, after the past.
    starts,
    /// How many of its first keys count.
    lengths,
    /// Where its first query stands among the keys. If this is given, a query sees no key after its own.
    positions,
    /// For each head, a score that takes part in the softmax, but has no value.
    sinks,
    /// One i64: how many rows of the past are in use, if not all. It needs `starts`.
    held,
    operand_count
  };

  Attention plain;
  /// So many heads of the queries share each head of the keys and values.
  std::int64_t group = 1;
  /// If it is not 0, a scaled score s becomes softcap * tanh(s / softcap) before it is masked.
  float softcap = 0;
  /// If it is not 0, a query sees only so many keys, up to its own.
  std::int64_t window = 0;
  /// The new keys replace some of the past, and the rest stay. Otherwise the keys end with the new ones.
  bool overwrites = false;
  ULNA_FIELDS(plain, group, softcap, window, overwrites)

  /// Which keys one sequence of the batch has.
  struct Sequence {
    /// The new keys are those from `start` up to `end`. The others, up to `length`, are the past's.
    std::int64_t start;
    std::int64_t end;
    std::int64_t length;
    std::optional<std::int64_t> position;
  };
  /// The masks have room for `columns` keys. `number(operand)` gives the sequence's entry of an operand,
  /// unless that is left out. Throws if they do not fit together.
  Sequence sequence(std::int64_t past, std::int64_t count, std::int64_t columns,
                    FunctionRef<std::optional<std::int64_t>(Operand)> number) const;
  /// The first key that a query sees, and the end of those that it does.
  std::pair<std::int64_t, std::int64_t> visible_keys(const Sequence& sequence, std::int64_t query) const;

  Types infer(Inputs in) const;
  void reference(Tensors in, Tensors out) const;
  /// As Attention, it expands if its operands broadcast in ways that backends need not know.
  bool can_expand(Inputs in) const;
  Refs expand(Inputs in) const;
};

}  // namespace ulna::ops
