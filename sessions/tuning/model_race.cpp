#include "sessions/tuning/model_race.h"

#include <numeric>

#include "engine/support/parallel.h"
#include "sessions/log/resolution.h"

namespace runnel {
namespace {

constexpr double kMinTurns = 5;
constexpr double kMaxTurns = 30;
constexpr double kTurnsMs = 150;

int turns_for(double model_ms) {
  return static_cast<int>(std::clamp(kTurnsMs / model_ms, kMinTurns, kMaxTurns));
}

/// A short model would find the weights of the other line-ups in the cache, so each turn first warms up.
bool warms_up(double model_ms) { return model_ms * kMinTurns < kTurnsMs; }

}  // namespace

double seconds_of_turns(double model_ms) {
  return turns_for(model_ms) * (warms_up(model_ms) ? 2 : 1) * model_ms / 1e3;
}

ModelRace::ModelRace(SessionState session) : session_(std::move(session)) {
  const SessionHeader& header = session_.header();
  given_.fall_back_on(header.workload.dimensions);
  partition_ = load_workload(workload_of(header), header.target, given_);
  for (Task& task : partition_.tasks) {
    const std::optional<size_t> position = header.task_with(task.key);
    if (!position) throw InputError("the model has changed since the session began");
    positions_.push_back(*position);
    task.name = header.tasks[*position].name;
  }
}

void ModelRace::prepare(const std::vector<LineUp>& line_ups) {
  const Target& target = session_.header().target;
  std::vector<std::map<int, LoopNest>> missing(partition_.tasks.size());
  for_each_on_all_cores(missing.size(), [&](size_t task) {
    const Task& stored = session_.tasks()[positions_[task]];
    std::optional<SearchSpace> space;
    for (const LineUp& line_up : line_ups) {
      const int trial = line_up.at(positions_[task]);
      if (kernels_.contains({task, trial}) || missing[task].contains(trial)) continue;
      if (!space) space.emplace(stored.computation, target, stored.cold_constants);
      missing[task][trial] = space->concrete_nest(
          trial == 0 ? space->default_schedule() : nearest_to(session_.trial_numbered(trial), *space));
    }
  });
  std::vector<LoopNest> nests;
  for (const std::map<int, LoopNest>& own : missing)
    std::ranges::copy(own | std::views::values, std::back_inserter(nests));
  std::vector<Build> builds = build_all(nests, target);
  for (size_t task = 0, at = 0; task < missing.size(); ++task) {
    for (auto& [trial, nest] : missing[task]) {
      Build& build = builds[at++];
      if (!build.image)
        throw SystemError("cannot compile " + partition_.tasks[task].name + ": " + build.error);
      kernels_[{task, trial}] = {std::move(nest), std::move(*build.image)};
    }
  }
  std::erase_if(models_, [&](const auto& entry) { return std::ranges::count(line_ups, entry.first) == 0; });
  for (const LineUp& line_up : line_ups) {
    if (models_.contains(line_up)) continue;
    std::vector<AppliedSchedule> schedules;
    std::vector<KernelImage> images;
    for (size_t task = 0; task < positions_.size(); ++task) {
      const auto& [nest, image] = kernels_.at({task, line_up[positions_[task]]});
      schedules.push_back({nest, ""});
      images.push_back(image);
    }
    ModelPlan plan = plan_that_fits(partition_, schedules, target);
    auto model = std::make_unique<CompiledModel>(partition_, std::move(plan), open_device(target), images);
    model->set_inputs(given_);
    model->run();
    models_[line_up] = std::move(model);
  }
}

std::vector<ModelTimes> ModelRace::time(const std::vector<LineUp>& line_ups) {
  prepare(line_ups);
  const double model_ms = session_.total_ms(&TaskProgress::best_ms).value();
  std::vector<ModelTimes> times(line_ups.size(),
                                {std::vector<std::vector<double>>(session_.tasks().size()), {}});
  std::vector<std::vector<std::vector<double>>> runs(line_ups.size());
  for (int turn = 0; turn < turns_for(model_ms); ++turn) {
    for (size_t entrant = 0; entrant < line_ups.size(); ++entrant) {
      CompiledModel& model = *models_.at(line_ups[entrant]);
      if (warms_up(model_ms)) model.run();
      const std::vector<double>& nodes = runs[entrant].emplace_back(model.time_nodes());
      for (std::vector<double>& samples : times[entrant].by_task) samples.push_back(0);
      for (size_t node = 0; node < nodes.size(); ++node)
        times[entrant].by_task[positions_[partition_.task_of_node[node]]].back() += nodes[node];
      times[entrant].whole.push_back(std::accumulate(nodes.begin(), nodes.end(), 0.0));
    }
  }
  for (size_t entrant = 0; entrant < line_ups.size(); ++entrant)
    times[entrant].timeline = timeline_of(partition_, runs[entrant]);
  return times;
}

}  // namespace runnel
