#include "engine/measure/event_counters.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "engine/support/error.h"

namespace runnel {
namespace {

/// A reading has the number of members, the time for which they were wanted, the time for which the
/// processor had room for them, and then their counts.
constexpr size_t kTimeWanted = 1, kTimeCounted = 2, kFirstCount = 3;
constexpr size_t kMaxEvents = 8;
using Reading = std::array<uint64_t, kFirstCount + kMaxEvents>;

/// A user may count the code of their own threads, though not the system's work for them.
Descriptor open_counter(const CountedEvent& event, pid_t thread, int leader) {
  perf_event_attr wanted{};
  wanted.size = sizeof wanted;
  wanted.type = event.type;
  wanted.config = event.config;
  wanted.disabled = leader < 0 ? 1 : 0;
  wanted.exclude_kernel = 1;
  wanted.exclude_hv = 1;
  wanted.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
  constexpr int kOnAnyCore = -1;
  return Descriptor(static_cast<int>(
      syscall(SYS_perf_event_open, &wanted, thread, kOnAnyCore, leader, PERF_FLAG_FD_CLOEXEC)));
}

std::string why_refused(int error) {
  if (error == EACCES || error == EPERM)
    return "the system forbids them; they need kernel.perf_event_paranoid at 2 or less, and a container's "
           "leave";
  if (error == ENOENT || error == ENODEV || error == EOPNOTSUPP || error == ENOSYS)
    return "the system offers none, as is usual in a virtual machine";
  return "the system refuses them: " + std::generic_category().message(error);
}

}  // namespace

std::vector<CountedEvent> hardware_events() {
  constexpr uint64_t kL1ReadMisses =
      PERF_COUNT_HW_CACHE_L1D | PERF_COUNT_HW_CACHE_OP_READ << 8U | PERF_COUNT_HW_CACHE_RESULT_MISS << 16U;
  return {{"cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
          {"instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
          {"l1_misses", PERF_TYPE_HW_CACHE, kL1ReadMisses},
          {"cache_misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES}};
}

EventCounters::EventCounters(const std::vector<CountedEvent>& events, const std::vector<pid_t>& threads) {
  ensure(events.size() <= kMaxEvents, "too many events");
  int refusal = 0;
  const auto join = [&](const CountedEvent& event, pid_t thread) {
    Group& group = groups_[thread];
    Descriptor member = open_counter(event, thread, group.members.empty() ? -1 : group.members.front().get());
    if (!member.valid()) {
      refusal = errno;
      return false;
    }
    group.members.push_back(std::move(member));
    group.sums.resize(kFirstCount + group.members.size());
    return true;
  };
  // The first thread finds out which events there are, and the others must have the same.
  bool is_whole = true;
  for (const CountedEvent& event : events) {
    if (!join(event, threads.front())) continue;
    names_.push_back(event.name);
    for (size_t other = 1; other < threads.size() && is_whole; ++other)
      is_whole = join(event, threads[other]);
  }
  if (names_.empty() || !is_whole) {
    why_none_ = why_refused(refusal);
    return;
  }
  // A member that joins a running group may not start with it.
  for (const auto& [thread, group] : groups_) ioctl(group.members.front().get(), PERF_EVENT_IOC_ENABLE, 0);
}

void EventCounters::count(const std::function<void()>& work) {
  Group& group = groups_.at(gettid());
  const int leader = group.members.front().get();
  Reading before{}, after{};
  const bool has_start = read(leader, before.data(), sizeof before) > 0;
  work();
  if (read(leader, after.data(), sizeof after) <= 0 || !has_start) return;
  for (size_t field = 0; field < group.sums.size(); ++field)
    group.sums[field] += after[field] - before[field];
}

EventCounts EventCounters::counts(int64_t runs) const {
  if (!is_granted()) return {.why_none = why_none_};
  Reading total{};
  for (const auto& [thread, group] : groups_) {
    for (size_t field = 0; field < group.sums.size(); ++field) total[field] += group.sums[field];
  }
  if (total[kTimeCounted] == 0) return {.why_none = "other programs are using them all"};
  // Programs take turns where they want more counters than the processor has.
  const double scale = static_cast<double>(total[kTimeWanted]) / static_cast<double>(total[kTimeCounted]);
  EventCounts counts;
  for (size_t event = 0; event < names_.size(); ++event)
    counts.by_name[names_[event]] =
        scale * static_cast<double>(total[kFirstCount + event]) / static_cast<double>(runs);
  return counts;
}

}  // namespace runnel
