// Tensor handles on dense host memory.
#pragma once

#include <cstddef>
#include <cstring>

#include "armnn/TypesUtils.hpp"
#include "armnn/backends/ITensorHandle.hpp"
#include "armnn/utility/Assert.hpp"
#include "armnnUtils/CompatibleTypes.hpp"

namespace armnn {

inline TensorShape GetUnpaddedTensorStrides(const TensorInfo& info) {
  TensorShape strides(info.GetNumDimensions());
  unsigned stride = GetDataTypeSize(info.GetDataType());
  for (unsigned axis = info.GetNumDimensions(); axis-- > 0; stride *= info.GetShape()[axis])
    strides[axis] = stride;
  return strides;
}

class ConstTensorHandle : public ITensorHandle {
 public:
  ConstTensorHandle(const ConstTensorHandle&) = delete;
  ConstTensorHandle& operator=(const ConstTensorHandle&) = delete;

  template <typename T>
  const T* GetConstTensor() const {
    if (!std::is_void_v<T> && !armnnUtils::CompatibleTypes<T>(info_.GetDataType()))
      throw Exception(std::string("the tensor is of another type, ") + GetDataTypeName(info_.GetDataType()));
    return static_cast<const T*>(memory_);
  }
  const TensorInfo& GetTensorInfo() const { return info_; }

  void Manage() override {}
  ITensorHandle* GetParent() const override { return nullptr; }
  const void* Map(bool = true) const override { return memory_; }
  void Unmap() const override {}
  TensorShape GetStrides() const override { return GetUnpaddedTensorStrides(info_); }
  TensorShape GetShape() const override { return info_.GetShape(); }
  void CopyOutTo(void* memory) const override { std::memcpy(memory, memory_, info_.GetNumBytes()); }
  void CopyInFrom(const void*) override { throw InvalidArgumentException("the tensor is constant"); }

 protected:
  ConstTensorHandle(TensorInfo info) : info_(std::move(info)) {}
  void SetConstMemory(const void* memory) { memory_ = memory; }

 private:
  TensorInfo info_;
  const void* memory_ = nullptr;
};

class TensorHandle : public ConstTensorHandle {
 public:
  template <typename T>
  T* GetTensor() const {
    return const_cast<T*>(GetConstTensor<T>());
  }
  void CopyInFrom(const void* memory) override {
    std::memcpy(GetTensor<void>(), memory, GetTensorInfo().GetNumBytes());
  }

 protected:
  using ConstTensorHandle::ConstTensorHandle;
  void SetMemory(void* memory) { SetConstMemory(memory); }
};

/// Owns its memory.
class ScopedTensorHandle : public TensorHandle {
 public:
  explicit ScopedTensorHandle(const TensorInfo& info) : TensorHandle(info) {}
  explicit ScopedTensorHandle(const ConstTensor& tensor) : TensorHandle(tensor.GetInfo()) {
    fill(tensor.GetMemoryArea());
  }
  explicit ScopedTensorHandle(const ConstTensorHandle& other) : TensorHandle(other.GetTensorInfo()) {
    fill(other.Map());
  }
  ScopedTensorHandle(const ScopedTensorHandle& other)
      : ScopedTensorHandle(static_cast<const ConstTensorHandle&>(other)) {}

  void Allocate() override {
    bytes_.resize(GetTensorInfo().GetNumBytes());
    SetMemory(bytes_.data());
  }

 private:
  void fill(const void* memory) {
    if (memory == nullptr) return;
    const auto* first = static_cast<const std::byte*>(memory);
    bytes_.assign(first, first + GetTensorInfo().GetNumBytes());
    SetMemory(bytes_.data());
  }

  std::vector<std::byte> bytes_;
};

/// These two view the caller's memory.
class PassthroughTensorHandle : public TensorHandle {
 public:
  PassthroughTensorHandle(const TensorInfo& info, void* memory) : TensorHandle(info) { SetMemory(memory); }
  void Allocate() override { throw InvalidArgumentException("the tensor has its memory already"); }
};

class ConstPassthroughTensorHandle : public ConstTensorHandle {
 public:
  ConstPassthroughTensorHandle(const TensorInfo& info, const void* memory) : ConstTensorHandle(info) {
    SetConstMemory(memory);
  }
  void Allocate() override { throw InvalidArgumentException("the tensor has its memory already"); }
};

/// Unmaps its tensor when it goes.
class ManagedConstTensorHandle {
 public:
  explicit ManagedConstTensorHandle(std::shared_ptr<ConstTensorHandle> handle) : handle_(std::move(handle)) {}
  ManagedConstTensorHandle(const ManagedConstTensorHandle&) = delete;
  ManagedConstTensorHandle& operator=(const ManagedConstTensorHandle&) = delete;
  ~ManagedConstTensorHandle() { Unmap(); }

  const void* Map(bool blocking = true) {
    ConditionalThrow<Exception>(handle_ != nullptr, "there is no tensor to map");
    is_mapped_ = true;
    return handle_->Map(blocking);
  }
  void Unmap() {
    if (std::exchange(is_mapped_, false)) handle_->Unmap();
  }
  const TensorInfo& GetTensorInfo() const { return handle_->GetTensorInfo(); }
  bool IsMapped() const { return is_mapped_; }

 private:
  std::shared_ptr<ConstTensorHandle> handle_;
  bool is_mapped_ = false;
};

}  // namespace armnn
