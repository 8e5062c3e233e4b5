#pragma once

#include "sessions/analysis/subject.h"

namespace runnel {

/// What can be said of any knobs at once, without compiling them.
struct Verdict {
  struct Limit {
    std::string name;
    double used;
    double allowed;
  };

  std::vector<std::string> problems;  ///< None if the schedule is legal.
  // The rest is empty if a knob is out of range.
  std::vector<Limit> limits{};
  std::optional<double> predicted_ms{};  ///< By the shipped model.
  std::string loops{};
};

Verdict verdict_on(const Subject& subject);

/// A schedule with one knob set to another schedule's value.
struct Reversion {
  size_t knob;
  Subject subject;
  std::string problem;  ///< Empty if it is legal.
};

/// One for each knob in which the two differ; none if their sketches do.
std::vector<Reversion> reversions(const Subject& subject, const Schedule& other);

}  // namespace runnel
