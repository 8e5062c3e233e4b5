#include "sessions/analysis/importance.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "sessions/analysis/timing.h"

namespace runnel {
namespace {

/// Extremely randomised trees (Geurts, Ernst and Wehenkel, 2006), of which only the gains are kept.
class GainForest {
 public:
  GainForest(const KnobSamples& samples, size_t knobs)
      : points_(samples.points), costs_(samples.costs), gains_(knobs) {
    constexpr int kTrees = 48;
    // A few hopeless schedules would otherwise hold most of the variance.
    std::vector<double> sorted = costs_;
    std::ranges::sort(sorted);
    for (double& cost : costs_) cost = std::min(cost, sorted[sorted.size() * 9 / 10]);
    std::vector<size_t> members(costs_.size());
    std::iota(members.begin(), members.end(), 0);
    for (int tree = 0; tree < kTrees; ++tree) grow(members, 0);
  }

  const std::vector<double>& gains() const { return gains_; }

 private:
  struct Cut {
    size_t knob = 0;
    int64_t most = 0;  ///< Of its lower side.
    double gain = 0;   ///< In the sum of squared errors.
  };

  Cut cut_at(std::span<const size_t> members, double mean, size_t knob, int64_t most) const {
    double lower = 0, excess = 0;
    for (const size_t member : members) {
      if (points_[member][knob] > most) continue;
      ++lower;
      excess += costs_[member] - mean;
    }
    const double upper = static_cast<double>(members.size()) - lower;
    return {knob, most, upper == 0 ? 0 : excess * excess * (1 / lower + 1 / upper)};
  }

  void grow(std::span<size_t> members, int depth) {
    constexpr int kDeepest = 6;
    constexpr size_t kFewestMembers = 6;
    // A cut at random gains about one variance, and the best of a dozen about this many.
    constexpr double kChanceGain = 4;
    constexpr double kLeastVariance = 1e-10;
    if (depth == kDeepest || members.size() < kFewestMembers) return;
    const auto count = static_cast<double>(members.size());
    double mean = 0, variance = 0;
    for (const size_t member : members) mean += costs_[member] / count;
    for (const size_t member : members) variance += std::pow(costs_[member] - mean, 2) / count;
    if (variance < kLeastVariance) return;

    // Of two knobs that cut alike, neither should always come first.
    const size_t first = random_() % gains_.size();
    Cut best;
    for (size_t turn = 0; turn < gains_.size(); ++turn) {
      const size_t knob = (first + turn) % gains_.size();
      const Cut cut = cut_at(members, mean, knob, points_[members[random_() % members.size()]][knob]);
      if (cut.gain > best.gain) best = cut;
    }
    if (best.gain == 0) return;
    gains_[best.knob] += std::max(best.gain - kChanceGain * variance, 0.0);
    const auto is_lower = [&](size_t member) { return points_[member][best.knob] <= best.most; };
    const size_t upper = std::ranges::partition(members, is_lower).size();
    grow(members.first(members.size() - upper), depth + 1);
    grow(members.last(upper), depth + 1);
  }

  const std::vector<KnobValues>& points_;
  std::vector<double> costs_;
  std::vector<double> gains_;
  std::mt19937_64 random_{1};
};

KnobSamples predicted_samples(const Subject& subject) {
  constexpr int kDraws = 256;
  std::mt19937_64 random(1);
  KnobSamples samples{{subject.schedule.knobs}, {}};
  for (int draw = 0; draw < kDraws; ++draw) {
    if (const std::optional<Schedule> drawn = subject.space->random_schedule(subject.schedule.sketch, random))
      samples.points.push_back(drawn->knobs);
  }
  samples.costs = subject.sketch_space().predict(subject.model(), samples.points, subject.space->sizes());
  return samples;
}

}  // namespace

bool KnobSamples::suffice() const {
  constexpr size_t kFewest = 24;
  constexpr size_t kForEachKnob = 4;
  return points.size() >= kFewest && points.size() >= kForEachKnob * points.front().size();
}

KnobSamples measured_samples(const SessionState& state, size_t task, const Sketch& sketch) {
  constexpr size_t kMostSamples = 1000;
  std::vector<size_t> positions;
  for (const size_t position : state.progress(task).trials) {
    const Trial& trial = state.trials()[position];
    if (trial.result.status == TrialStatus::Ok && trial.sketch == sketch.name) positions.push_back(position);
  }
  KnobSamples samples;
  for (size_t at = 0; at < positions.size(); at += positions.size() / kMostSamples + 1) {
    const Trial& trial = state.trials()[positions[at]];
    const std::optional<Timing> timing = timing_of(state, positions[at]);
    KnobValues point;
    for (const Knob& knob : sketch.knobs) {
      if (trial.knobs.contains(knob.name)) point.push_back(trial.knobs.at(knob.name));
    }
    if (!timing || timing->is_disturbed || point.size() != sketch.knobs.size()) continue;
    samples.points.push_back(std::move(point));
    samples.costs.push_back(std::log(state.steady_ms(positions[at]).value()));
  }
  return samples;
}

std::vector<double> variance_shares(const KnobSamples& samples, size_t knobs) {
  if (knobs == 0) return {};
  std::vector<double> shares = GainForest(samples, knobs).gains();
  const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
  for (double& share : shares) share = total > 0 ? share / total : 0;
  return shares;
}

std::string Importance::source_text() const {
  return measured_trials > 0 ? fmt::format("from {} measured trials", measured_trials)
                             : "as the cost model estimates it";
}

Importance importance_of(const Subject& subject, const KnobSamples& measured) {
  const std::vector<Knob>& knobs = subject.knobs();
  std::vector<double> shares;
  if (measured.suffice()) shares = variance_shares(measured, knobs.size());
  const bool is_measured = std::ranges::any_of(shares, [](double share) { return share > 0; });
  if (!is_measured) shares = variance_shares(predicted_samples(subject), knobs.size());
  Importance importance{{}, is_measured ? measured.points.size() : 0};
  for (size_t k = 0; k < knobs.size(); ++k) importance.shares.push_back({knobs[k].name, shares[k]});
  std::ranges::stable_sort(importance.shares, std::greater{}, &Importance::Share::share);
  return importance;
}

}  // namespace runnel
