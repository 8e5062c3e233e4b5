#pragma once

#include <unordered_map>

#include "engine/formula/polynomial.h"
#include "engine/formula/size.h"
#include "engine/runtime/c/plan_sizes.h"

namespace runnel {

/// Turns formulas of a model's named sizes into the table that the runtime evaluates.
class SizeTerms {
 public:
  explicit SizeTerms(NamedSizes sizes = {}) : sizes_(std::move(sizes)) {}

  int term_of(const Formula& formula);
  /// The same, but 0 for a formula that does not vary.
  int term_if_varying(const Formula& formula) { return varies(formula) ? term_of(expanded(formula)) : 0; }

  const std::vector<plan_term>& terms() const { return terms_; }

 private:
  NamedSizes sizes_;
  std::vector<plan_term> terms_{{PLAN_NUMBER, 0, 0}};
  std::unordered_map<Formula, int> known_;
};

}  // namespace runnel
