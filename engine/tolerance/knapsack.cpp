#include "engine/tolerance/knapsack.h"

#include <algorithm>
#include <cmath>
#include <optional>

namespace runnel {
namespace {

/// A method that saves less of its layer's time may owe that to noise, and would cost a task of its own.
constexpr double kLeastSaving = 0.03;

/// A smooth stand-in for the largest, so that an output which is nearly the worst counts too.
double soft_maximum(const std::vector<double>& squares) {
  double sum = 0;
  for (const double square : squares) sum += square * square * square * square;
  return std::sqrt(std::sqrt(sum));
}

}  // namespace

std::vector<Choice::Step> descend_choices(const std::vector<std::vector<Price>>& layers) {
  std::vector<Choice::Step> steps;
  if (layers.empty()) return steps;
  std::vector<size_t> chosen(layers.size());
  std::vector<double> squares(layers.front().front().squares.size());
  const auto squares_after = [&](size_t layer, size_t option) {
    std::vector<double> after = squares;
    for (size_t output = 0; output < after.size(); ++output) {
      const double change =
          layers[layer][option].squares[output] - layers[layer][chosen[layer]].squares[output];
      after[output] = std::max(after[output] + change, 0.0);
    }
    return after;
  };
  for (;;) {
    std::optional<Choice::Step> steepest;
    double least_cost = HUGE_VAL;
    const double before = soft_maximum(squares);
    for (size_t layer = 0; layer < layers.size(); ++layer) {
      const double ms = layers[layer][chosen[layer]].ms;
      for (size_t option = 0; option < layers[layer].size(); ++option) {
        const double saved_ms = ms - layers[layer][option].ms;
        if (saved_ms <= kLeastSaving * ms) continue;
        const double cost = (soft_maximum(squares_after(layer, option)) - before) / saved_ms;
        if (!(cost < least_cost)) continue;
        least_cost = cost;
        steepest = {layer, option};
      }
    }
    if (!steepest) return steps;
    squares = squares_after(steepest->layer, steepest->option);
    chosen[steepest->layer] = steepest->option;
    steepest->error = std::sqrt(std::ranges::max(squares));
    steps.push_back(*steepest);
  }
}

}  // namespace runnel
