#pragma once

#include <filesystem>

#include "engine/graph/given_inputs.h"
#include "engine/graph/partition.h"

/// The small models of tests/faults/. Each folder has a model, its inputs in order, the right output, and
/// perhaps `flags.txt` with `--dim` flags.
namespace runnel::testing {

std::vector<std::filesystem::path> fault_cases();

struct FaultCase {
  Partition partition;
  GivenInputs given;
};
/// With the ranges of its flags. Throws `InputError` if those cannot be followed.
FaultCase load_fault_case(const std::filesystem::path& folder, const Target& target);

/// Empty if `output` has the expected shape, type, integers and NaNs, and each other element is right to 1e-5
/// of itself, or of the mean size of the elements beside it. So a tiny value is held to its own size.
std::string fault_in(const HostTensor& output, const std::filesystem::path& fault_case);

}  // namespace runnel::testing
