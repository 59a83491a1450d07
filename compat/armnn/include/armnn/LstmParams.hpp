// The tensors of the LSTM layers, and their types for support queries. Null leaves one out.
#pragma once

#include "armnn/Tensor.hpp"

// Each list is in the order in which a layer holds its tensors.
// clang-format off
#define ULNA_ARMNN_LSTM_WEIGHTS(X)                                                             \
  X(InputToInputWeights) X(InputToForgetWeights) X(InputToCellWeights) X(InputToOutputWeights) \
  X(RecurrentToInputWeights) X(RecurrentToForgetWeights) X(RecurrentToCellWeights) X(RecurrentToOutputWeights)
#define ULNA_ARMNN_LSTM_BIASES(X) X(InputGateBias) X(ForgetGateBias) X(CellBias) X(OutputGateBias)
#define ULNA_ARMNN_QUANTIZED_LSTM_TENSORS(X) ULNA_ARMNN_LSTM_WEIGHTS(X) ULNA_ARMNN_LSTM_BIASES(X)
#define ULNA_ARMNN_LSTM_TENSORS(X)                                                               \
  ULNA_ARMNN_LSTM_WEIGHTS(X) X(CellToInputWeights) X(CellToForgetWeights) X(CellToOutputWeights) \
  ULNA_ARMNN_LSTM_BIASES(X) X(ProjectionWeights) X(ProjectionBias)                               \
  X(InputLayerNormWeights) X(ForgetLayerNormWeights) X(CellLayerNormWeights) X(OutputLayerNormWeights)
// clang-format on

namespace armnn {

#define ULNA_ARMNN_MEMBER(Name)                                                            \
  const Held* m_##Name = nullptr;                                                          \
  const Held& Get##Name() const {                                                          \
    ConditionalThrow<InvalidArgumentException>(m_##Name != nullptr, "there is no " #Name); \
    return *m_##Name;                                                                      \
  }
#define ULNA_ARMNN_POINTER(Name) m_##Name,

template <typename Held>
struct BasicLstmParams {
  ULNA_ARMNN_LSTM_TENSORS(ULNA_ARMNN_MEMBER)
  std::vector<const Held*> ulna_all() const { return {ULNA_ARMNN_LSTM_TENSORS(ULNA_ARMNN_POINTER)}; }
  void ulna_assign(const std::vector<const Held*>& all) {
    auto next = all.begin();
#define ULNA_ARMNN_TAKE(Name) m_##Name = *next++;
    ULNA_ARMNN_LSTM_TENSORS(ULNA_ARMNN_TAKE)
#undef ULNA_ARMNN_TAKE
  }
};

template <typename Held>
struct BasicQuantizedLstmParams {
  ULNA_ARMNN_QUANTIZED_LSTM_TENSORS(ULNA_ARMNN_MEMBER)
  std::vector<const Held*> ulna_all() const {
    BasicLstmParams<Held> all;
#define ULNA_ARMNN_COPY(Name) all.m_##Name = m_##Name;
    ULNA_ARMNN_QUANTIZED_LSTM_TENSORS(ULNA_ARMNN_COPY)
    return all.ulna_all();
  }
  void ulna_assign(const std::vector<const Held*>& tensors) {
    BasicLstmParams<Held> all;
    all.ulna_assign(tensors);
#define ULNA_ARMNN_TAKE(Name) m_##Name = all.m_##Name;
    ULNA_ARMNN_QUANTIZED_LSTM_TENSORS(ULNA_ARMNN_TAKE)
#undef ULNA_ARMNN_TAKE
  }
};

#undef ULNA_ARMNN_COPY
#undef ULNA_ARMNN_MEMBER
#undef ULNA_ARMNN_POINTER

struct LstmInputParams : BasicLstmParams<ConstTensor> {};
struct LstmInputParamsInfo : BasicLstmParams<TensorInfo> {};
struct QuantizedLstmInputParams : BasicQuantizedLstmParams<ConstTensor> {};
struct QuantizedLstmInputParamsInfo : BasicQuantizedLstmParams<TensorInfo> {};

}  // namespace armnn
