#pragma once

#include "engine/formula/print.h"
#include "engine/search/space.h"
#include "sessions/records.h"

namespace runnel {

/// One trial's schedule, laid out for people. A plain value.
struct Inspection {
  struct KnobValue {
    std::string name;
    int64_t value;
    std::string meaning;
  };
  /// A feature of a statement, a limit of the schedule, or the prior.
  struct Quantity {
    std::string group;
    std::string name;
    std::string meaning;
    Formula formula;
    double value = 0;
  };

  std::string expression;
  std::string symbolic_loops;
  std::string loops;
  std::vector<KnobValue> knobs;
  std::vector<Quantity> quantities;
  FormulaNames part_names;
  std::string source;

  /// The formula on one line, in terms of named parts.
  std::string formula_text(const Quantity& quantity) const;
  /// A line "name = formula" for each named part that some of `wanted` use.
  std::string definitions(std::span<const Quantity> wanted) const;
};

/// The prior, the limits, and then the features in the cost model's order, with their values at `knobs`.
std::vector<Inspection::Quantity> quantities_at(const SketchSpace& space, const KnobValues& knobs);
std::vector<Formula> formulas_of(std::span<const Inspection::Quantity> quantities);

/// The schedule that stands for a stored trial today. Throws `InputError` if the trial is retired.
Schedule schedule_of(const Trial& trial, const SearchSpace& space);

/// Rebuilds the trial's loop nest and all that follows from it. Needs neither the model nor the device.
/// Throws `InputError` if the trial is retired.
Inspection inspect(const Task& task, const Target& target, const Trial& trial);

}  // namespace runnel
