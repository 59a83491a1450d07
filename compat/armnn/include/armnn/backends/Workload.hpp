// Base classes for a backend's workloads.
#pragma once

#include <algorithm>
#include <mutex>

#include "armnn/Logging.hpp"
#include "armnn/backends/IWorkload.hpp"
#include "armnn/backends/WorkloadData.hpp"

// The profiler times a backend's subgraph as a whole.
#define ARMNN_SCOPED_PROFILING_EVENT(backend, name)

namespace armnn {

class NullWorkload : public IWorkload {
 public:
  NullWorkload() = delete;
};

template <typename Queue>
class BaseWorkload : public IWorkload {
 public:
  BaseWorkload(const Queue& descriptor, const WorkloadInfo& info)
      : m_Data(descriptor), m_Guid(ulna_host().make_guid()), m_Name(info.m_Name) {
    m_Data.Validate(info);
  }

  void PostAllocationConfigure() override {}
  const Queue& GetData() const { return m_Data; }
  ::arm::pipe::ProfilingGuid GetGuid() const final { return m_Guid; }
  const std::string& GetName() const override { return m_Name; }

 protected:
  Queue m_Data;
  const ::arm::pipe::ProfilingGuid m_Guid;
  const std::string m_Name;
};

/// Throws unless the first `count` tensors are of one of the types.
inline void ulna_require_types(const std::vector<TensorInfo>& infos, std::initializer_list<DataType> types,
                               std::size_t count = SIZE_MAX) {
  for (std::size_t i = 0; i < std::min(count, infos.size()); ++i) {
    if (std::count(types.begin(), types.end(), infos[i].GetDataType()) == 0)
      throw InvalidArgumentException(std::string("the workload takes no ") +
                                     GetDataTypeName(infos[i].GetDataType()));
  }
}

template <typename Queue, DataType... Types>
class TypedWorkload : public BaseWorkload<Queue> {
 public:
  TypedWorkload(const Queue& descriptor, const WorkloadInfo& info) : BaseWorkload<Queue>(descriptor, info) {
    ulna_require_types(info.m_InputTensorInfos, {Types...});
    ulna_require_types(info.m_OutputTensorInfos, {Types...});
  }
};

template <typename Queue, DataType Input, DataType Output>
class MultiTypedWorkload : public BaseWorkload<Queue> {
 public:
  MultiTypedWorkload(const Queue& descriptor, const WorkloadInfo& info)
      : BaseWorkload<Queue>(descriptor, info) {
    ulna_require_types(info.m_InputTensorInfos, {Input});
    ulna_require_types(info.m_OutputTensorInfos, {Output});
  }
};

template <typename Queue, DataType Type>
class FirstInputTypedWorkload : public BaseWorkload<Queue> {
 public:
  FirstInputTypedWorkload(const Queue& descriptor, const WorkloadInfo& info)
      : BaseWorkload<Queue>(descriptor, info) {
    ulna_require_types(info.m_InputTensorInfos, {Type}, 1);
    ulna_require_types(info.m_OutputTensorInfos, {Type});
  }
};

template <typename Queue>
using FloatWorkload = TypedWorkload<Queue, DataType::Float16, DataType::Float32>;
template <typename Queue>
using Float32Workload = TypedWorkload<Queue, DataType::Float32>;
template <typename Queue>
using Uint8Workload = TypedWorkload<Queue, DataType::QAsymmU8>;
template <typename Queue>
using Int32Workload = TypedWorkload<Queue, DataType::Signed32>;
template <typename Queue>
using BooleanWorkload = TypedWorkload<Queue, DataType::Boolean>;
template <typename Queue>
using BaseFloat32ComparisonWorkload = MultiTypedWorkload<Queue, DataType::Float32, DataType::Boolean>;
template <typename Queue>
using BaseUint8ComparisonWorkload = MultiTypedWorkload<Queue, DataType::QAsymmU8, DataType::Boolean>;
template <typename Queue>
using BFloat16ToFloat32Workload = MultiTypedWorkload<Queue, DataType::BFloat16, DataType::Float32>;
template <typename Queue>
using Float32ToBFloat16Workload = MultiTypedWorkload<Queue, DataType::Float32, DataType::BFloat16>;
template <typename Queue>
using Float16ToFloat32Workload = MultiTypedWorkload<Queue, DataType::Float16, DataType::Float32>;
template <typename Queue>
using Float32ToFloat16Workload = MultiTypedWorkload<Queue, DataType::Float32, DataType::Float16>;
template <typename Queue>
using Uint8ToFloat32Workload = MultiTypedWorkload<Queue, DataType::QAsymmU8, DataType::Float32>;

}  // namespace armnn
