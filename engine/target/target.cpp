#include "engine/target/target.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "engine/support/error.h"
#include "engine/support/text.h"

namespace runnel {

// A fact that a log lacks has its default, so that these can gain fields.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(CpuFacts, isa, threads, l1_bytes, l2_bytes, l3_bytes,
                                                vector_pipes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(GpuFacts, architecture, multiprocessors,
                                                threads_per_multiprocessor, blocks_per_multiprocessor,
                                                registers_per_multiprocessor, shared_bytes_per_multiprocessor,
                                                shared_bytes_per_block, l2_bytes, bandwidth_gb_s, ordinal,
                                                preset, memory_bytes)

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
  if (stored.at("kind") != target.kind_name()) {
    throw InputError(
        fmt::format("unknown kind of device {}; a newer Runnel may know it", stored.at("kind").dump()));
  }
  target.name = stored.at("name");
  target.clock_ghz = stored.at("clock_ghz");
  if (target.is_gpu()) {
    target.gpu = stored.at("facts");
  } else {
    target.cpu = stored.at("facts");
    target.isa();
  }
  target.name = printable(target.name);
  // The facts come from a log or a worker, and formulas divide by them.
  constexpr int64_t kMostUnits = 1 << 16;
  constexpr int64_t kMostBytes = int64_t{1} << 40;
  const auto all_up_to = [](int64_t most, std::initializer_list<int64_t> facts) {
    return std::min(facts) >= 1 && std::max(facts) <= most;
  };
  const CpuFacts& cpu = target.cpu;
  const GpuFacts& gpu = target.gpu;
  const bool plausible =
      target.is_gpu()
          ? all_up_to(kMostUnits, {gpu.architecture, gpu.multiprocessors, gpu.threads_per_multiprocessor,
                                   gpu.blocks_per_multiprocessor, int64_t{gpu.ordinal} + 1}) &&
                all_up_to(kMostBytes, {gpu.registers_per_multiprocessor, gpu.shared_bytes_per_multiprocessor,
                                       gpu.shared_bytes_per_block, gpu.l2_bytes}) &&
                gpu.bandwidth_gb_s > 0 && gpu.memory_bytes >= 0
          : all_up_to(kMostUnits, {cpu.threads}) && all_up_to(16, {cpu.vector_pipes}) &&
                all_up_to(kMostBytes, {cpu.l1_bytes, cpu.l2_bytes, cpu.l3_bytes});
  if (!plausible || !(target.clock_ghz > 0)) throw InputError("the device's facts are out of range");
}

}  // namespace runnel
