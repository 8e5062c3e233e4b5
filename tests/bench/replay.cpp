#include "tests/bench/replay.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <sstream>

#include "engine/measure/builder.h"
#include "engine/search/space.h"
#include "sessions/log/log.h"
#include "sessions/tuning/task_bench.h"

namespace runnel::bench {
namespace {

/// Snapshots start at this many seconds, and each is later than the last by a fixed ratio.
constexpr double kFirstSeconds = 0.05;
constexpr double kSecondsRatio = 1.1;
constexpr size_t kRacedTogether = 6;
constexpr int kPasses = 3;
constexpr TimingSettings kTiming{.budget_ms = 15, .fewest_samples = 3};

using Choice = std::pair<std::string, std::map<std::string, int64_t>>;

struct Snapshot {
  double seconds;
  size_t trials;
  std::vector<Choice> best;  ///< Of each task.
};

std::vector<Snapshot> snapshots_of(const std::string& folder) {
  std::string text;
  read_session(folder, &text);
  std::istringstream lines(text);
  std::string line;
  std::getline(lines, line);
  SessionState state(parse_header(line));
  std::vector<Snapshot> snapshots;
  const auto take = [&](double seconds) {
    if (!state.total_ms(&TaskProgress::best_ms)) return;
    Snapshot& snapshot = snapshots.emplace_back(Snapshot{seconds, state.trials().size(), {}});
    for (size_t task = 0; task < state.tasks().size(); ++task) {
      snapshot.best.emplace_back(state.best_trial(task)->sketch, state.best_trial(task)->knobs);
    }
  };
  for (double next_s = kFirstSeconds; std::getline(lines, line);) {
    const std::optional<Record> record = parse_record(line);
    if (!record) continue;
    const double seconds = std::visit([](const auto& content) { return content.elapsed_s; }, *record);
    while (next_s < seconds) {
      take(next_s);
      next_s *= kSecondsRatio;
    }
    state.apply(*record);
  }
  take(state.elapsed_s());
  return snapshots;
}

/// Races the choices in shuffled groups. The default schedule joins each, and figures are taken against it.
std::map<Choice, double> race_again(const SessionHeader& header, const Task& task,
                                    const std::set<Choice>& choices, Runner& runner) {
  const SearchSpace space(task.computation, header.target, task.cold_constants);
  std::vector<LoopNest> nests{space.concrete_nest(space.default_schedule())};
  std::vector<size_t> order;
  for (const auto& [sketch, knobs] : choices) {
    order.push_back(nests.size());
    nests.push_back(space.concrete_nest(space.find(sketch, knobs).value()));
  }
  const std::vector<Build> builds = build_all(nests, header.target);
  RunnerTask runner_task = runner_task_for(header, task);
  std::vector<std::vector<double>> ratios(nests.size());
  std::vector<double> anchors_ms;
  std::mt19937_64 random(0);
  for (int pass = 0; pass < kPasses; ++pass) {
    std::ranges::shuffle(order, random);
    for (size_t first = 0; first < order.size(); first += kRacedTogether) {
      const std::span group = std::span(order).subspan(first, std::min(kRacedTogether, order.size() - first));
      std::vector<const KernelImage*> images{&builds.front().image.value()};
      for (const size_t member : group) images.push_back(&builds[member].image.value());
      const std::vector<Measurement> results = runner.measure(runner_task, images, kTiming);
      if (results.front().status != TrialStatus::Ok)
        throw SystemError("a race failed: " + results.front().message);
      for (size_t sample = 0; sample < results.front().samples_ms.size(); ++sample) {
        anchors_ms.push_back(results.front().samples_ms[sample]);
        for (size_t m = 0; m < group.size(); ++m)
          ratios[group[m]].push_back(results[m + 1].samples_ms[sample] / anchors_ms.back());
      }
    }
  }
  std::map<Choice, double> latencies;
  const double anchor_ms = median(anchors_ms);
  size_t position = 0;
  for (const Choice& choice : choices) latencies[choice] = anchor_ms * median(ratios[++position]);
  return latencies;
}

}  // namespace

int replay_sessions(const std::vector<std::string>& folders) {
  const SessionHeader header = read_session(folders.front()).header();
  std::vector<std::vector<Snapshot>> runs;
  std::vector<std::set<Choice>> choices(header.tasks.size());
  for (const std::string& folder : folders) {
    const SessionHeader own = read_session(folder).header();
    if (own.predict_only || own.target.description() != header.target.description() ||
        !own.holds(header.tasks)) {
      throw InputError(
          fmt::format("'{}' holds no timings of the first session's tasks on its device", folder));
    }
    for (const Snapshot& snapshot : runs.emplace_back(snapshots_of(folder))) {
      for (size_t task = 0; task < choices.size(); ++task) choices[task].insert(snapshot.best[task]);
    }
    if (runs.back().empty()) throw InputError(fmt::format("'{}' has a task without a timing", folder));
  }
  Runner runner(header.target, [] { return false; });
  std::vector<std::map<Choice, double>> latencies(choices.size());
  for (size_t task = 0; task < choices.size(); ++task)
    latencies[task] = race_again(header, header.tasks[task], choices[task], runner);

  std::vector<std::string> curves;
  for (const std::vector<Snapshot>& run : runs) {
    std::vector<std::string> points;
    for (const Snapshot& snapshot : run) {
      double total_ms = 0;
      for (size_t task = 0; task < choices.size(); ++task)
        total_ms += header.tasks[task].count * latencies[task].at(snapshot.best[task]);
      points.push_back(fmt::format("[{}, {}, {}]", snapshot.seconds, snapshot.trials, total_ms));
    }
    curves.push_back(fmt::format("[{}]", fmt::join(points, ", ")));
  }
  fmt::print("[{}]\n", fmt::join(curves, ",\n"));
  return 0;
}

}  // namespace runnel::bench
