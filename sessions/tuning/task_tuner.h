#pragma once

#include <unordered_set>

#include "engine/search/policy.h"
#include "sessions/log/bound.h"
#include "sessions/tuning/range_splitter.h"
#include "sessions/tuning/referee.h"

namespace runnel {

/// The rounds of one task: propose, build, check and time, log, race the finalists, learn.
class TaskTuner {
 public:
  /// Takes in what the log already says of the task, and starting points from other sessions.
  TaskTuner(TuningContext& context, size_t task);

  /// Compiles the default schedule ahead of its timing. The tuners of different tasks may do so at once.
  void build_default();
  /// Times the default schedule, unless an earlier run did. If it fails, the other sketches open the search.
  /// Then it times the winners of other rules or kernels, as they are carried to today's.
  void measure_default();
  void run_round();
  /// Runs it whatever is left of the budgets. Throws `InputError` if it names an illegal schedule.
  void run_request(const ManualRequest& request);
  void run_final();
  std::optional<int> runner_up() const { return referee_.runner_up(); }

  double roofline_ms() const;
  /// Whether its space or its own budget is used up, or it has stopped gaining, or is near its roofline, or
  /// the user has pinned it or left it out.
  bool retired() const;

 private:
  struct Batch {
    std::vector<Schedule> schedules;
    std::string origin;
    std::map<size_t, std::vector<DescentPath>> paths{};  ///< For the log, by sketch.
  };

  const Task& task() const { return context_.state().tasks()[index_]; }
  const TaskProgress& progress() const { return context_.state().progress(index_); }
  size_t trials_done() const { return progress().trials.size() - earlier_trials_; }
  /// Of this share of the budgets for the run and for the task.
  size_t trials_left(double share) const;
  bool is_closing() const;
  bool is_near_roofline() const;
  bool may_go_on() { return on_request_ ? !context_.stopped() : context_.may_go_on() && !retired(); }

  std::vector<Finalist> time_default();
  void take_over(std::vector<Finalist> of_default);
  void record_paths(const Batch& batch);
  void get_ready();
  void measure_by_hand(const std::vector<Schedule>& schedules, bool retimes);
  /// Records a profile, or a notice of why there is none. A schedule without a timing gets one first.
  void profile(const Schedule& schedule);
  /// Lets the user's prompt requests in.
  void give_way();
  void open_round();
  void close_round(std::vector<Finalist> measured, bool strict);
  Batch propose();
  /// Schedules for one size of the range, which pack the constants as the best does.
  Batch specialise();
  Batch explore();
  /// How many schedules can be compiled, or timed, side by side.
  size_t parallel_trials() const;
  size_t built_together() const;
  /// Passes the trials that are new in the log to the policies and the model.
  void learn();
  /// Nothing if it takes a run to say.
  std::optional<Measurement> judge_unrun(const Build& build, bool is_default) const;
  std::optional<TimingSettings> next_timing(bool is_default, size_t size);
  /// Throws `Interrupted` if the run is stopped meanwhile. With `gives_way`, a request may break in.
  std::vector<Build> build(const std::vector<LoopNest>& nests, bool gives_way);
  std::vector<Finalist> try_schedules(std::vector<Schedule> schedules, const std::string& origin,
                                      Round& round);
  std::vector<Finalist> measure(const std::vector<Schedule>& schedules, const std::vector<Build>& builds,
                                const std::string& origin);

  TuningContext& context_;
  size_t index_;
  SearchSpace space_;
  std::vector<Work> works_;  ///< Of its sketches.
  TaskBench bench_;
  Referee referee_;
  RangeSplitter splitter_;
  std::unique_ptr<Policy> explorer_;
  std::unique_ptr<Policy> refiner_;     ///< Null without refinement.
  std::vector<Schedule> starts_;        ///< They open the first round.
  std::vector<Schedule> carried_;       ///< They follow the default.
  std::unordered_set<uint64_t> built_;  ///< Hashes of concrete nests.
  std::vector<Build> default_build_;    ///< Holds one between its compilation and its timing.
  size_t earlier_trials_;
  size_t learned_trials_ = 0;
  size_t explorations_ = 0;
  size_t rounds_ = 0;
  int open_rounds_ = 0;  ///< A request's may lie inside one of the search.
  double spent_s_ = 0;
  std::optional<double> round_start_s_;
  bool has_default_ = false;
  bool refining_ = false;
  bool exhausted_ = false;
  bool at_roofline_ = false;
  bool on_request_ = false;
};

}  // namespace runnel
