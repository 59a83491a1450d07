// Conditions from which a backend builds its answers to support queries.
#pragma once

#include <algorithm>

#include "armnn/Tensor.hpp"
#include "armnn/utility/Assert.hpp"

namespace armnn {

/// Adds a line to `reasons` if the rule does not hold.
template <typename Condition>
bool CheckSupportRule(Condition rule, Optional<std::string&> reasons, const char* reason) {
  const bool holds = rule();
  if (!holds && reasons && reason != nullptr) reasons.value().append(reason).push_back('\n');
  return holds;
}

inline Optional<DataType> GetBiasTypeFromWeightsType(const Optional<DataType>& weights) {
  return weights && IsQuantizedType(weights.value()) ? DataType::Signed32 : weights;
}

struct Rule {
  bool operator()() const { return m_Res; }
  bool m_Res = true;
};

struct TypesAreEqual : Rule {
  template <typename... Infos>
  TypesAreEqual(const TensorInfo& first, const Infos&... rest)
      : Rule{((first.GetDataType() == rest.GetDataType()) && ...)} {}
};

struct TypeAnyOf : Rule {
  template <typename Types>
  TypeAnyOf(const TensorInfo& info, const Types& types)
      : Rule{std::count(types.begin(), types.end(), info.GetDataType()) > 0} {}
};

struct TypeIs : Rule {
  TypeIs(const TensorInfo& info, DataType type) : Rule{info.GetDataType() == type} {}
};

struct TypeNotPerAxisQuantized : Rule {
  TypeNotPerAxisQuantized(const TensorInfo& info)
      : Rule{!(info.IsQuantized() && info.HasPerAxisQuantization())} {}
};

struct QuantizationParametersAreEqual : Rule {
  QuantizationParametersAreEqual(const TensorInfo& a, const TensorInfo& b)
      : Rule{a.GetQuantizationScale() == b.GetQuantizationScale() &&
             a.GetQuantizationOffset() == b.GetQuantizationOffset()} {}
};

struct BiasAndWeightsTypesMatch : TypeIs {
  BiasAndWeightsTypesMatch(const TensorInfo& bias, const TensorInfo& weights)
      : TypeIs(bias, GetBiasTypeFromWeightsType(weights.GetDataType()).value()) {}
};

struct BiasAndWeightsTypesCompatible : TypeAnyOf {
  template <typename Types>
  BiasAndWeightsTypesCompatible(const TensorInfo& weights, const Types& types)
      : TypeAnyOf({TensorShape(), GetBiasTypeFromWeightsType(weights.GetDataType()).value()}, types) {}
};

struct TensorNumDimensionsAreCorrect : Rule {
  TensorNumDimensionsAreCorrect(const TensorInfo& info, unsigned rank)
      : Rule{info.GetNumDimensions() == rank} {}
};

struct TensorNumDimensionsAreGreaterOrEqualTo : Rule {
  TensorNumDimensionsAreGreaterOrEqualTo(const TensorInfo& info, unsigned rank)
      : Rule{info.GetNumDimensions() >= rank} {}
};

struct ShapesAreSameRank : Rule {
  ShapesAreSameRank(const TensorInfo& a, const TensorInfo& b)
      : Rule{a.GetNumDimensions() == b.GetNumDimensions()} {}
};

struct ShapesAreSameTotalSize : Rule {
  ShapesAreSameTotalSize(const TensorInfo& a, const TensorInfo& b)
      : Rule{a.GetNumElements() == b.GetNumElements()} {}
};

struct ShapesAreBroadcastCompatible : Rule {
  ShapesAreBroadcastCompatible(const TensorInfo& a, const TensorInfo& b, const TensorInfo& result)
      : Rule{spreads(a.GetShape(), result.GetShape()) && spreads(b.GetShape(), result.GetShape())} {}

 private:
  static bool spreads(const TensorShape& from, const TensorShape& to) {
    bool fits = from.GetNumDimensions() <= to.GetNumDimensions();
    for (unsigned back = 1; fits && back <= from.GetNumDimensions(); ++back) {
      const unsigned size = from[from.GetNumDimensions() - back];
      fits = size == 1 || size == to[to.GetNumDimensions() - back];
    }
    return fits;
  }
};

}  // namespace armnn
