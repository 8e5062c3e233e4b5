#include "sessions/inspection.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

#include "engine/codegen/codegen.h"
#include "engine/features/features.h"
#include "engine/loops/print.h"
#include "engine/support/error.h"
#include "sessions/resolution.h"

namespace runnel {

std::vector<Formula> formulas_of(std::span<const Inspection::Quantity> quantities) {
  std::vector<Formula> formulas(quantities.size());
  std::ranges::transform(quantities, formulas.begin(), &Inspection::Quantity::formula);
  return formulas;
}

std::vector<Inspection::Quantity> quantities_at(const SketchSpace& space, const KnobValues& knobs) {
  std::vector<Inspection::Quantity> quantities{
      {"schedule", "prior_ms", "the analytic prediction, before the learned correction", space.prior_ms()}};
  for (const Constraint& limit : space.constraints()) {
    quantities.push_back({"limits", limit.name, "at most " + to_string(limit.allowed), limit.used});
  }
  const std::vector<Formula> formulas = feature_formulas(space.profile());
  const std::vector<FeatureInfo>& features = feature_list();
  for (size_t f = 0; f < formulas.size(); ++f) {
    const FeatureInfo& info = features[f % features.size()];
    quantities.push_back(
        {space.profile().statements[f / features.size()].label, info.name, info.meaning, formulas[f]});
  }
  const Matrix values =
      Tape(space.sketch().knob_names(), formulas_of(quantities)).forward(as_matrix({knobs}, knobs.size()));
  for (size_t q = 0; q < quantities.size(); ++q) quantities[q].value = values(0, q);
  return quantities;
}

Schedule schedule_of(const Trial& trial, const SearchSpace& space) {
  const Resolution stored = resolve(trial, space);
  if (stored.schedule) return *stored.schedule;
  throw InputError(fmt::format("trial {} of task '{}' is retired: {}", trial.id, trial.task, stored.reason));
}

std::string Inspection::formula_text(const Quantity& quantity) const {
  return to_string(quantity.formula, part_names);
}

std::string Inspection::definitions(std::span<const Quantity> wanted) const {
  std::unordered_set<Formula> listed;
  std::string text;
  for (const Quantity& quantity : wanted) {
    for (const Formula& part : named_parts(quantity.formula, part_names)) {
      if (listed.insert(part).second) {
        text += fmt::format("{} = {}\n", part_names.at(part), to_string(part, part_names));
      }
    }
  }
  return text;
}

Inspection inspect(const Task& task, const Target& target, const Trial& trial) {
  const SearchSpace spaces(task.computation, target, task.cold_constants);
  const Schedule schedule = schedule_of(trial, spaces);
  const SketchSpace& space = spaces[schedule.sketch];
  const LoopNest nest = spaces.concrete_nest(schedule);
  Inspection result{to_string(task.computation),
                    to_string(space.nest()),
                    to_string(nest),
                    {},
                    quantities_at(space, schedule.knobs),
                    {},
                    source_of(nest, target)};

  const std::vector<Knob>& knobs = space.sketch().knobs;
  for (size_t k = 0; k < knobs.size(); ++k) {
    result.knobs.push_back({knobs[k].name, schedule.knobs[k], knobs[k].meaning});
  }
  result.part_names = name_long_parts(formulas_of(result.quantities));
  return result;
}

}  // namespace runnel
