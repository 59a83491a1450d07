// Arm NN's enumerations and small value types.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "Deprecated.hpp"
#include "Exceptions.hpp"
#include "LayerList.hpp"

namespace armnn {
inline namespace on_ulna {

namespace detail {

/// The names in a list such as "A, B", each ended by a null.
template <std::size_t Size>
class Names {
 public:
  constexpr explicit Names(const char* list) {
    for (std::size_t i = 0; i < Size; ++i) text_[i] = list[i] == ',' ? '\0' : list[i];
  }
  constexpr const char* operator[](int index) const {
    std::size_t at = 0;
    for (; index != 0 && at < Size; ++at) index -= text_[at] == '\0' ? 1 : 0;
    return at == Size ? "Unknown" : &text_[at == 0 ? 0 : at + 1];
  }

 private:
  std::array<char, Size> text_{};
};

}  // namespace detail

/// Defines an enum, and the function that names its values, from one list.
#define ULNA_ARMNN_ENUM(Name, Namer, ...)                                                           \
  enum class Name { __VA_ARGS__ };                                                                  \
  inline constexpr detail::Names<sizeof #__VA_ARGS__> ulna_names_of_##Name{#__VA_ARGS__};           \
  constexpr const char* Namer(Name value) { return ulna_names_of_##Name[static_cast<int>(value)]; } \
  constexpr const char* ulna_name_of(Name value) { return Namer(value); }

ULNA_ARMNN_ENUM(Status, GetStatusName, Success, Failure)
ULNA_ARMNN_ENUM(Compute, GetComputeDeviceAsCString, Undefined, CpuRef, CpuAcc, GpuAcc)
ULNA_ARMNN_ENUM(DataType, GetDataTypeAsCString, Float16, Float32, QAsymmU8, Signed32, Boolean, QSymmS16,
                QSymmS8, QAsymmS8, BFloat16, Signed64)
ULNA_ARMNN_ENUM(ActivationFunction, GetActivationFunctionAsCString, Sigmoid, TanH, Linear, ReLu, BoundedReLu,
                SoftReLu, LeakyReLu, Abs, Sqrt, Square, Elu, HardSwish, Gelu)
ULNA_ARMNN_ENUM(ArgMinMaxFunction, GetArgMinMaxFunctionAsCString, Min, Max)
ULNA_ARMNN_ENUM(BinaryOperation, GetBinaryOperationAsCString, Add, Div, Maximum, Minimum, Mul, Sub, SqDiff,
                Power, FloorDiv)
ULNA_ARMNN_ENUM(ComparisonOperation, GetComparisonOperationAsCString, Equal, Greater, GreaterOrEqual, Less,
                LessOrEqual, NotEqual)
ULNA_ARMNN_ENUM(FusedKernelType, GetFusedTypeAsCString, AddMulAdd)
ULNA_ARMNN_ENUM(LogicalBinaryOperation, GetLogicalBinaryOperationAsCString, LogicalAnd, LogicalOr)
ULNA_ARMNN_ENUM(MemBlockStrategyType, GetMemBlockStrategyTypeName, SingleAxisPacking, MultiAxisPacking)
ULNA_ARMNN_ENUM(NormalizationAlgorithmChannel, GetNormalizationAlgorithmChannelAsCString, Across, Within)
ULNA_ARMNN_ENUM(NormalizationAlgorithmMethod, GetNormalizationAlgorithmMethodAsCString, LocalBrightness,
                LocalContrast)
ULNA_ARMNN_ENUM(OutputShapeRounding, GetOutputShapeRoundingAsCString, Floor, Ceiling)
ULNA_ARMNN_ENUM(PaddingMethod, GetPaddingMethodAsCString, IgnoreValue, Exclude)
ULNA_ARMNN_ENUM(PaddingMode, GetPaddingModeAsCString, Constant, Reflect, Symmetric)
ULNA_ARMNN_ENUM(PoolingAlgorithm, GetPoolingAlgorithmAsCString, Max, Average, L2)
ULNA_ARMNN_ENUM(ReduceOperation, GetReduceOperationAsCString, Sum, Max, Mean, Min, Prod)
ULNA_ARMNN_ENUM(ResizeMethod, GetResizeMethodAsCString, Bilinear, NearestNeighbor)
ULNA_ARMNN_ENUM(ScatterNdFunction, GetScatterNdFunctionAsCString, Update, Add, Sub, Max, Min, Mul)
ULNA_ARMNN_ENUM(UnaryOperation, GetUnaryOperationAsCString, Abs, Exp, Sqrt, Rsqrt, Neg, LogicalNot, Log, Sin,
                Ceil)
#undef ULNA_ARMNN_ENUM

/// As Arm NN's tools print it.
constexpr const char* GetDataTypeName(DataType type) {
  return type == DataType::QSymmS16 ? "QSymm16" : GetDataTypeAsCString(type);
}

enum class DataLayout { NCHW = 1, NHWC, NDHWC, NCDHW };
constexpr const char* GetDataLayoutName(DataLayout layout) {
  constexpr std::array names{"Unknown", "NCHW", "NHWC", "NDHWC", "NCDHW"};
  return names[static_cast<std::size_t>(layout) < names.size() ? static_cast<std::size_t>(layout) : 0];
}
constexpr const char* ulna_name_of(DataLayout layout) { return GetDataLayoutName(layout); }

#define ULNA_ARMNN_ENUMERATOR(Name, ...) Name,
#define ULNA_ARMNN_NAME(Name, ...) #Name,
enum class LayerType {
  ULNA_ARMNN_LAYERS(ULNA_ARMNN_ENUMERATOR) FirstLayer = Activation,
  LastLayer = ScatterNd
};
inline const char* GetLayerTypeAsCString(LayerType type) {
  static constexpr std::array names{ULNA_ARMNN_LAYERS(ULNA_ARMNN_NAME)};
  return names.at(static_cast<std::size_t>(type));
}
#undef ULNA_ARMNN_ENUMERATOR
#undef ULNA_ARMNN_NAME

enum class BackendCapability : std::uint32_t { NonConstWeights, AsyncExecution };
enum class Dimensionality { NotSpecified, Specified, Scalar };
enum class LogSeverity { Trace, Debug, Info, Warning, Error, Fatal };
enum class MemorySource : std::uint32_t {
  Undefined = 0,
  Malloc = 1,
  DmaBuf = 2,
  DmaBufProtected = 4,
  Gralloc = 8
};
enum class ProfilingDetailsMethod { Undefined, DetailsWithEvents, DetailsOnly };
enum class QosExecPriority { Low, Medium, High };
enum class ShapeInferenceMethod { ValidateOnly, InferAndValidate };
enum class TuningLevel { None, Rapid, Normal, Exhaustive };

inline constexpr unsigned MaxNumOfTensorDimensions = 5;
inline constexpr unsigned LOWEST_CAPTURE_PERIOD = 10000;
inline constexpr unsigned EXPIRE_RATE = 3;

using LayerBindingId = int;
using NetworkId = int;
using ImportedInputId = unsigned;
using ImportedOutputId = unsigned;
using LayerGuid = std::uint64_t;
using MemorySourceFlags = unsigned;
using HighResolutionClock = std::chrono::high_resolution_clock::time_point;
using InferenceTimingPair = std::pair<HighResolutionClock, HighResolutionClock>;

/// Each number below its size, once.
class PermutationVector {
 public:
  using ValueType = unsigned;
  using SizeType = unsigned;

  PermutationVector(const ValueType* axes, SizeType size) : axes_(axes, axes + size) {
    std::vector<bool> seen(size);
    for (const unsigned axis : axes_) {
      if (axis >= size || seen[axis]) throw InvalidArgumentException("the mappings are not a permutation");
      seen[axis] = true;
    }
  }
  PermutationVector(std::initializer_list<ValueType> axes = {})
      : PermutationVector(axes.begin(), static_cast<SizeType>(axes.size())) {}

  SizeType GetSize() const { return static_cast<SizeType>(axes_.size()); }
  ValueType operator[](SizeType index) const {
    if (index >= GetSize()) throw InvalidArgumentException("there is no mapping " + std::to_string(index));
    return axes_[index];
  }
  auto begin() const { return axes_.begin(); }
  auto end() const { return axes_.end(); }

  bool IsEqual(const PermutationVector& other) const { return axes_ == other.axes_; }
  bool operator==(const PermutationVector& other) const { return IsEqual(other); }
  bool IsInverse(const PermutationVector& other) const {
    bool inverse = GetSize() == other.GetSize();
    for (unsigned i = 0; inverse && i < GetSize(); ++i) inverse = axes_[other[i]] == i;
    return inverse;
  }

 private:
  std::vector<ValueType> axes_;
};

}  // namespace on_ulna

class ITensorHandle;
using DebugCallbackFunction = std::function<void(LayerGuid layer, unsigned slot, ITensorHandle* tensor)>;

}  // namespace armnn

// Programs count on getting it from here, and it needs Compute.
#include "BackendId.hpp"
