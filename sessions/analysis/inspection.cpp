#include "sessions/analysis/inspection.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/backend/backend.h"
#include "engine/features/features.h"
#include "engine/formula/print.h"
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
  std::vector<Formula> outputs(quantities.size());
  std::ranges::transform(quantities, outputs.begin(), &Quantity::formula);
  const Matrix values = subject.tape_of(outputs).forward(subject.point());
  for (size_t q = 0; q < quantities.size(); ++q) quantities[q].value = values(0, q);
  return quantities;
}

}  // namespace runnel
