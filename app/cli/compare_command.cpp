#include <fmt/format.h>

#include "app/cli/loaded_model.h"
#include "engine/deploy/export_library.h"
#include "engine/deploy/peer.h"
#include "engine/support/statistics.h"
#include "sessions/analysis/wording.h"
#include "sessions/log/log.h"
#include "sessions/log/renewal.h"

namespace runnel::cli {
namespace {

/// Gives the reason if the result does not belong in the session, or cannot be written there.
std::string keep_in_session(const std::string& folder, const LoadedModel& loaded,
                            const std::vector<PeerRace>& races) {
  const SessionHeader& header = loaded.session.value().header();
  if (header.predict_only || header.target.description() != loaded.target.description())
    return "it was not tuned on this device";
  const auto is_stored = [&](const Task& task) { return header.task_with(task.key).has_value(); };
  if (!std::ranges::all_of(loaded.partition.tasks, is_stored) &&
      !is_session_of(header, loaded.workload, loaded.partition.tasks))
    return "it is for another workload";
  try {
    LogWriter log(folder, header);
    for (const PeerRace& race : races)
      log.append(Comparison{log.state().elapsed_s(), loaded.session->trials().size(), race});
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  return {};
}

/// A size that neither a flag nor an input gives takes each of its typical values.
std::vector<PeerRace> race_at_each_size(Peer& peer, const LoadedModel& loaded, int turns) {
  const Graph& graph = loaded.partition.graph;
  CompiledModel model(loaded.partition, loaded.schedules, loaded.target);
  std::vector<PeerRace> races;
  for (const SizeValues& typical : graph.typical) {
    const SizeValues sizes = loaded.given.sizes_for(graph, typical);
    if (std::ranges::count(races, sizes, &PeerRace::sizes) > 0) continue;
    model.set_inputs(loaded.given, sizes);
    races.push_back(peer.race(model, graph, loaded.given, turns));
  }
  return races;
}

PeerRace mean_of(const std::vector<PeerRace>& races) {
  PeerRace mean = std::ranges::max(races, {}, &PeerRace::max_error);
  mean.sizes.clear();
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
  std::vector<PeerRace> races = race_at_each_size(peer, loaded, options.turns);
  const std::vector<PeerRace> by_size = races.size() > 1 ? races : std::vector<PeerRace>{};
  if (!by_size.empty()) races.push_back(mean_of(by_size));
  const PeerRace& race = races.back();
  const std::string refusal = !options.other_sessions.empty() ? "its schedules come from several"
                              : loaded.session ? keep_in_session(options.session, loaded, races)
                                               : "";
  if (!refusal.empty()) fmt::print(stderr, "The result is not kept in the session: {}\n", refusal);

  Json json{{"target", loaded.target.kind_name()},
            {"device", loaded.target.description()},
            {"kept", loaded.session && refusal.empty()}};
  json.update(race_json(race));
  for (const PeerRace& each : by_size) json["by_size"].push_back(race_json(each));
  json.update(schedules_json(loaded.partition.tasks, loaded.schedules));
  if (options.json) {
    print_json(json);
  } else {
    for (const PeerRace& each : by_size) fmt::print("{}\n", race_text(each, loaded.target));
    fmt::print("{}{}\nOn {}; {}\n", by_size.empty() ? "" : "\nIn the geometric mean, ",
               race_text(race, loaded.target), loaded.target.description(), kernel_counts_text(json));
  }
  return 0;
}

}  // namespace runnel::cli
