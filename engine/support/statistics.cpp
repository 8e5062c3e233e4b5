#include "engine/support/statistics.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "engine/support/error.h"

namespace runnel {
namespace {

/// Student's distribution function. For whole degrees of freedom it is a finite series in an angle.
double student_below(double t, size_t freedom) {
  const double angle = std::atan(t / std::sqrt(static_cast<double>(freedom)));
  const bool odd = freedom % 2 == 1;
  double series = 0;
  double term = odd ? std::cos(angle) : 1;
  for (size_t power = freedom % 2; power + 2 <= freedom; power += 2) {
    series += term;
    term *= std::pow(std::cos(angle), 2) * static_cast<double>(power + 1) / static_cast<double>(power + 2);
  }
  return 0.5 + (odd ? (angle + std::sin(angle) * series) / std::numbers::pi : std::sin(angle) * series / 2);
}

/// Ties share the mean of their ranks. The ranks are centred on zero.
std::vector<double> centred_ranks(const std::vector<double>& values) {
  std::vector<double> sorted = values;
  std::ranges::sort(sorted);
  std::vector<double> ranks;
  for (const double value : values) {
    const auto ties = std::ranges::equal_range(sorted, value);
    ranks.push_back(static_cast<double>((ties.begin() - sorted.begin()) - (sorted.end() - ties.end())));
  }
  return ranks;
}

double dot(const std::vector<double>& a, const std::vector<double>& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

}  // namespace

double geometric_mean(const std::vector<double>& values) {
  double logarithms = 0;
  for (const double value : values) logarithms += std::log(value);
  return values.size() == 1 ? values.front() : std::exp(logarithms / static_cast<double>(values.size()));
}

double median(std::vector<double> values) {
  ensure(!values.empty(), "the median of nothing");
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

// The number of samples below the true median is binomial.
ConfidenceInterval median_interval(std::vector<double> samples) {
  ensure(!samples.empty(), "the median of nothing");
  std::ranges::sort(samples);
  const auto count = static_cast<double>(samples.size());
  const auto chance_of = [&](size_t below) {
    const auto k = static_cast<double>(below);
    return std::exp(std::lgamma(count + 1) - std::lgamma(k + 1) - std::lgamma(count - k + 1) -
                    count * std::numbers::ln2);
  };
  size_t left_out = 0;
  double tail = chance_of(0) + chance_of(1);
  while (tail <= 0.025) tail += chance_of(++left_out + 1);
  return {samples[left_out], samples[samples.size() - 1 - left_out]};
}

double faster_p_value(std::span<const double> first, std::span<const double> second) {
  ensure(first.size() == second.size(), "the timings are not in pairs");
  if (first.size() < 2) return 1;
  std::vector<double> gaps(first.size());
  std::ranges::transform(first, second, gaps.begin(), [](double a, double b) { return std::log(a / b); });
  const auto count = static_cast<double>(gaps.size());
  const double mean = std::accumulate(gaps.begin(), gaps.end(), 0.0) / count;
  for (double& gap : gaps) gap -= mean;
  const double error = std::sqrt(dot(gaps, gaps) / (count - 1) / count);
  return student_below(mean / std::max(error, 1e-12), gaps.size() - 1);
}

double spearman(const std::vector<double>& a, const std::vector<double>& b) {
  const std::vector<double> x = centred_ranks(a);
  const std::vector<double> y = centred_ranks(b);
  return dot(x, y) / std::max(std::sqrt(dot(x, x) * dot(y, y)), 1.0);
}

}  // namespace runnel
