#include "engine/tolerance/spending.h"

#include <cfloat>
#include <cmath>
#include <numeric>

#include "engine/support/hash.h"
#include "engine/support/stopwatch.h"
#include "engine/support/text.h"
#include "engine/tolerance/errors.h"
#include "engine/tolerance/knapsack.h"
#include "engine/tolerance/layer_times.h"

namespace runnel {
namespace {

/// Further samples price the layers only while they fit into this time.
constexpr double kProbingSeconds = 6;
/// The method that shows how a layer's error reaches the outputs is the one whose own error is nearest to this.
constexpr double kProbedError = 0.01;
/// A step back aims this far below the tolerance, since each takes a run of the samples.
constexpr double kRoomInStepBack = 0.98;

/// The choice is stored as JSON, which has no infinity.
double finite(double error) { return error < FLT_MAX ? error : FLT_MAX; }

class Spender {
 public:
  Spender(const Graph& graph, const Samples& samples, const ToleranceRequest& request)
      : alternatives_(graph, request.target, request.stand_in.value_or(request.target)),
        meter_(alternatives_, samples),
        order_(samples.all.size()) {
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::sort(order_, {}, [&](size_t sample) { return hash_combine(request.seed, sample); });
    choice_.tolerance = request.tolerance;
    choice_.weights = weights_fingerprint(graph);
    choice_.samples_fingerprint = samples.fingerprint;
    choice_.priced_samples = order_.size() / 2;
    choice_.held_out_samples = order_.size() - choice_.priced_samples;
    choice_.has_predicted_times = request.stand_in.has_value();
    for (const ValueId output : alternatives_.graph().outputs) {
      const GraphValue& value = alternatives_.graph().values[output];
      choice_.outputs.push_back({printable(value.name), 0, !is_floating(value.type)});
    }
  }

  Choice run(const Stopwatch& started) {
    for (const size_t sample : order_) meter_.load(sample);
    std::vector<std::vector<Price>> prices = timed_prices();
    add_errors(prices);
    describe_layers(prices);
    choice_.pricing_s = started.seconds();
    choice_.steps = descend_choices(prices);
    choice_.taken = choice_.steps_within(choice_.tolerance);
    // The squares add up only roughly, so the priced samples first correct their scale.
    if (choice_.taken > 0) {
      check(std::span(order_).first(choice_.priced_samples), HUGE_VAL);
      choice_.taken = choice_.steps_within(choice_.tolerance);
    }
    while (choice_.taken > 0 && check(order_, choice_.tolerance) > choice_.tolerance)
      choice_.taken = std::min(choice_.taken - 1, choice_.steps_within(kRoomInStepBack * choice_.tolerance));
    for (size_t at = choice_.priced_samples; choice_.taken > 0 && at < order_.size(); ++at) {
      for (size_t output = 0; const double error : last_errors_.at(order_[at])) {
        double& worst = choice_.outputs[output++].error;
        worst = std::max(worst, error);
      }
    }
    return choice_;
  }

 private:
  std::vector<std::vector<Price>> timed_prices() {
    std::vector<double> ms(alternatives_.graph().nodes.size());
    for (size_t node = 0; node < ms.size(); ++node) ms[node] = alternatives_.predicted_ms(node);
    if (!choice_.has_predicted_times) ms = time_alternatives(alternatives_);
    const auto total_ms = [&](const std::vector<size_t>& nodes) {
      return std::accumulate(nodes.begin(), nodes.end(), 0.0, [&](double sum, size_t node) { return sum + ms[node]; });
    };
    choice_.other_ms = total_ms(alternatives_.nodes_of(Alternatives::Mix(alternatives_.layers().size())));
    std::vector<std::vector<Price>> prices;
    for (const Alternatives::Layer& layer : alternatives_.layers()) {
      prices.emplace_back();
      for (const Alternatives::Variant& variant : layer.variants)
        prices.back().push_back({std::max(total_ms(variant.nodes), DBL_MIN), std::vector<double>(choice_.outputs.size())});
      choice_.other_ms -= prices.back().front().ms;
    }
    return prices;
  }

  // A run of the rest of the model shows how one method's error reaches the outputs. Those of the layer's other
  // methods are taken to reach them alike, so further methods cost no further runs.
  void add_errors(std::vector<std::vector<Price>>& prices) {
    const std::vector<std::vector<double>> local = meter_.local_errors(order_.front());
    Alternatives::Mix probes;
    for (const std::vector<double>& errors : local) {
      const auto distance = [](double error) { return std::abs(std::log(error / kProbedError)); };
      probes.push_back(std::ranges::min_element(errors, {}, distance) - errors.begin());
    }
    std::vector<ErrorMeter::Errors> squares(probes.size(), ErrorMeter::Errors(choice_.outputs.size()));
    const Stopwatch watch;
    double probed = 0;
    for (const size_t sample : std::span(order_).first(choice_.priced_samples)) {
      for (size_t layer = 0; const ErrorMeter::Errors& errors : meter_.errors_of_each(probes, sample)) {
        for (size_t o = 0; o < errors.size(); ++o) squares[layer][o] += choice_.outputs[o].is_whole ? 0 : errors[o] * errors[o];
        ++layer;
      }
      ++probed;
      if (watch.seconds() * (probed + 1) / probed > kProbingSeconds) break;
    }
    for (size_t layer = 0; layer < prices.size(); ++layer) {
      for (size_t option = 1; option < prices[layer].size(); ++option) {
        const double own = local[layer][option], ratio = own == 0 ? 0 : own / local[layer][probes[layer]];
        for (size_t o = 0; o < choice_.outputs.size(); ++o)
          prices[layer][option].squares[o] = finite(squares[layer][o] / probed * ratio * ratio);
      }
    }
  }

  void describe_layers(const std::vector<std::vector<Price>>& prices) {
    for (size_t l = 0; const Alternatives::Layer& layer : alternatives_.layers()) {
      Choice::Layer& described = choice_.layers.emplace_back(Choice::Layer{layer.products, layer.label, {}});
      for (const Price& price : prices[l++]) {
        const Rounding* rounding = layer.variants[described.options.size()].rounding;
        described.options.push_back({rounding != nullptr ? rounding->name : kExact, price.ms, std::sqrt(std::ranges::max(price.squares))});
      }
    }
  }

  double worst_of(const ErrorMeter::Errors& errors) const {
    double worst = 0;
    for (size_t o = 0; o < errors.size(); ++o) worst = std::max(worst, choice_.outputs[o].is_whole ? 0 : errors[o]);
    return finite(worst);
  }

  /// Runs the steps that are taken on some samples, and returns the tolerance that they need. It stops at a sample
  /// that exceeds `limit`, and starts with those that were worst before.
  double check(std::span<const size_t> samples, double limit) {
    std::vector<size_t> turns(samples.begin(), samples.end());
    std::ranges::stable_sort(turns, std::greater{}, [&](size_t sample) {
      return last_errors_.contains(sample) ? worst_of(last_errors_.at(sample)) : HUGE_VAL;
    });
    std::vector<double> errors;
    for (const size_t sample : turns) {
      errors.push_back(worst_of(last_errors_[sample] = meter_.errors_of(choice_.options_after(choice_.taken), sample)));
      if (errors.back() > limit) break;
    }
    const double needed = errors.size() < turns.size() ? errors.back() : error_to_expect(errors);
    choice_.checks.push_back({choice_.taken, std::ranges::max(errors)});
    // An overflow says nothing of the scale, and only halves the error that the next try aims at.
    constexpr double kMostCorrection = 2;
    const double priced = choice_.steps[choice_.taken - 1].error;
    if (priced > 0 && needed > 0) choice_.margin = std::min(needed / priced, kMostCorrection * choice_.margin);
    return needed;
  }

  Alternatives alternatives_;
  ErrorMeter meter_;
  std::vector<size_t> order_;  ///< Of the samples. The held-out ones come last.
  std::map<size_t, ErrorMeter::Errors> last_errors_;
  Choice choice_;
};

}  // namespace

// Student's bound for one further draw. The formula is near his quantile of 95% for every count.
double error_to_expect(const std::vector<double>& errors) {
  if (errors.size() == 1) return errors.front();
  const auto count = static_cast<double>(errors.size());
  const double mean = std::reduce(errors.begin(), errors.end()) / count;
  double squares = 0;
  for (const double error : errors) squares += (error - mean) * (error - mean);
  const double freedom = count - 1, quantile = 1.645 + 1.5 / freedom + 3.2 / (freedom * freedom * freedom);
  return std::max(std::ranges::max(errors), mean + quantile * std::sqrt(squares / freedom * (1 + 1 / count)));
}

Choice spend_tolerance(const Graph& graph, const Samples& samples, const ToleranceRequest& request) {
  const Stopwatch started;
  return Spender(graph, samples, request).run(started);
}

}  // namespace runnel
