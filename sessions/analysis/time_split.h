#pragma once

#include "sessions/analysis/subject.h"

namespace runnel {

/// The prior's time for one sketch, cut into the causes that its back end knows. The parts are formulas of
/// the knobs.
class TimeSplit {
 public:
  explicit TimeSplit(const Subject& subject);

  /// The back end's causes, then the launch, and last the arithmetic.
  const std::vector<std::string>& names() const { return names_; }
  /// A row for each point, with the cycles of each part.
  Matrix cycles(const std::vector<KnobValues>& points) const;
  /// For each part, its smoothed derivative by the logarithm of each knob, at the subject.
  Matrix gradients() const;
  /// How a part arises in the subject, by the statement that has most of it.
  std::string explain(size_t part) const;

 private:
  const Subject& subject_;
  std::vector<std::string> names_;
  std::vector<std::vector<Formula>> by_statement_;  ///< For each cause.
  std::vector<Formula> parts_;
};

}  // namespace runnel
