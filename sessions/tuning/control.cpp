#include "sessions/tuning/control.h"

#include <algorithm>
#include <utility>

namespace runnel {

void Control::set_paused(bool paused) {
  const std::scoped_lock lock(mutex_);
  paused_ = paused;
  changed_.notify_all();
}

void Control::send(ManualRequest request) {
  const std::scoped_lock lock(mutex_);
  requests_.push_back(std::move(request));
  changed_.notify_all();
}

bool Control::has_open_requests() const {
  const std::scoped_lock lock(mutex_);
  return !requests_.empty() || being_served_ > 0;
}

std::vector<ManualRequest> Control::take_requests() {
  const std::scoped_lock lock(mutex_);
  const std::deque<ManualRequest> taken = std::exchange(requests_, {});
  return {taken.begin(), taken.end()};
}

std::deque<ManualRequest>::const_iterator Control::first_prompt() const {
  return std::ranges::find_if(requests_, &ManualRequest::is_prompt);
}

bool Control::has_prompt_request() const {
  const std::scoped_lock lock(mutex_);
  return first_prompt() != requests_.end();
}

void Control::serve_requests(bool only_prompt, const std::function<void(const ManualRequest&)>& serve) {
  for (std::unique_lock lock(mutex_); !stopped_;) {
    auto next = first_prompt();
    if (next == requests_.end() && !only_prompt) next = requests_.begin();
    if (next == requests_.end()) return;
    const ManualRequest request = *next;
    requests_.erase(next);
    ++being_served_;
    lock.unlock();
    serve(request);
    lock.lock();
    --being_served_;
  }
}

// A stop cannot notify, so it is looked for now and then.
void Control::wait_until(const std::function<bool()>& is_over) {
  std::unique_lock lock(mutex_);
  while (!is_over() && !stopped_) changed_.wait_for(lock, std::chrono::milliseconds(20));
}

void Control::wait_while_paused() {
  wait_until([this] { return !paused_ || first_prompt() != requests_.end(); });
}

void Control::wait_for_request() {
  wait_until([this] { return !requests_.empty(); });
}

}  // namespace runnel
