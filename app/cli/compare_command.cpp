#include <fmt/format.h>

#include "app/cli/loaded_model.h"
#include "engine/deploy/export_library.h"
#include "engine/deploy/peer.h"
#include "sessions/analysis/wording.h"
#include "sessions/log/log.h"
#include "sessions/log/resolution.h"

namespace runnel::cli {
namespace {

/// Gives the reason if the result does not belong in the session, or cannot be written there.
std::string keep_in_session(const std::string& folder, const LoadedModel& loaded, const PeerRace& race) {
  const SessionHeader& header = loaded.session.value().header();
  if (header.predict_only || header.target.description() != loaded.target.description())
    return "it was not tuned on this device";
  const auto is_stored = [&](const Task& task) { return stored_task_for(task, header).has_value(); };
  if (!std::ranges::all_of(loaded.partition.tasks, is_stored)) return "it is for another workload";
  try {
    LogWriter log(folder, header);
    log.append(Comparison{log.state().elapsed_s(), loaded.session->trials().size(), race});
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  return {};
}

}  // namespace

int compare_command(const Options& options) {
  LoadedModel loaded(options);
  Peer peer(options.python);
  peer.load(loaded.workload, loaded.given, loaded.target);
  CompiledModel model(loaded.partition, loaded.schedules, loaded.target);
  model.set_inputs(loaded.given);
  const PeerRace race = peer.race(model, loaded.partition.graph, loaded.given, options.turns);
  const std::string refusal = loaded.session ? keep_in_session(options.session, loaded, race) : "";
  if (!refusal.empty()) fmt::print(stderr, "The result is not kept in the session: {}\n", refusal);

  Json json{{"target", loaded.target.kind_name()},
            {"device", loaded.target.description()},
            {"kept", loaded.session && refusal.empty()}};
  json.update(race_json(race));
  json.update(schedules_json(loaded.partition.tasks, loaded.schedules));
  if (options.json) {
    print_json(json);
  } else {
    fmt::print("{}\nOn {}; {}\n", race_text(race, loaded.target), loaded.target.description(),
               kernel_counts_text(json));
  }
  return 0;
}

}  // namespace runnel::cli
