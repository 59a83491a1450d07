// What the two ways of computing attention share. Both take Attention as a DecoderAttention that has no
// cache.
#pragma once

#include "backends/cpu/tasks/matrices.h"
#include "ops/decoder_attention.h"

namespace ulna::cpu {

class AttentionJob : public Job {
 public:
  AttentionJob(const Task& task, const Operands& operands);

 protected:
  using Operand = ops::DecoderAttention::Operand;
  using Sequence = ops::DecoderAttention::Sequence;

  /// Some consecutive keys or values of one head.
  struct Run {
    Interval keys;
    Rows rows;
    /// The bytes to those of the next head.
    Size head_stride;
  };
  /// A head of the queries in one sequence of the batch.
  struct Head {
    Size batch;
    Size index;
  };

  /// Throws if the sequence's positions do not fit the cache.
  Sequence sequence(const Frame& frame, Size batch) const;
  Interval visible_keys(const Sequence& sequence, Size query) const;

  /// The rows of the queries or of a mask, from `query` on. The data is null if the operand is left out.
  Rows rows_of(const Frame& frame, Operand operand, Head head, Size query) const;
  /// The same, but with a row for each head from this one on.
  Rows heads_of(const Frame& frame, Operand operand, Head head, Size query) const;
  MutableRows result_rows(const Frame& frame, Head head, Size query) const;
  /// The first of `wanted` that lie together, among the head's `keys` or `values`.
  Run first_run(const Frame& frame, Operand operand, const Sequence& sequence, Head head,
                Interval wanted) const;
  void for_each_run(const Frame& frame, Operand operand, const Sequence& sequence, Head head, Interval wanted,
                    FunctionRef<void(const Run&)> visit) const;

  /// Turns the products with `keys` into weights, in place. `scores` start at the first of those, and the
  /// masks at key 0.
  void weigh(MutableRows scores, Size rows, Interval keys, Rows mask, Rows keep, SoftmaxPart* parts) const;
  /// The head's sink as a part of its softmax, which is empty if there is none.
  SoftmaxPart sink_of(const Frame& frame, Head head) const;

  const Task& task_;
  const Kernels& kernels_;
  const ops::DecoderAttention op_;
  Size batch_;
  Size heads_;
  Size queries_;
  Size size_;
  Size value_size_;
  Size new_keys_;
  Size past_keys_ = 0;
  /// No sequence has more keys than this.
  Size most_keys_;

 private:
  Size mask_columns_;
  /// In bytes, along the batch, the heads and the rows. The last is the result's.
  std::array<std::array<Size, 3>, Operand::operand_count + 1> strides_{};
  const Kernel<BinaryArgs>* multiply_ = nullptr;
  const Kernel<UnaryArgs>* tanh_ = nullptr;
};

/// For many queries.
std::unique_ptr<Job> make_packed_attention(const Task& task, const Operands& operands);
/// For a few.
std::unique_ptr<Job> make_streamed_attention(const Task& task, const Operands& operands);

}  // namespace ulna::cpu
