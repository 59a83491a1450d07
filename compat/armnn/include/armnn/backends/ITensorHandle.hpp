#pragma once

#include <memory>
#include <utility>

#include "armnn/MemorySources.hpp"
#include "armnn/Tensor.hpp"
#include "armnn/utility/IgnoreUnused.hpp"

namespace armnn {

/// A tensor in a backend's memory.
class ITensorHandle {
 public:
  virtual ~ITensorHandle() = default;

  /// Manage starts the tensor's lifetime, and Allocate ends it. Without Manage, Allocate gives it memory of
  /// its own.
  virtual void Manage() = 0;
  virtual void Allocate() = 0;
  /// Null unless it is a part of another.
  virtual ITensorHandle* GetParent() const = 0;

  virtual const void* Map(bool blocking = true) const = 0;
  virtual void Unmap() const = 0;
  void* Map(bool blocking = true) { return const_cast<void*>(std::as_const(*this).Map(blocking)); }
  void Unmap() { std::as_const(*this).Unmap(); }

  /// In bytes.
  virtual TensorShape GetStrides() const = 0;
  virtual TensorShape GetShape() const = 0;

  virtual void CopyOutTo(void* memory) const = 0;
  virtual void CopyInFrom(const void* memory) = 0;

  virtual unsigned GetImportFlags() const { return 0; }
  virtual bool Import(void*, MemorySource) { return false; }
  virtual bool CanBeImported(void*, MemorySource) { return false; }
  virtual void Unimport() {}
  virtual std::shared_ptr<ITensorHandle> DecorateTensorHandle(const TensorInfo&) { return nullptr; }
};

}  // namespace armnn
