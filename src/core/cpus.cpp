#include "core/cpus.h"

#include <sched.h>

#include <algorithm>
#include <fstream>
#include <vector>

#include "core/arithmetic.h"
#include "core/text.h"

namespace ulna {
namespace {

std::vector<int> allowed_cpus() {
  std::vector<int> numbers;
  cpu_set_t allowed;
  const bool is_known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
  // The call fails only where there are more CPUs than a set holds.
  for (int number = 0; number < CPU_SETSIZE; ++number) {
    if (!is_known || CPU_ISSET(number, &allowed)) numbers.push_back(number);
  }
  return numbers;
}

}  // namespace

Cpus describe_cpus(std::span<const int> numbers, const std::filesystem::path& sysfs) {
  std::int64_t usable = std::min<std::int64_t>(std::ssize(numbers), max_threads);
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (std::ifstream(sysfs / "fs/cgroup/cpu.max") >> quota >> period && quota > 0 && period > 0)
    usable = std::min(usable, divide_up(quota, period));

  std::vector<std::int64_t> capacities(numbers.size());
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    if (!(std::ifstream(sysfs / text("devices/system/cpu/cpu{}/cpu_capacity", numbers[i])) >> capacities[i]))
      return {static_cast<int>(usable), static_cast<int>(usable)};
  }
  const auto [least, greatest] = std::ranges::minmax(capacities);
  const std::int64_t big =
      std::ranges::count_if(capacities, [most = greatest](std::int64_t own) { return 10 * own >= 6 * most; });
  return {static_cast<int>(usable), static_cast<int>(std::min(big, usable)), least != greatest};
}

const Cpus& own_cpus() {
  static const Cpus cpus = describe_cpus(allowed_cpus(), "/sys");
  return cpus;
}

}  // namespace ulna
