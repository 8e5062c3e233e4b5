#include "app/cli/output.h"

#include <fmt/format.h>

#include <numeric>
#include <utility>

#include "app/cli/layer_output.h"
#include "engine/graph/labels.h"
#include "sessions/analysis/accuracy.h"
#include "sessions/analysis/ranges.h"
#include "sessions/analysis/roofline.h"
#include "sessions/analysis/subject.h"
#include "sessions/analysis/timing.h"
#include "sessions/analysis/wording.h"
#include "sessions/log/log.h"
#include "sessions/log/resolution.h"

namespace runnel::cli {
namespace {

/// The session's own figures, the whole model's first.
void add_totals(const SessionState& state, Json& json) {
  if (!state.model_timings().empty()) {
    json["model_time"] = timing_json(state.model_timings().back().timing);
    json["model_time"]["current"] = state.model_timings().back().is_current;
  }
  if (const std::optional<Timing> kernels = kernels_timing(state); kernels && !kernels->is_predicted)
    json["kernels_time"] = timing_json(*kernels);
  json["warning"] = warnings_text(state);
  json["disturbed_races"] = state.disturbed_races();
  json["disturbed_trials"] =
      std::ranges::count_if(state.trials(), [](const Trial& trial) { return trial.result.is_disturbed; });
}

void add_accuracy(const Choice* choice, Json& json) {
  json.update({{"tolerance", nullptr}, {"held_out_error", nullptr}});
  if (choice == nullptr) return;
  json.update({{"tolerance", choice->tolerance}, {"held_out_error", choice->held_out_error()}});
  Json& accuracy = json["accuracy"] = {{"priced_samples", choice->priced_samples},
                                       {"held_out_samples", choice->held_out_samples},
                                       {"pricing_s", choice->pricing_s},
                                       {"predicted_times", choice->has_predicted_times},
                                       {"layers", Json::array()},
                                       {"curve", Json::array()}};
  for (const Choice::Output& output : choice->outputs)
    accuracy["outputs"].push_back({{"name", output.name},
                                   {output.is_whole ? "changed_share" : "error", output.error},
                                   {"worst", output.worst}});
  for (const auto& [layer, option, of_time, of_error] : layer_shares(*choice, choice->taken)) {
    accuracy["layers"].push_back({{"products", layer->products},
                                  {"label", layer->label},
                                  {"method", option->method},
                                  {"time_share", of_time},
                                  {"error_share", of_error}});
  }
  for (size_t steps = 0; steps <= choice->steps.size(); ++steps)
    accuracy["curve"].push_back({choice->error_after(steps), choice->ms_after(steps)});
}

}  // namespace

Json optional_json(const std::optional<double>& value) { return value ? Json(*value) : Json(); }

Json interval_json(const std::optional<ConfidenceInterval>& interval) {
  return interval ? Json{interval->low, interval->high} : Json();
}

Json timing_json(const Timing& timing) {
  return {
      {"ms", timing.ms}, {"interval_ms", interval_json(timing.interval)}, {"disturbed", timing.is_disturbed}};
}

void report_damage(const SessionState& state) {
  if (state.damaged_lines() == 0) return;
  fmt::print(stderr, "The log is damaged. These lines are skipped, and the rest is kept:\n");
  for (const std::string& fault : state.damage()) fmt::print(stderr, "  {}\n", fault);
  if (const size_t more = state.damaged_lines() - state.damage().size(); more > 0) {
    fmt::print(stderr, "  and {} more\n", more);
  }
}

SessionState open_session(const std::string& folder) {
  SessionState state = read_session(folder);
  report_damage(state);
  return state;
}

void print_json(const Json& json) {
  fmt::print("{}\n", json.dump(2, ' ', false, Json::error_handler_t::replace));
}

void print_table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<size_t> widths(rows.front().size());
  for (const auto& row : rows) {
    for (size_t c = 0; c < row.size(); ++c) widths[c] = std::max(widths[c], row[c].size());
  }
  for (const auto& row : rows) {
    fmt::print("{:<{}}", row.front(), widths.front());
    for (size_t c = 1; c < row.size(); ++c)
      fmt::print("  {:>{}}", row[c], rows.front()[c] == "label" ? 0 : widths[c]);
    fmt::print("\n");
  }
}

Json task_json(const Task& task) {
  Json json{{"name", task.name},
            {"label", task.label},
            {"key", task.key},
            {"count", task.count},
            {"arithmetic", arithmetic_of(task.computation)},
            {"flops", task.flops},
            {"bytes", task.bytes()},
            {"constant_bytes", task.constant_bytes()},
            {"cold_constants", task.cold_constants}};
  if (task.has_range()) json["timed_sizes"] = task.timed_sizes;
  return json;
}

Json summary_json(const SessionState& state, const std::vector<size_t>& tasks) {
  const SessionHeader& header = state.header();
  Json json{{"workload", header.workload.text},       {"target", header.target.kind_name()},
            {"device", header.target.description()},  {"predicted", header.predict_only},
            {"trials", state.trials().size()},        {"elapsed_s", state.elapsed_s()},
            {"damaged_lines", state.damaged_lines()}, {"tasks", Json::array()}};
  json["summary"] = summary_text(state);
  json["precision"] = name_of(header.workload.chosen_precision());
  add_accuracy(header.workload.choice.get(), json);
  add_totals(state, json);
  if (const std::optional<Confirmation>& whole = state.confirmation())
    json["whole_model"] = {
        {"began_ms", whole->began_ms}, {"ended_ms", whole->ended_ms}, {"changes", whole->changes}};
  const auto compared_json = [&](const PeerRace& race) {
    Json entry = race_json(race);
    entry.update(layers_json(state.tasks(), state.compared_timelines().at(race.sizes)));
    return entry;
  };
  if (state.comparison()) json["comparison"] = compared_json(state.comparison()->race);
  for (const auto& [sizes, race] : state.races_by_size())
    json["comparison"]["by_size"].push_back(compared_json(race));
  for (const auto& [name, range] : named_sizes_of(header)) json["ranges"][name] = {range.low, range.high};
  for (const auto& [sizes, default_ms, best_ms] : totals_by_size(state))
    json["by_size"].push_back(
        {{"sizes", sizes}, {"default_ms", optional_json(default_ms)}, {"best_ms", optional_json(best_ms)}});
  for (const size_t task : tasks) {
    const TaskProgress& progress = state.progress(task);
    const Trial* best = state.best_trial(task);
    Json entry = task_json(state.tasks()[task]);
    entry.update({{"trials", progress.trials.size()},
                  {"default_ms", optional_json(progress.default_ms)},
                  {"best_ms", optional_json(progress.best_ms)},
                  {"best_interval_ms", interval_json(progress.best_interval_ms)},
                  {"disturbed", best_timing(state, task).value_or(Timing{}).is_disturbed},
                  {"drift", progress.drift()},
                  {"sketch", best != nullptr ? Json(best->sketch) : Json()},
                  {"knobs", best != nullptr ? Json(best->knobs) : Json::object()}});
    for (const auto& [trial, scale, text] : range_parts(state, task)) {
      entry["parts"].push_back({{"serves", text},
                                {"from", scale.low},
                                {"to", scale.high},
                                {"trial", trial->id},
                                {"sketch", trial->sketch},
                                {"knobs", trial->knobs}});
      entry["by_size_ms"] = times_by_size(state, task).best_ms;
    }
    entry.update({{"pinned", progress.is_pinned}, {"left_out", progress.is_left_out}});
    entry["nodes"] = Json::array();
    for (const KernelCall& call : header.calls) {
      if (call.task == task && !call.nodes.empty()) entry["nodes"].push_back(call.nodes);
    }
    if (const std::optional<RooflinePoint> point =
            roofline_point(state, task, work_of(state.tasks()[task], header.target))) {
      entry["roofline"] = {
          {"share", point->share()}, {"limit", point->bound.limit}, {"raised", point->bound.is_corrected},
          {"ms", point->bound.ms},   {"flops", point->work.flops},  {"bytes", point->work.bytes}};
    }
    if (best != nullptr) {
      const std::string reason = why_adapted(state, *best);
      entry["fate"] = reason.empty() ? "same" : "adapted";
      if (!reason.empty()) entry["why_adapted"] = reason;
    }
    for (const std::string field : {"default_ms", "best_ms"}) {
      if (!header.predict_only) break;
      const Json figure = std::exchange(entry[field], Json());
      entry["predicted_" + field] = figure;
    }
    json["tasks"].push_back(entry);
  }
  return json;
}

static void print_ranges(const SessionState& state, const std::vector<size_t>& tasks) {
  const NamedSizes named = named_sizes_of(state.header());
  if (named.empty()) return;
  fmt::print("\nThe kernels serve {}. The figures above are geometric means over the typical sizes.\n",
             ranges_text(named));
  if (state.header().predict_only) return;
  fmt::print("\n");
  std::vector<std::vector<std::string>> rows{
      {"sizes", "whole model", "ONNX Runtime", "sum of the best kernels", "of the defaults"}};
  for (const auto& [sizes, default_ms, best_ms] : totals_by_size(state)) {
    const auto race = state.races_by_size().find(sizes);
    std::optional<Timing> ours, theirs;
    if (race != state.races_by_size().end()) {
      ours = measured_timing(race->second.latency_ms, race->second.interval_ms);
      theirs = measured_timing(race->second.peer_ms, race->second.peer_interval_ms);
    }
    rows.push_back({sizes_text(sizes), timing_text(ours), timing_text(theirs), time_text(best_ms),
                    time_text(default_ms)});
  }
  print_table(rows);
  for (const size_t task : tasks) {
    const std::vector<RangePart> parts = range_parts(state, task);
    if (parts.size() < 2) continue;
    fmt::print("\nThe range of {} is split:\n", state.tasks()[task].name);
    for (const auto& [trial, scale, text] : parts)
      fmt::print("  {}: trial {}, {}\n", text, trial->id, schedule_text({trial->sketch, trial->knobs}));
  }
}

static void print_fates(const SessionState& state, const std::vector<size_t>& tasks) {
  std::map<std::string, std::vector<std::string>> by_reason;
  for (const size_t task : tasks) {
    if (const Trial* best = state.best_trial(task))
      by_reason[why_adapted(state, *best)].push_back(best->task);
  }
  by_reason.erase("");
  for (const auto& [reason, names] : by_reason) {
    const std::string whose =
        names.size() == 1 ? names.front() : fmt::format("each of {} tasks", names.size());
    fmt::print("The best schedule of {} is adapted: {}\n", whose, reason);
  }
}

void print_summary(const SessionState& state, const std::vector<size_t>& tasks) {
  fmt::print("{} on {}{}\n\n", state.header().workload.text, state.header().target.description(),
             accuracy_suffix(state.header().workload));
  std::vector<std::vector<std::string>> rows{
      {"task", "count", "trials", "default", "best", "speed-up", "GFLOP/s", "roofline"}};
  for (std::string& title : std::span(rows.front()).subspan(5)) {
    if (state.header().predict_only) title.insert(0, "predicted ");
  }
  if (!state.header().predict_only) rows.front().emplace_back("drift");
  rows.front().emplace_back("label");
  for (const size_t index : tasks) {
    const Task& task = state.tasks()[index];
    const TaskProgress& progress = state.progress(index);
    const std::optional<Timing> before = default_timing(state, index);
    const std::optional<Timing> after = best_timing(state, index);
    rows.push_back({task.name, std::to_string(task.count), std::to_string(progress.trials.size()),
                    timing_text(before), timing_text(after), gain_text(before, after),
                    figure_text(gflops(task, progress.best_ms)),
                    roofline_text(roofline_point(state, index, work_of(task, state.header().target)))});
    if (!state.header().predict_only) rows.back().push_back(fmt::format("{:.0f}%", 100 * progress.drift()));
    rows.back().push_back(task.label);
  }
  print_table(rows);
  print_ranges(state, tasks);
  fmt::print("\n{}\n", summary_text(state));
  for (const std::string& line : {accuracy_text(state.header()), warnings_text(state),
                                  confirmation_text(state), comparison_text(state)}) {
    if (!line.empty()) fmt::print("{}\n", line);
  }
  print_fates(state, tasks);
}

std::vector<size_t> all_tasks(const SessionState& state) {
  std::vector<size_t> tasks(state.tasks().size());
  std::iota(tasks.begin(), tasks.end(), 0);
  return tasks;
}

void report_precision(const Workload& workload, const Target& target, const std::vector<Task>& tasks) {
  if (const std::string notice = precision_notice(workload.chosen_precision(), target, tasks);
      !notice.empty())
    fmt::print(stderr, "{}\n", notice);
}

Json race_json(const PeerRace& race) {
  Json json{{"latency_ms", race.latency_ms}, {"peer", race.peer},
            {"provider", race.provider},     {"peer_ms", race.peer_ms},
            {"speedup", race.speedup()},     {"speedup_range", {race.lowest_speedup, race.highest_speedup}},
            {"max_error", race.max_error},   {"numbers", race.numbers}};
  json["interval_ms"] = interval_json(measured_timing(race.latency_ms, race.interval_ms).interval);
  json["peer_interval_ms"] = interval_json(measured_timing(race.peer_ms, race.peer_interval_ms).interval);
  if (race.tolerance > 0) json.update({{"tolerance", race.tolerance}, {"rms_error", race.rms_error}});
  if (!race.sizes.empty()) json["sizes"] = race.sizes;
  return json;
}

}  // namespace runnel::cli
