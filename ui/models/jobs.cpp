#include "ui/models/jobs.h"

#include <utility>

namespace runnel::ui {

constexpr int kPollMilliseconds = 3;

Jobs::Jobs() {
  timer_.setInterval(kPollMilliseconds);
  connect(&timer_, &QTimer::timeout, this, &Jobs::poll);
}

void Jobs::enqueue(std::function<Delivery()> job) {
  stale_ = busy();
  if (stale_) {
    waiting_ = std::move(job);
    return;
  }
  running_ = std::async(std::launch::async, std::move(job));
  timer_.start();
}

void Jobs::drop() {
  waiting_ = nullptr;
  stale_ = true;
}

void Jobs::poll() {
  if (running_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return;
  timer_.stop();
  std::future<Delivery> done = std::exchange(running_, {});
  if (waiting_) return enqueue(std::exchange(waiting_, nullptr));
  if (stale_) return;
  Delivery delivery;
  try {
    delivery = done.get();
  } catch (const std::exception& error) {
    emit failed(QString::fromUtf8(error.what()));
    return;
  }
  delivery();
}

}  // namespace runnel::ui
