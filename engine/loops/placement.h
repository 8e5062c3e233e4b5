#pragma once

#include "engine/loops/nest.h"
#include "engine/schedule/plan.h"

namespace runnel {

/// The part of an axis that a stage covers each time it runs.
struct AxisWindow {
  Formula origin;
  Formula span;
  bool may_overrun = false;  ///< Whether `origin + span` can pass the end of the axis.
  Formula shift = 0;         ///< The constant in `origin`.
};

/// A stage whose loops have their extents.
struct PlacedStage {
  const StagePlan* plan = nullptr;
  std::map<std::string, AxisWindow> windows{};
  std::vector<Loop> loops{};  ///< Without bodies. Counters stop at the end of their window.
  /// For a stage computed at a loop: the dimensions of its target that are computed in full.
  std::vector<bool> whole{};

  /// The name that `Counter::axis` has for one of the stage's axes.
  std::string qualified(const std::string& name) const {
    return plan->site ? plan->name() + "." + name : name;
  }
};

/// Bound inference: works out, from the output backward, which box of each stage its consumers need.
class Placement {
 public:
  /// `plan` must outlive the object.
  explicit Placement(const Plan& plan);

  const std::vector<PlacedStage>& stages() const { return stages_; }
  /// A buffer for each tensor. That of a stage computed at a loop holds one box.
  const std::vector<Buffer>& buffers() const { return buffers_; }

  /// The stage in whose loops `stage` runs: itself, unless it is computed at a loop.
  const StagePlan& host_of(const StagePlan& stage) const;

  /// The loops of its host that a stage runs inside; none if it has no host.
  std::vector<Loop> loops_outside(const StagePlan& stage) const;

  /// Restates a stage's access or value, written in axes and tensors, in loop variables and buffers.
  Access resolve(const PlacedStage& stage, const Access& access) const;
  Value resolve(const PlacedStage& stage, const Value& value) const;

 private:
  void infer_box(PlacedStage& producer) const;
  const PlacedStage* producer_of(const std::string& tensor) const;

  std::vector<PlacedStage> stages_;
  std::vector<Buffer> buffers_;
};

/// Sets `trips` and `mean_trips` of the counters that `clipped` accepts so that they stop at the end
/// of their axis, and those of the others to a whole tile.
void set_trips(std::vector<Loop>& loops, const std::function<bool(const Counter&)>& clipped);

}  // namespace runnel
