#pragma once

#include "sessions/analysis/subject.h"

/// What happens to a schedule's time when its knobs move.
namespace runnel {

/// The subject's knobs with one of them at `value`. Others that then no longer fit are rounded anew, unless
/// they are locked. Nothing if that gives no loop nest.
std::optional<KnobValues> with_knob(const Subject& subject, size_t knob, int64_t value,
                                    const std::set<std::string>& locked = {});

/// The predicted time along one knob.
struct KnobCurve {
  struct Stop {
    int64_t value;
    KnobValues knobs;
    double predicted_ms;
    bool is_legal;
  };

  std::vector<Stop> stops;  ///< Ascending: the even splits of its axis, and the subject's own value.
  /// The smoothed derivative of ln(time) by ln(knob), which a descent follows downhill.
  double slope = 0;
};
/// One for each knob.
std::vector<KnobCurve> knob_curves(const Subject& subject, const std::set<std::string>& locked = {});
/// The legal stops.
std::vector<NamedSchedule> sweep_of(const Subject& subject, const KnobCurve& curve);

/// A measured trial on a knob's curve.
struct KnobMark {
  int64_t value;
  double ms;
  bool is_on_curve;  ///< Its other knobs are those of the stop.
};
/// For each value of the knob, the last trial of its stop, and the fastest of all of the sketch.
std::vector<std::vector<KnobMark>> knob_marks(const SessionState& state, size_t task, const Subject& subject,
                                              std::span<const KnobCurve> curves);

/// A gradient descent from one schedule.
struct Walk {
  struct Step {
    std::vector<double> knobs;
    KnobValues rounded;  ///< In range, but perhaps not legal.
  };

  std::vector<Step> steps;
  /// The legal schedule with the lowest prediction among the rounded steps and downhill from there. It is the
  /// start if there is no better one.
  KnobValues end;
};
Walk descend_from(const Subject& subject, const std::set<std::string>& locked);

}  // namespace runnel
