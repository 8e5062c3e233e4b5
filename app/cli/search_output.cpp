#include "app/cli/search_output.h"

#include <fmt/format.h>

#include "engine/support/text.h"
#include "sessions/analysis/importance.h"
#include "sessions/analysis/sketch_bests.h"

namespace runnel::cli {
namespace {

Json importance_json(const Importance& importance) {
  Json json{{"source", importance.measured_trials > 0 ? "measured" : "model"},
            {"trials", importance.measured_trials},
            {"shares", Json::object()}};
  for (const auto& [knob, share] : importance.shares) json["shares"][knob] = share;
  return json;
}

Json sketch_best_json(const SessionState& state, const SketchBest& entry) {
  Json json{{"name", entry.sketch}, {"trials", entry.trials}, {"failures", entry.failures}};
  if (!entry.timing) return json;
  const Trial& trial = state.trials()[entry.best.value()];
  json.update({{"trial", trial.id},
               {"knobs", trial.knobs},
               {entry.timing->is_predicted ? "predicted_best_ms" : "best_ms", entry.timing->ms},
               {"holds_best", entry.holds_best},
               {"ties", entry.ties}});
  if (entry.timing->interval) json["best_interval_ms"] = interval_json(entry.timing->interval);
  return json;
}

void print_importance(const Importance& importance) {
  if (importance.shares.empty()) return;
  std::vector<std::vector<std::string>> rows{{"knob", "importance"}};
  for (const auto& [knob, share] : importance.shares)
    rows.push_back({knob, fmt::format("{:.0f}%", 100 * share)});
  fmt::print("\nWhat matters in this sketch, {}:\n", importance.source_text());
  print_table(rows);
}

void print_sketch_bests(const std::vector<SketchBest>& bests) {
  std::vector<std::vector<std::string>> rows{{"sketch", "trials", "best", "standing"}};
  for (const SketchBest& each : bests)
    rows.push_back(
        {printable(each.sketch), std::to_string(each.trials), timing_text(each.timing), each.standing});
  fmt::print("\n");
  print_table(rows);
}

}  // namespace

void report_search(const SessionState& state, size_t task, const Subject& best, Json& entry, bool is_quiet) {
  const Importance importance = importance_of(best, measured_samples(state, task, best.sketch()));
  const std::vector<SketchBest> bests = sketch_bests(state, task, best.space.get());
  entry["importance"] = importance_json(importance);
  for (const SketchBest& each : bests) entry["sketches"].push_back(sketch_best_json(state, each));
  if (is_quiet) return;
  print_importance(importance);
  print_sketch_bests(bests);
}

}  // namespace runnel::cli
