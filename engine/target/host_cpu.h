#pragma once

#include "engine/target/target.h"

namespace runnel {

/// The instruction sets that this machine runs, widest first.
std::vector<std::string> host_instruction_sets();
/// This machine's CPU, with one of those. `threads` = 0 means one for each full core that it may use.
Target probe_host_cpu(int threads = 0, const std::string& isa = host_instruction_sets().front());

/// Bytes of memory in this machine.
int64_t host_memory_bytes();

/// The physical cores that this process may run on, without efficiency cores if it has others. Kernels keep a
/// core's arithmetic busy, so a hyperthread adds little, and a slow core holds up the rest.
int count_full_cores();

}  // namespace runnel
