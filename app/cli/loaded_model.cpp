#include "app/cli/loaded_model.h"

#include <fmt/format.h>

#include "engine/io/npy.h"
#include "engine/support/usable_cores.h"

namespace runnel::cli {

LoadedModel::LoadedModel(const Options& options) {
  if (!options.session.empty()) session = open_session(options.session);
  const std::optional<Target> tuned_on =
      session && !session->header().predict_only ? std::optional(session->header().target) : std::nullopt;
  const Target asked = choose_target(options.target, tuned_on);
  target = within_threads(asked, usable_threads(), tuned_on);
  if (const std::string shortage = too_many_threads_text(asked.cpu.threads, usable_threads());
      !shortage.empty()) {
    fmt::print(stderr, "The model runs on fewer threads: {}\n", shortage);
  }
  if (target.gpu.preset) throw InputError(target.description() + " is no device, so nothing can run on it");
  given = read_given_inputs(options.inputs);
  workload = options.chosen_workload();
  if (session) workload.follow(session->header().workload, given);
  const auto load = [&] {
    partition = load_workload(workload, target, given);
    sizes = given.sizes_for(partition.graph);
  };
  try {
    given.keep_ranges();
    load();
  } catch (const InputError& error) {
    if (!given.has_met_range() || options.strict) throw;
    given.drop_ranges();
    load();
    const std::string_view reason = error.what();
    fmt::print(stderr, "The model is compiled for this run's sizes alone: {}\n",
               reason.substr(0, reason.find("\n\n")));
  }
  report_precision(workload, target, partition.tasks);
  if (const std::string notice = choice_notice(workload, partition.graph, target); !notice.empty())
    fmt::print(stderr, "{}\n", notice);
  given.for_inputs(partition.graph,
                   sizes);  // An input that does not fit should show before anything is compiled.
  schedules = apply_schedules(partition.tasks, target, session ? &*session : nullptr,
                              read_other_sessions(options.other_sessions, target), &workload);
  if (session || options.strict)
    fmt::print(stderr, "{}", untuned_text(partition.tasks, schedules, options.strict));
}

}  // namespace runnel::cli
