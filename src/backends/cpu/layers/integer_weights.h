// What integer products need to know of their weights as a whole.
#pragma once

#include "backends/cpu/layers/weights.h"
#include "backends/cpu/lowering.h"

namespace ulna::cpu {

/// Of one column's weights, less their zero point.
struct ColumnSummary {
  std::int32_t positive_sum;
  std::int32_t negative_sum;
  std::int32_t least;
  std::int32_t greatest;

  std::int64_t sum() const { return std::int64_t{positive_sum} + negative_sum; }
};

/// Read once for a model, and kept with its packed weights.
class WeightSummary {
 public:
  WeightSummary(Lowering& lowering, const WeightMatrix& matrix);

  /// Over all the columns: the extremes, and the sums of the one whose weights are largest in all.
  const ColumnSummary& whole() const { return (*this)[-1]; }
  const ColumnSummary& operator[](Size column) const {
    return reinterpret_cast<const ColumnSummary*>(data_.get())[1 + column];
  }

 private:
  backend::PackedWeights data_;
};

}  // namespace ulna::cpu
