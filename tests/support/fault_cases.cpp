#include "tests/support/fault_cases.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <fstream>

#include "engine/io/npy.h"
#include "engine/io/workload.h"

namespace runnel::testing {

std::vector<std::filesystem::path> fault_cases() {
  std::vector<std::filesystem::path> folders(std::filesystem::directory_iterator(RUNNEL_TEST_DIR "/faults"),
                                             {});
  std::ranges::sort(folders);
  return folders;
}

static std::vector<std::string> input_files_of(const std::filesystem::path& fault_case) {
  std::vector<std::string> files;
  while (std::filesystem::exists(fault_case / fmt::format("input_{}.npy", files.size()))) {
    files.push_back(fault_case / fmt::format("input_{}.npy", files.size()));
  }
  return files;
}

FaultCase load_fault_case(const std::filesystem::path& folder, const Target& target) {
  std::vector<std::string> dimensions;
  std::ifstream flags(folder / "flags.txt");
  for (std::string flag; flags >> flag;) {
    ensure(flag == "--dim", "a case has an unknown flag");
    flags >> dimensions.emplace_back();
  }
  GivenInputs given = read_given_inputs(input_files_of(folder));
  given.keep_ranges();
  Partition partition = load_workload({folder / "model.onnx", parse_dimensions(dimensions)}, target, given);
  return {std::move(partition), std::move(given)};
}

std::string fault_in(const HostTensor& output, const std::filesystem::path& fault_case) {
  const HostTensor expected = read_tensor(fault_case / "expected_0.npy");
  if (output.shape != expected.shape) return "the shape is " + shape_text(output.shape);
  if (output.type != expected.type) return fmt::format("the type is {}", facts_of(output.type).name);
  const std::vector<Exact> got = output.elements<Exact>();
  const std::vector<Exact> wanted = expected.elements<Exact>();
  for (size_t at = 0; at < got.size(); ++at) {
    const Exact beside = std::abs(wanted[at + 1 < wanted.size() ? at + 1 : at]);
    const Exact allowed = is_floating(expected.type) ? 1e-5 * std::fmax(std::abs(wanted[at]), beside) : 0;
    if (std::isnan(wanted[at]) ? std::isnan(got[at]) : std::abs(got[at] - wanted[at]) <= allowed) continue;
    return fmt::format("element {} is {:.19g}, not {:.19g}", at, got[at], wanted[at]);
  }
  return {};
}

}  // namespace runnel::testing
