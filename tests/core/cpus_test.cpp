#include "core/cpus.h"

#include <fstream>
#include <numeric>

#include "support/models.h"

namespace ulna::testing {
namespace {

namespace fs = std::filesystem;

/// Usable CPUs, big ones, and whether they are mixed, for a board with these capacities.
std::tuple<int, int, bool> board(const std::vector<int>& capacities, std::string_view quota = "max 100000") {
  std::string name = (fs::temp_directory_path() / "ulna-XXXXXX").string();
  const fs::path sysfs = mkdtemp(name.data());
  const auto write_file = [&](const fs::path& path, const auto& content) {
    fs::create_directories((sysfs / path).parent_path());
    std::ofstream(sysfs / path) << content << '\n';
  };
  std::vector<int> numbers(capacities.size());
  std::iota(numbers.begin(), numbers.end(), 0);
  for (const int number : numbers)
    write_file(text("devices/system/cpu/cpu{}/cpu_capacity", number), capacities[number]);
  write_file("fs/cgroup/cpu.max", quota);
  const Cpus cpus = describe_cpus(numbers, sysfs);
  fs::remove_all(sysfs);
  return {cpus.usable, cpus.big, cpus.are_mixed};
}

TEST(Cpus, TheBigCoresAreToldByTheirCapacity) {
  EXPECT_EQ(board({1024, 1024, 1024, 1024}), std::tuple(4, 4, false));
  EXPECT_EQ(board({414, 414, 414, 414, 1024, 1024, 1024, 1024}), std::tuple(8, 4, true));
  EXPECT_EQ(board({280, 280, 280, 855, 855, 855, 855, 1024}), std::tuple(8, 5, true));
  EXPECT_EQ(board({1024, 1024, 1024, 1024}, "150000 100000"), std::tuple(2, 2, false));
}

TEST(Cpus, WithoutSysfsAllAreAlike) {
  const Cpus cpus = describe_cpus(std::array{0, 1, 5}, "/nonexistent");
  EXPECT_EQ(std::tuple(cpus.usable, cpus.big, cpus.are_mixed), std::tuple(3, 3, false));
}

}  // namespace
}  // namespace ulna::testing
