#include <fmt/format.h>

#include "app/cli/commands.h"
#include "app/cli/output.h"
#include "app/cli/signals.h"
#include "engine/support/earlier_output.h"

namespace runnel::cli {
namespace {

/// With more steps, a network learns the noise.
constexpr size_t kTimingsForEachStep = 3;
constexpr size_t kNetworks = 2;
constexpr size_t kMinSteps = 300;

size_t count_timings(const std::vector<TaskTimings>& tasks) {
  size_t count = 0;
  for (const TaskTimings& task : tasks) count += task.latency_ms.size();
  return count;
}

}  // namespace

int collect_command(const Options& options) {
  Control& control = stop_on_signals();
  const Target target = choose_target(options.target, {});
  size_t tasks = 0;
  size_t timings = 0;
  const Ending ending =
      collect_timings(options.output, target, options.collection, control, [&](const SessionState& state) {
        timings += state.trials().size() - state.failed_trials();
        fmt::print(stderr, "{} of {} tasks, {} timings\n", ++tasks, options.collection.tasks, timings);
      });
  if (options.json) {
    print_json({{"output", options.output},
                {"device", target.description()},
                {"tasks", tasks},
                {"timings", timings}});
  } else {
    fmt::print("{} timings of {} tasks on {} are in {}\n", timings, tasks, target.description(),
               options.output);
  }
  if (ending != Ending::Stopped) return 0;
  fmt::print(stderr, "Interrupted. Every trial is saved, and the same command resumes.\n");
  return kExitInterrupted;
}

int train_command(const Options& options) {
  check_replaceable(options.output, "a cost model", {"runnel weights "});
  std::vector<TaskTimings> tasks = read_timings(options.folders);
  const size_t timings = count_timings(tasks);
  save_ensemble(
      pretrain(tasks, kNetworks, static_cast<int>(std::max(timings / kTimingsForEachStep, kMinSteps))),
      options.output);
  if (options.json) {
    print_json({{"output", options.output}, {"tasks", tasks.size()}, {"timings", timings}});
  } else {
    fmt::print("Trained on {} timings of {} tasks. To use it: runnel tune --weights {} ...\n", timings,
               tasks.size(), options.output);
  }
  return 0;
}

int score_command(const Options& options) {
  CostModel model(CostModelKind::Neural, 0);
  const CostModel prior(CostModelKind::Analytic, 0);
  if (!options.tune.weights.empty()) model.set_pretrained(load_ensemble(options.tune.weights));
  const std::vector<TaskTimings> tasks = read_timings(options.folders);
  Json json{{"timings", count_timings(tasks)}, {"spearman", 0.0}, {"top_1", 0.0}, {"prior_spearman", 0.0}};
  std::vector<std::vector<std::string>> rows{
      {"task", "timings", "Spearman", "top-1", "the prior's Spearman"}};
  const std::array figures{"spearman", "top_1", "prior_spearman"};
  const auto add_row = [&](const std::string& name, const Json& entry) {
    rows.push_back({name, entry["timings"].dump()});
    for (const char* figure : figures)
      rows.back().push_back(fmt::format("{:.3f}", entry[figure].get<double>()));
  };
  for (const TaskTimings& task : tasks) {
    const RankingScore score = score_ranking(predict_each(model, task), task.latency_ms);
    const Json entry{{"name", task.name},
                     {"timings", task.latency_ms.size()},
                     {"spearman", score.spearman},
                     {"top_1", score.top_1},
                     {"prior_spearman", score_ranking(predict_each(prior, task), task.latency_ms).spearman}};
    for (const char* figure : figures) {
      json[figure] =
          json[figure].get<double>() + entry[figure].get<double>() / static_cast<double>(tasks.size());
    }
    json["tasks"].push_back(entry);
    add_row(task.name, entry);
  }
  add_row("all", json);
  options.json ? print_json(json) : print_table(rows);
  return 0;
}

}  // namespace runnel::cli
