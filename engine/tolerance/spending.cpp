#include "engine/tolerance/spending.h"

#include <cfloat>
#include <cmath>
#include <numeric>

#include "engine/support/hash.h"
#include "engine/support/statistics.h"
#include "engine/support/stopwatch.h"
#include "engine/support/text.h"
#include "engine/tolerance/errors.h"
#include "engine/tolerance/knapsack.h"
#include "engine/tolerance/layer_times.h"

namespace runnel {
namespace {

/// Further samples price the layers only while they fit into this time.
constexpr double kProbingSeconds = 6;
constexpr size_t kFewestProbes = 2;
/// The method that shows how a layer's error reaches the outputs is the one whose own error is nearest to
/// this.
constexpr double kProbedError = 0.01;
/// Once a choice has passed, so many more are tried that come nearer to the tolerance.
constexpr int kMostRefinements = 2;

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
    meter_.load(order_.front());
    std::vector<std::vector<Price>> prices = timed_prices();
    add_errors(prices);
    describe_layers(prices);
    choice_.pricing_s = started.seconds();
    choice_.steps = descend_choices(prices);
    confirm();
    for (size_t at = choice_.priced_samples; choice_.taken > 0 && at < order_.size(); ++at) {
      for (size_t o = 0; o < choice_.outputs.size(); ++o) {
        Choice::Output& output = choice_.outputs[o];
        const double error = confirmed_[at][o], share = 1 / static_cast<double>(choice_.held_out_samples);
        output.error = output.is_whole ? output.error + share * error
                                       : std::hypot(output.error, std::sqrt(share) * error);
        output.worst = std::max(output.worst, error);
      }
    }
    return choice_;
  }

 private:
  std::span<const size_t> priced_samples() const { return std::span(order_).first(choice_.priced_samples); }

  std::vector<std::vector<Price>> timed_prices() {
    std::vector<double> ms(alternatives_.graph().nodes.size());
    for (size_t node = 0; node < ms.size(); ++node) ms[node] = alternatives_.predicted_ms(node);
    if (!choice_.has_predicted_times) ms = time_alternatives(alternatives_);
    const auto total_ms = [&](const std::vector<size_t>& nodes) {
      return std::accumulate(nodes.begin(), nodes.end(), 0.0,
                             [&](double sum, size_t node) { return sum + ms[node]; });
    };
    choice_.other_ms = total_ms(alternatives_.nodes_of(Alternatives::Mix(alternatives_.layers().size())));
    std::vector<std::vector<Price>> prices;
    for (const Alternatives::Layer& layer : alternatives_.layers()) {
      prices.emplace_back();
      for (const Alternatives::Variant& variant : layer.variants)
        prices.back().push_back(
            {std::max(total_ms(variant.nodes), DBL_MIN), std::vector<double>(choice_.outputs.size())});
      choice_.other_ms -= prices.back().front().ms;
    }
    return prices;
  }

  // A run of the rest of the model shows how one method's error reaches the outputs. Those of the layer's
  // other methods are taken to reach them alike, so further methods cost no further runs.
  void add_errors(std::vector<std::vector<Price>>& prices) {
    const std::vector<std::vector<double>> local = meter_.local_errors(order_.front());
    Alternatives::Mix probes;
    for (const std::vector<double>& errors : local) {
      const auto distance = [](double error) { return std::abs(std::log(error / kProbedError)); };
      probes.push_back(std::ranges::min_element(errors, {}, distance) - errors.begin());
    }
    const std::vector<ErrorMeter::Errors> squares = mean_squares(probes);
    for (size_t layer = 0; layer < prices.size(); ++layer) {
      for (size_t option = 1; option < prices[layer].size(); ++option) {
        const double own = local[layer][option], ratio = own == 0 ? 0 : own / local[layer][probes[layer]];
        for (size_t o = 0; o < choice_.outputs.size(); ++o)
          prices[layer][option].squares[o] = finite(squares[layer][o] * ratio * ratio);
      }
    }
  }

  // A few inputs magnify the errors of certain layers, as a text does whose full stop is about to become a
  // sink for attention. So the samples are ranked by their error with all layers rounded, and the middle one
  // and the worst are probed first. Each then stands for the samples whose errors are nearest to its own.
  std::vector<ErrorMeter::Errors> mean_squares(const Alternatives::Mix& probes) {
    std::map<size_t, double> whole;
    for (const size_t sample : priced_samples()) whole[sample] = worst_of(meter_.errors_of(probes, sample));
    std::vector<size_t> turns(priced_samples().begin(), priced_samples().end());
    std::ranges::sort(turns, std::greater{}, [&](size_t sample) { return whole[sample]; });
    const auto middle = turns.begin() + std::ssize(turns) / 2;
    std::rotate(turns.begin(), middle, middle + 1);

    std::map<size_t, std::vector<ErrorMeter::Errors>> probed;
    const Stopwatch watch;
    for (const size_t sample : turns) {
      probed[sample] = meter_.errors_of_each(probes, sample);
      const auto count = static_cast<double>(probed.size());
      if (probed.size() >= kFewestProbes && watch.seconds() * (count + 1) / count > kProbingSeconds) break;
    }
    std::vector<ErrorMeter::Errors> squares(probes.size(), ErrorMeter::Errors(choice_.outputs.size()));
    for (const size_t sample : turns) {
      const auto distance = [&](const auto& other) {
        return std::pair(std::abs(whole[other.first] - whole[sample]), other.first != sample);
      };
      for (size_t layer = 0;
           const ErrorMeter::Errors& errors : std::ranges::min_element(probed, {}, distance)->second) {
        for (size_t o = 0; o < errors.size(); ++o)
          squares[layer][o] +=
              choice_.outputs[o].is_whole ? 0 : errors[o] * errors[o] / static_cast<double>(turns.size());
        ++layer;
      }
    }
    return squares;
  }

  void describe_layers(const std::vector<std::vector<Price>>& prices) {
    for (size_t l = 0; const Alternatives::Layer& layer : alternatives_.layers()) {
      Choice::Layer& described = choice_.layers.emplace_back(Choice::Layer{layer.products, layer.label, {}});
      for (const Price& price : prices[l++]) {
        const Rounding* rounding = layer.variants[described.options.size()].rounding;
        described.options.push_back({rounding != nullptr ? rounding->name : kExact, price.ms,
                                     std::sqrt(std::ranges::max(price.squares))});
      }
    }
  }

  double worst_of(const ErrorMeter::Errors& errors) const {
    double worst = 0;
    for (size_t o = 0; o < errors.size(); ++o)
      worst = std::max(worst, choice_.outputs[o].is_whole ? 0 : errors[o]);
    return finite(worst);
  }

  /// The tolerance that these errors of the samples call for.
  double needed_for(const std::vector<ErrorMeter::Errors>& errors) const {
    ErrorMeter::Errors by_output;
    for (size_t output = 0; output < choice_.outputs.size(); ++output) {
      std::vector<double> own(errors.size());
      std::ranges::transform(errors, own.begin(), [&](const auto& sample) { return finite(sample[output]); });
      by_output.push_back(error_to_expect(own));
    }
    return worst_of(by_output);
  }

  // The squares add up only roughly, so each run of the samples corrects their scale, and the next try goes
  // by that. It lies between the most steps that have passed and the fewest that have failed.
  void confirm() {
    size_t failed = choice_.steps.size() + 1;
    double confirmed_margin = 1;
    for (int refinements = 0; choice_.taken + 1 < failed && refinements <= kMostRefinements;) {
      size_t steps = std::min(choice_.steps_within(choice_.tolerance), failed - 1);
      if (steps <= choice_.taken) {
        if (failed > choice_.steps.size()) break;
        steps = (choice_.taken + failed) / 2;
      }
      std::vector<ErrorMeter::Errors> errors;
      errors.reserve(order_.size());
      for (const size_t sample : order_)
        errors.push_back(meter_.errors_of(choice_.options_after(steps), sample));
      const double needed = needed_for(errors), priced = choice_.steps[steps - 1].error;
      choice_.checks.push_back({steps, needed});
      if (priced > 0 && needed > 0) choice_.margin = needed / priced;
      if (needed <= choice_.tolerance) {
        choice_.taken = steps;
        confirmed_ = std::move(errors);
        confirmed_margin = choice_.margin;
      } else {
        failed = steps;
      }
      refinements += choice_.taken > 0 ? 1 : 0;
    }
    choice_.margin = confirmed_margin;
  }

  Alternatives alternatives_;
  ErrorMeter meter_;
  std::vector<size_t> order_;                  ///< Of the samples. The held-out ones come last.
  std::vector<ErrorMeter::Errors> confirmed_;  ///< Of the steps that are taken, in the order of the samples.
  Choice choice_;
};

}  // namespace

// Both bounds are Student's, and the formula is near his quantile of 95% for every count. The one for a
// single input takes its spread from the median deviation, since no margin would cover the rare input that is
// unstable.
double error_to_expect(const std::vector<double>& errors) {
  constexpr double kDeviationOverMedianOne = 1.4826;
  const auto count = static_cast<double>(errors.size());
  const double freedom = count - 1, quantile = 1.645 + 1.5 / freedom + 3.2 / (freedom * freedom * freedom);
  const double usual = median(errors);
  const double mean_square = std::inner_product(errors.begin(), errors.end(), errors.begin(), 0.0) / count;
  std::vector<double> deviations;
  double variance_of_squares = 0;
  for (const double error : errors) {
    deviations.push_back(std::abs(error - usual));
    variance_of_squares += std::pow(error * error - mean_square, 2) / freedom;
  }
  return std::max(std::sqrt(mean_square + quantile * std::sqrt(variance_of_squares / count)),
                  usual + quantile * kDeviationOverMedianOne * median(deviations) * std::sqrt(1 + 1 / count));
}

Choice spend_tolerance(const Graph& graph, const Samples& samples, const ToleranceRequest& request) {
  const Stopwatch started;
  return Spender(graph, samples, request).run(started);
}

}  // namespace runnel
