#pragma once

#include "ulna/session.h"

namespace armnn {

/// A tensor in a dma-buf. The session's GPU imports it if its driver can, and otherwise it is mapped.
class DmaBuf {
 public:
  /// The descriptor may be closed afterwards.
  DmaBuf(int descriptor, const ulna::TensorType& type, bool is_written, const ulna::Session& session);
  DmaBuf(const DmaBuf&) = delete;
  DmaBuf& operator=(const DmaBuf&) = delete;
  ~DmaBuf();

  const ulna::Tensor& tensor() const { return tensor_; }

  /// While it lives, the CPU's caches agree with the devices that share the buffer.
  class Access {
   public:
    explicit Access(std::shared_ptr<const DmaBuf> buffer);
    Access(const Access&) = delete;
    Access& operator=(const Access&) = delete;
    ~Access();

   private:
    std::shared_ptr<const DmaBuf> buffer_;
  };

 private:
  void synchronise(std::uint64_t moment) const;

  ulna::Tensor tensor_;
  bool is_written_;
  /// A duplicate, if the buffer is mapped.
  int descriptor_ = -1;
};

}  // namespace armnn
