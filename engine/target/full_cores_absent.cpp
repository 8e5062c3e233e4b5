// Takes the place of full_cores_hwloc.cpp in the builds that have to do without libraries.

#include "engine/support/usable_cores.h"
#include "engine/target/host_cpu.h"

namespace runnel {

int count_full_cores() { return usable_threads(); }

}  // namespace runnel
