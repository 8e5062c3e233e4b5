#include <fmt/format.h>
#include <fmt/ranges.h>

#include <QCoreApplication>
#include <QEventLoop>

#include "engine/support/stopwatch.h"
#include "tests/bench/gui/commands.h"
#include "tests/gui/driver.h"
#include "ui/widgets/knob_slider.h"

namespace runnel::bench {
namespace {

using testing::Driver;
using Phase = ui::SessionController::Phase;

constexpr int kSecondsOnPanel = 3;
constexpr int kStops = 8;

void idle_for(double seconds) {
  QEventLoop loop;
  QTimer::singleShot(static_cast<int>(1e3 * seconds), &loop, &QEventLoop::quit);
  loop.exec();
}

/// The longest gap between the ticks of a 1 ms timer.
double longest_stall_ms(double seconds) {
  double longest = 0;
  Stopwatch since_tick;
  QTimer ticks;
  ticks.setTimerType(Qt::PreciseTimer);
  QObject::connect(&ticks, &QTimer::timeout,
                   [&] { longest = std::max(longest, std::exchange(since_tick, {}).milliseconds()); });
  ticks.start(1);
  idle_for(seconds);
  return longest;
}

struct DragTimes {
  std::vector<double> repaints_ms;  ///< From a move of the pointer until all panels are complete and painted.
  std::vector<double> releases_ms;  ///< From letting go until the measured time is on show.
};

/// Drags each knob of the selected task in turn, by up to three stops and at a hand's pace.
void time_drags(const Driver& user, DragTimes& times) {
  constexpr size_t kStopsOfDrag = 3;
  constexpr double kSecondsAtStop = 0.06;
  const ui::Selection& selection = user.selection();
  for (size_t k = 0; k < selection.draft().knobs().size(); ++k) {
    const std::string name = selection.draft().knobs()[k].name;
    std::vector<int64_t> way;
    for (const KnobCurve::Stop& stop :
         user.find<ui::KnobSlider>(QString::fromStdString("slider_" + name)).curve().stops) {
      if (stop.is_legal && stop.knobs != selection.draft().schedule.knobs && way.size() < kStopsOfDrag)
        way.push_back(stop.value);
    }
    for (const int64_t value : way) {
      const Stopwatch watch;
      user.drag(name, value);
      user.settle_drag();
      times.repaints_ms.push_back(watch.milliseconds());
      idle_for(kSecondsAtStop);
    }
    if (way.empty()) continue;
    const bool is_new = !selection.draft_trial();
    const Stopwatch watch;
    user.release(name);
    Driver::wait_for([&] { return selection.draft_trial().has_value(); });
    QCoreApplication::processEvents();
    if (is_new) times.releases_ms.push_back(watch.milliseconds());
    idle_for(1);
    user.trigger("undo");
    user.settle();
  }
}

/// On the layers that take most time, from the `first` of them.
std::string drag_figures(const Driver& user, size_t first) {
  constexpr size_t kLayers = 3;
  std::vector<size_t> tasks = user.state().current_tasks();
  std::ranges::sort(tasks, std::greater{},
                    [&](size_t task) { return user.state().progress(task).default_ms; });
  DragTimes times;
  for (const size_t task : std::span(tasks).subspan(first, kLayers)) {
    user.selection().select_task(task);
    user.go_to("workbench_workspace");
    time_drags(user, times);
  }
  return fmt::format(R"({{"repaints_ms": [{}], "releases_ms": [{}]}})", fmt::join(times.repaints_ms, ", "),
                     fmt::join(times.releases_ms, ", "));
}

}  // namespace

void show_window() {
  const Driver user;
  QCoreApplication::processEvents();
  fmt::print("{{}}\n");
  std::fflush(stdout);
}

void time_opening(const QString& folder) {
  const Driver user;
  const Stopwatch watch;
  user.window().open_argument(folder);
  Driver::wait_for([&] { return user.phase() == Phase::Idle; });
  user.window().repaint();
  fmt::print(R"({{"seconds": {}, "trials": {}}})", watch.seconds(), user.state().trials().size());
}

void time_steering(const QString& workload) {
  const Driver user;
  user.start_session(workload, "session", "CPU");
  Driver::wait_for([&] { return user.selection().subject().has_value(); });
  std::vector<std::string> stalls;
  for (const char* page : testing::kWorkspaces) {
    QTimer::singleShot(10, [&user, page] { user.trigger(page); });
    stalls.push_back(fmt::format(R"("{}": {})", page, longest_stall_ms(kSecondsOnPanel)));
  }
  std::vector<double> stops;
  for (int stop = 0; stop < kStops; ++stop) {
    ensure(user.phase() == Phase::Running, "the run ended by itself");
    const Stopwatch watch;
    user.trigger("stop");
    Driver::wait_for([&] { return user.phase() == Phase::Idle; });
    stops.push_back(watch.seconds());
    user.trigger("start");
    Driver::wait_for([&] { return user.phase() == Phase::Running; });
    idle_for(0.2 + 0.45 * stop);
  }
  fmt::print(R"({{"stalls_ms": {{{}}}, "stops_s": [{}]}})", fmt::join(stalls, ", "), fmt::join(stops, ", "));
}

void time_dragging(const QString& workload) {
  const Driver user;
  user.start_session(workload, "session", "CPU");
  Driver::wait_for([&] { return user.state().trials().size() > 5 * user.state().tasks().size(); });
  const std::string tuning = drag_figures(user, 0);
  ensure(user.window().session().is_searching(), "the run ended by itself");
  user.trigger("stop");
  user.finish();
  fmt::print(R"({{"tuning": {}, "idle": {}}})", tuning, drag_figures(user, 2));
}

void tune_in_window(const QString& workload, const QString& folder, int trials) {
  const Driver user;
  QEventLoop loop;
  QObject::connect(&user.window().session(), &ui::SessionController::finished, &loop, &QEventLoop::quit);
  QObject::connect(&user.window().session(), &ui::SessionController::failed, &loop, [&] { loop.exit(1); });
  user.selection().session().open(
      {folder.toStdString(), Workload{workload.toStdString()}, {"cpu"}},
      TuneSettings{.trials = trials, .search = "random", .cost_model = "analytic", .refine = false});
  ensure(loop.exec() == 0, "the run failed");
  fmt::print("{{}}");
}

}  // namespace runnel::bench
