#pragma once

#include <nlohmann/json_fwd.hpp>
#include <set>
#include <vector>

#include "engine/formula/size.h"
#include "engine/measure/kernel_samples.h"

namespace runnel {

/// Where the threads were while they ran a trial's kernel.
struct SampledProfile {
  /// The samples in one statement's own instructions. Its words are those of a `Place`, and so outlast a
  /// change to the code generator.
  struct Statement {
    int number = 0;  ///< Of the place, or 0 for code that belongs only to the region.
    std::string region{};
    std::set<std::string> loops{};
    std::string store{};  ///< The label of the store, or of the first one inside the statement.
    bool is_store = false;
    int64_t samples = 0;
  };

  std::string task;
  double elapsed_s = 0;
  int trial = 0;
  SizeValues sizes{};
  int threads = 0;
  int64_t runs = 0;
  double lost_share = 0;  ///< As in `KernelSamples`.
  std::vector<Statement> statements{};
  int64_t outside = 0;    ///< The samples of threads that were starting work or waiting for it.
  std::string listing{};  ///< The `listing_key` of the assembly that `by_line` is about.
  std::map<int, int64_t> by_line{};
  EventCounts counts{};

  /// The other threads wait for one that has lost its core, so `outside` is then too large.
  bool is_disturbed() const { return lost_share > 0.15; }
  int64_t samples() const;
  double share(int64_t part) const { return static_cast<double>(part) / static_cast<double>(samples()); }
};

/// A hash of a listing's text.
std::string listing_key(const std::string& text);

nlohmann::json profile_to_json(const SampledProfile& profile);
/// Throws `InputError` if its figures cannot be true.
SampledProfile profile_from_json(const nlohmann::json& json);

}  // namespace runnel
