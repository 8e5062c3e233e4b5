#include "sessions/analysis/inspection.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "engine/backend/backend.h"
#include "engine/features/features.h"
#include "engine/loops/nest.h"
#include "engine/loops/print.h"
#include "engine/support/error.h"

namespace runnel {

std::vector<PassResult> trace_passes(const Subject& subject) {
  const auto& [space, target, schedule, predictor, sizes, why_adapted] = subject;
  const Sketch& sketch = subject.sketch();
  const std::vector<std::string> knobs = sketch.knob_names();
  std::vector<PassResult> passes;
  const PassObserver note = [&](const char* name, const char* summary, const LoopNest& nest) {
    verify(nest, {knobs.begin(), knobs.end()});
    passes.push_back({name, summary, to_string(nest)});
  };
  const LoopNest nest = specialize(lower(sketch.restated.value_or(space->computation()), sketch.steps, note),
                                   sketch.bind(schedule.knobs));
  note("specialize", "puts in the knobs' values, and drops what they make needless", nest);
  run_passes(nest, backend_of(target).passes, note);
  return passes;
}

std::string passes_text(const std::vector<PassResult>& passes) {
  std::string text;
  for (size_t p = 0; p < passes.size(); ++p) {
    const bool changes = p == 0 || passes[p].loops != passes[p - 1].loops;
    text += fmt::format("-- {}: {}\n{}\n", passes[p].name, passes[p].summary,
                        changes ? passes[p].loops : "It changes nothing here.\n");
  }
  return text;
}

std::vector<Formula> formulas_of(std::span<const Quantity> quantities) {
  std::vector<Formula> formulas(quantities.size());
  std::ranges::transform(quantities, formulas.begin(), &Quantity::formula);
  return formulas;
}

std::vector<Quantity> quantities_of(const Subject& subject) {
  const SketchSpace& space = subject.sketch_space();
  std::vector<Quantity> quantities{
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
  const Matrix values = subject.tape_of(formulas_of(quantities)).forward(subject.point());
  for (size_t q = 0; q < quantities.size(); ++q) quantities[q].value = values(0, q);
  return quantities;
}

FormulaNames names_for(std::span<const Quantity> quantities) {
  const auto is_short = [](const Formula& formula) {
    return std::ranges::all_of(formula.operands(),
                               [](const Formula& operand) { return operand.operands().empty(); });
  };
  // The statement that takes most of the time goes first, so a formula that several share is named after it.
  // The prior is made of all the others, and comes last.
  std::map<std::string, double> shares{{"limits", -1}, {"schedule", -2}};
  for (const Quantity& quantity : quantities) {
    if (quantity.name == "time_share") shares[quantity.group] = quantity.value;
  }
  std::vector<Quantity> ordered(quantities.begin(), quantities.end());
  std::ranges::stable_sort(ordered, std::greater{}, [&](const Quantity& quantity) {
    return std::pair(!quantity.is_of_prior(), shares[quantity.group]);
  });
  FormulaNames names;
  for (const Quantity& quantity : ordered) {
    const bool is_plain = quantity.group == ordered.front().group || shares[quantity.group] < 0;
    std::string name = (is_plain ? "" : quantity.group + ".") + quantity.name;
    std::ranges::replace(name, ' ', '_');
    if (quantity.group != "limits" && !is_short(quantity.formula)) names.emplace(quantity.formula, name);
  }
  return name_long_parts(formulas_of(ordered), std::move(names));
}

std::string definitions_text(std::span<const Quantity> quantities, const FormulaNames& names) {
  std::unordered_set<Formula> listed;
  std::string text;
  for (const Quantity& quantity : quantities) {
    for (const Formula& part : named_parts(quantity.formula, names)) {
      if (listed.insert(part).second)
        text += fmt::format("{} = {}\n", names.at(part), to_string(part, names));
    }
  }
  return text;
}

}  // namespace runnel
