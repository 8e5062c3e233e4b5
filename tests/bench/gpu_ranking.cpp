#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "engine/cost/pretraining.h"
#include "engine/support/error.h"
#include "engine/target/target.h"
#include "sessions/training/collection.h"
#include "tests/bench/gpu_commands.h"
#include "tests/bench/timing_table.h"

namespace runnel::bench {
namespace {

constexpr size_t kNetworks = 3;
/// With 5,000, the networks rank unseen shapes worse than the prior does.
constexpr int kSteps = 2000;

void need_timings(const std::vector<TimedShape>& shapes) {
  for (const TimedShape& shape : shapes) {
    if (shape.latency_ms.empty()) throw InputError("the table has no column 'us'");
  }
}

/// Rows are numbered through all tables.
std::vector<TimedShape> read_tables(const Options& options) {
  std::vector<TimedShape> shapes;
  size_t rows = 0;
  for (const std::string& table : options.tables) {
    const size_t before = rows;
    for (TimedShape& shape : read_timing_table(table, gpu_preset(options.preset))) {
      for (size_t& row : shape.rows) row += before;
      rows += shape.rows.size();
      shapes.push_back(std::move(shape));
    }
  }
  return shapes;
}

std::vector<TaskTimings> session_timings(const Options& options) {
  return options.sessions.empty() ? std::vector<TaskTimings>{} : read_timings(options.sessions);
}

/// Trains on `tasks`, and on the shapes that `use` accepts.
Ensemble train(std::vector<TaskTimings> tasks, const std::vector<TimedShape>& shapes,
               const std::function<bool(size_t)>& use) {
  for (size_t s = 0; s < shapes.size(); ++s) {
    if (!use(s)) continue;
    TaskTimings& task = tasks.emplace_back(TaskTimings{shapes[s].name, {}, shapes[s].latency_ms});
    for (size_t r = 0; r < shapes[s].rows.size(); ++r) {
      const std::span<const double> row = shapes[s].candidates.row(r);
      task.candidates.emplace_back(row.begin(), row.end());
    }
  }
  return pretrain(tasks, kNetworks, kSteps);
}

/// For each shape, the predicted ln(ms) of its rows.
std::vector<std::vector<double>> predict(const std::vector<TimedShape>& shapes, const Options& options) {
  if (options.folds == 1 || options.folds > shapes.size()) {
    throw InputError(fmt::format("--held-out must be from 2 to the number of shapes, {}", shapes.size()));
  }
  if (options.folds > 0) need_timings(shapes);
  const size_t folds = std::max<size_t>(options.folds, 1);
  std::vector<std::vector<double>> predictions(shapes.size());
  for (size_t fold = 0; fold < folds; ++fold) {
    CostModel model(options.analytic ? CostModelKind::Analytic : CostModelKind::Neural, 0);
    if (options.folds > 0) {
      model.set_pretrained(
          train(session_timings(options), shapes, [&](size_t shape) { return shape % folds != fold; }));
    }
    for (size_t s = fold; s < shapes.size(); s += folds) predictions[s] = model.predict(shapes[s].candidates);
  }
  return predictions;
}

void print_predictions(const std::vector<TimedShape>& shapes,
                       const std::vector<std::vector<double>>& predictions) {
  std::map<size_t, double> by_row;
  for (size_t s = 0; s < shapes.size(); ++s) {
    for (size_t r = 0; r < shapes[s].rows.size(); ++r) {
      by_row[shapes[s].rows[r]] = 1e3 * shapes[s].repeats * std::exp(predictions[s][r]);
    }
  }
  for (const auto& [row, microseconds] : by_row) fmt::print("{:.4f}\n", microseconds);
}

}  // namespace

int gpu_ranking(const Options& options) {
  const std::vector<TimedShape> shapes = read_tables(options);
  const std::vector<std::vector<double>> predictions = predict(shapes, options);
  if (options.predictions) {
    print_predictions(shapes, predictions);
    return 0;
  }
  need_timings(shapes);
  fmt::print("{}\n\n{:<50} {:>5} {:>9} {:>6}\n",
             options.analytic ? "The analytic prior alone."
             : options.folds > 0
                 ? "Each shape is ranked by networks that were trained without it."
                 : "The shipped networks. On the table that trained them, use --held-out for a fair figure.",
             "shape", "rows", "Spearman", "top-1");
  // The prior's constants were fitted to the first, third, fifth shape and so on.
  std::map<std::string, std::array<std::vector<double>, 2>> scores;
  for (size_t s = 0; s < shapes.size(); ++s) {
    const std::vector<double>& truth = shapes[s].latency_ms;
    if (1e3 * std::ranges::min(truth) <= options.above_us) continue;
    const auto [correlation, first] = score_ranking(predictions[s], truth);
    fmt::print("{:<50} {:>5} {:>9.3f} {:>6.3f}\n", shapes[s].name, truth.size(), correlation, first);
    for (const char* group :
         {"average", s % 2 == 0 ? "average, shapes 1, 3, 5..." : "average, shapes 2, 4, 6..."}) {
      scores[group][0].push_back(correlation);
      scores[group][1].push_back(first);
    }
  }
  const auto mean = [](const std::vector<double>& all) {
    return std::reduce(all.begin(), all.end()) / static_cast<double>(all.size());
  };
  for (const auto& [group, both] : scores)
    fmt::print("{:<50} {:>5} {:>9.3f} {:>6.3f}\n", group, "", mean(both[0]), mean(both[1]));
  return 0;
}

int gpu_train(const Options& options) {
  const std::vector<TimedShape> shapes = read_tables(options);
  need_timings(shapes);
  save_ensemble(train(session_timings(options), shapes, [](size_t) { return true; }), options.output);
  return 0;
}

}  // namespace runnel::bench
