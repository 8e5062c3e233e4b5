#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <thread>
#include <vector>

namespace runnel {

/// Threads that stay alive between jobs. They spin briefly after one, since the next kernel of a
/// model follows within microseconds, and then sleep.
class ThreadPool {
 public:
  /// Takes a task's number and the number of the thread that runs it; the caller is thread 0.
  using Job = std::function<void(int64_t task, size_t thread)>;

  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  size_t size() const { return shares_.size(); }

  /// Runs each of `tasks` once and returns when all are done. A thread starts on its own contiguous
  /// share, which keeps neighbouring tiles in its cache, and then helps with the others'.
  void run(int64_t tasks, const Job& job);

 private:
  static constexpr size_t kLineBytes = 64;
  struct alignas(kLineBytes) Share {
    std::atomic<int64_t> next = 0;
    int64_t end = 0;
  };

  void serve(size_t thread);
  void work(size_t thread);
  void announce();
  void make_room_for_caller();

  std::vector<Share> shares_;
  std::vector<int> cores_;  ///< Of each thread, if they are pinned.
  alignas(kLineBytes) std::atomic<uint32_t> generation_ = 0;
  const Job* job_ = nullptr;  ///< Null tells the helpers to end.
  alignas(kLineBytes) std::atomic<size_t> busy_helpers_ = 0;
  std::vector<std::jthread> helpers_;
};

}  // namespace runnel
