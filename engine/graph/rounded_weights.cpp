#include "engine/graph/rounded_weights.h"

#include <array>
#include <cfloat>
#include <cmath>
#include <cstring>
#include <mutex>
#include <numeric>

#include "engine/formula/rewrite.h"
#include "engine/support/parallel.h"

namespace runnel {
namespace {

using Terms = std::span<float>;

/// The matrix has 1 everywhere but for -1 on its diagonal. It doubles a length, and is its own transpose.
void rotate(Terms terms, int rotations) {
  for (size_t stride = 1; rotations-- > 0; stride *= 4) {
    for (size_t start = 0; start < terms.size(); start += 4 * stride) {
      for (size_t at = start; at < start + stride; ++at) {
        const float sum = terms[at] + terms[at + stride] + terms[at + 2 * stride] + terms[at + 3 * stride];
        for (size_t member = 0; member < 4; ++member) {
          float& term = terms[at + member * stride];
          term = sum - 2 * term;
        }
      }
    }
  }
}

float peak_of(Terms terms) {
  float peak = 0;
  const size_t count = terms.size();
#pragma omp simd reduction(max : peak)
  for (size_t at = 0; at < count; ++at) peak = std::max(peak, std::abs(terms[at]));
  return peak;
}

/// To the nearest whole number, in a form that any x86 does in vectors. A NaN becomes 0.
void round_into(Terms codes, Terms terms, float step) {
  constexpr float kWholeOnly = 0x1.8p23F;
  const float scale = 1 / std::max(step, FLT_MIN);
#pragma omp simd
  for (size_t at = 0; at < terms.size(); ++at) {
    const float code = (terms[at] * scale + kWholeOnly) - kWholeOnly;
    codes[at] = code == code ? code : 0;
  }
}

/// The most that any input can make of half a block's sum or of one pair, as a share of what 16 bits hold.
/// The input is its `peak` plus numbers of at most that size, so Cauchy and Schwarz bound the sum.
float share_of_short_sum(Terms codes, int peak) {
  const float norm = kShortInputNorm + 0.51F * std::sqrt(static_cast<float>(codes.size()) / 2);
  std::array<float, 2> squares{}, sums{};
  float pair = 0;
  for (size_t at = 0; at < codes.size(); at += 2) {
    const float a = codes[at], b = codes[at + 1];
    squares[at / 2 % 2] += a * a + b * b;
    sums[at / 2 % 2] += a + b;
    pair = std::max(pair, std::abs(a) + std::abs(b) + std::abs(a + b));
  }
  const auto offset = static_cast<float>(peak);
  const auto half = [&](size_t h) { return norm * std::sqrt(squares[h]) + offset * std::abs(sums[h]); };
  return std::max({half(0), half(1), offset * pair}) / INT16_MAX;
}

/// Rounds terms that share a step, and returns that.
float round_with_one_step(Terms codes, Terms terms, const BlockForm& form) {
  const float peak = peak_of(terms);
  float step = peak / INT8_MAX;
  // The largest weight takes the code that has no counterpart of the other sign.
  if (form.weight_bits == 4) {
    const float sign = std::ranges::count(terms, peak) > 0 ? -1 : 1;
    round_into(codes, terms, peak / kNibbleZero);
    for (float& code : codes) code = std::min(code * sign, kNibbleZero - 1.0F);
    return sign * peak / kNibbleZero;
  }
  round_into(codes, terms, step);
  while (form.input == BlockForm::Input::ShortBlocks) {
    constexpr float kRoomForRounding = 1.005F;
    const float share = share_of_short_sum(codes, form.input_peak);
    if (share <= 1) break;
    step = std::max(step, FLT_MIN) * share * kRoomForRounding;
    round_into(codes, terms, step);
  }
  return step;
}

/// Makes the three constants together, and holds each only until it is read.
class WeightRounder {
 public:
  enum Part : uint8_t { kCodes, kSteps, kShifts };

  WeightRounder(Constant weights, WeightPlaces places, const BlockForm& form, int zero)
      : weights_(std::move(weights)),
        places_(std::move(places)),
        form_(form),
        zero_(static_cast<float>(zero)),
        tap_length_(in_whole_tiles(std::ssize(places_.channels), form.block)),
        length_(places_.taps.size() * tap_length_),
        group_(form.input == BlockForm::Input::Rows ? length_ : form.block) {}

  int64_t size_of(Part part) const {
    const size_t each = part == kCodes ? length_ * form_.weight_bits / 8 : length_ / group_;
    return static_cast<int64_t>(each * places_.filters.size());
  }

  void read(Part part, std::span<char> to) {
    const std::scoped_lock lock(mutex_);
    if (parts_[part].empty()) compute();
    std::exchange(parts_[part], {}).copy(to.data(), to.size());
  }

 private:
  void compute() {
    // So many neighbours share the cache lines of weights that are stored term by term.
    constexpr size_t kFiltersAtOnce = 16;
    std::vector<float> values(weights_.size());
    if (weights_.type() == DataType::Float32) {
      weights_.read({reinterpret_cast<char*>(values.data()), values.size() * sizeof(float)});
    } else {
      values = weights_.floats();
    }
    for (const Part part : {kCodes, kSteps, kShifts})
      parts_[part].resize(size_of(part) * (part == kCodes ? 1 : sizeof(float)));
    const size_t filters = places_.filters.size();
    for_each_on_all_cores((filters + kFiltersAtOnce - 1) / kFiltersAtOnce, [&](size_t batch) {
      const size_t first = batch * kFiltersAtOnce, count = std::min(kFiltersAtOnce, filters - first);
      std::vector<float> terms(count * length_), codes(group_);
      for (size_t tap = 0; tap < places_.taps.size(); ++tap) {
        for (size_t channel = 0; channel < places_.channels.size(); ++channel) {
          const int64_t offset = places_.taps[tap] + places_.channels[channel];
          for (size_t f = 0; f < count; ++f)
            terms[f * length_ + tap * tap_length_ + channel] = values[places_.filters[first + f] + offset];
        }
      }
      rotate(terms, form_.rotations);
      for (size_t at = 0; at < terms.size(); at += group_)
        round_group(first + at / length_, at % length_ / group_, Terms(terms).subspan(at, group_), codes);
    });
  }

  void round_group(size_t filter, size_t group, Terms terms, Terms codes) {
    const float gain = std::ldexp(1.0F, 2 * form_.rotations);
    float step = round_with_one_step(codes, terms, form_) / gain;
    // A NaN or an infinity among the weights must still reach the filter's results.
    if (!std::isfinite(std::reduce(terms.begin(), terms.end()))) step = NAN;
    const size_t bytes = group_ * form_.weight_bits / 8;
    char* stored = &parts_[kCodes][(filter * (length_ / group_) + group) * bytes];
    for (size_t at = 0; at < bytes; ++at) {
      const float code =
          bytes == group_ ? codes[at] : codes[at] + kNibbleZero + 16 * (codes[at + bytes] + kNibbleZero);
      stored[at] = static_cast<char>(static_cast<int>(code));
    }
    const float terms_in_shift = form_.input == BlockForm::Input::Rows ? 1 : static_cast<float>(group_);
    const float shift = zero_ * std::reduce(codes.begin(), codes.end()) * step / terms_in_shift;
    const size_t place = (group * places_.filters.size() + filter) * sizeof(float);
    std::memcpy(&parts_[kSteps][place], &step, sizeof step);
    std::memcpy(&parts_[kShifts][place], &shift, sizeof shift);
  }

  Constant weights_;
  WeightPlaces places_;
  BlockForm form_;
  float zero_;
  size_t tap_length_, length_;  ///< With the zeros that fill the last block of each tap.
  size_t group_;                ///< The terms that share a step.
  std::mutex mutex_;
  std::array<std::string, 3> parts_;
};

}  // namespace

std::vector<int64_t> offsets_along(const Access& element, const Shape& shape, std::span<const Axis> axes) {
  std::vector<int64_t> offsets{0};
  for (const Axis& axis : axes) {
    if (!element.mentions(axis.name)) continue;
    const int64_t stride = stride_along(element, shape, axis.name).value();
    for (const int64_t outer : std::exchange(offsets, {})) {
      for (int64_t at = 0; at < axis.largest(); ++at) offsets.push_back(outer + at * stride);
    }
  }
  return offsets;
}

int64_t first_offset(const Access& element, const Shape& shape, const Stage& stage) {
  Bindings origin;
  for (const Axis& axis : stage.all_axes()) origin[axis.name] = 0;
  int64_t first = 0;
  for (size_t d = 0; d < shape.size(); ++d)
    first = first * shape[d] + substitute(element.indices[d], origin).integer();
  return first;
}

RoundedWeights round_weights(const Constant& weights, WeightPlaces places, const BlockForm& form, int zero) {
  const auto rounder = std::make_shared<WeightRounder>(weights, std::move(places), form, zero);
  const auto constant = [&](WeightRounder::Part part, DataType type) {
    return Constant::stored(rounder->size_of(part), type,
                            [rounder, part](std::span<char> to) { rounder->read(part, to); });
  };
  const bool is_short = form.input == BlockForm::Input::ShortBlocks;
  const DataType bytes = is_short ? DataType::Normed8 : DataType::Int8;
  return {constant(WeightRounder::kCodes, form.weight_bits == 4 ? DataType::Uint8 : bytes),
          constant(WeightRounder::kSteps, DataType::Float32),
          constant(WeightRounder::kShifts, DataType::Float32)};
}

}  // namespace runnel
