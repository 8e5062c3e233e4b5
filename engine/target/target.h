#pragma once

#include <array>
#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

namespace runnel {

enum class DeviceKind : uint8_t { Cpu, Cuda };

/// One of a device's fast memories.
struct Cache {
  std::string name;
  int64_t bytes;
  int copies = 1;  ///< As many as the threads or multiprocessors, if each has its own.
  double bytes_in_cycle =
      0;  ///< What all of them deliver on the fastest chips; 0 if no data must pass through it.
};

// The facts of each kind of device have the same constants and functions, which `Target` passes on.

struct CpuFacts {
  std::string isa;  ///< A name from `instruction_sets()`.
  int threads = 1;
  int64_t l1_bytes = 0;  ///< Data cache of one core.
  int64_t l2_bytes = 0;  ///< Of one core.
  int64_t l3_bytes = 0;  ///< Shared by all.
  int vector_pipes = 2;  ///< Full-width multiply-adds, and loads, that a core starts in a cycle.
  std::vector<std::string> extensions{};  ///< Names from `cpu_extensions()`. No part of the identity.
  bool has_adders = false;  ///< As many more pipes, which only add. No part of the identity either.

  static constexpr const char* kKind = "cpu";
  static constexpr bool kHasOwnMemory = false;
  std::string description() const;
  bool is_plausible() const;
  int lanes() const;
  std::vector<Cache> caches() const {
    return {{"L1", l1_bytes, threads, 4.0 * lanes()},
            {"L2", l2_bytes, threads, 64.0 * threads},
            {"L3", l3_bytes, 1, 32.0 * threads}};
  }
  /// The last cache also serves the cores that the model does not run on.
  bool can_cache(int64_t weight_bytes, int64_t value_bytes) const {
    return weight_bytes + value_bytes <= l3_bytes / 2;
  }
};

struct GpuFacts {
  int architecture = 0;  ///< The compute capability times ten: 80 for sm_80.
  int multiprocessors = 0;
  int threads_per_multiprocessor = 0;
  int blocks_per_multiprocessor = 0;
  int registers_per_multiprocessor = 0;
  int64_t shared_bytes_per_multiprocessor = 0;
  int64_t shared_bytes_per_block = 0;  ///< For a kernel that asks for more than 48 KiB.
  int64_t l2_bytes = 0;
  double bandwidth_gb_s = 0;
  int ordinal = 0;           ///< Which of the machine's GPUs. No part of the identity.
  bool preset = false;       ///< Facts from a table, with no device behind them.
  int64_t memory_bytes = 0;  ///< 0 if it is not known.

  static constexpr const char* kKind = "cuda";
  static constexpr bool kHasOwnMemory = true;
  std::string description() const;
  bool is_plausible() const;
  int lanes() const { return multiprocessors * cores_per_multiprocessor(); }
  std::vector<Cache> caches() const {
    return {{"shared", shared_bytes_per_block, multiprocessors}, {"L2", l2_bytes, 1, 64.0 * multiprocessors}};
  }
  bool can_cache(int64_t weight_bytes, int64_t /*value_bytes*/) const { return weight_bytes <= l2_bytes; }

  int cores_per_multiprocessor() const {
    return architecture == 60 || (architecture >= 70 && architecture <= 80) ? 64 : 128;
  }
  /// The float16 multiply-adds that a multiprocessor's tensor cores do in a cycle, at best.
  int matrix_rate() const {
    return architecture == 80 ? 1024 : architecture >= 90 && architecture < 120 ? 2048 : 512;
  }
};

/// Limits that every CUDA device shares.
constexpr int kWarpSize = 32;
constexpr int kGpuVectorWidth = 4;  ///< The floats that one instruction can load.
constexpr int kGpuVectorBytes = 16;
constexpr int kMaxBlockThreads = 1024;
constexpr int kMaxThreadRegisters = 255;
constexpr int kMaxStaticSharedBytes = 48 * 1024;

/// What the code generator and the sketch rules need to know of a vector instruction set.
struct InstructionSet {
  std::string name;
  int lanes;  ///< Floats in a vector.
  int registers;
  std::string triple;
  std::string llvm_cpu;
  std::string test_in_c;  ///< Whether a machine of that architecture has it. An exported library asks this.
  bool runs_here;         ///< What the same test says of this machine.
  bool converts_halves = true;  ///< Between float16 and float32, in one instruction.
  bool rounds = true;           ///< To a whole number, in one instruction.
};

/// The widest of each architecture comes first.
const std::vector<InstructionSet>& instruction_sets();

/// The rates that no kernel exceeds; 0 where one is not known.
struct DeviceLimits {
  double gflops = 0;
  std::array<double, 3> cache_gb_s{};  ///< Reading from each cache, the smallest first, with all threads.
  double memory_gb_s = 0;
};

/// The facts of one device, as plain data.
struct Target {
  DeviceKind kind = DeviceKind::Cpu;
  std::string name;
  double clock_ghz = 0;
  CpuFacts cpu{};
  GpuFacts gpu{};

  std::string kind_name() const;
  /// Otherwise its kernels work in the host's memory.
  bool has_own_memory() const;
  const InstructionSet& isa() const;
  /// For people, and the device's identity: timings carry over only between equal descriptions.
  std::string description() const;
  /// The smallest first.
  std::vector<Cache> caches() const;
  /// Whether a model's weights stay in the caches from one run to the next.
  bool can_cache(int64_t weight_bytes, int64_t value_bytes) const;
  /// From the clock and the number of arithmetic units, not from a measurement.
  double nominal_gflops() const;
};

void to_json(nlohmann::json& stored, const Target& target);
void from_json(const nlohmann::json& stored, Target& target);

/// Published facts of common GPUs, by the name that follows "cuda:".
const std::vector<std::pair<std::string, Target>>& gpu_presets();

/// Ignores letter case, spaces, hyphens and underscores. Throws `InputError` that lists the presets.
Target gpu_preset(const std::string& name);

}  // namespace runnel
