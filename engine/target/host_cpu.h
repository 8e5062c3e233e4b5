#pragma once

#include "engine/target/target.h"

namespace runnel {

/// The instruction sets that this machine runs, widest first.
std::vector<std::string> host_instruction_sets();
/// This machine's CPU, with one of those. `threads` = 0 means one for each full core that it may use.
Target probe_host_cpu(int threads = 0, const std::string& isa = host_instruction_sets().front());

/// Those of a CPU's extensions that add to its instruction set.
std::vector<std::string> useful_extensions(const CpuFacts& cpu);
/// The names of targets for this machine's CPU: each instruction set alone, and with all its extensions.
std::vector<std::string> host_cpu_targets();
/// Asks Linux for what needs its permission. Throws `SystemError` if this process may not use one of these.
void require_extensions(const std::vector<std::string>& extensions);

/// Bytes of memory in this machine.
int64_t host_memory_bytes();

/// The physical cores that this process may run on, without efficiency cores if it has others. Kernels keep a
/// core's arithmetic busy, so a hyperthread adds little, and a slow core holds up the rest.
int count_full_cores();

}  // namespace runnel
