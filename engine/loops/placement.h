#pragma once

#include "engine/loops/nest.h"
#include "engine/schedule/state.h"

namespace runnel {

/// The part of an axis that a stage covers each time it runs.
struct AxisWindow {
  Formula origin;
  Formula span;
  bool may_overrun = false;  ///< Whether `origin + span` can pass the end of the axis.
  Formula shift = 0;         ///< The constant in `origin`.
  /// The length of the axis, if the stage stops there. It does where that varies: no tile suits every length,
  /// so a whole box might be mostly waste.
  std::optional<Formula> end{};
  Formula slide =
      0;  ///< How far `origin` lies before where its readers would have it, to stay inside the axis.
  std::optional<Formula> needed{};       ///< No position from this one on changes a result.
  std::optional<Formula> mean_needed{};  ///< That, averaged over a run.
  std::optional<Formula> spare_from{};   ///< The end of the tensor, if the stage's box may have room past it.
};

/// A stage whose loops have their extents.
struct PlacedStage {
  const ScheduledStage* scheduled = nullptr;
  std::map<std::string, AxisWindow> windows{};
  std::vector<Loop> loops{};  ///< Without bodies. Counters stop at the end of their window.
  /// For a stage computed at a loop: the dimensions of its target that are computed in full.
  std::vector<bool> whole{};
  /// Positions in `loops`: the outermost one that reduces within a thread, and the outermost one that the
  /// accumulators live through. If the second lies further in, the reduction is cut into panels.
  size_t first_reduction = 0;
  size_t accumulate_from = 0;

  /// Names one of the stage's stores, as in "y.update".
  std::string label(const std::string& role) const { return scheduled->name() + "." + role; }
  bool is_computed_at(const PlacedStage& host, size_t position) const {
    const std::optional<ComputeAt>& site = scheduled->site;
    return site && site->consumer == host.scheduled->name() &&
           host.scheduled->position_of(site->loop) == position;
  }

  /// The name that `Counter::axis` has for one of the stage's axes.
  std::string qualified(const std::string& name) const {
    return scheduled->site ? scheduled->name() + "." + name : name;
  }
};

/// Bound inference: works out, from the output backward, which box of each stage its consumers need.
///
/// Say that `pad` is computed at the loop w0 of a convolution which reads pad[8 w0 + w1 + s], with w1 < 8 and
/// s < 3. One iteration of w0 needs the window of origin 8 w0 and span 7 + 2 + 1. So the buffer of `pad` has
/// 10 elements, and the convolution reads it at w1 + s.
class Placement {
 public:
  /// `state` must outlive the object.
  explicit Placement(const ScheduleState& state);

  const std::vector<PlacedStage>& stages() const { return stages_; }
  /// The stage that writes `tensor`, if any does.
  const PlacedStage* producer_of(const std::string& tensor) const;
  /// A buffer for each tensor. That of a stage computed at a loop holds one box.
  const std::vector<Buffer>& buffers() const { return buffers_; }

  /// Whether a stage depends on constants alone, and so is computed once.
  bool runs_once(const PlacedStage& stage) const { return derived_.contains(stage.scheduled->name()); }

  /// The stage in whose loops `stage` runs: itself, unless it is computed at a loop.
  const ScheduledStage& host_of(const ScheduledStage& stage) const;

  /// The loops of its host that a stage runs inside; none if it has no host.
  std::vector<Loop> loops_outside(const ScheduledStage& stage) const;

  /// The threads of the GPU block in which a stage runs.
  Formula threads_around(const ScheduledStage& stage) const;

  /// Restates a stage's access or value, written in axes and tensors, in loop variables and buffers.
  Access resolve(const PlacedStage& stage, const Access& access) const;
  Value resolve(const PlacedStage& stage, const Value& value) const;

 private:
  void infer_box(PlacedStage& producer) const;
  void stop_early(PlacedStage& stage) const;

  std::vector<PlacedStage> stages_;
  std::vector<Buffer> buffers_;
  std::set<std::string> derived_;
};

/// Sets `trips` and `mean_trips` of the counters that `clipped` accepts so that they stop at the end
/// of their axis, and those of the others to a whole tile.
void set_trips(std::vector<Loop>& loops, const std::function<bool(const Counter&)>& clipped);

}  // namespace runnel
