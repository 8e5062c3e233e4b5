#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>

#include "engine/support/error.h"
#include "engine/target/target.h"

namespace runnel {
namespace {

constexpr int64_t kKiB = 1024;

/// The limits of a multiprocessor follow from the compute capability.
struct Multiprocessor {
  int threads, blocks, shared_kib;
};

Target make_preset(const char* name, int architecture, int multiprocessors, double clock_ghz, int64_t l2_kib,
                   double bandwidth_gb_s) {
  static const std::map<int, Multiprocessor> limits{
      {72, {2048, 32, 96}},  {75, {1024, 16, 64}},  {80, {2048, 32, 164}}, {86, {1536, 16, 100}},
      {89, {1536, 24, 100}}, {90, {2048, 32, 228}}, {120, {1536, 24, 100}}};
  const auto [threads, blocks, shared_kib] = limits.at(architecture);
  return {DeviceKind::Cuda,
          name,
          clock_ghz,
          {},
          {.architecture = architecture,
           .multiprocessors = multiprocessors,
           .threads_per_multiprocessor = threads,
           .blocks_per_multiprocessor = blocks,
           .registers_per_multiprocessor = 65536,
           .shared_bytes_per_multiprocessor = shared_kib * kKiB,
           .shared_bytes_per_block = (shared_kib - (architecture >= 80 ? 1 : 0)) * kKiB,
           .l2_bytes = l2_kib * kKiB,
           .bandwidth_gb_s = bandwidth_gb_s,
           .preset = true}};
}

std::string letters_of(const std::string& name) {
  std::string letters;
  for (const unsigned char letter : name) {
    if (std::isalnum(letter) != 0) letters += static_cast<char>(std::tolower(letter));
  }
  return letters;
}

}  // namespace

const std::vector<std::pair<std::string, Target>>& gpu_presets() {
  static const std::vector<std::pair<std::string, Target>> presets{
      {"a100", make_preset("A100", 80, 108, 1.41, 40960, 1555)},
      {"h100", make_preset("H100", 90, 132, 1.98, 51200, 3350)},
      {"a10g", make_preset("A10G", 86, 80, 1.71, 6144, 600)},
      {"l4", make_preset("L4", 89, 58, 2.04, 49152, 300)},
      {"a5000", make_preset("RTX A5000", 86, 64, 1.695, 6144, 768)},
      {"rtx_2080_ti", make_preset("RTX 2080 Ti", 75, 68, 1.545, 5632, 616)},
      {"rtx_titan", make_preset("Titan RTX", 75, 72, 1.77, 6144, 672)},
      {"rtx_3060_laptop", make_preset("RTX 3060 Laptop", 86, 30, 1.425, 3072, 336)},
      {"rtx_3090", make_preset("RTX 3090", 86, 82, 1.695, 6144, 936)},
      {"rtx3080", make_preset("RTX 3080", 86, 68, 1.71, 5120, 760)},
      {"rtx4090", make_preset("RTX 4090", 89, 128, 2.52, 73728, 1008)},
      {"rtx5090", make_preset("RTX 5090", 120, 170, 2.407, 98304, 1792)},
      {"xavier-nx", make_preset("Jetson Xavier NX", 72, 6, 1.1, 512, 59.7)},
  };
  return presets;
}

Target gpu_preset(const std::string& name) {
  std::vector<std::string> names;
  for (const auto& [short_name, target] : gpu_presets()) {
    if (letters_of(name) == letters_of(short_name) || letters_of(name) == letters_of(target.name)) {
      return target;
    }
    names.push_back(short_name);
  }
  throw InputError(fmt::format("unknown GPU preset '{}'; choose from {}", name, fmt::join(names, ", ")));
}

}  // namespace runnel
