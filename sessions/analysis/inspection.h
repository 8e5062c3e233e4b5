#pragma once

#include "sessions/analysis/subject.h"

/// One schedule, laid out for people.
namespace runnel {

struct PassResult {
  std::string name;
  std::string summary;
  std::string loops;  ///< The whole nest after it.
};
/// Lowers a schedule again, and verifies and prints its nest after each pass.
std::vector<PassResult> trace_passes(const Subject& subject);
/// Of a pass that changes nothing, it says only that.
std::string passes_text(const std::vector<PassResult>& passes);

/// A feature of a statement, a limit of the schedule, or the prior.
struct Quantity {
  std::string group;
  std::string name;
  std::string meaning;
  Formula formula;
  double value = 0;
};
/// The prior, the limits, and then the features in the cost model's order.
std::vector<Quantity> quantities_of(const Subject& subject);

}  // namespace runnel
