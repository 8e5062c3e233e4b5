#include <fmt/format.h>

#include "app/cli/commands.h"
#include "app/cli/output.h"
#include "engine/support/text.h"
#include "sessions/analysis/session_diff.h"

namespace runnel::cli {
namespace {

/// A prediction never stands in the field of a measurement.
Json diff_time_json(const std::optional<Timing>& timing) {
  if (!timing) return {};
  if (timing->is_predicted) return {{"predicted_ms", timing->ms}};
  return timing_json(*timing);
}

Json time_pair_json(const TimePair& times) {
  Json json{{"a", diff_time_json(times.first)},
            {"b", diff_time_json(times.second)},
            {"speedup", nullptr},
            {"tie", nullptr}};
  if (times.has_both())
    json.update({{"speedup", times.speed_up().value()}, {"tie", is_tie(*times.first, *times.second)}});
  return json;
}

Json layer_tasks_json(const SessionState& state, const CallCounts& calls) {
  Json json = Json::array();
  for (const auto& [position, count] : calls) {
    const Task& task = state.tasks()[position];
    Json& entry = json.emplace_back(
        Json{{"name", task.name}, {"label", task.label}, {"key", task.key}, {"calls", count}});
    if (const Trial* best = state.best_trial(position))
      entry.update({{"sketch", best->sketch}, {"knobs", best->knobs}});
  }
  return json;
}

Json diff_side_json(const SessionState& state) {
  const SessionHeader& header = state.header();
  return {{"workload", header.workload.text},
          {"device", header.target.description()},
          {"precision", name_of(header.workload.chosen_precision())},
          {"predicted", header.predict_only}};
}

Json diff_json(const SessionState& first, const SessionState& second, const SessionDiff& diff) {
  Json json{{"a", diff_side_json(first)},
            {"b", diff_side_json(second)},
            {"verdict", diff.verdict()},
            {"caveats", diff.caveats},
            {"whole_model", time_pair_json(diff.whole_model)},
            {"kernels", time_pair_json(diff.kernels)},
            {"layers", Json::array()}};
  for (const LayerDiff& layer : diff.layers) {
    Json& entry = json["layers"].emplace_back(time_pair_json(layer.times));
    entry.update({{"gained_ms", optional_json(layer.gained_ms())},
                  {"match", match_name(layer.match)},
                  {"a_tasks", layer_tasks_json(first, layer.first)},
                  {"b_tasks", layer_tasks_json(second, layer.second)}});
  }
  return json;
}

void print_diff(const SessionState& first, const SessionState& second, const SessionDiff& diff) {
  fmt::print("{}.\n", diff.verdict());
  for (const std::string& caveat : diff.caveats) fmt::print("{}\n", caveat);
  std::vector<std::vector<std::string>> rows{{"layer", "A", "B", "A's speed", "A gains", "match", "label"}};
  const auto add = [&](const std::string& name, const TimePair& times, std::optional<double> gained_ms,
                       const char* match, const std::string& label) {
    rows.push_back({name, timing_text(times.first), timing_text(times.second), times.speed_up_text(),
                    gained_text(gained_ms), match, printable(label)});
  };
  if (diff.whole_model.has_both()) add("whole model", diff.whole_model, diff.whole_model.gained_ms(), "", "");
  add("all kernels", diff.kernels, diff.kernels.gained_ms(), "", "");
  std::string schedules;
  for (size_t number = 1; const LayerDiff& layer : diff.layers) {
    add(std::to_string(number), layer.times, layer.gained_ms(), match_name(layer.match),
        layer_text(first, second, layer));
    if (!layer.first.empty())
      schedules += fmt::format("{:>3} A  {}\n", number, winners_text(first, layer.first));
    if (!layer.second.empty())
      schedules += fmt::format("{:>3} B  {}\n", number, winners_text(second, layer.second));
    ++number;
  }
  fmt::print("\n");
  print_table(rows);
  fmt::print("\nThe layers' best schedules:\n{}", printable(schedules));
}

}  // namespace

int diff_command(const Options& options) {
  const SessionState first = open_session(options.folders.at(0));
  const SessionState second = open_session(options.folders.at(1));
  const SessionDiff diff = diff_sessions(first, second);
  options.json ? print_json(diff_json(first, second, diff)) : print_diff(first, second, diff);
  return 0;
}

}  // namespace runnel::cli
