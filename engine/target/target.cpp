#include "engine/target/target.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "engine/support/error.h"
#include "engine/support/text.h"
#include "engine/target/host_test.h"

namespace runnel {

// A fact that a log lacks has its default, so that these can gain fields.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(CpuFacts, isa, threads, l1_bytes, l2_bytes, l3_bytes,
                                                vector_pipes, extensions, has_adders)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(GpuFacts, architecture, multiprocessors,
                                                threads_per_multiprocessor, blocks_per_multiprocessor,
                                                registers_per_multiprocessor, shared_bytes_per_multiprocessor,
                                                shared_bytes_per_block, l2_bytes, bandwidth_gb_s, ordinal,
                                                preset, memory_bytes)

namespace {

template <class AnyTarget, class Ask>
auto ask_facts(AnyTarget& target, const Ask& ask) {
  return target.kind == DeviceKind::Cuda ? ask(target.gpu) : ask(target.cpu);
}

const InstructionSet& instruction_set(const std::string& name) {
  const auto found = std::ranges::find(instruction_sets(), name, &InstructionSet::name);
  if (found == instruction_sets().end()) throw InputError(fmt::format("unknown instruction set '{}'", name));
  return *found;
}

// The facts come from a log or a worker, and formulas divide by them.
constexpr int64_t kMaxUnits = 1 << 16;
constexpr int64_t kMaxBytes = int64_t{1} << 40;
bool all_up_to(int64_t most, std::initializer_list<int64_t> facts) {
  return std::min(facts) >= 1 && std::max(facts) <= most;
}

}  // namespace

const std::vector<InstructionSet>& instruction_sets() {
  constexpr const char* kX86 = "x86_64-unknown-linux-gnu";
  static const std::vector<InstructionSet> table{
      {"avx512", 16, 32, kX86, "x86-64-v4",
       RUNNEL_ON_X86(__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
                     __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512cd") &&
                     __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2"))},
      {"avx2", 8, 16, kX86, "x86-64-v3",
       RUNNEL_ON_X86(__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                     __builtin_cpu_supports("bmi2"))},
      {"sse2", 4, 16, kX86, "x86-64", RUNNEL_ON_X86(1), false, false},
      {"neon", 4, 32, "aarch64-unknown-linux-gnu", "generic", RUNNEL_ON_ARM(1)},
  };
  return table;
}

std::string CpuFacts::description() const {
  return fmt::format(", {}, {} thread{}", isa, threads, threads == 1 ? "" : "s");
}

int CpuFacts::lanes() const { return threads * vector_pipes * instruction_set(isa).lanes; }

bool CpuFacts::is_plausible() const {
  return all_up_to(kMaxUnits, {threads, instruction_set(isa).lanes}) && all_up_to(16, {vector_pipes}) &&
         all_up_to(kMaxBytes, {l1_bytes, l2_bytes, l3_bytes});
}

std::string GpuFacts::description() const {
  return fmt::format("{}, sm_{}, {} SMs", preset ? " preset" : "", architecture, multiprocessors);
}

bool GpuFacts::is_plausible() const {
  return all_up_to(kMaxUnits, {architecture, multiprocessors, threads_per_multiprocessor,
                               blocks_per_multiprocessor, int64_t{ordinal} + 1}) &&
         all_up_to(kMaxBytes, {registers_per_multiprocessor, shared_bytes_per_multiprocessor,
                               shared_bytes_per_block, l2_bytes}) &&
         bandwidth_gb_s > 0 && memory_bytes >= 0;
}

const InstructionSet& Target::isa() const { return instruction_set(cpu.isa); }

std::string Target::kind_name() const {
  return ask_facts(*this, [](const auto& facts) { return facts.kKind; });
}

bool Target::has_own_memory() const {
  return ask_facts(*this, [](const auto& facts) { return facts.kHasOwnMemory; });
}

std::string Target::description() const {
  return name + ask_facts(*this, [](const auto& facts) { return facts.description(); });
}

std::vector<Cache> Target::caches() const {
  return ask_facts(*this, [](const auto& facts) { return facts.caches(); });
}

bool Target::can_cache(int64_t weight_bytes, int64_t value_bytes) const {
  return ask_facts(*this, [&](const auto& facts) { return facts.can_cache(weight_bytes, value_bytes); });
}

double Target::nominal_gflops() const {
  return 2 * clock_ghz * ask_facts(*this, [](const auto& facts) { return facts.lanes(); });
}

void to_json(nlohmann::json& stored, const Target& target) {
  stored = {{"kind", target.kind_name()}, {"name", target.name}, {"clock_ghz", target.clock_ghz}};
  stored["facts"] = ask_facts(target, [](const auto& facts) { return nlohmann::json(facts); });
}

void from_json(const nlohmann::json& stored, Target& target) {
  target.kind = stored.at("kind") == GpuFacts::kKind ? DeviceKind::Cuda : DeviceKind::Cpu;
  if (stored.at("kind") != target.kind_name()) {
    throw InputError(
        fmt::format("unknown kind of device {}; a newer Runnel may know it", stored.at("kind").dump()));
  }
  target.name = printable(stored.at("name").get<std::string>());
  target.clock_ghz = stored.at("clock_ghz");
  const bool plausible =
      ask_facts(target, [&](auto& facts) { return stored.at("facts").get_to(facts).is_plausible(); });
  if (!plausible || !(target.clock_ghz > 0)) throw InputError("the device's facts are out of range");
}

}  // namespace runnel
