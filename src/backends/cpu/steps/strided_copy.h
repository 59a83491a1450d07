#pragma once

#include "backends/cpu/steps/nest.h"
#include "ops/view.h"

namespace ulna::cpu {

/// Copies elements between two strided views of one shape, with the kernel that suits their strides.
class StridedCopy {
 public:
  StridedCopy(const Lowering& lowering, const Shape& shape, Size element, const ops::View& from,
              const ops::View& to);

  const char* name() const;
  void operator()(const std::byte* input, std::byte* output) const;

 private:
  enum class Method : std::uint8_t { rows, fill, transpose, elements };

  template <Size size>
  void copy_elements(const std::byte* from, std::byte* to, Size rows, Size columns) const;

  const Kernels* kernels_;
  Nest nest_;
  Method method_ = Method::elements;
  Size element_;
  Size from_;
  Size to_;
};

}  // namespace ulna::cpu
