#include "tests/support/fault_cases.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "engine/io/npy.h"

namespace runnel::testing {

std::vector<std::filesystem::path> fault_cases() {
  std::vector<std::filesystem::path> folders(std::filesystem::directory_iterator(RUNNEL_TEST_DIR "/faults"),
                                             {});
  std::ranges::sort(folders);
  return folders;
}

std::vector<std::string> input_files_of(const std::filesystem::path& fault_case) {
  std::vector<std::string> files;
  while (std::filesystem::exists(fault_case / fmt::format("input_{}.npy", files.size()))) {
    files.push_back(fault_case / fmt::format("input_{}.npy", files.size()));
  }
  return files;
}

std::string fault_in(const HostTensor& output, const std::filesystem::path& fault_case) {
  const HostTensor expected = read_tensor(fault_case / "expected_0.npy");
  if (output.shape != expected.shape) return "the shape is " + shape_text(output.shape);
  const std::vector<double> got = output.doubles();
  const std::vector<double> wanted = expected.doubles();
  for (size_t at = 0; at < got.size(); ++at) {
    const double beside = std::abs(wanted[at + 1 < wanted.size() ? at + 1 : at]);
    const double allowed = 1e-5 * std::fmax(std::abs(wanted[at]), beside);
    if (std::isnan(wanted[at]) ? std::isnan(got[at]) : std::abs(got[at] - wanted[at]) <= allowed) continue;
    return fmt::format("element {} is {}, not {}", at, got[at], wanted[at]);
  }
  return {};
}

}  // namespace runnel::testing
