#include <fmt/format.h>
#include <unistd.h>

#include "app/cli/commands.h"
#include "app/cli/output.h"
#include "app/cli/signals.h"
#include "sessions/analysis/accuracy.h"
#include "sessions/analysis/wording.h"
#include "sessions/tuning/session.h"

namespace runnel::cli {
namespace {

/// One line on standard error: rewritten in place on a terminal, and otherwise added now and then.
class ProgressLine {
 public:
  ProgressLine(const SessionState& state, const Options& options)
      : state_(state),
        settings_(options.tune),
        earlier_trials_(state.trials().size()),
        earlier_s_(state.elapsed_s()),
        marked_(options.marks_progress),
        terminal_(!marked_ && isatty(STDERR_FILENO) != 0) {}
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() {
    if (terminal_) std::fputs(kClearLine, stderr);
  }

  void update() {
    if (const std::string warning = busy_machine_text(state_);
        !warning.empty() && !std::exchange(has_warned_, true))
      tell({0, warning});
    const double seconds = state_.elapsed_s() - earlier_s_;
    if (seconds < next_s_) return;
    next_s_ = seconds + (terminal_ || marked_ ? 0.2 : 5);
    const std::string left = time_left_text(settings_, state_.trials().size() - earlier_trials_, seconds);
    const std::string totals = totals_text(state_);
    const std::string line = effort_text(state_) + "; " + left + (totals.empty() ? "" : "; " + totals);
    if (terminal_) {
      // A line that wrapped could not be rewritten, so a narrow terminal loses its end.
      fmt::print(stderr, "{}{}{}{}", kClearLine, kWrapOff, line, kWrapOn);
    } else {
      fmt::print(stderr, "{}{}\n", marked_ ? "progress: " : "", line);
    }
  }

  void tell(const Notice& notice) {
    fmt::print(stderr, "{}{}\n", terminal_ ? kClearLine : "", notice.text);
    next_s_ = 0;
  }

 private:
  static constexpr const char* kClearLine = "\r\x1b[K";
  static constexpr const char* kWrapOff = "\x1b[?7l";
  static constexpr const char* kWrapOn = "\x1b[?7h";
  const SessionState& state_;
  const TuneSettings& settings_;
  size_t earlier_trials_;
  double earlier_s_;
  bool marked_;
  bool terminal_;
  double next_s_ = 0;
  bool has_warned_ = false;
};

Ending tune_with_progress(Session& session, const Options& options, Control& control) {
  ProgressLine progress(session.state(), options);
  return session.tune(options.tune, control, [&](const Record& record) {
    if (const auto* notice = std::get_if<Notice>(&record)) progress.tell(*notice);
    progress.update();
  });
}

}  // namespace

int tune_command(const Options& options) {
  Control& control = stop_on_signals();
  if (!options.tune.workers.empty()) fmt::print(stderr, "Starting the workers\n");
  if (!options.tune.samples.empty()) fmt::print(stderr, "Judging the tolerance on the samples\n");
  Session session({options.session, options.chosen_workload(), options.target, options.predict_only},
                  options.tune, [&control] { return control.stopped(); });
  const SessionState& state = session.state();
  report_damage(state);
  const Target& target = state.header().target;
  const std::vector<size_t> current = state.current_tasks();
  fmt::print(stderr, "{} {} task{} on the {} target: {}\n", state.trials().empty() ? "Tuning" : "Resuming",
             current.size(), current.size() == 1 ? "" : "s", target.kind_name(), target.description());
  report_precision(state.header().workload, target, state.tasks());
  if (!session.opening_notice().empty()) fmt::print(stderr, "{}\n", session.opening_notice());
  if (const std::string accuracy = accuracy_text(state.header());
      !accuracy.empty() && (options.json || options.marks_progress))
    fmt::print(stderr, "{}\n", accuracy);
  const std::string shortage = too_many_threads_text(options.target.threads, target.cpu.threads);
  if (target.kind == DeviceKind::Cpu && !shortage.empty())
    fmt::print(stderr, "That is fewer than asked for: {}\n", shortage);
  const Ending ending = tune_with_progress(session, options, control);
  if (ending == Ending::Stopped) {
    fmt::print(stderr, "Interrupted. Every trial is saved, and the same command resumes.\n");
  }
  if (ending == Ending::NothingLeft) {
    fmt::print(stderr,
               "Finished early: no task has anything left to try or to gain, within its own budget.\n");
  }
  if (options.json) {
    print_json(summary_json(state, all_tasks(state)));
  } else {
    print_summary(state, all_tasks(state));
  }
  if (ending == Ending::Stopped) return kExitInterrupted;
  for (const size_t task : current) {
    const TaskProgress& progress = state.progress(task);
    if (progress.trials.empty() && progress.predecessors == 0) {
      fmt::print(stderr, "{} is not tuned: the budget ended before its first trial\n",
                 state.tasks()[task].name);
    }
  }
  const std::string failures = failed_tasks_text(state);
  if (failures.empty()) return 0;
  fmt::print(stderr, "{}\n", failures);
  return kExitFailure;
}

}  // namespace runnel::cli
