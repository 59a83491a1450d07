#include "backends/cpu/kernels/table.h"

namespace ulna::cpu::simulated {

Kernels make_kernels();

extern "C" [[gnu::visibility("default")]] void ulna_simulated_kernels(Kernels* kernels) {
  *kernels = make_kernels();
}

}  // namespace ulna::cpu::simulated
