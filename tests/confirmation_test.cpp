// The end of a run: the race of whole models, the stop without a budget, and schedules from several sessions.

#include "sessions/tuning/confirmation.h"

#include <QJsonArray>

#include "sessions/exports/apply.h"
#include "sessions/tuning/session.h"
#include "tests/support/programs.h"
#include "tests/support/testing.h"

using namespace runnel;
using namespace runnel::testing;

namespace {

/// Trials 1 and 2 are the first task's, and 3 and 4 the second's. The run began with 1 and 3.
Confirmation judged(const std::function<std::vector<double>(const LineUp&)>& task_ms) {
  return judge_line_ups({{2, 4}, {1, 3}}, [&](const std::vector<LineUp>& line_ups) {
    std::vector<ModelTimes> times;
    for (const LineUp& line_up : line_ups) {
      ModelTimes& own = times.emplace_back(ModelTimes{{{}, {}}, {}});
      const std::vector<double> each = task_ms(line_up);
      for (const double noise : {0.99, 1.01, 1.0, 0.995, 1.005}) {
        for (size_t task = 0; task < each.size(); ++task) own.by_task[task].push_back(each[task] * noise);
        own.whole.push_back((each[0] + each[1]) * noise);
      }
    }
    return times;
  });
}

/// Both results are outputs, so the layers stay two kernels.
constexpr const char* kTwoLayers = R"(input x[40, 56]
const first[56, 72], second[72, 24]
output hidden, y
hidden[i, j] = relu(sum(k; x[i, k] * first[k, j]))
y[i, j] = sum(k; hidden[i, k] * second[k, j])
)";

}  // namespace

class ConfirmationTest : public QObject {
  Q_OBJECT

  std::unique_ptr<QTemporaryDir> scratch_;

  QString file_with(const char* name, const std::string& text) const {
    write_file(path_in(*scratch_, name), text);
    return scratch_->filePath(name);
  }

  SessionState tuned(const QString& workload, const char* folder, TuneSettings settings) const {
    Control control;
    settings.cost_model = "analytic";
    Session({path_in(*scratch_, folder), Workload{workload.toStdString()}, {"cpu", 1}})
        .tune(settings, control);
    return read_session(path_in(*scratch_, folder));
  }

  /// A session of the two layers in which each task's best is not its default.
  std::filesystem::path session_with_gains() const {
    const SessionState state =
        tuned(file_with("two.rnl", kTwoLayers), "session", {.trials = 12, .confirm = false});
    LogWriter log(path_in(*scratch_, "session"), state.header());
    for (size_t task = 0; task < state.tasks().size(); ++task) {
      const int last = state.trials()[state.progress(task).trials.back()].id;
      log.append(Race{state.tasks()[task].name, state.elapsed_s(), {{last, 1e-6}}, last, true});
    }
    return log.folder();
  }

 private slots:
  void init() { scratch_ = std::make_unique<QTemporaryDir>(); }

  void a_best_that_holds_in_the_model_stays() {
    const Confirmation result = judged([](const LineUp& trials) {
      return std::vector{trials[0] == 2 ? 1.0 : 2.0, trials[1] == 4 ? 1.005 : 1.0};
    });
    QCOMPARE(result.changes, std::vector<int>{});
    QCOMPARE(result.began_ms, 3.0);
    QCOMPARE(result.ended_ms, 2.005);
  }

  void one_that_loses_there_gives_way() {
    const Confirmation result = judged([](const LineUp& trials) {
      return std::vector{trials[0] == 2 ? 1.0 : 2.0, trials[1] == 4 ? 1.5 : 1.0};
    });
    QCOMPARE(result.changes, std::vector{3});
    QCOMPARE(result.ended_ms, 2.0);
  }

  void a_gain_at_the_next_kernels_cost_is_given_back() {
    const Confirmation result = judged(
        [](const LineUp& trials) { return trials[0] == 2 ? std::vector{1.0, 4.0} : std::vector{2.0, 1.0}; });
    QCOMPARE(result.changes, (std::vector{1, 3}));
    QCOMPARE(result.ended_ms, result.began_ms);
  }

  void a_confirmation_in_the_log_changes_the_best() {
    const std::filesystem::path folder = session_with_gains();
    const SessionState before = read_session(folder);
    const int first = before.trials().front().id;
    QVERIFY(before.best_trial(0)->id != first);
    LogWriter(folder, before.header()).append(Confirmation{before.elapsed_s(), 2, 1, {first}});
    const SessionState after = read_session(folder);
    QCOMPARE(after.best_trial(0)->id, first);
    QCOMPARE(after.best_trial(1)->id, before.best_trial(1)->id);
    const Outcome shown = runnel_with({"show", folder.c_str()});
    VERIFY_CONTAINS(shown.output, "\nwhole model 1.00 ms; kernels sum to");
    VERIFY_CONTAINS(shown.output, "left the whole model at 1.00 ms, 2.00x as fast as the 2.00 ms before it");
    QCOMPARE(
        runnel_with({"show", folder.c_str(), "--json"}).json()["whole_model"].toObject()["changes"].toArray(),
        QJsonArray{first});
    SessionState state = before;
    VERIFY_CONTAINS(refusal_of([&] { state.apply(Confirmation{0, 2, 1, {999}}); }), "trial 999");
  }

  void the_race_times_real_models_and_tells_why_it_cannot() {
    const std::filesystem::path folder = session_with_gains();
    const auto race = [&] {
      LogWriter log(folder, read_header(folder));
      const TuneSettings settings;
      const WarmStart none(settings);
      Control control;
      TuningContext context(log, log.state().header().target, {}, settings, none, control, {}, {});
      confirm_on_whole_model(context, {1, 2}, {std::nullopt, std::nullopt});
      return log.state();
    };
    std::filesystem::rename(path_in(*scratch_, "two.rnl"), path_in(*scratch_, "moved.rnl"));
    const SessionState without_model = race();
    QVERIFY(!without_model.confirmation());
    VERIFY_CONTAINS(without_model.notices().back().text.c_str(), "is gone");
    std::filesystem::rename(path_in(*scratch_, "moved.rnl"), path_in(*scratch_, "two.rnl"));
    const Confirmation confirmed = race().confirmation().value();
    QVERIFY(measured_timing(confirmed.ended_ms, confirmed.ended_interval_ms).interval);
  }

  void a_run_without_a_budget_ends_and_says_what_is_left() {
    Control control;
    Session session({path_in(*scratch_, "predicted"), Workload{"dense:m=64,n=96,k=128"}, {"cpu", 1}, true});
    QCOMPARE(session.tune({.cost_model = "analytic"}, control), Ending::NothingLeft);
    VERIFY_CONTAINS(session.state().notices().back().text.c_str(), "trials gained");
    QVERIFY(session.state().trials().size() >= 160);
  }

  void each_session_serves_the_tasks_that_it_has() {
    const QString both = file_with("two.rnl", kTwoLayers);
    const QString one_output = QString(kTwoLayers).replace("output hidden, y", "output hidden");
    tuned(file_with("first.rnl", one_output.toStdString()), "first", {.trials = 2});
    tuned(file_with("second.rnl", "input x[40, 72]\nconst w[72, 24]\ny[i, j] = sum(k; x[i, k] * w[k, j])"),
          "second", {.trials = 2});
    const QString first = scratch_->filePath("first"), second = scratch_->filePath("second");
    QCOMPARE(runnel_with({"run", both, "--strict", "--session", first}).status, 2);
    QCOMPARE(runnel_with({"run", both, "--strict", "--repeat", "1", "--session", first, "--session", second})
                 .status,
             0);
    QStringList export_both{"export",   first,        "--format",
                            "library",  "--workload", both,
                            "--strict", "--output",   scratch_->filePath("library")};
    QCOMPARE(runnel_with(export_both).status, 2);
    QCOMPARE(runnel_with(export_both << "--session" << second).status, 0);
    const Outcome missing =
        runnel_with({"run", both, "--session", first, "--session", scratch_->filePath("nowhere")});
    QCOMPARE(missing.status, 2);
    VERIFY_CONTAINS(missing.errors, "nowhere");
  }
};

QTEST_GUILESS_MAIN(ConfirmationTest)
#include "confirmation_test.moc"
