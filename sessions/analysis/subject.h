#pragma once

#include "engine/formula/rewrite.h"
#include "engine/search/space.h"
#include "sessions/log/session_model.h"
#include "sessions/tuning/control.h"

/// This folder works out what the GUI shows of a schedule. Everything in it may run on any thread.
namespace runnel {

/// A schedule under study, with its task's space. It is cheap to copy.
struct Subject {
  std::shared_ptr<const SearchSpace> space;
  Target target;
  Schedule schedule;
  std::shared_ptr<const SessionModel> predictor = std::make_shared<const SessionModel>();

  /// Formulas are evaluated at these named sizes. A prediction of the whole is the mean over the space's own.
  SizeValues sizes = space ? space->sizes()[space->sizes().size() / 2] : SizeValues{};
  std::string why_adapted{};  ///< If it stands for a stored trial; see `Resolution`.

  const CostModel& model() const { return predictor->model; }
  /// Every prediction that is shown of one schedule comes from here.
  double predicted_ms() const;
  const SketchSpace& sketch_space() const { return (*space)[schedule.sketch]; }
  const Sketch& sketch() const { return sketch_space().sketch(); }
  const std::vector<Knob>& knobs() const { return sketch().knobs; }
  std::optional<size_t> knob_named(const std::string& name) const;
  /// Whether `trial` timed these very loops.
  bool was_timed_in(const Trial& trial) const;
  NamedSchedule named() const { return {sketch().name, space->named_knobs(schedule)}; }
  LoopNest nest() const { return space->concrete_nest(schedule); }
  /// Puts in the knobs and the sizes.
  Rewriter evaluation() const;
  /// It takes the knobs, and then `further` inputs.
  Tape tape_of(std::span<const Formula> formulas, const std::vector<std::string>& further = {}) const;
  /// The predicted ln(ms) that a descent sees. A row of `points` has a real value for each knob.
  std::vector<double> smoothed_costs(const Matrix& points, double sharpness) const;
  /// The knobs as a tape takes them.
  Matrix point() const { return as_matrix({schedule.knobs}, schedule.knobs.size()); }
};

/// How a stored trial is shown. It needs neither the model nor the device. `space` is the task's, if it is at
/// hand.
Subject subject_of(const SessionState& state, const Trial& trial,
                   std::shared_ptr<const SessionModel> predictor,
                   std::shared_ptr<const SearchSpace> space = {});

/// The values that a knob takes in any schedule.
Interval range_of(const Knob& knob);
/// One of `steps` values that are spaced evenly by ratio, from one end of `range` to the other.
double at_step(const Interval& range, size_t step, size_t steps);

/// One line, such as "vector_n k_unroll=4 m_reg=6".
std::string schedule_text(const NamedSchedule& schedule);
/// Reads that form. Any white space or commas may part the words. The knobs need not be in range.
/// With a `base`, the sketch and any of its knobs may be left out. Throws `InputError` that names the word at
/// fault, or the knob that is missing.
Schedule parse_schedule(std::string_view text, const SearchSpace& space,
                        const std::optional<Schedule>& base = {});

}  // namespace runnel
