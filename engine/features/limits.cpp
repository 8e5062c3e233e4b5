#include "engine/features/limits.h"

#include <algorithm>

namespace runnel {
namespace {

/// Beyond this, compile time grows and the kernel gains nothing.
constexpr int kMaxCpuUnrolled = 128;
constexpr int kMaxGpuUnrolled = 1024;
constexpr int64_t kMaxLocalBytes = int64_t{8} << 20;

}  // namespace

std::vector<Constraint> device_limits(const NestProfile& profile, const Target& target) {
  std::vector<Constraint> limits;
  const auto add = [&](const char* name, const Formula& used, const Formula& allowed) {
    const auto same = [&](const Constraint& known) { return known.name == name && known.used == used; };
    if (!used.is_constant() && std::ranges::none_of(limits, same)) limits.push_back({name, used, allowed});
  };
  for (const StatementProfile& statement : profile.statements) {
    add("unrolled statements", statement.unrolled_extent,
        target.is_gpu() ? kMaxGpuUnrolled : kMaxCpuUnrolled);
    if (target.is_gpu()) {
      add("threads in a block", statement.block_size, kMaxBlockThreads);
      add("shared bytes", max(statement.shared_bytes, 1), target.gpu.shared_bytes_per_block);
      add("registers of a thread", statement.registers, kMaxThreadRegisters);
      add("registers of a block", statement.registers * statement.block_size,
          target.gpu.registers_per_multiprocessor);
    } else {
      add("vector registers", statement.registers, target.isa().registers);
      add("scratch bytes", statement.local_bytes, kMaxLocalBytes);
    }
  }
  return limits;
}

}  // namespace runnel
