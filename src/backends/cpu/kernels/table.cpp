#include "backends/cpu/kernels/vector.h"

namespace ulna::cpu::ULNA_ISA {

Kernels make_kernels() {
  Kernels kernels{};
  kernels.lanes = lanes;
  kernels.signed_bytes = signed_bytes;
  kernels.dot_saturates = dot_saturates;
  install_gemm(kernels);
  install_narrow_floats(kernels);
  install_narrow_bytes(kernels);
  install_attention(kernels);
  install_depthwise(kernels);
  install_winograd(kernels);
  install_elementwise(kernels);
  install_conversions(kernels);
  install_pools(kernels);
  install_norms(kernels);
  install_movement(kernels);
  install_sampling(kernels);
  install_fourier(kernels);
  install_probes(kernels);
  return kernels;
}

}  // namespace ulna::cpu::ULNA_ISA
