#pragma once

#include <mutex>

#include "engine/backend/backend.h"
#include "engine/cost/cost_model.h"
#include "engine/formula/tape.h"

namespace runnel {

/// One sketch with all that follows from it as formulas. Immutable, and safe to share between threads.
class SketchSpace {
 public:
  SketchSpace(const Computation& computation, Sketch sketch, const Target& target, bool cold_constants);

  const Sketch& sketch() const { return sketch_; }
  /// Its `sketch_key`.
  const std::string& key() const { return key_; }
  const LoopNest& nest() const { return nest_; }
  /// Whether the profile takes the constants to come from main memory in every run.
  bool cold_constants() const { return cold_constants_; }
  const NestProfile& profile() const { return profile_; }
  const std::vector<Constraint>& constraints() const { return constraints_; }
  const Formula& prior_ms() const { return prior_ms_; }
  /// At the largest sizes.
  double prior_ms(const KnobValues& values) const;

  LoopNest concrete_nest(const KnobValues& values) const;

  /// For each point, the sum over broken constraints of ln(used / allowed): 0 if it is legal.
  std::vector<double> excess(const std::vector<KnobValues>& points) const;
  bool is_legal(const KnobValues& values) const;
  /// Shrinks knobs, the most helpful first, until the point is legal or nothing helps. The prior picks the
  /// last step.
  KnobValues repair(KnobValues values) const;

  /// The cost model's rows for `points` at these named sizes, from the exact formulas.
  Matrix model_inputs(const std::vector<KnobValues>& points, const SizeValues& sizes = {}) const;
  /// The predicted ln(ms) of each point: the mean over `sizes`.
  std::vector<double> predict(const CostModel& model, const std::vector<KnobValues>& points,
                              const std::vector<SizeValues>& sizes) const;
  /// The inputs of a tape: `points`, with a column for each named size.
  Matrix with_sizes(const Matrix& points, const SizeValues& sizes) const;
  /// The knobs that decide how its constants are packed.
  std::set<std::string> layout_knobs() const;

  // Both take the knobs and then the named sizes.
  /// Gives the cost model's row.
  const Tape& model_tape() const;
  /// Gives ln(used / allowed) for each constraint, and then for each knob's range.
  const Tape& limits_tape() const { return limits_tape_; }

 private:
  std::vector<Formula> model_row() const;
  std::vector<std::string> with_size_keys(std::vector<std::string> inputs) const;

  Sketch sketch_;
  std::string key_;
  Pretraining pretraining_;
  bool cold_constants_;
  LoopNest nest_;
  NestProfile profile_;
  std::vector<Constraint> constraints_;
  Formula prior_ms_;
  Tape excess_tape_;
  Tape limits_tape_;
  // The large tape is built on first use: running a model does not need it.
  mutable std::once_flag model_tape_built_;
  mutable std::unique_ptr<Tape> model_tape_;
};

/// A point of a task's space: plain data that replays to the same loop nest.
struct Schedule {
  size_t sketch = 0;
  KnobValues knobs;

  auto operator<=>(const Schedule&) const = default;
};

/// Every schedule of one task on one device.
class SearchSpace {
 public:
  SearchSpace(const Computation& computation, const Target& target, bool cold_constants)
      : SearchSpace(computation, generate_sketches(computation, target), target, cold_constants) {}
  SearchSpace(const Computation& computation, std::vector<Sketch> sketches, const Target& target,
              bool cold_constants);

  const Computation& computation() const { return computation_; }
  /// The search minimises the geometric mean of the cost at these. At first they are the largest.
  const std::vector<SizeValues>& sizes() const { return sizes_; }
  /// The same schedules, judged at other sizes.
  SearchSpace judged_at(std::vector<SizeValues> sizes) const;
  /// The same with one more sketch, at the end.
  SearchSpace with(Sketch sketch, const Target& target, bool cold_constants) const;

  size_t sketch_count() const { return sketches_.size(); }
  const SketchSpace& operator[](size_t sketch) const { return *sketches_[sketch]; }

  /// What runs when nothing was tuned: the first sketch's preferred sizes, made legal.
  Schedule default_schedule() const;
  /// The same for each of the other sketches. They are tried if the default fails its check.
  std::vector<Schedule> stand_ins() const;
  /// A legal schedule of a sketch, if drawing and repairing finds one.
  std::optional<Schedule> random_schedule(size_t sketch, std::mt19937_64& random) const;
  LoopNest concrete_nest(const Schedule& schedule) const {
    return (*this)[schedule.sketch].concrete_nest(schedule.knobs);
  }

  std::optional<size_t> sketch_named(const std::string& name) const;
  /// Both give nothing if this space has no such schedule. A stored one goes through resolution.h instead.
  std::optional<Schedule> find(size_t sketch, const std::map<std::string, int64_t>& knobs) const;
  std::optional<Schedule> find(const std::string& sketch, const std::map<std::string, int64_t>& knobs) const;
  /// The sketch's nearest legal schedule to `knobs`. Those that are missing take their preferred values.
  std::optional<Schedule> fitted(size_t sketch, const std::map<std::string, int64_t>& knobs) const;
  /// The same for the sketch that fits a schedule of another task, device or release best, by the share of
  /// knobs that they have in common. That must be `least_share` at least. The name is only a hint.
  std::optional<Schedule> adapt(const std::string& sketch, const std::map<std::string, int64_t>& knobs,
                                double least_share = 0) const;
  std::map<std::string, int64_t> named_knobs(const Schedule& schedule) const;

 private:
  Schedule preferred_schedule(size_t sketch) const;

  Computation computation_;
  std::vector<std::shared_ptr<const SketchSpace>> sketches_;
  std::vector<SizeValues> sizes_;
};

/// One row for each point.
Matrix as_matrix(const std::vector<KnobValues>& points, size_t knobs);

}  // namespace runnel
