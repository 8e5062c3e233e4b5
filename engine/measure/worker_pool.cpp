#include "engine/measure/worker_pool.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace runnel {
namespace {

constexpr int kMaxRefusals = 3;
constexpr auto kMaxNap = std::chrono::milliseconds(25);

double back_off_s(int faults) {
  constexpr double kFirstS = 0.1;
  constexpr double kMaxSeconds = 30;
  return faults == 0 ? 0 : std::min(std::ldexp(kFirstS, faults - 1), kMaxSeconds);
}

}  // namespace

WorkerPool::WorkerPool(Target target, ShouldStop should_stop, const WorkerLinks& links, OnNotice on_notice)
    : target_(std::move(target)), should_stop_(std::move(should_stop)), on_notice_(std::move(on_notice)) {
  for (const std::shared_ptr<WorkerLink>& link : links) seats_.emplace_back().link = link;
  if (seats_.empty()) seats_.emplace_back().link = std::make_shared<WorkerLink>();
}

WorkerPool::~WorkerPool() { abandon(true); }

void WorkerPool::abandon(bool launches_too) {
  const auto goes = [&](const Seat& seat) { return seat.is_busy() && (seat.job || launches_too); };
  for (Seat& seat : seats_) seat.abandoned = goes(seat);
  for (Seat& seat : seats_) {
    if (!goes(seat)) continue;
    seat.thread.join();
    seat.job.reset();
  }
}

void WorkerPool::run(const Jobs& jobs) {
  queue_.resize(jobs.count);
  std::iota(queue_.begin(), queue_.end(), 0);
  history_.assign(jobs.count, {});
  outage_.reset();
  try {
    deal(jobs);
  } catch (...) {
    abandon(false);
    throw;
  }
}

void WorkerPool::deal(const Jobs& jobs) {
  const auto has_news = [](const Seat& seat) { return seat.is_busy() && seat.finished; };
  const auto has_job = [](const Seat& seat) { return seat.job.has_value(); };
  while (true) {
    for (Seat& seat : seats_) {
      if (has_news(seat)) collect(seat, jobs);
    }
    if (!queue_.empty() && !std::ranges::all_of(seats_, has_job) && !jobs.may_start()) queue_.clear();
    if (queue_.empty() && std::ranges::none_of(seats_, has_job)) return;
    if (should_stop_()) throw Interrupted();
    for (Seat& seat : seats_) {
      if (!seat.is_busy() && seat.since_fault.seconds() >= back_off_s(seat.faults)) put_to_work(seat, jobs);
    }
    if (std::ranges::none_of(seats_, has_job)) check_outage();
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, kMaxNap, [&] { return std::ranges::any_of(seats_, has_news); });
  }
}

void WorkerPool::begin(Seat& seat, std::function<void(const ShouldStop&)> action) {
  seat.abandoned = false;
  seat.prepared = false;
  seat.finished = false;
  seat.failure = nullptr;
  seat.thread = std::thread([this, &seat, action = std::move(action)] {
    try {
      action([&seat] { return seat.abandoned.load(); });
    } catch (...) {
      seat.failure = std::current_exception();
    }
    const std::scoped_lock lock(mutex_);
    seat.finished = true;
    changed_.notify_all();
  });
}

void WorkerPool::put_to_work(Seat& seat, const Jobs& jobs) {
  WorkerLink& link = *seat.link;
  if (!link.is_up()) {
    return begin(seat, [this, &link](const ShouldStop& abandoned) {
      if (const std::optional<Machine> machine = link.start(abandoned)) link.insist_on(target_, *machine);
    });
  }
  // A failing worker must not bring the blame on a job that a sound one could do.
  const bool has_sound_peer =
      std::ranges::any_of(seats_, [&](const Seat& other) { return &other != &seat && other.faults == 0; });
  const auto next = std::ranges::find_if(
      queue_, [&](size_t job) { return history_[job].lost_on != &seat || !has_sound_peer; });
  if (next == queue_.end()) return;
  seat.job = *next;
  queue_.erase(next);
  begin(seat, [&seat, &jobs, &link, job = *seat.job](const ShouldStop& abandoned) {
    jobs.prepare(link, abandoned);
    seat.prepared = true;
    jobs.work(job, link, abandoned);
  });
}

void WorkerPool::collect(Seat& seat, const Jobs& jobs) {
  seat.thread.join();
  const std::optional<size_t> job = std::exchange(seat.job, std::nullopt);
  const auto finish = [&](bool done) {
    seat.faults = seat.refusals = 0;
    if (done) seat.last_fault.clear();
    outage_.reset();
    jobs.finish(job.value(), done, history_[job.value()].loss);
  };
  try {
    if (seat.failure) std::rethrow_exception(seat.failure);
  } catch (const WorkerLost& loss) {
    note_fault(seat, loss.what(), false);
    if (job && seat.prepared && std::exchange(history_[*job], {loss, &seat}).loss) return finish(false);
  } catch (const InputError& unlike) {
    note_fault(seat, unlike.what(), false);
  } catch (const SystemError& refusal) {
    note_fault(seat, refusal.what(), true);
  }
  if (job && seat.failure) queue_.push_front(*job);
  if (job && !seat.failure) finish(true);
}

void WorkerPool::note_fault(Seat& seat, const std::string& message, bool refused) {
  ++seat.faults;
  seat.refusals = refused ? seat.refusals + 1 : 0;
  seat.since_fault = {};
  if (std::exchange(seat.last_fault, message) != message && on_notice_) on_notice_(message);
}

void WorkerPool::check_outage() {
  if (!outage_) outage_.emplace();
  const bool is_hopeless = std::ranges::all_of(seats_, [&](const Seat& seat) {
    return seat.refusals >= kMaxRefusals ||
           (seat.faults > 0 && outage_->seconds() > seat.link->launch_timeout_s());
  });
  if (!is_hopeless) return;
  std::string message = "no worker is left to time on; every trial so far is saved";
  for (const Seat& seat : seats_) message += "\n" + seat.last_fault;
  throw SystemError(message);
}

}  // namespace runnel
