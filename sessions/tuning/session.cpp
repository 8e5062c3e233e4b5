#include "sessions/tuning/session.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "engine/backend/backend.h"
#include "engine/deploy/model_plan.h"
#include "engine/support/error.h"
#include "engine/support/front_end.h"
#include "engine/support/text.h"
#include "engine/support/usable_cores.h"
#include "engine/target/host_cpu.h"
#include "sessions/log/renewal.h"
#include "sessions/tuning/devices.h"
#include "sessions/tuning/settings.h"
#include "sessions/tuning/tolerance.h"

namespace runnel {
namespace {

/// How the user gives one of `all_settings` this value.
std::string setting_text(const std::string& flag, const std::string& value) {
  const Setting& setting = *std::ranges::find(all_settings(), flag, &Setting::flag);
  return worded({.command_line = fmt::format("--{} {}", flag, for_shell(value)),
                 .window = fmt::format("'{}' under {} > {}", value, setting.tab, setting.label)});
}

void check_device(const SessionHeader& earlier, const Target& target, const std::string& folder) {
  if (earlier.target.description() == target.description()) return;
  std::string flags;
  for (const std::string& command : earlier.workers)
    flags += " " + setting_text("worker", printable(command));
  throw InputError(fmt::format("the session '{}' was tuned on {}, not on {}; use another folder{}", folder,
                               earlier.target.description(), target.description(),
                               flags.empty() ? "" : ", or its workers:" + flags));
}

bool is_for(const SessionHeader& earlier, const SessionHeader& wanted) {
  return earlier.holds(wanted.tasks) || is_session_of(earlier, wanted.workload, wanted.tasks);
}

bool times_same_sizes(const SessionHeader& earlier, const SessionHeader& wanted) {
  if (!earlier.holds(wanted.tasks)) return earlier.typical_sizes == wanted.typical_sizes;
  return std::ranges::equal(earlier.tasks, wanted.tasks, {}, &Task::timed_sizes, &Task::timed_sizes);
}

void check_tasks(const SessionHeader& earlier, const SessionHeader& wanted, const std::string& folder) {
  if (is_for(earlier, wanted)) {
    if (times_same_sizes(earlier, wanted)) return;
    throw InputError(
        fmt::format("the session '{}' times other typical sizes; use another folder, and {} to start "
                    "from what it found",
                    folder, setting_text("from", folder)));
  }
  const bool is_same_file = !wanted.workload_path.empty() && wanted.workload_path == earlier.workload_path;
  const auto is_stored = [&](const auto& binding) {
    return std::ranges::count(earlier.workload.dimensions, binding) > 0;
  };
  if (is_same_file && std::ranges::all_of(wanted.workload.dimensions, is_stored)) {
    throw InputError(
        fmt::format("'{}' has changed since the session '{}' began; use another folder, and {} "
                    "to start from what it found",
                    wanted.workload.text, folder, setting_text("from", folder)));
  }
  std::string held = earlier.workload.text;
  for (const auto& [name, dimension] : earlier.workload.dimensions)
    held += fmt::format("{} {}={}", worded({.command_line = " --dim", .window = ", with"}), name,
                        to_string(dimension));
  throw InputError(fmt::format("the session '{}' holds the tasks of another workload, {}; use another folder",
                               folder, held));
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
    calls.push_back({partition.task_of_node[calls.size()],
                     {inputs.begin(), inputs.end()},
                     node.caption.nodes,
                     node.caption.module,
                     partition.graph.values[node.output].shape});
  }
  return calls;
}

std::optional<SessionHeader> earlier_header(const SessionRequest& request) {
  if (request.folder.empty()) throw InputError("no session folder is given");
  if (is_session(request.folder) || !request.workload) return read_header(request.folder);
  return {};
}

/// What opening a session has read so far. With workers it is checked twice, and reads nothing twice.
struct Opening {
  const SessionRequest& request;
  const TuneSettings& settings;
  const WarmStart& warm_start;
  std::optional<SessionHeader> earlier = earlier_header(request);
  std::optional<Graph> graph{};
};

SessionHeader new_header(Opening& opening, Workload workload, const Target& target) {
  auto& [request, settings, warm_start, earlier, graph] = opening;
  GivenInputs given;
  if (earlier) workload.follow(earlier->workload, given);
  if (earlier && workload.chosen_precision() != earlier->workload.chosen_precision()) {
    throw InputError(fmt::format("the session '{}' has the precision {}, not {}; use another folder",
                                 request.folder.string(), name_of(earlier->workload.chosen_precision()),
                                 name_of(workload.chosen_precision())));
  }
  // The session is known by the tasks of its first line, so those take that line's choice, whatever the
  // weights.
  workload.choice = nullptr;
  if (!graph) graph = load_graph(workload, given);
  graph->choice = workload.choice = earlier ? earlier->workload.choice : nullptr;
  // A later run looks for its ranges here, also for those that the workload's own text gives.
  for (const auto& [name, range] : graph->sizes) workload.dimensions.emplace(name, range);
  const Partition partition = runnel::partition(*graph, target);
  check_model_fits(partition, target);
  if (partition.tasks.empty()) throw InputError("the model computes nothing, so there is nothing to tune");
  return {workload,          target,
          partition.tasks,   request.predict_only,
          file_of(workload), calls_of(partition),
          settings.workers,  graph->sizes.empty() ? std::vector<SizeValues>{} : graph->typical};
}

/// For a run that names no workload. It has today's tasks if the session's model is still there, and else the
/// stored ones. A manual request is for a stored task, and should not wait for a model.
SessionHeader resumed_header(Opening& opening, const Target& target) {
  const SessionHeader& earlier = opening.earlier.value();
  SessionHeader stored{earlier.workload, target, earlier.tasks, earlier.predict_only};
  if (!opening.settings.searches()) return stored;
  try {
    SessionHeader today = new_header(opening, workload_of(earlier), target);
    today.predict_only = earlier.predict_only;
    return is_for(earlier, today) && times_same_sizes(earlier, today) ? today : stored;
  } catch (const InputError&) {
    return stored;
  }
}

/// One for each of the settings' commands. None is started.
WorkerLinks links_for(const TuneSettings& settings) {
  WorkerLinks links;
  for (const std::string& command : settings.workers) {
    links.push_back(std::make_shared<WorkerLink>(std::string(trimmed(command)),
                                                 settings.launch_timeout_s.value_or(kDefaultLaunchTimeoutS)));
  }
  return links;
}

/// Timings with more threads than can run at once say nothing of a schedule.
void check_threads(const Target& target, int usable, const std::string& folder) {
  const std::string shortage = too_many_threads_text(target.cpu.threads, usable);
  if (shortage.empty()) return;
  throw InputError(
      fmt::format("the session '{0}' cannot be tuned on: {1}; allow it more, or use another folder and {2}",
                  folder, shortage, setting_text("from", folder)));
}

/// `machine` is a worker's, or null for this one.
SessionHeader header_on(const Machine* machine, Opening& opening) {
  const SessionRequest& request = opening.request;
  const std::string folder = request.folder.string();
  const std::optional<SessionHeader>& earlier = opening.earlier;
  const std::optional<Target> earlier_target = earlier ? std::optional(earlier->target) : std::nullopt;
  Target target = machine != nullptr ? choose_target(request.target, earlier_target, *machine)
                                     : choose_target(request.target, earlier_target);
  const bool predicts = request.workload ? request.predict_only : earlier->predict_only;
  const int usable = machine != nullptr ? machine->usable_threads : usable_threads();
  if (!predicts) target = within_threads(target, usable, earlier_target);
  if (earlier) check_device(*earlier, target, folder);
  if (!predicts) check_threads(target, usable, folder);
  check_compilable(target);
  opening.warm_start.check_fits(target);
  if (!request.workload) return resumed_header(opening, target);
  if (target.gpu.preset && !request.predict_only) {
    throw InputError(fmt::format(
        "{} is no device, so nothing can be timed on it; {}", target.description(),
        worded({.command_line = "add --predict-only", .window = "choose a Target that predicts only"})));
  }
  if (earlier && earlier->predict_only != request.predict_only) {
    throw InputError(fmt::format(
        "the session '{}' holds {}, and the two never mix; use another folder", folder,
        earlier->predict_only ? "predictions, not measurements" : "measurements, not predictions"));
  }

  SessionHeader header = new_header(opening, *request.workload, target);
  if (earlier) check_tasks(*earlier, header, folder);
  return header;
}

/// Starts no worker, so that a mistake shows before a cluster's queue is waited out.
SessionHeader first_header(Opening& opening) {
  const auto& [request, settings, warm_start, earlier, graph] = opening;
  check_settings(settings);
  if (settings.workers.empty()) {
    SessionHeader header = header_on(nullptr, opening);
    for (const Task& task : header.tasks) {
      if (!header.predict_only) check_trials_fit(task, header.target, host_memory_bytes(), "this machine");
    }
    return header;
  }
  if (request.predict_only || (earlier && earlier->predict_only)) {
    throw InputError("a session of predictions runs nothing, so it takes no worker");
  }
  return request.workload
             ? new_header(opening, *request.workload, earlier ? earlier->target : choose_target({"cpu"}))
             : earlier.value();
}

/// The header with the choice that this run goes on with, where the session has `held` so far. `notice` says
/// if that does not hold.
SessionHeader with_choice(SessionHeader header, const std::shared_ptr<const Choice>& held,
                          const TuneSettings& settings, const ShouldStop& should_stop, std::string& notice) {
  const bool asks = settings.tolerance || !settings.samples.empty();
  header.workload.choice = held;
  // Without calls, the run goes on with the stored tasks.
  if (!asks && (!held || header.calls.empty())) return header;
  GivenInputs given;
  given.fall_back_on(header.workload.dimensions);
  Graph graph = load_graph(workload_of(header), given);
  header.workload.choice = choice_for(header, graph, held, settings, should_stop);
  if (header.workload.choice != held) graph.choice = header.workload.choice;
  notice = choice_notice(header.workload, graph, header.target);
  const Partition partition = runnel::partition(std::move(graph), header.target);
  header.tasks = partition.tasks;
  header.calls = calls_of(partition);
  return header;
}

SessionHeader header_with(const WorkerLinks& workers, Opening& opening, const ShouldStop& should_stop) {
  SessionHeader header = first_header(opening);
  if (!opening.earlier) check_tolerance(opening.graph.value(), opening.settings);
  if (workers.empty()) return header;
  const std::vector<Machine> machines = greet(workers, [&] { return should_stop && should_stop(); });
  header = header_on(&machines.front(), opening);
  for (size_t w = 0; w < workers.size(); ++w) {
    workers[w]->insist_on(header.target, machines[w]);
    for (const Task& task : header.tasks)
      check_trials_fit(task, header.target, machines[w].memory_bytes, "a worker");
  }
  return header;
}

/// A new session has its choice in its first line. Another gets it by a renewal, once its log is read.
SessionHeader header_to_open(const WorkerLinks& workers, Opening opening, const ShouldStop& should_stop) {
  const SessionHeader header = header_with(workers, opening, should_stop);
  opening.graph.reset();
  std::string none;
  return opening.earlier ? header : with_choice(header, nullptr, opening.settings, should_stop, none);
}

}  // namespace

SessionHeader header_for(const SessionRequest& request, const TuneSettings& settings) {
  const WarmStart warm_start(settings);
  Opening opening{request, settings, warm_start};
  return header_with({}, opening, {});
}

std::string failed_tasks_text(const SessionState& state) {
  std::string text;
  for (const size_t task : state.current_tasks()) {
    const TaskProgress& progress = state.progress(task);
    if (progress.best || progress.trials.empty()) continue;
    const Measurement& last = state.trials()[progress.trials.back()].result;
    text += fmt::format("{}Every trial of {} failed; the last with {}: {}", text.empty() ? "" : "\n",
                        state.tasks()[task].name, status_name(last.status), last.message);
  }
  return text;
}

Session::Session(const SessionRequest& request, const TuneSettings& settings, const ShouldStop& should_stop)
    : warm_start_(settings),
      workers_(links_for(settings)),
      is_new_(!is_session(request.folder)),
      wanted_(header_to_open(workers_, {request, settings, warm_start_}, should_stop)),
      log_(request.folder, wanted_) {
  if (!is_new_) {
    wanted_ = with_choice(wanted_, state().header().workload.choice, settings, should_stop, notice_);
    if (const std::optional<Renewal> renewal = renewal_for(state(), wanted_)) log_.append(*renewal);
  }
  // The wait for a launcher is no part of the budget.
  if (!workers_.empty()) opened_.emplace();
}

Session::Session(const std::filesystem::path& folder, SessionHeader header)
    : wanted_(std::move(header)), log_(folder, wanted_) {
  check_device(state().header(), wanted_.target, folder.string());
  check_tasks(state().header(), wanted_, folder.string());
}

Ending Session::tune(const TuneSettings& settings, Control& control, const RecordObserver& observer) {
  check_settings(settings);
  if (!warm_start_.is_for(settings)) warm_start_ = WarmStart(settings);
  warm_start_.check_fits(wanted_.target);
  WorkerLinks links = links_for(settings);
  if (!std::ranges::equal(links, workers_, {}, &WorkerLink::command, &WorkerLink::command))
    workers_ = std::move(links);
  TuningContext context(log_, wanted_.target, workers_, settings, warm_start_, control, observer,
                        std::exchange(opened_, std::nullopt).value_or(Stopwatch()));
  try {
    return settings.searches() ? tune_tasks(context) : run_requests(context);
  } catch (const Interrupted&) {
    return Ending::Stopped;
  }
}

}  // namespace runnel
