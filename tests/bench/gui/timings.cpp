#include <fmt/format.h>
#include <fmt/ranges.h>

#include <QCoreApplication>
#include <QEventLoop>
#include <QSpinBox>

#include "engine/support/stopwatch.h"
#include "tests/bench/gui/commands.h"
#include "tests/gui/driver.h"

namespace runnel::bench {
namespace {

using testing::Driver;
using Phase = ui::SessionController::Phase;

constexpr int kSecondsOnPanel = 3;
constexpr int kEdits = 30;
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

/// From a step of a field until the verdict and the nest are painted.
std::vector<double> edit_times_ms(const Driver& user) {
  user.go_to("editor_panel");
  const std::vector<Knob> knobs = user.selection().subject().value().knobs();
  std::vector<double> times;
  for (size_t edit = 0; edit < kEdits; ++edit) {
    auto& field = user.find<QSpinBox>(QString::fromStdString(knobs[edit / 2 % knobs.size()].name));
    const int before = field.value();
    const Stopwatch watch;
    field.stepBy(edit % 2 == 0 ? -1 : 1);
    user.settle();
    if (field.value() != before) times.push_back(watch.milliseconds());
  }
  return times;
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
  const std::vector<double> edits = edit_times_ms(user);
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
  fmt::print(R"({{"stalls_ms": {{{}}}, "edits_ms": [{}], "stops_s": [{}]}})", fmt::join(stalls, ", "),
             fmt::join(edits, ", "), fmt::join(stops, ", "));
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
