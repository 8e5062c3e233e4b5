#pragma once

#include "engine/target/target.h"

namespace runnel {

/// The instruction sets that this machine runs, widest first.
std::vector<std::string> host_instruction_sets();

/// This machine's CPU, with its widest instruction set. `threads` = 0 means one for each full core that it
/// may use.
Target probe_host_cpu(int threads = 0);

/// The same CPU restricted to `isa`. Throws `InputError` if this machine cannot run that.
Target probe_host_cpu(int threads, const std::string& isa);

/// Bytes of memory in this machine.
int64_t host_memory_bytes();

}  // namespace runnel
