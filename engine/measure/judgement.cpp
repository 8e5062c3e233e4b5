#include "engine/measure/judgement.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <deque>

#include "engine/tensor/reference.h"

namespace runnel {
namespace {

/// One or two usually excuse a right element. Only a wrong one, or a rare tie, takes them all.
constexpr size_t kDisturbedEvaluations = 64;

/// The reference, exact and with rounding errors put in. Nothing is evaluated until it is asked for, so a
/// task whose outputs meet the tolerance costs nothing here.
class Judge {
 public:
  explicit Judge(const TestCase& test) : test_(test), tolerance_(test.tolerance, test.sample_values) {}

  double exact(int64_t offset) { return evaluation(0, offset); }

  // Cancellation, a steep function or a step can magnify rounding errors without limit, and each element by
  // its own factor. Errors that are carried along show that factor, even where they cancel again.
  bool accepts(int64_t offset, double actual, double expected) {
    if (tolerance_.admits(actual, expected)) return true;
    for (size_t number = 1; number <= kDisturbedEvaluations; ++number) {
      const double possible = evaluation(number, offset);
      const double moved = std::abs(possible - expected);
      if (tolerance_.admits(actual, possible)) return true;
      if (std::isfinite(moved) && tolerance_.admits(actual, expected, moved)) return true;
      // At the edge of a function's domain, the exact value is NaN or infinite and its neighbours are not.
      if (!std::isfinite(expected) && std::isfinite(possible) &&
          tolerance_.admits(actual, possible, std::abs(possible)))
        return true;
    }
    return false;
  }

 private:
  /// Number 0 is the exact one.
  double evaluation(size_t number, int64_t offset) {
    const auto read = [this](size_t argument, int64_t at) {
      return test_.arguments[argument].at(argument, at);
    };
    while (references_.size() <= number) {
      const std::optional<uint64_t> seed =
          references_.empty() ? std::nullopt : std::optional(references_.size());
      references_.emplace_back(*test_.computation, read, seed);
    }
    return static_cast<double>(nearest_in(test_.output_type, references_[number].at(offset)));
  }

  const TestCase& test_;
  Tolerance tolerance_;
  std::deque<Reference> references_;
};

}  // namespace

std::string fault_in_outputs(const TestCase& test, std::span<const double> outputs,
                             std::span<const int64_t> disputed) {
  const size_t samples = test.sample_offsets.size();
  const auto is_inside = [&](int64_t offset) { return offset >= 0 && offset < test.output_elements; };
  if (outputs.size() != samples + disputed.size() || !std::ranges::all_of(disputed, is_inside))
    return "the worker passed the kernel, but not its output";
  Judge judge(test);
  for (size_t at = 0; at < outputs.size(); ++at) {
    const int64_t offset = at < samples ? test.sample_offsets[at] : disputed[at - samples];
    const double expected = at < samples ? test.sample_values[at] : judge.exact(offset);
    if (!judge.accepts(offset, outputs[at], expected))
      return fmt::format("output element {} is {}, but the reference gives {}", offset, outputs[at],
                         expected);
  }
  return "";
}

}  // namespace runnel
