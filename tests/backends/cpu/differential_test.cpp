// Holds every instruction set of the cpu backend against the reference. ULNA_TEST_ROUNDS multiplies the
// cases.
#include <dlfcn.h>

#include <atomic>
#include <cstring>

#include "backends/cases.h"
#include "backends/cpu/cpu.h"
#include "backends/cpu/kernels/dispatch.h"
#include "support/random_network.h"

namespace ulna::testing {
namespace {

constexpr std::size_t kernel_count = sizeof(cpu::KernelSet) / sizeof(cpu::KernelEntry);
using Entries = std::array<cpu::KernelEntry, kernel_count>;

/// A copy of a table in which each kernel notes that it ran.
class WatchedKernels {
 public:
  explicit WatchedKernels(const cpu::Kernels& kernels) : kernels(kernels) {
    cpu::KernelSet& set = this->kernels;
    // The probes compute nothing that could be compared.
    set.peak_floats = set.peak_bytes = set.read_memory = {};
    real = std::bit_cast<Entries>(set);
    Entries watched = watch(std::make_index_sequence<kernel_count>());
    for (std::size_t i = 0; i < kernel_count; ++i) {
      if (real[i].function == nullptr) watched[i] = {};
    }
    std::memcpy(&set, watched.data(), sizeof watched);
    for (std::atomic<bool>& flag : ran) flag = false;
  }

  static std::vector<std::string> unused() {
    std::vector<std::string> names;
    for (std::size_t i = 0; i < kernel_count; ++i) {
      if (real[i].function != nullptr && !ran[i]) names.push_back(text("{} (entry {})", real[i].name, i));
    }
    return names;
  }

  cpu::Kernels kernels;

 private:
  template <std::size_t... i>
  static Entries watch(std::index_sequence<i...>) {
    return {cpu::KernelEntry{[](const void* args) {
                               ran[i] = true;
                               real[i].function(args);
                             },
                             real[i].name}...};
  }

  static inline Entries real;
  static inline std::array<std::atomic<bool>, kernel_count> ran;
};

std::vector<Tensor> run_strictly(const RandomModel& model, const cpu::Kernels& kernels,
                                 const Options& options, bool has_mixed_cores = false) {
  std::vector<std::unique_ptr<compiler::Backend>> own;
  own.push_back(cpu::make_backend(kernels, has_mixed_cores));
  return run_guarded(model.graph, model.inputs, runtime::Environment(options, std::move(own)));
}

void check_case(const Family& family, std::uint64_t seed, const cpu::Kernels& kernels) {
  RandomModel model(seed);
  family.build(model);
  SCOPED_TRACE(text("{}, seed {}:\n{}", family.name, seed, model.graph));
  try {
    Options options{.threads = 1, .precision = family.precision, .strict = true};
    const std::vector<Tensor> alone = run_strictly(model, kernels, options);
    EXPECT_TRUE(agree(alone, run_reference(model.graph, model.inputs), family.tolerance));
    options.threads = 4;
    EXPECT_TRUE(agree(run_strictly(model, kernels, options, seed % 2 == 0), alone, 0))
        << "with several threads";
  } catch (const Error& error) {
    ADD_FAILURE() << error.what();
  }
}

/// Under emulation, CTest says what the emulated core should get.
TEST(InstructionSets, TheNewestThatTheCoreHasIsChosen) {
  const char* expected = std::getenv("ULNA_TEST_EXPECTED_ISA");
  if (expected == nullptr) GTEST_SKIP() << "what this core has is not known";
  EXPECT_STREQ(cpu::chosen_kernels().isa, expected);
}

TEST(RandomNetworks, AgreeOnTheCpuWithTheUnoptimizedReference) {
  for (int seed = 0; seed < rounds_of(300); ++seed) check_random_network(seed, {});
}

void check_every_kernel(const cpu::Kernels& kernels) {
  const WatchedKernels watched(kernels);
  for (const std::span<const Family> families :
       {product_families(), other_families(), schedule_families(), wider_families(), cpu_product_families(),
        decoder_families(), cpu_other_families()}) {
    for (const Family& family : families) {
      for (int seed = 0; seed < rounds_of(family.cases); ++seed) check_case(family, seed, watched.kernels);
    }
  }
  EXPECT_EQ(WatchedKernels::unused(), std::vector<std::string>{});
}

/// scripts/test names a module from simulated/ for each instruction set that the CPU lacks.
TEST(Simulated, AgreesWithTheReferenceAndRunsEveryKernel) {
  const char* path = std::getenv("ULNA_TEST_SIMULATED");
  if (path == nullptr) GTEST_SKIP() << "no simulated kernels are named";
  void* module = dlopen(path, RTLD_NOW);
  ASSERT_NE(module, nullptr) << dlerror();
  cpu::Kernels kernels{};
  reinterpret_cast<void (*)(cpu::Kernels*)>(dlsym(module, "ulna_simulated_kernels"))(&kernels);
  kernels.isa = path;
  check_every_kernel(kernels);
}

class Differential : public ::testing::TestWithParam<std::size_t> {};

TEST_P(Differential, AgreesWithTheReferenceAndRunsEveryKernel) {
  const cpu::Kernels& kernels = cpu::available_kernels()[GetParam()];
  // The plain loops choose their vectors once in a process, and CTest gives each test its own.
  setenv("ULNA_CPU_ISA", kernels.isa, 1);
  cpu::chosen_vector_bits();
  unsetenv("ULNA_CPU_ISA");
  check_every_kernel(kernels);
}

INSTANTIATE_TEST_SUITE_P(Cpu, Differential, ::testing::Range<std::size_t>(0, cpu::available_kernels().size()),
                         [](const auto& info) {
                           return std::string(cpu::available_kernels()[info.param].isa);
                         });

}  // namespace
}  // namespace ulna::testing
