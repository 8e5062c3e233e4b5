#include "engine/target/host_cpu.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "engine/support/error.h"
#include "engine/support/usable_cores.h"
#include "engine/target/adder_probe.h"
#include "engine/target/matrix_instructions.h"

namespace runnel {
namespace {

/// Operating systems report an idle or a base clock. The learned model absorbs the difference.
constexpr double kNominalClockGhz = 3.0;

std::string cpuinfo_field(std::string_view key) {
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line);) {
    const size_t colon = line.find(": ");
    if (colon != std::string::npos && line.starts_with(std::string(key) + "\t")) {
      return line.substr(colon + 2);
    }
  }
  return {};
}

/// The data or unified cache at `level`, or `fallback` where the kernel does not say.
int64_t cache_bytes(int level, int64_t fallback) {
  for (int index = 0;; ++index) {
    const std::string folder = fmt::format("/sys/devices/system/cpu/cpu0/cache/index{}/", index);
    int found_level = 0;
    std::string type;
    int64_t kibibytes = 0;
    std::ifstream(folder + "level") >> found_level;
    std::ifstream(folder + "type") >> type;
    std::ifstream(folder + "size") >> kibibytes;
    if (found_level == 0) return fallback;
    if (found_level == level && type != "Instruction" && kibibytes > 0) return kibibytes * 1024;
  }
}

/// Cloud machines share one model name between generations, so the numbers are part of it.
std::string cpu_name() {
  const std::string name = cpuinfo_field("model name");
  if (name.empty()) {
    return fmt::format("Arm CPU {}/{}", cpuinfo_field("CPU implementer"), cpuinfo_field("CPU part"));
  }
  return fmt::format("{} (family {}, model {})", name, cpuinfo_field("cpu family"), cpuinfo_field("model"));
}

}  // namespace

std::vector<std::string> host_instruction_sets() {
  std::vector<std::string> names;
  for (const InstructionSet& isa : instruction_sets()) {
    if (isa.runs_here) names.push_back(isa.name);
  }
  return names;
}

Target probe_host_cpu(int threads, const std::string& isa) {
  Target target{DeviceKind::Cpu, cpu_name(), kNominalClockGhz};
  target.cpu.isa = isa;
  target.cpu.threads = threads > 0 ? threads : std::min(count_full_cores(), usable_threads());
  target.cpu.l1_bytes = cache_bytes(1, int64_t{32} << 10);
  target.cpu.l2_bytes = cache_bytes(2, int64_t{512} << 10);
  target.cpu.l3_bytes = cache_bytes(3, 4 * target.cpu.l2_bytes);
  for (const CpuExtension& extension : cpu_extensions()) {
    if (extension.runs_here) target.cpu.extensions.push_back(extension.name);
  }
  // Zen 4, family 25, runs a 512-bit operation as two halves.
  const bool halves =
      isa == "avx512" && cpuinfo_field("vendor_id") == "AuthenticAMD" && cpuinfo_field("cpu family") == "25";
  target.cpu.vector_pipes = halves ? 1 : 2;
  // Every Zen from the third on has them. A busy sibling thread can hide them from the probe, and the same
  // model would then get other tasks.
  static const bool has_adders = (cpuinfo_field("vendor_id") == "AuthenticAMD" &&
                                  std::strtol(cpuinfo_field("cpu family").c_str(), nullptr, 10) >= 25) ||
                                 probe_adders();
  target.cpu.has_adders = has_adders && isa != "sse2";
  return target;
}

std::vector<std::string> useful_extensions(const CpuFacts& cpu) {
  std::vector<std::string> useful;
  for (const std::string& extension : cpu.extensions) {
    const auto needs_it = [&](const MatrixInstruction& row) {
      return row.isa == cpu.isa && row.extension == extension;
    };
    if (std::ranges::any_of(matrix_instructions(), needs_it)) useful.push_back(extension);
  }
  return useful;
}

std::vector<std::string> host_cpu_targets() {
  std::vector<std::string> names;
  for (const std::string& isa : host_instruction_sets()) {
    const std::vector<std::string> extensions = useful_extensions(probe_host_cpu(1, isa).cpu);
    if (!extensions.empty()) names.push_back(fmt::format("cpu:{}+{}", isa, fmt::join(extensions, "+")));
    names.push_back("cpu:" + isa);
  }
  return names;
}

void require_extensions(const std::vector<std::string>& extensions) {
  for (const CpuExtension& extension : cpu_extensions()) {
    if (extension.runs_here || std::ranges::count(extensions, extension.name) == 0) continue;
    throw SystemError(fmt::format(
        "the kernels may use {}, which this CPU lacks, or Linux refuses this process", extension.name));
  }
}

int64_t host_memory_bytes() { return int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE); }

}  // namespace runnel
