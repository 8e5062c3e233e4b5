#include <fmt/format.h>

#include "app/cli/layer_output.h"
#include "app/cli/loaded_model.h"
#include "engine/deploy/export_library.h"
#include "engine/deploy/peer.h"
#include "engine/support/statistics.h"
#include "sessions/analysis/wording.h"
#include "sessions/log/log.h"
#include "sessions/log/renewal.h"

namespace runnel::cli {
namespace {

/// The same tasks may have other names in a session, which may also lack some.
Timeline with_names_of(const SessionHeader& session, Timeline timeline, const Partition& partition) {
  for (size_t call = 0; call < timeline.calls.size(); ++call) {
    const std::optional<size_t> stored = session.task_with(partition.tasks[partition.task_of_node[call]].key);
    timeline.calls[call].task = stored ? session.tasks[*stored].name : "";
  }
  return timeline;
}

/// Gives the reason if the result does not belong in the session, or cannot be written there.
std::string keep_in_session(const std::string& folder, const LoadedModel& loaded,
                            const std::vector<PeerRace>& races, const std::vector<Timeline>& timelines) {
  const SessionHeader& header = loaded.session.value().header();
  if (header.predict_only || header.target.description() != loaded.target.description())
    return "it was not tuned on this device";
  const auto is_stored = [&](const Task& task) { return header.task_with(task.key).has_value(); };
  if (!std::ranges::all_of(loaded.partition.tasks, is_stored) &&
      !is_session_of(header, loaded.workload, loaded.partition.tasks))
    return "it is for another workload";
  try {
    LogWriter log(folder, header);
    for (size_t at = 0; at < races.size(); ++at) {
      log.append(Comparison{log.state().elapsed_s(), loaded.session->trials().size(), races[at],
                            with_names_of(header, timelines[at], loaded.partition)});
    }
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  return {};
}

/// A size that neither a flag nor an input gives takes each of its typical values.
std::vector<PeerRace> race_at_each_size(Peer& peer, CompiledModel& model, const LoadedModel& loaded,
                                        int turns) {
  const Graph& graph = loaded.partition.graph;
  std::vector<PeerRace> races;
  for (const SizeValues& typical : graph.typical) {
    const SizeValues sizes = loaded.given.sizes_for(graph, typical);
    if (std::ranges::count(races, sizes, &PeerRace::sizes) > 0) continue;
    model.set_inputs(loaded.given, sizes);
    races.push_back(peer.race(model, graph, loaded.given, turns));
  }
  return races;
}

/// One for each race. A profiler that fails costs only ONNX Runtime's half of them.
std::vector<Timeline> timelines_after(const std::vector<PeerRace>& races, Peer& peer, CompiledModel& model,
                                      const LoadedModel& loaded) {
  constexpr double kRunsMs = 400, kMinRuns = 7, kMaxRuns = 21;
  const double slowest_ms = std::ranges::max(races, {}, &PeerRace::latency_ms).latency_ms;
  const auto count = static_cast<int>(std::clamp(kRunsMs / slowest_ms, kMinRuns, kMaxRuns));
  std::vector<Timeline> timelines;
  for (const PeerRace& race : races) {
    model.set_inputs(loaded.given, race.sizes);
    model.time_runs(1, 0);  // It warms up.
    std::vector<std::vector<double>> runs(static_cast<size_t>(count));
    for (std::vector<double>& run : runs) run = model.time_nodes();
    timelines.push_back(timeline_of(loaded.partition, runs));
  }
  try {
    for (size_t at = 0; std::vector<Timeline::PeerKernel> & kernels : peer.profile(loaded.partition, count))
      timelines[at++].peer_kernels = std::move(kernels);
  } catch (const std::runtime_error& error) {
    fmt::print(stderr, "ONNX Runtime's layers are not timed: {}\n", error.what());
  }
  return timelines;
}

PeerRace mean_of(const std::vector<PeerRace>& races) {
  PeerRace mean = std::ranges::max(races, {}, &PeerRace::max_error);
  mean.sizes.clear();
  mean.rms_error = std::ranges::max(races, {}, &PeerRace::rms_error).rms_error;
  for (double PeerRace::* figure :
       {&PeerRace::latency_ms, &PeerRace::peer_ms, &PeerRace::lowest_speedup, &PeerRace::highest_speedup}) {
    std::vector<double> each(races.size());
    std::ranges::transform(races, each.begin(), figure);
    mean.*figure = geometric_mean(each);
  }
  for (ConfidenceInterval PeerRace::* interval : {&PeerRace::interval_ms, &PeerRace::peer_interval_ms}) {
    std::vector<double> lows, highs;
    for (const PeerRace& race : races) {
      lows.push_back((race.*interval).low);
      highs.push_back((race.*interval).high);
    }
    mean.*interval = {geometric_mean(lows), geometric_mean(highs)};
  }
  return mean;
}

}  // namespace

int compare_command(const Options& options) {
  LoadedModel loaded(options);
  Peer peer(options.python);
  peer.load(loaded.workload, loaded.given, loaded.target);
  CompiledModel model(loaded.partition, loaded.schedules, loaded.target);
  std::vector<PeerRace> races = race_at_each_size(peer, model, loaded, options.turns);
  std::vector<Timeline> timelines = timelines_after(races, peer, model, loaded);
  const std::vector<PeerRace> by_size = races.size() > 1 ? races : std::vector<PeerRace>{};
  if (!by_size.empty()) races.push_back(mean_of(by_size));
  timelines.resize(races.size());
  const std::vector<Task>& tasks = loaded.partition.tasks;
  const PeerRace& race = races.back();
  const std::string refusal = !options.other_sessions.empty() ? "its schedules come from several"
                              : loaded.session ? keep_in_session(options.session, loaded, races, timelines)
                                               : "";
  if (!refusal.empty()) fmt::print(stderr, "The result is not kept in the session: {}\n", refusal);

  Json json{{"target", loaded.target.kind_name()},
            {"device", loaded.target.description()},
            {"kept", loaded.session && refusal.empty()}};
  json.update(race_json(race));
  json.update(layers_json(tasks, timelines.back()));
  for (size_t at = 0; at < by_size.size(); ++at)
    json["by_size"].emplace_back(race_json(by_size[at])).update(layers_json(tasks, timelines[at]));
  json.update(schedules_json(tasks, loaded.schedules));
  if (options.json) {
    print_json(json);
  } else {
    for (size_t at = 0; at < by_size.size(); ++at) {
      fmt::print("{}\n", race_text(by_size[at], loaded.target));
      if (options.layers) print_layers(tasks, timelines[at]);
    }
    if (options.layers) print_layers(tasks, timelines.back());
    fmt::print("{}{}\nOn {}; {}\n", by_size.empty() ? "" : "\nIn the geometric mean, ",
               race_text(race, loaded.target), loaded.target.description(), kernel_counts_text(json));
  }
  return 0;
}

}  // namespace runnel::cli
