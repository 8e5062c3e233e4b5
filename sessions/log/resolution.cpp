#include "sessions/log/resolution.h"

#include <fmt/format.h>

#include "engine/tensor/serialize.h"

namespace runnel {
namespace {

/// What became of the trial's sketch since the trial was stored.
struct ChangesSince {
  Effect effect = Effect::KeepsLoops;
  std::string reason;
  std::map<std::string, int64_t> knobs;
};

ChangesSince changes_since(const Trial& trial, const Sketch& sketch, const Computation& computation) {
  ChangesSince since{.reason = "", .knobs = trial.knobs};
  if (trial.revision > sketch.revision()) {
    return {Effect::ChangesKnobs, "a newer release stored it, under other rules", trial.knobs};
  }
  for (const RuleChange& change :
       std::span(sketch.changes).subspan(static_cast<size_t>(trial.revision - 1))) {
    if (change.touches != nullptr && !change.touches(computation)) continue;
    if (since.effect != Effect::Retires && change.effect != Effect::KeepsLoops) since.effect = change.effect;
    since.reason += (since.reason.empty() ? "this release " : ", and ") + change.summary;
    for (const Knob& knob : sketch.knobs) {
      for (const auto& [ending, value] : change.new_knobs) {
        if (knob.name.ends_with(ending)) since.knobs.emplace(knob.name, value);
      }
    }
  }
  return since;
}

/// The key of the computation's loops and accesses, without their types and the arithmetic between them.
std::string key_without_arithmetic(Computation computation) {
  for (Tensor& tensor : computation.tensors) tensor.type = DataType::Float32;
  for (Stage& stage : computation.stages) {
    for (Value* part : {&stage.term, &stage.result}) {
      std::map<std::string, Access> reads;
      for (const Access& read : loads_of(*part)) {
        const Access plain{read.tensor, read.indices};
        reads.emplace(to_string(plain), plain);
      }
      *part = 0;
      for (const auto& [text, read] : reads) *part = *part + Value::load(read);
    }
  }
  return computation_key(computation);
}

/// Without the "_v2" that tells apart the tasks which would share a name.
std::string_view plain_name_of(const Task& task) {
  const std::string_view name = task.name;
  const std::string_view start = name.substr(0, name.find_last_not_of("0123456789") + 1);
  return start.ends_with("_v") ? start.substr(0, start.size() - 2) : name;
}

}  // namespace

std::string fate_name(Fate fate) {
  return fate == Fate::Same ? "same" : fate == Fate::Adapted ? "adapted" : "retired";
}

Resolution resolve(const Trial& trial, const SearchSpace& space) {
  const std::optional<size_t> position = space.sketch_named(trial.sketch);
  if (!position) {
    return {Fate::Retired, {}, fmt::format("this release has no sketch '{}' for the task", trial.sketch)};
  }
  const Sketch& sketch = space[*position].sketch();
  const ChangesSince since = changes_since(trial, sketch, space.computation());
  if (since.effect == Effect::Retires) return {Fate::Retired, {}, since.reason};
  if (const std::optional<Schedule> exact = space.find(trial.sketch, since.knobs);
      exact && since.effect == Effect::KeepsLoops) {
    return {since.reason.empty() ? Fate::Same : Fate::Adapted, exact, since.reason};
  }
  if (since.reason.empty()) {
    return {Fate::Retired, {}, fmt::format("this release's sketch '{}' has no such knobs", trial.sketch)};
  }
  const std::optional<Schedule> nearest = space.adapt(trial.sketch, since.knobs);
  return {nearest ? Fate::Adapted : Fate::Retired, nearest, since.reason, nearest.has_value()};
}

Resolution fate_of(const Trial& trial, const Task& task, const Target& target) {
  if (trial.revision == 1 + std::ssize(changes_to(target.kind, trial.sketch))) return {Fate::Same, {}};
  return resolve(trial, SearchSpace(task.computation, target, task.cold_constants));
}

std::optional<size_t> stored_task_for(const Task& task, const SessionHeader& session) {
  const std::vector<Task>& stored = session.tasks;
  if (const auto same = std::ranges::find(stored, task.key, &Task::key); same != stored.end()) {
    return same - stored.begin();
  }
  std::optional<size_t> found;
  for (size_t at = 0; session.workload.graph_revision != kGraphRevision && at < stored.size(); ++at) {
    const bool is_twin =
        plain_name_of(stored[at]) == plain_name_of(task) &&
        key_without_arithmetic(stored[at].computation) == key_without_arithmetic(task.computation);
    if (is_twin && (!found || stored[at].name == task.name)) found = at;
  }
  return found;
}

}  // namespace runnel
