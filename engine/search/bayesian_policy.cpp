#include <algorithm>
#include <cmath>
#include <numbers>

#include "engine/search/policy.h"
#include "engine/search/ranking.h"

namespace runnel {
namespace {

constexpr size_t kRandomCandidates = 1024;
constexpr size_t kCentres = 8;  ///< The fastest schedules, whose neighbours are candidates too.
constexpr size_t kMinTimings = 8;
constexpr int kResamples = 5;
constexpr TreeSettings kTrees{.depth = 4, .rate = 0.3, .max_trees = 30};
/// In ln(latency). Timings are noisy even where all trees agree.
constexpr double kMinSpread = 0.02;
/// The prediction and the sketch come before the knobs.
constexpr size_t kFirstKnobColumn = 2;

/// The mean of max(-x, 0) for a normal x.
double expected_shortfall(double mean, double spread) {
  const double z = -mean / spread;
  const double below = std::erfc(-z / std::numbers::sqrt2) / 2;
  return spread * (z * below + std::exp(-z * z / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2);
}

/// Picks by expected improvement. Several sets of boosted trees, each fitted to a resample of the task's
/// timings, give a candidate a mean and a spread. They read its knobs and the cost model's prediction.
class BayesianPolicy final : public Policy {
 public:
  explicit BayesianPolicy(const PolicyInputs& inputs) : Policy(inputs) {
    require_xgboost();
    for (size_t sketch = 0; sketch < space_.sketch_count(); ++sketch) {
      width_ = std::max(width_, kFirstKnobColumn + space_[sketch].sketch().knobs.size());
    }
  }

  std::vector<Schedule> propose(size_t count) override {
    const std::vector<Schedule> pool = candidates();
    const bool has_timings = history().measured().size() >= kMinTimings;
    const std::vector<double> values =
        has_timings ? expected_improvements(pool) : predict_schedules(space_, model_, pool);
    std::vector<Ranked> ranked(pool.size());
    for (size_t s = 0; s < pool.size(); ++s) ranked[s] = {has_timings ? -values[s] : values[s], pool[s]};
    return cheapest(std::move(ranked), count);
  }

 private:
  std::vector<Schedule> candidates() {
    std::vector<Schedule> pool;
    size_t centres = 0;
    for (const auto& [latency, centre] : history().measured()) {
      if (centres++ == kCentres) break;
      const SketchSpace& sketch = space_[centre.sketch];
      for (KnobValues& knobs : neighbours_of(sketch.sketch().knobs, centre.knobs)) {
        Schedule near{centre.sketch, std::move(knobs)};
        if (sketch.is_legal(near.knobs) && !history().contains(near) &&
            std::ranges::find(pool, near) == pool.end()) {
          pool.push_back(std::move(near));
        }
      }
    }
    add_random_schedules(pool.size() + kRandomCandidates, pool);
    return pool;
  }

  std::vector<float> describe(const std::vector<Schedule>& schedules) {
    const std::vector<double> costs = predict_schedules(space_, model_, schedules);
    std::vector<float> rows(schedules.size() * width_);
    for (size_t s = 0; s < schedules.size(); ++s) {
      const std::span row = std::span(rows).subspan(s * width_, width_);
      row[0] = static_cast<float>(costs[s]);
      row[1] = static_cast<float>(schedules[s].sketch);
      std::ranges::copy(schedules[s].knobs, row.begin() + kFirstKnobColumn);
    }
    return rows;
  }

  std::vector<double> expected_improvements(const std::vector<Schedule>& schedules) {
    std::vector<Schedule> measured;
    for (const auto& [latency, schedule] : history().measured()) measured.push_back(schedule);
    const std::vector<float> known = describe(measured);
    std::vector<NetworkExample> timings;
    for (const auto& [latency, schedule] : history().measured()) {
      const std::span row = std::span(known).subspan(timings.size() * width_, width_);
      timings.push_back({{row.begin(), row.end()},
                         static_cast<float>(std::log(latency / history().measured().begin()->first)),
                         1});
    }
    const std::vector<float> rows = describe(schedules);
    std::vector<double> means(schedules.size());
    std::vector<double> squares(schedules.size());
    int resamples = 0;
    for (; resamples < kResamples && (resamples == 0 || !is_late()); ++resamples) {
      std::vector<NetworkExample> drawn(timings.size());
      for (NetworkExample& example : drawn) example = timings[random_() % timings.size()];
      const std::vector<double> outputs = BoostedTrees(drawn, width_, kTrees).predict(rows, schedules.size());
      for (size_t s = 0; s < schedules.size(); ++s) {
        means[s] += outputs[s];
        squares[s] += outputs[s] * outputs[s];
      }
    }
    std::vector<double> improvements(schedules.size());
    std::ranges::transform(means, squares, improvements.begin(), [&](double sum, double sum_of_squares) {
      const double mean = sum / resamples;
      const double square = sum_of_squares / resamples;
      return expected_shortfall(mean, std::sqrt(std::max(square - mean * mean, kMinSpread * kMinSpread)));
    });
    return improvements;
  }

  size_t width_ = 0;  ///< The floats that describe a schedule.
};

}  // namespace

std::unique_ptr<Policy> bayesian_policy(const PolicyInputs& inputs) {
  return std::make_unique<BayesianPolicy>(inputs);
}

}  // namespace runnel
