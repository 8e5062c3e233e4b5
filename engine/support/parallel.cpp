#include "engine/support/parallel.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

#include "engine/support/usable_cores.h"

namespace runnel {

void for_each_on_all_cores(size_t count, const std::function<void(size_t)>& work) {
  std::atomic<size_t> next = 0;
  const auto take_turns = [&] {
    for (size_t index = next++; index < count; index = next++) work(index);
  };
  std::vector<std::future<void>> helpers;
  static const auto threads = static_cast<size_t>(usable_threads());
  while (helpers.size() + 1 < std::min(threads, count)) {
    helpers.push_back(std::async(std::launch::async, take_turns));
  }
  take_turns();
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace runnel
