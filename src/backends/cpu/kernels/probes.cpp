// Loops that do nothing but reach the machine's limits.
#include "backends/cpu/kernels/vector.h"

namespace ulna::cpu::ULNA_ISA {
namespace {

/// `data` holds `peak_vectors` + 1 vectors, and `result` one.
template <typename Products>
void peak(const ProbeArgs& args) {
  using Sum = typename Products::Sum;
  Sum sums[peak_vectors];
  ULNA_UNROLL
  for (Size i = 0; i < peak_vectors; ++i) sums[i] = load<Sum>(at(args.data, (i + 1) * vector_size));
  const auto weight = Products::weight(args.data);
  for (Size round = 0; round < args.count; ++round) {
    // Each sum is its own operand, or the compiler would compute the product once.
    ULNA_UNROLL
    for (Sum& sum : sums) sum = Products::add(sum, Products::activation(sum), weight);
  }
  U32 mixed{};
  ULNA_UNROLL
  for (const Sum sum : sums) mixed ^= as<U32>(sum);
  store(args.result, mixed);
}

void read_memory(const ProbeArgs& args) {
  U32 mixed{};
  for (Size offset = 0; offset + vector_size <= args.count; offset += vector_size)
    mixed ^= load<U32>(at(args.data, offset));
  store(args.result, mixed);
}

}  // namespace

void install_probes(Kernels& kernels) {
  install<peak<FloatProducts>>(kernels.peak_floats, "peak f32");
  install<peak<QuadProducts>>(kernels.peak_bytes, "peak i8");
  install<read_memory>(kernels.read_memory, "read memory");
}

}  // namespace ulna::cpu::ULNA_ISA
