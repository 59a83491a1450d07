// The CPUs that this process may use.
#pragma once

#include <filesystem>
#include <span>

namespace ulna {

inline constexpr int max_threads = 64;

struct Cpus {
  /// Given the process's affinity and its cgroup's quota.
  int usable = 1;
  /// Those of them that have at least 60% of the quickest one's capacity.
  int big = 1;
  /// Whether their capacities differ at all.
  bool are_mixed = false;
};

/// For the CPUs with these numbers, from what `sysfs` says. What it leaves out is taken to be no limit.
Cpus describe_cpus(std::span<const int> numbers, const std::filesystem::path& sysfs);

const Cpus& own_cpus();

}  // namespace ulna
