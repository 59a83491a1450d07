// The settings of each layer.
#pragma once

#include <tuple>

#include "Tensor.hpp"

namespace armnn {
inline namespace on_ulna {

struct BaseDescriptor {
  virtual ~BaseDescriptor() = default;
  virtual bool IsNull() const { return false; }
};

/// What a layer without settings has.
struct NullDescriptor : BaseDescriptor {
  bool IsNull() const override { return true; }
};

/// Lists a descriptor's fields, once, in the order of their slots in a file. Equality, reading, writing and
/// the profiler's details follow from it.
#define ULNA_ARMNN_FIELDS(...)                                  \
  static constexpr const char* ulna_field_names = #__VA_ARGS__; \
  template <typename Visit>                                     \
  auto ulna_fields(Visit visit) {                               \
    return visit(__VA_ARGS__);                                  \
  }                                                             \
  template <typename Visit>                                     \
  auto ulna_fields(Visit visit) const {                         \
    return visit(__VA_ARGS__);                                  \
  }

template <typename Descriptor, typename = decltype(Descriptor::ulna_field_names)>
bool operator==(const Descriptor& a, const Descriptor& b) {
  const auto tie = [](const auto&... fields) { return std::tie(fields...); };
  return a.ulna_fields(tie) == b.ulna_fields(tie);
}

struct ActivationDescriptor : BaseDescriptor {
  ActivationDescriptor() = default;
  ActivationDescriptor(ActivationFunction function, float a = 0, float b = 0)
      : m_Function(function), m_A(a), m_B(b) {}

  ActivationFunction m_Function = ActivationFunction::Sigmoid;
  float m_A = 0, m_B = 0;
  ULNA_ARMNN_FIELDS(m_Function, m_A, m_B)
};

struct ArgMinMaxDescriptor : BaseDescriptor {
  ArgMinMaxFunction m_Function = ArgMinMaxFunction::Min;
  std::int32_t m_Axis = -1;
  DataType m_Output_Type = DataType::Signed32;
  ULNA_ARMNN_FIELDS(m_Function, m_Axis, m_Output_Type)
};

struct BatchMatMulDescriptor : BaseDescriptor {
  BatchMatMulDescriptor() = default;
  BatchMatMulDescriptor(bool transpose_x, bool transpose_y = false, bool adjoint_x = false,
                        bool adjoint_y = false, DataLayout data_layout_x = DataLayout::NCHW,
                        DataLayout data_layout_y = DataLayout::NCHW)
      : m_TransposeX(transpose_x),
        m_TransposeY(transpose_y),
        m_AdjointX(adjoint_x),
        m_AdjointY(adjoint_y),
        m_DataLayoutX(data_layout_x),
        m_DataLayoutY(data_layout_y) {}

  bool m_TransposeX = false, m_TransposeY = false, m_AdjointX = false, m_AdjointY = false;
  DataLayout m_DataLayoutX = DataLayout::NCHW, m_DataLayoutY = DataLayout::NCHW;
  ULNA_ARMNN_FIELDS(m_TransposeX, m_TransposeY, m_AdjointX, m_AdjointY, m_DataLayoutX, m_DataLayoutY)
};

struct BatchNormalizationDescriptor : BaseDescriptor {
  float m_Eps = 1e-4F;
  DataLayout m_DataLayout = DataLayout::NCHW;
  ULNA_ARMNN_FIELDS(m_Eps, m_DataLayout)
};

struct BatchToSpaceNdDescriptor : BaseDescriptor {
  BatchToSpaceNdDescriptor() = default;
  BatchToSpaceNdDescriptor(std::vector<unsigned> block_shape,
                           std::vector<std::pair<unsigned, unsigned>> crops)
      : m_BlockShape(std::move(block_shape)), m_Crops(std::move(crops)) {}

  std::vector<unsigned> m_BlockShape = {1, 1};
  std::vector<std::pair<unsigned, unsigned>> m_Crops = {{0, 0}, {0, 0}};
  DataLayout m_DataLayout = DataLayout::NCHW;
  ULNA_ARMNN_FIELDS(m_BlockShape, m_Crops, m_DataLayout)
};

struct BroadcastToDescriptor : BaseDescriptor {
  BroadcastToDescriptor() = default;
  BroadcastToDescriptor(const TensorShape& broadcast_to_shape) : m_BroadcastToShape(broadcast_to_shape) {}

  TensorShape m_BroadcastToShape;
  ULNA_ARMNN_FIELDS(m_BroadcastToShape)
};

struct ChannelShuffleDescriptor : BaseDescriptor {
  ChannelShuffleDescriptor() = default;
  ChannelShuffleDescriptor(std::uint32_t num_groups, std::uint32_t axis)
      : m_Axis(axis), m_NumGroups(num_groups) {}

  std::uint32_t m_Axis = 0, m_NumGroups = 0;
  ULNA_ARMNN_FIELDS(m_Axis, m_NumGroups)
};

struct ComparisonDescriptor : BaseDescriptor {
  ComparisonDescriptor() = default;
  ComparisonDescriptor(ComparisonOperation operation) : m_Operation(operation) {}

  ComparisonOperation m_Operation = ComparisonOperation::Equal;
  ULNA_ARMNN_FIELDS(m_Operation)
};

struct Convolution2dDescriptor : BaseDescriptor {
  std::uint32_t GetNumInputs() const { return m_BiasEnabled ? 3 : 2; }

  std::uint32_t m_PadLeft = 0, m_PadRight = 0, m_PadTop = 0, m_PadBottom = 0, m_StrideX = 1, m_StrideY = 1,
                m_DilationX = 1, m_DilationY = 1;
  bool m_BiasEnabled = false;
  DataLayout m_DataLayout = DataLayout::NCHW;
  ULNA_ARMNN_FIELDS(m_PadLeft, m_PadRight, m_PadTop, m_PadBottom, m_StrideX, m_StrideY, m_DilationX,
                    m_DilationY, m_BiasEnabled, m_DataLayout)
};

struct Convolution3dDescriptor : BaseDescriptor {
  std::uint32_t GetNumInputs() const { return m_BiasEnabled ? 3 : 2; }

  std::uint32_t m_PadLeft = 0, m_PadRight = 0, m_PadTop = 0, m_PadBottom = 0, m_PadFront = 0, m_PadBack = 0,
                m_StrideX = 1, m_StrideY = 1, m_StrideZ = 1, m_DilationX = 1, m_DilationY = 1,
                m_DilationZ = 1;
  bool m_BiasEnabled = false;
  DataLayout m_DataLayout = DataLayout::NDHWC;
  ULNA_ARMNN_FIELDS(m_PadLeft, m_PadRight, m_PadTop, m_PadBottom, m_PadFront, m_PadBack, m_StrideX, m_StrideY,
                    m_StrideZ, m_DilationX, m_DilationY, m_DilationZ, m_BiasEnabled, m_DataLayout)
};

struct DepthwiseConvolution2dDescriptor : BaseDescriptor {
  std::uint32_t GetNumInputs() const { return m_BiasEnabled ? 3 : 2; }

  std::uint32_t m_PadLeft = 0, m_PadRight = 0, m_PadTop = 0, m_PadBottom = 0, m_StrideX = 1, m_StrideY = 1,
                m_DilationX = 1, m_DilationY = 1;
  bool m_BiasEnabled = false;
  DataLayout m_DataLayout = DataLayout::NCHW;
  ULNA_ARMNN_FIELDS(m_PadLeft, m_PadRight, m_PadTop, m_PadBottom, m_StrideX, m_StrideY, m_DilationX,
                    m_DilationY, m_BiasEnabled, m_DataLayout)
};

struct DetectionPostProcessDescriptor : BaseDescriptor {
  std::uint32_t m_MaxDetections = 0, m_MaxClassesPerDetection = 1, m_DetectionsPerClass = 1;
  float m_NmsScoreThreshold = 0, m_NmsIouThreshold = 0;
  std::uint32_t m_NumClasses = 0;
  bool m_UseRegularNms = false;
  float m_ScaleX = 0, m_ScaleY = 0, m_ScaleW = 0, m_ScaleH = 0;
  ULNA_ARMNN_FIELDS(m_MaxDetections, m_MaxClassesPerDetection, m_DetectionsPerClass, m_NmsScoreThreshold,
                    m_NmsIouThreshold, m_NumClasses, m_UseRegularNms, m_ScaleX, m_ScaleY, m_ScaleW, m_ScaleH)
};

struct ElementwiseBinaryDescriptor : BaseDescriptor {
  ElementwiseBinaryDescriptor() = default;
  ElementwiseBinaryDescriptor(BinaryOperation operation) : m_Operation(operation) {}

  BinaryOperation m_Operation = BinaryOperation::Add;
  ULNA_ARMNN_FIELDS(m_Operation)
};

struct ElementwiseUnaryDescriptor : BaseDescriptor {
  ElementwiseUnaryDescriptor() = default;
  ElementwiseUnaryDescriptor(UnaryOperation operation) : m_Operation(operation) {}

  UnaryOperation m_Operation = UnaryOperation::Abs;
  ULNA_ARMNN_FIELDS(m_Operation)
};

struct FakeQuantizationDescriptor : BaseDescriptor {
  float m_Min = -6, m_Max = 6;
  ULNA_ARMNN_FIELDS(m_Min, m_Max)
};

struct FillDescriptor : BaseDescriptor {
  FillDescriptor() = default;
  FillDescriptor(float value) : m_Value(value) {}

  float m_Value = 0;
  ULNA_ARMNN_FIELDS(m_Value)
};

struct FullyConnectedDescriptor : BaseDescriptor {
  std::uint32_t GetNumInputs() const { return m_BiasEnabled ? 3 : 2; }

  bool m_BiasEnabled = false, m_TransposeWeightMatrix = false, m_ConstantWeights = true;
  ULNA_ARMNN_FIELDS(m_BiasEnabled, m_TransposeWeightMatrix, m_ConstantWeights)
};

struct FusedDescriptor : BaseDescriptor {
  FusedDescriptor() = default;
  FusedDescriptor(std::uint32_t num_input_slots, std::uint32_t num_output_slots = 2,
                  FusedKernelType fused_kernel_type = FusedKernelType::AddMulAdd)
      : m_NumInputSlots(num_input_slots),
        m_NumOutputSlots(num_output_slots),
        m_FusedKernelType(fused_kernel_type) {}

  std::uint32_t m_NumInputSlots = 4, m_NumOutputSlots = 2;
  FusedKernelType m_FusedKernelType = FusedKernelType::AddMulAdd;
  ULNA_ARMNN_FIELDS(m_NumInputSlots, m_NumOutputSlots, m_FusedKernelType)
};

struct GatherDescriptor : BaseDescriptor {
  GatherDescriptor() = default;
  GatherDescriptor(std::int32_t axis) : m_Axis(axis) {}

  std::int32_t m_Axis = 0;
  ULNA_ARMNN_FIELDS(m_Axis)
};

struct InstanceNormalizationDescriptor : BaseDescriptor {
  float m_Gamma = 1, m_Beta = 0, m_Eps = 1e-12F;
  DataLayout m_DataLayout = DataLayout::NCHW;
  ULNA_ARMNN_FIELDS(m_Gamma, m_Beta, m_Eps, m_DataLayout)
};

struct L2NormalizationDescriptor : BaseDescriptor {
  DataLayout m_DataLayout = DataLayout::NCHW;
  float m_Eps = 1e-12F;
  ULNA_ARMNN_FIELDS(m_DataLayout, m_Eps)
};

struct LogicalBinaryDescriptor : BaseDescriptor {
  LogicalBinaryDescriptor() = default;
  LogicalBinaryDescriptor(LogicalBinaryOperation operation) : m_Operation(operation) {}

  LogicalBinaryOperation m_Operation = LogicalBinaryOperation::LogicalAnd;
  ULNA_ARMNN_FIELDS(m_Operation)
};

struct LstmDescriptor : BaseDescriptor {
  std::uint32_t m_ActivationFunc = 1;
  float m_ClippingThresCell = 0, m_ClippingThresProj = 0;
  bool m_CifgEnabled = true, m_PeepholeEnabled = false, m_ProjectionEnabled = false,
       m_LayerNormEnabled = false, m_TimeMajor = false;
  float m_InputIntermediateScale = 0, m_ForgetIntermediateScale = 0, m_CellIntermediateScale = 0,
        m_OutputIntermediateScale = 0;
  std::int32_t m_HiddenStateZeroPoint = 0;
  float m_HiddenStateScale = 0;
  ULNA_ARMNN_FIELDS(m_ActivationFunc, m_ClippingThresCell, m_ClippingThresProj, m_CifgEnabled,
                    m_PeepholeEnabled, m_ProjectionEnabled, m_LayerNormEnabled, m_TimeMajor,
                    m_InputIntermediateScale, m_ForgetIntermediateScale, m_CellIntermediateScale,
                    m_OutputIntermediateScale, m_HiddenStateZeroPoint, m_HiddenStateScale)
};

struct MeanDescriptor : BaseDescriptor {
  MeanDescriptor() = default;
  MeanDescriptor(std::vector<unsigned> axis, bool keep_dims)
      : m_Axis(std::move(axis)), m_KeepDims(keep_dims) {}

  std::vector<unsigned> m_Axis;
  bool m_KeepDims = false;
  ULNA_ARMNN_FIELDS(m_Axis, m_KeepDims)
};

struct NormalizationDescriptor : BaseDescriptor {
  NormalizationAlgorithmChannel m_NormChannelType = NormalizationAlgorithmChannel::Across;
  NormalizationAlgorithmMethod m_NormMethodType = NormalizationAlgorithmMethod::LocalBrightness;
  std::uint32_t m_NormSize = 0;
  float m_Alpha = 0, m_Beta = 0, m_K = 0;
  DataLayout m_DataLayout = DataLayout::NCHW;
  ULNA_ARMNN_FIELDS(m_NormChannelType, m_NormMethodType, m_NormSize, m_Alpha, m_Beta, m_K, m_DataLayout)
};

struct PadDescriptor : BaseDescriptor {
  PadDescriptor() = default;
  PadDescriptor(std::vector<std::pair<unsigned, unsigned>> pad_list, float pad_value = 0,
                PaddingMode padding_mode = PaddingMode::Constant)
      : m_PadList(std::move(pad_list)), m_PadValue(pad_value), m_PaddingMode(padding_mode) {}

  std::vector<std::pair<unsigned, unsigned>> m_PadList;
  float m_PadValue = 0;
  PaddingMode m_PaddingMode = PaddingMode::Constant;
  ULNA_ARMNN_FIELDS(m_PadList, m_PadValue, m_PaddingMode)
};

struct PermuteDescriptor : BaseDescriptor {
  PermuteDescriptor() = default;
  PermuteDescriptor(PermutationVector dim_mappings) : m_DimMappings(std::move(dim_mappings)) {}

  PermutationVector m_DimMappings;
  ULNA_ARMNN_FIELDS(m_DimMappings)
};

struct Pooling2dDescriptor : BaseDescriptor {
  PoolingAlgorithm m_PoolType = PoolingAlgorithm::Max;
  std::uint32_t m_PadLeft = 0, m_PadRight = 0, m_PadTop = 0, m_PadBottom = 0, m_PoolWidth = 0,
                m_PoolHeight = 0, m_StrideX = 0, m_StrideY = 0;
  OutputShapeRounding m_OutputShapeRounding = OutputShapeRounding::Floor;
  PaddingMethod m_PaddingMethod = PaddingMethod::Exclude;
  DataLayout m_DataLayout = DataLayout::NCHW;
  ULNA_ARMNN_FIELDS(m_PoolType, m_PadLeft, m_PadRight, m_PadTop, m_PadBottom, m_PoolWidth, m_PoolHeight,
                    m_StrideX, m_StrideY, m_OutputShapeRounding, m_PaddingMethod, m_DataLayout)
};

struct Pooling3dDescriptor : BaseDescriptor {
  PoolingAlgorithm m_PoolType = PoolingAlgorithm::Max;
  std::uint32_t m_PadLeft = 0, m_PadRight = 0, m_PadTop = 0, m_PadBottom = 0, m_PadFront = 0, m_PadBack = 0,
                m_PoolWidth = 0, m_PoolHeight = 0, m_PoolDepth = 0, m_StrideX = 0, m_StrideY = 0,
                m_StrideZ = 0;
  OutputShapeRounding m_OutputShapeRounding = OutputShapeRounding::Floor;
  PaddingMethod m_PaddingMethod = PaddingMethod::Exclude;
  DataLayout m_DataLayout = DataLayout::NCDHW;
  ULNA_ARMNN_FIELDS(m_PoolType, m_PadLeft, m_PadRight, m_PadTop, m_PadBottom, m_PadFront, m_PadBack,
                    m_PoolWidth, m_PoolHeight, m_PoolDepth, m_StrideX, m_StrideY, m_StrideZ,
                    m_OutputShapeRounding, m_PaddingMethod, m_DataLayout)
};

struct PreCompiledDescriptor : BaseDescriptor {
  PreCompiledDescriptor() = default;
  PreCompiledDescriptor(std::uint32_t num_input_slots, std::uint32_t num_output_slots = 1)
      : m_NumInputSlots(num_input_slots), m_NumOutputSlots(num_output_slots) {}

  std::uint32_t m_NumInputSlots = 1, m_NumOutputSlots = 1;
  ULNA_ARMNN_FIELDS(m_NumInputSlots, m_NumOutputSlots)
};

struct QLstmDescriptor : BaseDescriptor {
  bool m_CifgEnabled = true, m_PeepholeEnabled = false, m_ProjectionEnabled = false,
       m_LayerNormEnabled = false;
  float m_CellClip = 0, m_ProjectionClip = 0, m_InputIntermediateScale = 0, m_ForgetIntermediateScale = 0,
        m_CellIntermediateScale = 0, m_OutputIntermediateScale = 0;
  std::int32_t m_HiddenStateZeroPoint = 0;
  float m_HiddenStateScale = 0;
  ULNA_ARMNN_FIELDS(m_CifgEnabled, m_PeepholeEnabled, m_ProjectionEnabled, m_LayerNormEnabled, m_CellClip,
                    m_ProjectionClip, m_InputIntermediateScale, m_ForgetIntermediateScale,
                    m_CellIntermediateScale, m_OutputIntermediateScale, m_HiddenStateZeroPoint,
                    m_HiddenStateScale)
};

struct ReduceDescriptor : BaseDescriptor {
  bool m_KeepDims = false;
  std::vector<unsigned> m_vAxis;
  ReduceOperation m_ReduceOperation = ReduceOperation::Sum;
  ULNA_ARMNN_FIELDS(m_KeepDims, m_vAxis, m_ReduceOperation)
};

struct ReshapeDescriptor : BaseDescriptor {
  ReshapeDescriptor() = default;
  ReshapeDescriptor(const TensorShape& target_shape) : m_TargetShape(target_shape) {}

  TensorShape m_TargetShape;
  ULNA_ARMNN_FIELDS(m_TargetShape)
};

struct ResizeDescriptor : BaseDescriptor {
  std::uint32_t m_TargetHeight = 0, m_TargetWidth = 0;
  ResizeMethod m_Method = ResizeMethod::NearestNeighbor;
  DataLayout m_DataLayout = DataLayout::NCHW;
  bool m_AlignCorners = false, m_HalfPixelCenters = false;
  ULNA_ARMNN_FIELDS(m_TargetHeight, m_TargetWidth, m_Method, m_DataLayout, m_AlignCorners, m_HalfPixelCenters)
};

struct ResizeBilinearDescriptor : BaseDescriptor {
  std::uint32_t m_TargetWidth = 0, m_TargetHeight = 0;
  DataLayout m_DataLayout = DataLayout::NCHW;
  bool m_AlignCorners = false, m_HalfPixelCenters = false;
  ULNA_ARMNN_FIELDS(m_TargetWidth, m_TargetHeight, m_DataLayout, m_AlignCorners, m_HalfPixelCenters)
};

struct ScatterNdDescriptor : BaseDescriptor {
  ScatterNdDescriptor() = default;
  ScatterNdDescriptor(ScatterNdFunction function, bool input_enabled = true)
      : m_Function(function), m_InputEnabled(input_enabled) {}
  ScatterNdDescriptor(ScatterNdFunction function, bool input_enabled, std::int32_t axis)
      : m_Function(function), m_InputEnabled(input_enabled), m_Axis(axis), m_AxisEnabled(true) {}

  ScatterNdFunction m_Function = ScatterNdFunction::Update;
  bool m_InputEnabled = true;
  std::int32_t m_Axis = 0;
  bool m_AxisEnabled = false;
  ULNA_ARMNN_FIELDS(m_Function, m_InputEnabled, m_Axis, m_AxisEnabled)
};

struct SliceDescriptor : BaseDescriptor {
  SliceDescriptor() = default;
  SliceDescriptor(std::vector<unsigned> begin, std::vector<unsigned> size)
      : m_Begin(std::move(begin)), m_Size(std::move(size)) {}

  std::vector<unsigned> m_Begin, m_Size;
  ULNA_ARMNN_FIELDS(m_Begin, m_Size)
};

struct SoftmaxDescriptor : BaseDescriptor {
  float m_Beta = 1;
  std::int32_t m_Axis = -1;
  ULNA_ARMNN_FIELDS(m_Beta, m_Axis)
};

struct SpaceToBatchNdDescriptor : BaseDescriptor {
  SpaceToBatchNdDescriptor() = default;
  SpaceToBatchNdDescriptor(std::vector<unsigned> block_shape,
                           std::vector<std::pair<unsigned, unsigned>> pad_list)
      : m_BlockShape(std::move(block_shape)), m_PadList(std::move(pad_list)) {}

  std::vector<unsigned> m_BlockShape = {1, 1};
  std::vector<std::pair<unsigned, unsigned>> m_PadList = {{0, 0}, {0, 0}};
  DataLayout m_DataLayout = DataLayout::NCHW;
  ULNA_ARMNN_FIELDS(m_BlockShape, m_PadList, m_DataLayout)
};

struct SpaceToDepthDescriptor : BaseDescriptor {
  SpaceToDepthDescriptor() = default;
  SpaceToDepthDescriptor(std::uint32_t block_size, DataLayout data_layout)
      : m_BlockSize(block_size), m_DataLayout(data_layout) {}

  std::uint32_t m_BlockSize = 1;
  DataLayout m_DataLayout = DataLayout::NHWC;
  ULNA_ARMNN_FIELDS(m_BlockSize, m_DataLayout)
};

struct StackDescriptor : BaseDescriptor {
  StackDescriptor() = default;
  StackDescriptor(std::uint32_t axis, std::uint32_t num_inputs, const TensorShape& input_shape)
      : m_Axis(axis), m_NumInputs(num_inputs), m_InputShape(input_shape) {}

  std::uint32_t m_Axis = 0, m_NumInputs = 0;
  TensorShape m_InputShape;
  ULNA_ARMNN_FIELDS(m_Axis, m_NumInputs, m_InputShape)
};

struct StandInDescriptor : BaseDescriptor {
  StandInDescriptor() = default;
  StandInDescriptor(std::uint32_t num_inputs, std::uint32_t num_outputs)
      : m_NumInputs(num_inputs), m_NumOutputs(num_outputs) {}

  std::uint32_t m_NumInputs = 0, m_NumOutputs = 0;
  ULNA_ARMNN_FIELDS(m_NumInputs, m_NumOutputs)
};

struct StridedSliceDescriptor : BaseDescriptor {
  StridedSliceDescriptor() = default;
  StridedSliceDescriptor(std::vector<int> begin, std::vector<int> end, std::vector<int> stride)
      : m_Begin(std::move(begin)), m_End(std::move(end)), m_Stride(std::move(stride)) {}

  /// The first index that is taken along an axis, and the one at which taking stops.
  int GetStartForAxis(const TensorShape& shape, unsigned axis) const {
    const int size = static_cast<int>(shape[axis]);
    if ((m_BeginMask >> axis & 1) != 0) return m_Stride.at(axis) > 0 ? 0 : size - 1;
    const int begin = m_Begin.at(axis);
    return std::max(0, std::min(begin < 0 ? begin + size : begin, size - 1));
  }
  int GetStopForAxis(const TensorShape& shape, unsigned axis, int start) const {
    if ((m_ShrinkAxisMask >> axis & 1) != 0) return start + 1;
    const int size = static_cast<int>(shape[axis]);
    const bool forwards = m_Stride.at(axis) > 0;
    if ((m_EndMask >> axis & 1) != 0) return forwards ? size : -1;
    const int end = m_End.at(axis) < 0 ? m_End[axis] + size : m_End[axis];
    return forwards ? std::clamp(end, 0, size) : std::clamp(end, -1, size - 1);
  }

  std::vector<int> m_Begin, m_End, m_Stride;
  std::int32_t m_BeginMask = 0, m_EndMask = 0, m_ShrinkAxisMask = 0, m_EllipsisMask = 0, m_NewAxisMask = 0;
  DataLayout m_DataLayout = DataLayout::NCHW;
  ULNA_ARMNN_FIELDS(m_Begin, m_End, m_Stride, m_BeginMask, m_EndMask, m_ShrinkAxisMask, m_EllipsisMask,
                    m_NewAxisMask, m_DataLayout)
};

struct TileDescriptor : BaseDescriptor {
  TileDescriptor() = default;
  TileDescriptor(std::vector<unsigned> multiples) : m_Multiples(std::move(multiples)) {}

  std::vector<unsigned> m_Multiples;
  ULNA_ARMNN_FIELDS(m_Multiples)
};

struct TransposeDescriptor : BaseDescriptor {
  TransposeDescriptor() = default;
  TransposeDescriptor(PermutationVector dim_mappings) : m_DimMappings(std::move(dim_mappings)) {}

  PermutationVector m_DimMappings;
  ULNA_ARMNN_FIELDS(m_DimMappings)
};

struct TransposeConvolution2dDescriptor : BaseDescriptor {
  std::uint32_t m_PadLeft = 0, m_PadRight = 0, m_PadTop = 0, m_PadBottom = 0, m_StrideX = 0, m_StrideY = 0;
  bool m_BiasEnabled = false;
  DataLayout m_DataLayout = DataLayout::NCHW;
  bool m_OutputShapeEnabled = false;
  std::vector<unsigned> m_OutputShape;
  ULNA_ARMNN_FIELDS(m_PadLeft, m_PadRight, m_PadTop, m_PadBottom, m_StrideX, m_StrideY, m_BiasEnabled,
                    m_DataLayout, m_OutputShapeEnabled, m_OutputShape)
};

#undef ULNA_ARMNN_FIELDS

namespace detail {

/// A number for each dimension of each view.
class ViewTable {
 public:
  ViewTable(std::uint32_t views, std::uint32_t rank)
      : views_(views), rank_(rank), numbers_(std::size_t{views} * rank) {}

  std::uint32_t views() const { return views_; }
  std::uint32_t rank() const { return rank_; }
  const std::uint32_t* row(std::uint32_t view) const {
    return view < views_ ? numbers_.data() + std::size_t{view} * rank_ : nullptr;
  }
  Status set(std::uint32_t view, std::uint32_t axis, std::uint32_t value) {
    if (view >= views_ || axis >= rank_) return Status::Failure;
    numbers_[std::size_t{view} * rank_ + axis] = value;
    return Status::Success;
  }
  bool operator==(const ViewTable& other) const { return rank_ == other.rank_ && numbers_ == other.numbers_; }

 private:
  std::uint32_t views_;
  std::uint32_t rank_;
  std::vector<std::uint32_t> numbers_;
};

}  // namespace detail

/// Where each input of a Concat starts in the output.
struct OriginsDescriptor : BaseDescriptor {
  OriginsDescriptor() : origins_(0, 0) {}
  OriginsDescriptor(std::uint32_t views, std::uint32_t rank = 4) : origins_(views, rank) {}

  std::uint32_t GetNumViews() const { return origins_.views(); }
  std::uint32_t GetNumDimensions() const { return origins_.rank(); }
  const std::uint32_t* GetViewOrigin(std::uint32_t view) const { return origins_.row(view); }
  Status SetViewOriginCoord(std::uint32_t view, std::uint32_t axis, std::uint32_t value) {
    return origins_.set(view, axis, value);
  }
  /// View `i` takes the origin of view `order[i]`.
  void ReorderOrigins(const unsigned* order, unsigned count) {
    ConditionalThrow<InvalidArgumentException>(count == GetNumViews(), "each view needs a place");
    const PermutationVector checked(order, count);
    const detail::ViewTable old = origins_;
    for (unsigned view = 0; view < count; ++view) {
      for (unsigned axis = 0; axis < old.rank(); ++axis)
        origins_.set(view, axis, old.row(checked[view])[axis]);
    }
  }
  unsigned GetConcatAxis() const { return axis_; }
  void SetConcatAxis(unsigned axis) { axis_ = axis; }
  bool operator==(const OriginsDescriptor& other) const {
    return origins_ == other.origins_ && axis_ == other.axis_;
  }

 private:
  detail::ViewTable origins_;
  unsigned axis_ = 1;
};

/// The box that each output of a Splitter takes from the input.
struct ViewsDescriptor : BaseDescriptor {
  ViewsDescriptor() : sizes_(0, 0) {}
  ViewsDescriptor(std::uint32_t views, std::uint32_t rank = 4) : origins_(views, rank), sizes_(views, rank) {}

  std::uint32_t GetNumViews() const { return sizes_.views(); }
  std::uint32_t GetNumDimensions() const { return sizes_.rank(); }
  const OriginsDescriptor& GetOrigins() const { return origins_; }
  const std::uint32_t* GetViewOrigin(std::uint32_t view) const { return origins_.GetViewOrigin(view); }
  const std::uint32_t* GetViewSizes(std::uint32_t view) const { return sizes_.row(view); }
  Status SetViewOriginCoord(std::uint32_t view, std::uint32_t axis, std::uint32_t value) {
    return origins_.SetViewOriginCoord(view, axis, value);
  }
  Status SetViewSize(std::uint32_t view, std::uint32_t axis, std::uint32_t value) {
    return sizes_.set(view, axis, value);
  }
  bool HasAxis() const { return axis_.has_value(); }
  std::int32_t GetAxis() const { return axis_.value_or(0); }
  void SetAxis(std::int32_t axis) { axis_ = axis; }
  bool operator==(const ViewsDescriptor& other) const {
    return origins_ == other.origins_ && sizes_ == other.sizes_;
  }

 private:
  OriginsDescriptor origins_;
  detail::ViewTable sizes_;
  std::optional<std::int32_t> axis_;
};

using ConcatDescriptor = OriginsDescriptor;
using DepthToSpaceDescriptor = SpaceToDepthDescriptor;
using LogSoftmaxDescriptor = SoftmaxDescriptor;
using MergerDescriptor = OriginsDescriptor;
using SplitterDescriptor = ViewsDescriptor;
using UnidirectionalSequenceLstmDescriptor = LstmDescriptor;

/// Lays the shapes from `first` up to `last` end to end along `axis`.
template <typename Iterator>
OriginsDescriptor CreateDescriptorForConcatenation(Iterator first, Iterator last, unsigned axis) {
  ConditionalThrow<InvalidArgumentException>(first != last, "there is nothing to concatenate");
  OriginsDescriptor origins(static_cast<std::uint32_t>(std::distance(first, last)),
                            TensorShape(*first).GetNumDimensions());
  origins.SetConcatAxis(axis);
  for (std::uint32_t view = 0, offset = 0; first != last; ++first, ++view) {
    origins.SetViewOriginCoord(view, axis, offset);
    offset += TensorShape(*first)[axis];
  }
  return origins;
}

/// Bilinear resizing as 20.08 spelled it, in today's terms.
inline ResizeDescriptor ulna_modernised(const ResizeBilinearDescriptor& old) {
  ResizeDescriptor resize;
  resize.m_Method = ResizeMethod::Bilinear;
  resize.m_TargetHeight = old.m_TargetHeight;
  resize.m_TargetWidth = old.m_TargetWidth;
  resize.m_DataLayout = old.m_DataLayout;
  resize.m_AlignCorners = old.m_AlignCorners;
  resize.m_HalfPixelCenters = old.m_HalfPixelCenters;
  return resize;
}

}  // namespace on_ulna
}  // namespace armnn
