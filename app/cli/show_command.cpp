#include <fmt/format.h>

#include <utility>

#include "app/cli/commands.h"
#include "app/cli/output.h"
#include "sessions/inspection.h"
#include "sessions/resolution.h"

namespace runnel::cli {
namespace {

void add_details(const Options& options, const Inspection& inspection, Json& task) {
  if (options.loops) {
    task.update({{"loops", inspection.loops}, {"symbolic_loops", inspection.symbolic_loops}});
  }
  if (options.source) task["source"] = inspection.source;
  if (!options.features) return;
  for (const Inspection::Quantity& quantity : inspection.quantities) {
    task["features"].push_back({{"group", quantity.group},
                                {"name", quantity.name},
                                {"value", quantity.value},
                                {"formula", inspection.formula_text(quantity)}});
  }
  task["definitions"] = inspection.definitions(inspection.quantities);
}

void print_features(const Inspection& inspection) {
  std::string group;
  for (const Inspection::Quantity& quantity : inspection.quantities) {
    if (std::exchange(group, quantity.group) != quantity.group) fmt::print("\n{}:\n", group);
    fmt::print("  {:<22} {:>12.6g} = {}\n", quantity.name, quantity.value, inspection.formula_text(quantity));
  }
  fmt::print("\nwhere\n{}", inspection.definitions(inspection.quantities));
}

void print_details(const Options& options, const Trial& best, const Inspection& inspection) {
  fmt::print("\n== {}: trial {}, sketch {}\n{}\n", best.task, best.id, best.sketch, inspection.expression);
  for (const Inspection::KnobValue& knob : inspection.knobs) {
    fmt::print("  {:<12} {:>6}  {}\n", knob.name, knob.value, knob.meaning);
  }
  if (options.loops) fmt::print("\n{}", inspection.loops);
  if (options.features) print_features(inspection);
  if (options.source) fmt::print("\n{}", inspection.source);
}

}  // namespace

int show_command(const Options& options) {
  const SessionState state = open_session(options.session);
  const std::vector<size_t> tasks =
      options.task.empty() ? all_tasks(state) : std::vector{state.task_named(options.task)};
  Json json = summary_json(state, tasks);
  if (!options.json) print_summary(state, tasks);
  const bool detailed = options.loops || options.features || options.source || !options.task.empty();
  for (size_t t = 0; t < tasks.size(); ++t) {
    const Trial* best = state.best_trial(tasks[t]);
    if (best == nullptr) continue;
    if (!detailed || fate_of(*best, state.tasks()[tasks[t]], state.header().target).fate == Fate::Retired)
      continue;
    const Inspection inspection = inspect(state.tasks()[tasks[t]], state.header().target, *best);
    if (options.json) {
      add_details(options, inspection, json["tasks"][t]);
    } else {
      print_details(options, *best, inspection);
    }
  }
  if (options.json) print_json(json);
  return 0;
}

}  // namespace runnel::cli
