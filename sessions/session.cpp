#include "sessions/session.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "engine/codegen/codegen.h"
#include "engine/support/error.h"

namespace runnel {
namespace {

void check_device(const SessionHeader& earlier, const Target& target, const std::string& folder) {
  if (earlier.target.description() == target.description()) return;
  throw InputError(fmt::format("the session '{}' was tuned on {}, not on {}; use another folder", folder,
                               earlier.target.description(), target.description()));
}

void check_tasks(const SessionHeader& earlier, const SessionHeader& wanted, const std::string& folder) {
  if (earlier.holds(wanted.tasks)) return;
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

}  // namespace

SessionHeader header_for(const SessionRequest& request, const TuneSettings& settings) {
  const std::string folder = request.folder.string();
  if (folder.empty()) throw InputError("no session folder is given");
  std::optional<SessionHeader> earlier;
  if (is_session(request.folder) || !request.workload) earlier = read_header(request.folder);
  const Target target =
      choose_target(request.target, earlier ? std::optional(earlier->target) : std::nullopt);
  if (earlier) check_device(*earlier, target, folder);
  check_compilable(target);
  check_settings(settings, target);
  for (const std::string& source : settings.from) read_session(source);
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

  const Partition partition = load_workload(*request.workload, target);
  SessionHeader header{
      *request.workload,  target, partition.tasks, request.predict_only, file_of(*request.workload),
      calls_of(partition)};
  if (header.tasks.empty()) throw InputError("the model computes nothing, so there is nothing to tune");
  if (earlier) check_tasks(*earlier, header, folder);
  return header;
}

Session::Session(const SessionRequest& request, const TuneSettings& settings)
    : wanted_(header_for(request, settings)), log_(request.folder, wanted_) {}

Session::Session(const std::filesystem::path& folder, SessionHeader header)
    : wanted_(std::move(header)), log_(folder, wanted_) {
  check_device(state().header(), wanted_.target, folder.string());
  check_tasks(state().header(), wanted_, folder.string());
}

Ending Session::tune(const TuneSettings& settings, Control& control, const RecordObserver& observer) {
  check_settings(settings, wanted_.target);
  RunContext context(log_, wanted_.target, settings, control, observer,
                     std::exchange(opened_, std::nullopt).value_or(Stopwatch()));
  try {
    return settings.errands.empty() ? tune_tasks(context) : run_errands(context, settings.errands);
  } catch (const Interrupted&) {
    return Ending::Stopped;
  }
}

}  // namespace runnel
