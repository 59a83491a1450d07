// The one list of Arm NN's layers, in the order of LayerType. The enum, INetwork's Add calls, the support
// queries and the tables of the reader and the writer all follow from it. The columns are:
//
//   the layer's name
//   its descriptor's name, without "Descriptor"
//   its Add call: `plain` takes a name, `described` also a descriptor, `special` more; `internal` has none
//   its input slots and its output slots, beside those that the descriptor adds
//   its union tag in a file, which is 0 if it cannot be saved, and its type number there
#pragma once

#define ULNA_ARMNN_LAYERS(X)                                               \
  X(Activation, Activation, described, 1, 1, 1, 9)                         \
  X(Addition, Null, plain, 2, 1, 2, 0)                                     \
  X(ArgMinMax, ArgMinMax, described, 1, 1, 48, 47)                         \
  X(BatchNormalization, BatchNormalization, special, 1, 1, 4, 23)          \
  X(BatchToSpaceNd, BatchToSpaceNd, described, 1, 1, 3, 14)                \
  X(Comparison, Comparison, described, 2, 1, 53, 52)                       \
  X(Concat, Origins, described, 0, 1, 41, 39)                              \
  X(Constant, Null, special, 0, 1, 5, 12)                                  \
  X(ConvertFp16ToFp32, Null, internal, 1, 1, 0, 0)                         \
  X(ConvertFp32ToFp16, Null, internal, 1, 1, 0, 0)                         \
  X(Convolution2d, Convolution2d, described, 2, 1, 6, 7)                   \
  X(Debug, Null, internal, 1, 1, 0, 0)                                     \
  X(DepthToSpace, DepthToSpace, described, 1, 1, 50, 49)                   \
  X(DepthwiseConvolution2d, DepthwiseConvolution2d, described, 2, 1, 7, 8) \
  X(Dequantize, Null, plain, 1, 1, 38, 36)                                 \
  X(DetectionPostProcess, DetectionPostProcess, special, 2, 4, 34, 33)     \
  X(Division, Null, plain, 2, 1, 17, 15)                                   \
  X(ElementwiseUnary, ElementwiseUnary, described, 1, 1, 55, 54)           \
  X(FakeQuantization, FakeQuantization, internal, 1, 1, 0, 0)              \
  X(Fill, Fill, described, 1, 1, 58, 57)                                   \
  X(Floor, Null, plain, 1, 1, 24, 22)                                      \
  X(FullyConnected, FullyConnected, described, 2, 1, 8, 11)                \
  X(Gather, Gather, described, 2, 1, 29, 28)                               \
  X(Input, Null, special, 0, 1, 9, 1)                                      \
  X(InstanceNormalization, InstanceNormalization, described, 1, 1, 51, 50) \
  X(L2Normalization, L2Normalization, described, 1, 1, 32, 31)             \
  X(LogicalBinary, LogicalBinary, described, 2, 1, 60, 59)                 \
  X(LogSoftmax, LogSoftmax, described, 1, 1, 52, 51)                       \
  X(Lstm, Lstm, special, 3, 4, 35, 34)                                     \
  X(QLstm, QLstm, special, 3, 3, 57, 56)                                   \
  X(Map, Null, internal, 1, 0, 0, 0)                                       \
  X(Maximum, Null, plain, 2, 1, 20, 18)                                    \
  X(Mean, Mean, described, 1, 1, 30, 29)                                   \
  X(MemCopy, Null, internal, 1, 1, 0, 0)                                   \
  X(MemImport, Null, internal, 1, 1, 0, 0)                                 \
  X(Merge, Null, plain, 2, 1, 39, 37)                                      \
  X(Minimum, Null, plain, 2, 1, 18, 16)                                    \
  X(Multiplication, Null, plain, 2, 1, 10, 2)                              \
  X(Normalization, Normalization, described, 1, 1, 21, 19)                 \
  X(Output, Null, special, 1, 0, 11, 3)                                    \
  X(Pad, Pad, described, 1, 1, 22, 20)                                     \
  X(Permute, Permute, described, 1, 1, 12, 10)                             \
  X(Pooling2d, Pooling2d, described, 1, 1, 13, 4)                          \
  X(PreCompiled, PreCompiled, special, 0, 0, 0, 0)                         \
  X(Prelu, Null, plain, 2, 1, 43, 41)                                      \
  X(Quantize, Null, plain, 1, 1, 37, 35)                                   \
  X(QuantizedLstm, Null, special, 3, 2, 36, 45)                            \
  X(Reshape, Reshape, described, 1, 1, 14, 5)                              \
  X(Rank, Null, plain, 1, 1, 59, 58)                                       \
  X(Resize, Resize, described, 1, 1, 45, 43)                               \
  X(Reduce, Reduce, described, 1, 1, 61, 60)                               \
  X(Slice, Slice, described, 1, 1, 49, 48)                                 \
  X(Softmax, Softmax, described, 1, 1, 15, 6)                              \
  X(SpaceToBatchNd, SpaceToBatchNd, described, 1, 1, 16, 13)               \
  X(SpaceToDepth, SpaceToDepth, described, 1, 1, 42, 40)                   \
  X(Splitter, Views, described, 1, 0, 33, 32)                              \
  X(Stack, Stack, described, 0, 1, 46, 44)                                 \
  X(StandIn, StandIn, described, 0, 0, 54, 53)                             \
  X(StridedSlice, StridedSlice, described, 1, 1, 28, 27)                   \
  X(Subtraction, Null, plain, 2, 1, 27, 26)                                \
  X(Switch, Null, plain, 2, 2, 40, 38)                                     \
  X(Transpose, Transpose, described, 1, 1, 56, 55)                         \
  X(TransposeConvolution2d, TransposeConvolution2d, special, 1, 1, 44, 42) \
  X(Unmap, Null, internal, 1, 0, 0, 0)                                     \
  X(Cast, Null, plain, 1, 1, 62, 61)                                       \
  X(Shape, Null, plain, 1, 1, 63, 62)                                      \
  X(UnidirectionalSequenceLstm, Lstm, special, 3, 3, 64, 63)               \
  X(ChannelShuffle, ChannelShuffle, described, 1, 1, 65, 64)               \
  X(Convolution3d, Convolution3d, described, 2, 1, 66, 65)                 \
  X(Pooling3d, Pooling3d, described, 1, 1, 67, 66)                         \
  X(GatherNd, Null, plain, 2, 1, 68, 67)                                   \
  X(BatchMatMul, BatchMatMul, described, 2, 1, 69, 68)                     \
  X(ElementwiseBinary, ElementwiseBinary, described, 2, 1, 70, 69)         \
  X(ReverseV2, Null, plain, 2, 1, 71, 70)                                  \
  X(Tile, Tile, described, 1, 1, 72, 71)                                   \
  X(Fused, Fused, described, 0, 0, 0, 0)                                   \
  X(BroadcastTo, BroadcastTo, described, 1, 1, 0, 0)                       \
  X(ScatterNd, ScatterNd, described, 3, 1, 73, 72)
