#pragma once

#include "sessions/analysis/subject.h"

/// Which of a sketch's knobs decide its time.
namespace runnel {

struct KnobSamples {
  std::vector<KnobValues> points;
  std::vector<double> costs;  ///< ln(ms)

  /// Whether there are so many that they say more than the cost model does.
  bool suffice() const;
};

/// The sketch's measured and undisturbed trials, without the machine's drift. Of very many, an even
/// selection.
KnobSamples measured_samples(const SessionState& state, size_t task, const Sketch& sketch);

/// For each knob, its share of the variance in cost that a forest of random regression trees explains. The
/// shares add up to 1, or are all 0 if no knob does better than chance.
std::vector<double> variance_shares(const KnobSamples& samples, size_t knobs);

struct Importance {
  struct Share {
    std::string knob;
    double share;
  };

  std::vector<Share> shares;   ///< One for each knob, the largest first.
  size_t measured_trials = 0;  ///< Without any, the shares come from the cost model.

  /// Such as "from 48 measured trials".
  std::string source_text() const;
};

/// From the measured samples if they suffice and tell the knobs apart, and otherwise from the model's
/// predictions for random legal schedules of the subject's sketch.
Importance importance_of(const Subject& subject, const KnobSamples& measured);

}  // namespace runnel
