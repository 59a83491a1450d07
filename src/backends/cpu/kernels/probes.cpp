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

#ifdef __ARM_FEATURE_MATMUL_INT8
/// One instruction does the work of two dot products.
struct MatrixProducts : QuadProducts {
  ULNA_INLINE static I32 add(I32 sum, I32 x, I32 weight) {
    return vmmlaq_s32(sum, as<int8x16_t>(x), as<int8x16_t>(weight));
  }
};
void peak_bytes(const ProbeArgs& args) { peak<MatrixProducts>({args.data, args.count / 2, args.result}); }
#else
void peak_bytes(const ProbeArgs& args) { peak<QuadProducts>(args); }
#endif

void read_memory(const ProbeArgs& args) {
  U32 mixed{};
  for (Size offset = 0; offset + vector_size <= args.count; offset += vector_size)
    mixed ^= load<U32>(at(args.data, offset));
  store(args.result, mixed);
}

}  // namespace

void install_probes(Kernels& kernels) {
  install<peak<FloatProducts>>(kernels.peak_floats, "peak f32");
  install<peak_bytes>(kernels.peak_bytes, "peak i8");
  install<read_memory>(kernels.read_memory, "read memory");
}

}  // namespace ulna::cpu::ULNA_ISA
