#include <hwloc.h>
#include <hwloc/glibc-sched.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <string_view>
#include <vector>

#include "engine/support/error.h"
#include "engine/target/host_cpu.h"

namespace runnel {
namespace {

/// Cores of one design differ by a few percent in their top clock, and so form kinds of their own.
constexpr double kMinShareOfCapacity = 0.7;

struct Core {
  bool is_atom = false;  ///< Intel's efficiency cores.
  double capacity = 0;   ///< The scheduler's figure for its speed, where cores differ.
};

Core describe_core(hwloc_topology_t topology, hwloc_const_cpuset_t cpus) {
  Core core;
  const int kind = hwloc_cpukinds_get_by_cpuset(topology, cpus, 0);
  unsigned count = 0;
  hwloc_info_s* facts = nullptr;
  if (kind >= 0)
    hwloc_cpukinds_get_info(topology, static_cast<unsigned>(kind), nullptr, nullptr, &count, &facts, 0);
  for (unsigned at = 0; at < count; ++at) {
    const std::string_view name = facts[at].name;
    core.is_atom |= name == "CoreType" && std::string_view(facts[at].value) == "IntelAtom";
    if (name == "LinuxCapacity") core.capacity = std::strtod(facts[at].value, nullptr);
  }
  return core;
}

std::vector<Core> allowed_physical_cores() {
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0) throw_errno("cannot look at the CPU");
  const std::unique_ptr<hwloc_topology, void (*)(hwloc_topology_t)> owner(topology, hwloc_topology_destroy);
  cpu_set_t mask;
  if (hwloc_topology_load(topology) != 0 || sched_getaffinity(0, sizeof mask, &mask) != 0) {
    throw_errno("cannot look at the CPU");
  }
  const std::unique_ptr<hwloc_bitmap_s, void (*)(hwloc_bitmap_t)> allowed(hwloc_bitmap_alloc(),
                                                                          hwloc_bitmap_free);
  hwloc_cpuset_from_glibc_sched_affinity(topology, allowed.get(), &mask, sizeof mask);

  std::vector<Core> cores;
  const int depth = hwloc_get_type_or_below_depth(topology, HWLOC_OBJ_CORE);
  for (hwloc_obj_t core = nullptr; (core = hwloc_get_next_obj_covering_cpuset_by_depth(
                                        topology, allowed.get(), depth, core)) != nullptr;) {
    cores.push_back(describe_core(topology, core->cpuset));
  }
  return cores;
}

}  // namespace

int count_full_cores() {
  static const int count = [] {
    std::vector<Core> cores = allowed_physical_cores();
    if (cores.empty()) return 1;
    if (!std::ranges::all_of(cores, &Core::is_atom))
      std::erase_if(cores, [](const Core& core) { return core.is_atom; });
    const double least = kMinShareOfCapacity * std::ranges::max(cores, {}, &Core::capacity).capacity;
    return static_cast<int>(
        std::ranges::count_if(cores, [&](const Core& core) { return core.capacity >= least; }));
  }();
  return count;
}

}  // namespace runnel
