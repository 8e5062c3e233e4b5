#pragma once

#include "engine/search/descent.h"
#include "engine/search/history.h"

namespace runnel {

/// Chooses which schedules of one task to time next.
class Policy {
 public:
  virtual ~Policy() = default;

  /// Up to `count` distinct legal schedules that were never observed.
  virtual std::vector<Schedule> propose(size_t count) = 0;
  /// After `propose` gave none: whether another call may still find some.
  virtual bool is_still_looking() const { return false; }
  /// The trials of one round.
  virtual size_t batch_size() const { return 16; }
  /// Set if its first few proposals bring most of a task's gain. Each task of a model then gets that many
  /// before any gets more.
  virtual std::optional<size_t> glance_size() const { return {}; }
  /// The descents behind the last proposal, by sketch.
  virtual std::map<size_t, std::vector<DescentPath>> last_paths() const { return {}; }

  void observe(const Schedule& schedule, std::optional<double> latency_ms) {
    history_->record(schedule, latency_ms);
  }
  /// Names the task's best. One lucky timing makes a schedule the fastest, but it takes a race to lead.
  void follow(const Schedule& leader) { history_->set_leader(leader); }
  const History& history() const { return *history_; }
  /// From now on, what either of the two observes, both know.
  void share_history_of(const Policy& other) { history_ = other.history_; }

  /// Once `is_late` says so, a proposal makes do with what it has found. Several threads may ask it at once.
  void set_deadline(std::function<bool()> is_late) { is_late_ = std::move(is_late); }

 protected:
  bool is_late() const { return is_late_ && is_late_(); }

 private:
  std::function<bool()> is_late_;
  std::shared_ptr<History> history_ = std::make_shared<History>();
};

constexpr const char* kGradientSearch = "gradient";
constexpr const char* kDropletSearch = "droplet";

/// The names that `make_policy` takes; the first is the default.
const std::vector<std::string>& policy_names();

/// `space` and `model` must outlive the policy. Throws `InputError` for an unknown name.
std::unique_ptr<Policy> make_policy(const std::string& name, const SearchSpace& space, CostModel& model,
                                    uint64_t seed, const DescentSettings& descent = {});

}  // namespace runnel
