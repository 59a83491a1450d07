// Holds the opencl backend against the reference, with tiles of every kind. Nearly every case has kernels of
// its own to compile, so few of the suite's are taken; ULNA_TEST_ROUNDS=25 takes them all.
#include "backends/opencl/cases.h"
#include "backends/opencl/lowering.h"
#include "backends/opencl/opencl.h"
#include "passes/passes.h"
#include "support/random_network.h"

namespace ulna::testing {
namespace {

/// A node may be refused only for one of these reasons.
constexpr std::array known_refusals{"no kernel for DetectionPostProcess", "the filter is not a constant",
                                    "no kernel for a quantized cubic resize", "no kernel for RoiAlign",
                                    "no kernel for a scatter that combines quantized values or flags"};

constexpr int thinning = 25;

std::vector<Family> families() {
  std::vector<Family> all;
  for (const std::span<const Family> shared : {opencl_families(), decoder_families(), product_families(),
                                               other_families(), schedule_families(), wider_families()})
    std::ranges::copy_if(shared, std::back_inserter(all),
                         [](const Family& family) { return family.precision != Precision::bf16; });
  std::ranges::copy_if(cpu_other_families(), std::back_inserter(all), [](const Family& family) {
    return family.name == "gathers and scatters" || family.name == "samples";
  });
  return all;
}

/// Draws a core first, since one has far more tiles than the others.
opencl::Tile any_tile(RandomModel& random, std::span<const opencl::Tile> tiles) {
  const bool wants_local = random.one_in(3);
  std::vector<opencl::Tile> some;
  std::ranges::copy_if(tiles, std::back_inserter(some), [&](const opencl::Tile& tile) {
    return (tile.core == opencl::Tile::Core::local) == wants_local;
  });
  if (some.empty()) some.assign(tiles.begin(), tiles.end());
  return some[random.between(0, std::ssize(some) - 1)];
}

void check_case(const Family& family, std::uint64_t seed) {
  RandomModel model(seed);
  family.build(model);
  SCOPED_TRACE(text("{}, seed {}:\n{}", family.name, seed, model.graph));
  Options options{.backends = {"opencl"}, .precision = family.precision, .strict = true};
  opencl::Overrides overrides;
  if (seed % 3 != 2)
    overrides.pick_tile = [&](std::span<const opencl::Tile> tiles) { return any_tile(model, tiles); };
  // NVIDIA's driver compiles arithmetic on halves, although it does not list the extension.
  overrides.change_device = [&](opencl::Device& device) {
    if (seed % 2 == 1 && std::exchange(device.has_tensor_cores, false))
      device.has_half_arithmetic = seed % 4 == 1;
    // These decide what is fused, and which algorithm pays.
    if (seed % 3 != 1) device.compute_units = seed % 3 == 0 ? 1 : 100;
    device.has_fast_local_memory |= seed % 2 == 0;
  };
  try {
    std::vector<std::unique_ptr<compiler::Backend>> own;
    own.push_back(opencl::make_backend("opencl", options, overrides));
    const compiler::Backend* opencl_backend = own.back().get();
    ir::Types types;
    for (const Tensor& input : model.inputs) types.push_back(input.type());
    const ir::Graph graph = passes::specialise(model.graph, types, {});
    bool is_refused = false;
    for (const ir::Node& node : graph.nodes()) {
      const std::string refusal = opencl_backend->supports(graph, node).refusal;
      ASSERT_TRUE(refusal.empty() || std::ranges::count(known_refusals, refusal) > 0) << refusal;
      is_refused = is_refused || !refusal.empty();
    }
    if (is_refused) options.backends.emplace_back("reference");
    const runtime::Environment environment(options, std::move(own));
    EXPECT_TRUE(agree(run_guarded(graph, model.inputs, environment), run_reference(model.graph, model.inputs),
                      family.tolerance));
  } catch (const Error& error) {
    ADD_FAILURE() << error.what();
  }
}

class OpenCl : public ::testing::TestWithParam<Family> {};

TEST_P(OpenCl, AgreesWithTheReference) {
  const int cases = divide_up(rounds_of(GetParam().cases), thinning);
  for (int seed = 0; seed < cases; ++seed) check_case(GetParam(), seed);
}

class OpenClNetworks : public ::testing::TestWithParam<int> {};

constexpr int network_shards = 4;

TEST_P(OpenClNetworks, AgreeWithTheUnoptimizedReference) {
  for (int round = 0; round < rounds_of(2); ++round)
    check_random_network(round * network_shards + GetParam(), {.backends = {"opencl"}, .strict = true});
}

INSTANTIATE_TEST_SUITE_P(Random, OpenClNetworks, ::testing::Range(0, network_shards));

INSTANTIATE_TEST_SUITE_P(Differential, OpenCl, ::testing::ValuesIn(families()), [](const auto& info) {
  std::string name(info.param.name);
  std::ranges::replace(name, ' ', '_');
  return name;
});

}  // namespace
}  // namespace ulna::testing
