#pragma once

#include "engine/search/descent.h"
#include "engine/search/history.h"

namespace runnel {

/// `space` and `model` must outlive the policy.
struct PolicyInputs {
  const SearchSpace& space;
  CostModel& model;
  uint64_t seed = 0;
  DescentSettings descent{};
};

/// Chooses which schedules of one task to time next. This base draws them at random, and ignores the cost
/// model and the timings.
class Policy {
 public:
  explicit Policy(const PolicyInputs& inputs)
      : space_(inputs.space), model_(inputs.model), random_(inputs.seed), descent_(inputs.descent) {
    descent_.sizes = space_.sizes();
  }
  virtual ~Policy() = default;

  /// Up to `count` distinct legal schedules that were never observed.
  virtual std::vector<Schedule> propose(size_t count);
  /// After `propose` gave none: whether another call may still find some.
  virtual bool is_still_looking() const { return false; }
  /// The trials of one round.
  virtual size_t batch_size() const { return 16; }
  /// Set if its first few proposals bring most of a task's gain. Each task of a model then gets that many
  /// before any gets more, and later starts from the best schedules of similar tasks.
  virtual std::optional<size_t> first_round_size() const { return {}; }
  /// The descents behind the last proposal, by sketch.
  const std::map<size_t, std::vector<DescentPath>>& last_paths() const { return paths_; }

  void observe(const Schedule& schedule, std::optional<double> latency_ms) {
    history_->record(schedule, latency_ms);
  }
  /// Names the task's best. One lucky timing makes a schedule the fastest, but it takes a race to lead.
  void follow(const Schedule& leader) { history_->set_leader(leader); }
  const History& history() const { return *history_; }
  /// From now on, what either of the two observes, both know.
  void share_history_of(const Policy& other) { history_ = other.history_; }

  /// Once `is_late` says so, a proposal makes do with what it has found. Several threads may ask it at once.
  void set_deadline(std::function<bool()> is_late) { descent_.is_late = std::move(is_late); }

 protected:
  bool is_late() const { return descent_.is_late && descent_.is_late(); }
  /// Adds random legal schedules that are new to the history and to `picks`, until `picks` has `count` or
  /// many draws in a row find nothing new.
  void add_random_schedules(size_t count, std::vector<Schedule>& picks);

  const SearchSpace& space_;
  CostModel& model_;
  std::mt19937_64 random_;
  DescentSettings descent_;
  std::map<size_t, std::vector<DescentPath>> paths_;

 private:
  std::shared_ptr<History> history_ = std::make_shared<History>();
};

constexpr const char* kGradientSearch = "gradient";
constexpr const char* kDropletSearch = "droplet";

/// The last three are in evolutionary_policy.cpp, and the others in the files of their names.
using MakePolicy = std::unique_ptr<Policy>(const PolicyInputs&);
MakePolicy gradient_policy, droplet_policy, bayesian_policy, grid_policy, evolutionary_policy, ranked_policy,
    ansor_policy;
/// Searches from a schedule that the user chose: it descends from there and from the fastest schedules of the
/// same sketch, and never moves a knob that `inputs.descent` locks.
std::unique_ptr<Policy> nearby_policy(const PolicyInputs& inputs, Schedule start);

/// The names that `make_policy` takes; the first is the default.
std::vector<std::string> policy_names();
/// Throws `InputError` for an unknown name, and `SystemError` if the policy needs a library that is missing.
std::unique_ptr<Policy> make_policy(const std::string& name, const PolicyInputs& inputs);

}  // namespace runnel
