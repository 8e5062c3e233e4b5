#include "sessions/session.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "engine/codegen/codegen.h"
#include "engine/support/error.h"
#include "engine/support/text.h"
#include "sessions/command_line.h"
#include "sessions/workers.h"

namespace runnel {
namespace {

void check_device(const SessionHeader& earlier, const Target& target, const std::string& folder) {
  if (earlier.target.description() == target.description()) return;
  std::string flags;
  for (const std::string& command : earlier.workers) flags += " --worker " + for_shell(printable(command));
  throw InputError(fmt::format("the session '{}' was tuned on {}, not on {}; use another folder{}", folder,
                               earlier.target.description(), target.description(),
                               flags.empty() ? "" : ", or its workers:" + flags));
}

void check_tasks(const SessionHeader& earlier, const SessionHeader& wanted, const std::string& folder) {
  if (earlier.holds(wanted.tasks)) return;
  if (!wanted.workload_path.empty() && wanted.workload_path == earlier.workload_path &&
      wanted.workload.dimensions == earlier.workload.dimensions) {
    throw InputError(
        fmt::format("'{}' has changed since the session '{}' began; use another folder, and --from {} "
                    "to start from what it found",
                    wanted.workload.text, folder, for_shell(folder)));
  }
  throw InputError(fmt::format("the session '{}' holds the tasks of another workload, {}; use another folder",
                               folder, earlier.workload.text));
}

std::vector<KernelCall> calls_of(const Partition& partition) {
  std::vector<KernelCall> calls;
  std::map<ValueId, size_t> writers;
  for (const Node& node : partition.graph.nodes) {
    std::set<size_t> inputs;
    for (const ValueId input : node.inputs) {
      if (writers.contains(input)) inputs.insert(writers.at(input));
    }
    writers[node.output] = calls.size();
    calls.push_back({partition.task_of_node[calls.size()], {inputs.begin(), inputs.end()}});
  }
  return calls;
}

std::optional<SessionHeader> earlier_header(const SessionRequest& request) {
  if (request.folder.empty()) throw InputError("no session folder is given");
  if (is_session(request.folder) || !request.workload) return read_header(request.folder);
  return {};
}

SessionHeader new_header(const SessionRequest& request, const TuneSettings& settings, const Target& target) {
  const Workload& workload = request.workload.value();
  const Partition partition = load_workload(workload, target);
  if (partition.tasks.empty()) throw InputError("the model computes nothing, so there is nothing to tune");
  return {
      workload,        target, partition.tasks, request.predict_only, file_of(workload), calls_of(partition),
      settings.workers};
}

/// `machine` is a worker's, or null for this one.
SessionHeader header_on(const Machine* machine, const SessionRequest& request, const TuneSettings& settings) {
  const std::string folder = request.folder.string();
  const std::optional<SessionHeader> earlier = earlier_header(request);
  const std::optional<Target> earlier_target = earlier ? std::optional(earlier->target) : std::nullopt;
  const Target target = machine != nullptr ? choose_target(request.target, earlier_target, *machine)
                                           : choose_target(request.target, earlier_target);
  if (earlier) check_device(*earlier, target, folder);
  check_compilable(target);
  check_settings(settings, target);
  if (!request.workload) return {earlier->workload, target, earlier->tasks, earlier->predict_only};
  if (target.gpu.preset && !request.predict_only) {
    throw InputError(fmt::format("{} is no device, so nothing can be timed on it; add --predict-only",
                                 target.description()));
  }
  if (earlier && earlier->predict_only != request.predict_only) {
    throw InputError(fmt::format(
        "the session '{}' holds {}, and the two never mix; use another folder", folder,
        earlier->predict_only ? "predictions, not measurements" : "measurements, not predictions"));
  }

  SessionHeader header = new_header(request, settings, target);
  if (earlier) check_tasks(*earlier, header, folder);
  return header;
}

SessionHeader header_with(const WorkerLinks& workers, const SessionRequest& request,
                          const TuneSettings& settings, const ShouldStop& should_stop) {
  // A mistake should show before a cluster's queue is waited out.
  SessionHeader header = header_for(request, settings);
  if (workers.empty()) return header;
  const std::vector<Machine> machines = greet(workers, [&] { return should_stop && should_stop(); });
  header = header_on(&machines.front(), request, settings);
  for (size_t w = 0; w < workers.size(); ++w) {
    workers[w]->insist_on(header.target, machines[w]);
    for (const Task& task : header.tasks) check_fits_memory(task, machines[w].memory_bytes, "a worker");
  }
  return header;
}

}  // namespace

SessionHeader header_for(const SessionRequest& request, const TuneSettings& settings) {
  // `check_settings` reads only their headers, and a fault further in should show before a folder is made.
  for (const std::string& source : settings.from) read_session(source);
  if (settings.workers.empty()) return header_on(nullptr, request, settings);
  const std::optional<SessionHeader> earlier = earlier_header(request);
  if (request.predict_only || (earlier && earlier->predict_only)) {
    throw InputError("a session of predictions runs nothing, so it takes no worker");
  }
  check_settings(settings);
  if (!request.workload) return earlier.value();
  return new_header(request, settings, earlier ? earlier->target : choose_target({"cpu"}));
}

Session::Session(const SessionRequest& request, const TuneSettings& settings, const ShouldStop& should_stop)
    : workers_(links_for(settings)),
      wanted_(header_with(workers_, request, settings, should_stop)),
      log_(request.folder, wanted_) {
  // The wait for a launcher is no part of the budget.
  if (!workers_.empty()) opened_.emplace();
}

Session::Session(const std::filesystem::path& folder, SessionHeader header)
    : wanted_(std::move(header)), log_(folder, wanted_) {
  check_device(state().header(), wanted_.target, folder.string());
  check_tasks(state().header(), wanted_, folder.string());
}

Ending Session::tune(const TuneSettings& settings, Control& control, const RecordObserver& observer) {
  check_settings(settings, wanted_.target);
  WorkerLinks links = links_for(settings);
  if (!std::ranges::equal(links, workers_, {}, &WorkerLink::command, &WorkerLink::command))
    workers_ = std::move(links);
  RunContext context(log_, wanted_.target, workers_, settings, control, observer,
                     std::exchange(opened_, std::nullopt).value_or(Stopwatch()));
  try {
    return settings.errands.empty() ? tune_tasks(context) : run_errands(context, settings.errands);
  } catch (const Interrupted&) {
    return Ending::Stopped;
  }
}

}  // namespace runnel
