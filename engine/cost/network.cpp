#include "engine/cost/network.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/features/features.h"
#include "engine/support/error.h"

namespace runnel {
namespace {

constexpr auto kWidth = static_cast<size_t>(kNetworkWidth);
using Vector = std::array<float, kWidth>;

[[gnu::always_inline]] inline Vector add_scaled_rows(Vector sum, const float* scales,
                                                     std::span<const Vector> rows) {
  for (size_t r = 0; r < rows.size(); ++r) {
    for (size_t i = 0; i < kWidth; ++i) sum[i] += scales[r] * rows[r][i];
  }
  return sum;
}

#if defined(__x86_64__)
[[gnu::target("avx2,fma")]] Vector add_scaled_rows_wide(const Vector& sum, const float* scales,
                                                        std::span<const Vector> rows) {
  return add_scaled_rows(sum, scales, rows);
}
#endif

Vector multiply(const Vector& start, const float* scales, std::span<const Vector> rows) {
#if defined(__x86_64__)
  static const bool wide = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  if (wide) return add_scaled_rows_wide(start, scales, rows);
#endif
  return add_scaled_rows(start, scales, rows);
}

Vector hard_swish(Vector x) {
  for (float& value : x) value *= std::min(std::max(value * (1.0F / 6) + 0.5F, 0.0F), 1.0F);
  return x;
}

/// Takes gradient by the activation's outputs to gradient by its inputs, `x`.
Vector through_hard_swish(Vector gradient, const Vector& x) {
  for (size_t i = 0; i < kWidth; ++i) {
    const float ramp = x[i] * (1.0F / 3) + 0.5F;
    gradient[i] *= x[i] < -3 ? 0 : x[i] > 3 ? 1 : ramp;
  }
  return gradient;
}

std::span<const float> take(std::span<const float>& rest, size_t count) {
  const std::span<const float> taken = rest.first(count);
  rest = rest.subspan(count);
  return taken;
}

}  // namespace

size_t share_feature() {
  static const auto position = static_cast<size_t>(
      std::ranges::find(feature_list(), "time_share", &FeatureInfo::name) - feature_list().begin());
  return position;
}

size_t Network::weight_count() {
  const size_t features = feature_list().size();
  return (features + 1) * kWidth + 2 * (kWidth + 1) * kWidth + (kWidth + 1) + 1 + features;
}

Network::Layer Network::take_layer(std::span<const float>& rest, size_t inputs) {
  Layer layer{std::vector<Vector>(inputs), {(inputs + kWidth - 1) / kWidth, std::vector<Vector>(kWidth)}};
  for (size_t output = 0; output < kWidth; ++output) {
    const std::span<const float> row = take(rest, inputs);
    for (size_t input = 0; input < inputs; ++input) {
      layer.by_input[input][output] = layer.by_output[input / kWidth][output][input % kWidth] = row[input];
    }
  }
  std::ranges::copy(take(rest, kWidth), layer.bias.begin());
  return layer;
}

Network::Network(std::vector<float> weights) : weights_(std::move(weights)) {
  ensure(weights_.size() == weight_count(), "a network has the wrong number of weights");
  std::span<const float> rest = weights_;
  layers_ = {take_layer(rest, feature_list().size()), take_layer(rest, kWidth), take_layer(rest, kWidth)};
  std::ranges::copy(take(rest, kWidth), head_.begin());
  head_bias_ = take(rest, 1).front();
  log_launch_factor_ = take(rest, 1).front();
  centre_.assign(rest.begin(), rest.end());
}

double Network::log_factor(std::span<const double> statement, std::span<double> gradient) const {
  std::vector<float> input(statement.size());
  for (size_t f = 0; f < input.size(); ++f) {
    input[f] = (static_cast<float>(statement[f]) - centre_[f]) * kInputScale;
  }
  const Vector first = multiply(layers_[0].bias, input.data(), layers_[0].by_input);
  const Vector second = multiply(layers_[1].bias, hard_swish(first).data(), layers_[1].by_input);
  const Vector embedded = hard_swish(second);
  const Vector third = multiply(layers_[2].bias, embedded.data(), layers_[2].by_input);
  Vector last = hard_swish(third);
  for (size_t i = 0; i < kWidth; ++i) last[i] += embedded[i];
  const float output = std::transform_reduce(last.begin(), last.end(), head_.begin(), head_bias_);
  if (gradient.empty()) return output;

  Vector pull = multiply(head_, through_hard_swish(head_, third).data(), layers_[2].by_output.front());
  pull = multiply({}, through_hard_swish(pull, second).data(), layers_[1].by_output.front());
  pull = through_hard_swish(pull, first);
  for (size_t start = 0; start < gradient.size(); start += kWidth) {
    const Vector part = multiply({}, pull.data(), layers_[0].by_output[start / kWidth]);
    for (size_t i = 0; i < std::min(kWidth, gradient.size() - start); ++i)
      gradient[start + i] = part[i] * kInputScale;
  }
  return output;
}

double Network::evaluate(std::span<const double> features, std::span<double> gradient,
                         double negligible_share) const {
  const size_t width = centre_.size();
  const size_t share_at = share_feature();
  const double launch_factor = std::exp(log_launch_factor_);
  double total = launch_factor;
  for (size_t start = 0; start < features.size(); start += width) {
    const std::span<double> own = gradient.empty() ? gradient : gradient.subspan(start, width);
    const double share = std::expm1(features[start + share_at]);
    if (share < negligible_share) {
      std::ranges::fill(own, 0);
      continue;
    }
    const double factor = std::exp(log_factor(features.subspan(start, width), own));
    total += share * (factor - launch_factor);
    for (double& derivative : own) derivative *= share * factor;
    if (!own.empty()) own[share_at] += (1 + share) * (factor - launch_factor);
  }
  for (double& derivative : gradient) derivative /= total;
  return std::log(total);
}

}  // namespace runnel
