#include "engine/measure/sampler.h"

#include <ucontext.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <ctime>
#include <filesystem>
#include <string>

#include "engine/support/error.h"

namespace runnel {
namespace {

/// An interruption takes a few microseconds. The period is a prime, which no kernel keeps in step with.
constexpr long kSamplePeriodNs = 149'993;

// A signal may still be on its way once its timer is gone, so all that the handler touches lasts for good.
std::atomic<bool> is_sampling;
std::atomic<size_t> samples_taken;
std::array<std::atomic<uintptr_t>, size_t{1} << 18U> sampled_addresses;

void take_sample(int /*signal*/, siginfo_t* /*info*/, void* context) {
  if (!is_sampling) return;
  const mcontext_t& registers = static_cast<const ucontext_t*>(context)->uc_mcontext;
#if defined(__x86_64__)
  const auto address = static_cast<uintptr_t>(registers.gregs[REG_RIP]);
#else
  const auto address = static_cast<uintptr_t>(registers.pc);
#endif
  const size_t slot = samples_taken++;
  if (slot < sampled_addresses.size()) sampled_addresses[slot] = address;
}

}  // namespace

std::vector<pid_t> own_threads() {
  std::vector<pid_t> threads;
  for (const std::filesystem::directory_entry& entry : std::filesystem::directory_iterator("/proc/self/task"))
    threads.push_back(std::stoi(entry.path().filename()));
  return threads;
}

class Sampler::Timer {
 public:
  explicit Timer(pid_t thread) {
    sigevent event{};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = SIGPROF;
    event._sigev_un._tid = thread;
    if (timer_create(CLOCK_MONOTONIC, &event, &id_) != 0) throw_errno("cannot make a timer for sampling");
    const itimerspec period{.it_interval = {0, kSamplePeriodNs}, .it_value = {0, kSamplePeriodNs}};
    timer_settime(id_, 0, &period, nullptr);
  }
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer() { timer_delete(id_); }

 private:
  timer_t id_{};
};

Sampler::Sampler(const std::vector<pid_t>& threads) {
  is_sampling = false;
  samples_taken = 0;
  struct sigaction action{};
  action.sa_sigaction = take_sample;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  sigaction(SIGPROF, &action, nullptr);
  for (const pid_t thread : threads) timers_.push_back(std::make_unique<Timer>(thread));
}

Sampler::~Sampler() = default;

void Sampler::resume() { is_sampling = true; }
void Sampler::pause() { is_sampling = false; }

size_t Sampler::count() const { return std::min(samples_taken.load(), sampled_addresses.size()); }

double Sampler::lost_share(double resumed_ms) const {
  const double expected = static_cast<double>(timers_.size()) * resumed_ms * 1e6 / kSamplePeriodNs;
  return std::max(0.0, 1 - static_cast<double>(samples_taken) / expected);
}

std::map<uintptr_t, int64_t> Sampler::take_addresses() {
  std::map<uintptr_t, int64_t> seen;
  for (size_t slot = 0; slot < count(); ++slot) {
    // A handler may have taken its slot and not yet filled it.
    if (const uintptr_t address = sampled_addresses[slot].exchange(0)) ++seen[address];
  }
  samples_taken = 0;
  return seen;
}

}  // namespace runnel
