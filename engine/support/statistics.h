#pragma once

#include <span>
#include <vector>

namespace runnel {

double median(std::vector<double> values);
/// Of one value, it is exactly that.
double geometric_mean(const std::vector<double>& values);

struct ConfidenceInterval {
  double low;
  double high;
};

/// Holds the true median with 95% confidence, whatever the distribution. Fewer than six samples cannot
/// give that much, and give their range.
ConfidenceInterval median_interval(std::vector<double> samples);

/// The p-value of a one-sided t-test on the logarithms of timings that were taken in pairs: small if
/// `first` is truly the faster.
double faster_p_value(std::span<const double> first, std::span<const double> second);

/// The correlation of the ranks; 0 if either side is constant.
double spearman(const std::vector<double>& a, const std::vector<double>& b);

}  // namespace runnel
