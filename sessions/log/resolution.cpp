#include "sessions/log/resolution.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/schedule/stored_sketch.h"
#include "engine/support/error.h"

namespace runnel {
namespace {

constexpr const char* kNoSteps = "the log has no steps of its sketch, so today's nearest schedule stands in";
constexpr const char* kOtherSteps = "today's rules do not make its sketch, which is shown as it was stored";

/// The lowering takes its steps on trust, so those from a file may make it throw anything.
Resolution as_stored(const SessionState& state, const StoredSketch& stored, const Trial& trial,
                     const SearchSpace& space) {
  Sketch sketch = sketch_from_json(*stored.form);
  sketch.name += "_stored";  // Today's rules may make another of that name.
  const std::vector<std::string> knobs = sketch.knob_names();
  verify(lower(sketch.restated.value_or(space.computation()), sketch.steps), {knobs.begin(), knobs.end()});
  const bool cold_constants = state.tasks()[state.task_named(trial.task)].cold_constants;
  const SearchSpace wider = space.with(std::move(sketch), state.header().target, cold_constants);
  const std::optional<Schedule> schedule = wider.find(space.sketch_count(), trial.knobs);
  if (!schedule) throw InputError("it has no such knobs");
  verify(wider.concrete_nest(*schedule), {});
  return {wider, *schedule, true, kOtherSteps};
}

}  // namespace

std::optional<Schedule> schedule_of(const Trial& trial, const SearchSpace& space) {
  // Two sketches may have the same steps, and differ in what their knobs allow.
  std::optional<Schedule> found;
  for (size_t sketch = 0; sketch < space.sketch_count(); ++sketch) {
    if (space[sketch].key() == trial.sketch_key && (!found || space[sketch].sketch().name == trial.sketch))
      found = space.find(sketch, trial.knobs);
  }
  return found;
}

std::optional<Schedule> namesake_of(const Trial& trial, const SearchSpace& space) {
  const std::optional<Schedule> timed = schedule_of(trial, space);
  return timed ? timed : space.find(trial.sketch, trial.knobs);
}

Schedule nearest_to(const Trial& trial, const SearchSpace& space) {
  if (const std::optional<Schedule> timed = schedule_of(trial, space)) return *timed;
  std::optional<Schedule> near = space.find(trial.sketch, trial.knobs);
  if (!near || !space[near->sketch].is_legal(near->knobs)) near = space.adapt(trial.sketch, trial.knobs);
  return near ? *near : space.default_schedule();
}

Resolution resolve(const SessionState& state, const Trial& trial, const SearchSpace& space) {
  if (const std::optional<Schedule> timed = schedule_of(trial, space)) return {space, *timed};
  const StoredSketch* stored = state.sketch_of(trial);
  if (stored == nullptr) return {space, nearest_to(trial, space), false, kNoSteps};
  try {
    return as_stored(state, *stored, trial, space);
  } catch (const std::exception& error) {
    const std::string reason = fmt::format(
        "its stored sketch cannot be lowered ({}), so today's nearest schedule stands in", error.what());
    return {space, nearest_to(trial, space), false, reason};
  }
}

std::string why_adapted(const SessionState& state, const Trial& trial) {
  const Task& task = state.tasks()[state.task_named(trial.task)];
  if (task.is_superseded())
    return "today's compiler draws other kernels, to which its tile sizes are carried";
  if (trial.sketch_key.empty()) return kNoSteps;
  const std::vector<Sketch> sketches = generate_sketches(task.computation, state.header().target);
  if (std::ranges::count(sketches, trial.sketch_key, sketch_key) > 0) return {};
  return state.sketch_of(trial) == nullptr ? kNoSteps : kOtherSteps;
}

}  // namespace runnel
