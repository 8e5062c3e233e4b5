#include "engine/target/target.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "engine/support/error.h"

namespace runnel {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CpuFacts, isa, threads, l1_bytes, l2_bytes, l3_bytes, vector_pipes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(GpuFacts, architecture, multiprocessors, threads_per_multiprocessor,
                                   blocks_per_multiprocessor, registers_per_multiprocessor,
                                   shared_bytes_per_multiprocessor, shared_bytes_per_block, l2_bytes,
                                   bandwidth_gb_s, ordinal, preset)

const std::vector<InstructionSet>& instruction_sets() {
  static const std::vector<InstructionSet> table{
      {"avx512", 16, 32, "x86_64-unknown-linux-gnu", "x86-64-v4"},
      {"avx2", 8, 16, "x86_64-unknown-linux-gnu", "x86-64-v3"},
      {"sse2", 4, 16, "x86_64-unknown-linux-gnu", "x86-64"},
      {"neon", 4, 32, "aarch64-unknown-linux-gnu", "generic"},
  };
  return table;
}

const InstructionSet& Target::isa() const {
  const auto found = std::ranges::find(instruction_sets(), cpu.isa, &InstructionSet::name);
  if (found == instruction_sets().end()) {
    throw InputError(fmt::format("unknown instruction set '{}'", cpu.isa));
  }
  return *found;
}

std::string Target::description() const {
  if (is_gpu()) {
    return fmt::format("{}{}, sm_{}, {} SMs", name, gpu.preset ? " preset" : "", gpu.architecture,
                       gpu.multiprocessors);
  }
  return fmt::format("{}, {}, {} thread{}", name, cpu.isa, cpu.threads, cpu.threads == 1 ? "" : "s");
}

int64_t Target::last_cache_bytes() const { return is_gpu() ? gpu.l2_bytes : cpu.l3_bytes; }

double Target::nominal_gflops() const {
  const int units = is_gpu() ? gpu.multiprocessors * gpu.cores_per_multiprocessor()
                             : cpu.threads * cpu.vector_pipes * isa().lanes;
  return 2 * clock_ghz * units;
}

void to_json(nlohmann::json& stored, const Target& target) {
  stored = {{"kind", target.kind_name()}, {"name", target.name}, {"clock_ghz", target.clock_ghz}};
  stored["facts"] = target.is_gpu() ? nlohmann::json(target.gpu) : nlohmann::json(target.cpu);
}

void from_json(const nlohmann::json& stored, Target& target) {
  target.kind = stored.at("kind") == "cuda" ? DeviceKind::Cuda : DeviceKind::Cpu;
  target.name = stored.at("name");
  target.clock_ghz = stored.at("clock_ghz");
  if (target.is_gpu()) {
    target.gpu = stored.at("facts");
  } else {
    target.cpu = stored.at("facts");
  }
}

}  // namespace runnel
