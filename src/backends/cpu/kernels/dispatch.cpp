#include "backends/cpu/kernels/dispatch.h"

#include <sys/auxv.h>
#include <unistd.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "core/error.h"

namespace ulna::cpu {

// clang-format off
namespace portable { Kernels make_kernels(); }
namespace sse42 { Kernels make_kernels(); }
namespace avx2 { Kernels make_kernels(); }
namespace avxvnni { Kernels make_kernels(); }
namespace avx512 { Kernels make_kernels(); }
namespace avx512vnni { Kernels make_kernels(); }
namespace neon { Kernels make_kernels(); }
namespace neondot { Kernels make_kernels(); }
namespace i8mm { Kernels make_kernels(); }
// clang-format on

namespace {

struct InstructionSet {
  std::string_view name;
  Kernels (*make_kernels)();
  /// Whether the CPU has all that this set needs. A CPU may lack an earlier set, as most with AVX-512 lack
  /// AVX-VNNI.
  bool present;
  /// Its kernels for bf16 need more than the rest.
  bool has_bf16 = false;
};

#if defined(__x86_64__)

/// This asks the CPU directly, because Clang 18's `__builtin_cpu_supports` does not know AVX-VNNI.
bool has_avx_vnni() {
  unsigned a = 0, b = 0, c = 0, d = 0;
  return __get_cpuid_count(7, 1, &a, &b, &c, &d) != 0 && (a & bit_AVXVNNI) != 0;
}

std::vector<InstructionSet> instruction_sets() {
  const bool has_avx2 =
      __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("f16c");
  const bool has_avx512 = has_avx2 && __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("avx512f") &&
                          __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                          __builtin_cpu_supports("avx512vl");
  return {
      {"portable", portable::make_kernels, true},
      {"sse42", sse42::make_kernels, __builtin_cpu_supports("sse4.2") && __builtin_cpu_supports("popcnt")},
      {"avx2", avx2::make_kernels, has_avx2},
      {"avxvnni", avxvnni::make_kernels, has_avx2 && has_avx_vnni()},
      {"avx512", avx512::make_kernels, has_avx512},
      {"avx512vnni", avx512vnni::make_kernels, has_avx512 && __builtin_cpu_supports("avx512vnni"),
       __builtin_cpu_supports("avx512bf16") != 0},
  };
}

#elif defined(__aarch64__)

bool has(unsigned long vector, unsigned long capabilities) {
  return (getauxval(vector) & capabilities) == capabilities;
}

std::vector<InstructionSet> instruction_sets() {
  const bool has_dot = has(AT_HWCAP, HWCAP_ASIMDDP | HWCAP_ASIMDHP | HWCAP_FPHP | HWCAP_ASIMDRDM);
  return {
      {"portable", portable::make_kernels, true},
      {"neon", neon::make_kernels, true},
      {"neondot", neondot::make_kernels, has_dot},
      {"i8mm", i8mm::make_kernels, has_dot && has(AT_HWCAP2, HWCAP2_I8MM), has(AT_HWCAP2, HWCAP2_BF16)},
  };
}

#else

std::vector<InstructionSet> instruction_sets() { return {{"portable", portable::make_kernels, true}}; }

#endif

}  // namespace

std::span<const Kernels> available_kernels() {
  static const std::vector<Kernels> available = [] {
    std::vector<Kernels> tables;
    for (const InstructionSet& set : instruction_sets()) {
      if (!set.present) continue;
      Kernels& kernels = tables.emplace_back(set.make_kernels());
      kernels.isa = set.name.data();
      if (!set.has_bf16) kernels.gemm[static_cast<int>(Word::bf16x2)] = {};
    }
    return tables;
  }();
  return available;
}

int chosen_vector_bits() {
  static const int bits = 32 * static_cast<int>(chosen_kernels().lanes);
  return bits;
}

Size cache_size() {
  // Linux reports no size on Arm. The lower bound is about right for the cores of such boards.
  static const Size size = std::clamp<Size>(sysconf(_SC_LEVEL2_CACHE_SIZE), Size{512} << 10, Size{2} << 20);
  return size;
}

const Kernels& chosen_kernels() {
  const std::span<const Kernels> available = available_kernels();
  const char* cap = std::getenv("ULNA_CPU_ISA");
  if (cap == nullptr || *cap == '\0') return available.back();
  const std::vector<InstructionSet> sets = instruction_sets();
  const auto named = std::ranges::find(sets, cap, &InstructionSet::name);
  require_argument(named != sets.end(), "ULNA_CPU_ISA is '{}'; the choices are {}", cap,
                   join(sets | std::views::transform(&InstructionSet::name)));
  return available[std::ranges::count_if(sets.begin(), named + 1, &InstructionSet::present) - 1];
}

}  // namespace ulna::cpu
