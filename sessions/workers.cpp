#include "sessions/workers.h"

#include <atomic>
#include <future>
#include <mutex>

#include "engine/support/text.h"

namespace runnel {

WorkerLinks links_for(const TuneSettings& settings) {
  WorkerLinks links;
  for (const std::string& command : settings.workers) {
    links.push_back(std::make_shared<WorkerLink>(std::string(trimmed(command)),
                                                 settings.launch_timeout_s.value_or(kDefaultLaunchTimeoutS)));
  }
  return links;
}

std::vector<Machine> greet(const WorkerLinks& links, const ShouldStop& should_stop) {
  std::vector<Machine> machines(links.size());
  std::atomic<bool> has_failed = false;
  std::string fault;
  const auto start = [&](size_t at) {
    try {
      machines[at] = links[at]->start([&] { return has_failed || should_stop(); }).value();
    } catch (const WorkerLost& loss) {
      if (!has_failed.exchange(true)) fault = loss.what();
    }
  };
  std::vector<std::future<void>> starts(links.size());
  for (size_t at = 0; at < links.size(); ++at) starts[at] = std::async(std::launch::async, start, at);
  for (const std::future<void>& each : starts) each.wait();
  if (has_failed) throw InputError(fault);
  for (std::future<void>& each : starts) each.get();
  return machines;
}

}  // namespace runnel
