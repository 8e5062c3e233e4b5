#include "app/cli/layer_output.h"

#include <fmt/format.h>

#include <algorithm>

#include "sessions/analysis/layer_times.h"
#include "sessions/analysis/wording.h"
#include "sessions/log/stored_timeline.h"

namespace runnel::cli {
namespace {

std::vector<size_t> slowest_layers_first(const LayerTimes& times) {
  std::vector<size_t> order;
  for (size_t task = 0; task < times.own.size(); ++task) {
    if (times.own[task]) order.push_back(task);
  }
  std::ranges::stable_sort(order, std::greater{}, [&](size_t task) { return times.own[task]->ms; });
  return order;
}

Json layer_json(const std::vector<Task>& tasks, const LayerTimes& times, size_t task) {
  Json json{{"task", tasks[task].name},
            {"label", tasks[task].label},
            {"count", tasks[task].count},
            {"ms", times.own[task]->ms},
            {"interval_ms", interval_json(times.own[task]->interval)},
            {"peer_ms", nullptr}};
  const LayerGroup* group = times.group_of(task);
  if (group == nullptr) return json;
  json.update({{"peer_ms", group->peer.time.ms},
               {"peer_interval_ms", interval_json(group->peer.time.interval)},
               {"peer_ops", group->peer.ms_by_op},
               {"moved_nodes", group->has_moved_nodes},
               {"together_with", Json::array()}});
  for (const size_t other : group->tasks) {
    if (other != task) json["together_with"].push_back(tasks[other].name);
  }
  return json;
}

/// A group's time stands in the row of its first task.
std::vector<std::string> peer_cells(const LayerGroup* group, size_t first_row, size_t row) {
  if (group == nullptr) return {"-", "-"};
  if (first_row != row) return {fmt::format("in {}", first_row), "-"};
  return {figure_text(group->peer.time.ms) + (group->has_moved_nodes ? "*" : " "),
          gain_text(group->peer.time, group->own)};
}

}  // namespace

Json layers_json(const std::vector<Task>& tasks, const Timeline& timeline) {
  if (timeline.calls.empty()) return Json::object();
  const LayerTimes times = layer_times(tasks, {timeline, timeline});
  Json json{{"layers", Json::array()}, {"left_over", times.left_over.ms_by_op}};
  for (const size_t task : slowest_layers_first(times))
    json["layers"].push_back(layer_json(tasks, times, task));
  json["timeline"] = Json(nlohmann::json(timeline));
  return json;
}

void print_layers(const std::vector<Task>& tasks, const Timeline& timeline) {
  const LayerTimes times = layer_times(tasks, {timeline, timeline});
  if (!times.own_total) return;
  std::vector<std::vector<std::string>> rows{
      {"row", "count", "share", "Runnel ms", "interval", "ONNX Runtime ms", "speed-up", "label"}};
  std::map<const LayerGroup*, size_t> first_rows;
  for (const size_t task : slowest_layers_first(times)) {
    const Timing& own = times.own[task].value();
    const LayerGroup* group = times.group_of(task);
    const size_t row = rows.size();
    const std::vector<std::string> peer =
        peer_cells(group, first_rows.emplace(group, row).first->second, row);
    rows.push_back({std::to_string(row), std::to_string(tasks[task].count),
                    fmt::format("{:.1f}%", 100 * own.ms / times.own_total->ms), figure_text(own.ms),
                    interval_text(own.interval), peer[0], peer[1], tasks[task].label});
  }
  print_table(rows);
  if (std::ranges::any_of(times.groups, [](const LayerGroup& group) { return group.tasks.size() > 1; }))
    fmt::print(
        "\"in 3\" means that ONNX Runtime runs the layer in one kernel with row 3, whose speed-up is for "
        "both.\n");
  if (std::ranges::any_of(times.groups, &LayerGroup::has_moved_nodes))
    fmt::print(
        "* ONNX Runtime runs a lesser node, such as an addition, with another layer than Runnel does.\n");
  fmt::print("{}\n\n", sums_text(times));
}

}  // namespace runnel::cli
