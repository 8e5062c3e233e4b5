#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <list>
#include <mutex>
#include <thread>

#include "engine/measure/worker_link.h"
#include "engine/support/stopwatch.h"

namespace runnel {

/// Shares jobs among workers of one kind. A worker that is lost is restarted with back-off, while the others
/// go on. Its job is tried once more, and takes the blame if that fails too.
class WorkerPool {
 public:
  struct Jobs {
    size_t count;
    // These two run on other threads. What goes wrong in `prepare` is no job's fault.
    std::function<void(WorkerLink&, const ShouldStop&)> prepare;
    std::function<void(size_t job, WorkerLink&, const ShouldStop&)> work;
    /// `loss` is the last worker that was lost over the job. Unless `done`, the job is to blame for it.
    std::function<void(size_t job, bool done, const std::optional<WorkerLost>& loss)> finish;
    /// Once it says no, the jobs that have not begun are dropped.
    std::function<bool()> may_start;
  };
  using OnNotice = std::function<void(const std::string&)>;

  /// Without `links`, this machine's worker is used.
  WorkerPool(Target target, ShouldStop should_stop, const WorkerLinks& links, OnNotice on_notice);
  ~WorkerPool();

  size_t size() const { return seats_.size(); }
  /// Throws `Interrupted`, or `SystemError` once no worker has been of use for the launch timeout.
  void run(const Jobs& jobs);

 private:
  struct Seat {
    std::shared_ptr<WorkerLink> link;
    std::optional<size_t> job{};  ///< None while it is launched.
    int faults = 0;               ///< In a row.
    int refusals = 0;             ///< Faults in a row that the worker itself reported.
    std::string last_fault{};
    Stopwatch since_fault{};
    std::thread thread{};
    // Its thread shares these.
    std::atomic<bool> abandoned = false;
    std::atomic<bool> prepared = false;
    std::atomic<bool> finished = false;
    std::exception_ptr failure{};

    bool is_busy() const { return thread.joinable(); }
  };

  struct Waiting {
    std::optional<WorkerLost> loss{};
    const Seat* lost_on = nullptr;
  };

  void deal(const Jobs& jobs);
  void begin(Seat& seat, std::function<void(const ShouldStop&)> action);
  void put_to_work(Seat& seat, const Jobs& jobs);
  void collect(Seat& seat, const Jobs& jobs);
  void note_fault(Seat& seat, const std::string& message, bool refused);
  void check_outage();
  void abandon(bool launches_too);

  Target target_;
  ShouldStop should_stop_;
  OnNotice on_notice_;
  std::list<Seat> seats_;
  std::deque<size_t> queue_;
  std::vector<Waiting> history_;  ///< Of each job of the present run.
  std::optional<Stopwatch> outage_;
  std::mutex mutex_;
  std::condition_variable changed_;
};

}  // namespace runnel
