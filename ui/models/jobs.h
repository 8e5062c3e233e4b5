#pragma once

#include <QTimer>
#include <functional>
#include <future>

namespace runnel::ui {

/// Works off the GUI thread, one job at a time. Only the latest job's result is delivered. A job must own all
/// that it reads, and never calls Qt's objects. Destruction waits for the one that runs.
class Jobs : public QObject {
  Q_OBJECT

 public:
  Jobs();

  /// `deliver` gets what `work` returns, on the GUI thread.
  template <class Work, class Deliver>
  void start(Work work, Deliver deliver) {
    enqueue([work = std::move(work), deliver = std::move(deliver)]() -> Delivery {
      return [result = work(), deliver]() mutable { deliver(std::move(result)); };
    });
  }

  /// Delivers nothing until the next `start`.
  void drop();
  bool busy() const { return running_.valid(); }

 signals:
  /// The latest job threw.
  void failed(const QString& message);

 private:
  using Delivery = std::function<void()>;

  void enqueue(std::function<Delivery()> job);
  void poll();

  std::function<Delivery()> waiting_;
  std::future<Delivery> running_;
  bool stale_ = false;
  QTimer timer_;
};

}  // namespace runnel::ui
