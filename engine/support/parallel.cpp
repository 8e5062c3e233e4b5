#include "engine/support/parallel.h"

#include <algorithm>
#include <atomic>
#include <future>

#include "engine/target/host_cpu.h"

namespace runnel {

void for_each_on_all_cores(size_t count, const std::function<void(size_t)>& work) {
  std::atomic<size_t> next = 0;
  const auto take_turns = [&] {
    for (size_t index = next++; index < count; index = next++) work(index);
  };
  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 < std::min(allowed_cores().size(), count)) {
    helpers.push_back(std::async(std::launch::async, take_turns));
  }
  take_turns();
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace runnel
