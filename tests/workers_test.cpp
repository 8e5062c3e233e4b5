#include <csignal>

#include "engine/support/stopwatch.h"
#include "sessions/tuning/session.h"
#include "sessions/tuning/settings.h"
#include "tests/support/leftovers.h"

using namespace runnel;
using namespace runnel::testing;

class WorkersTest : public QObject {
  Q_OBJECT

  static constexpr const char* kDense = "dense:m=37,n=48,k=67";
  std::unique_ptr<QTemporaryDir> scratch_;
  const std::string worker_ = for_shell(beside_executable("runnel-worker"));

  std::filesystem::path folder() const { return path_in(*scratch_, "session"); }
  std::string file(const char* name) const { return for_shell(path_in(*scratch_, name)); }
  std::string bad_worker(const std::string& fault) const {
    return "exec " + for_shell(beside_executable("bad_worker")) + " " + fault + " " + file("notebook");
  }

  /// It writes down its process's id, and a line for each start.
  std::string noted_worker(const char* name) const {
    return "echo $$ >> " + file(name) + "; exec " + worker_;
  }
  QByteArrayList notes(const char* name) const {
    return QByteArray::fromStdString(read_file(path_in(*scratch_, name))).trimmed().split('\n');
  }

  SessionState tune(std::vector<std::string> workers, TuneSettings settings = {.trials = 6},
                    const std::function<void(int)>& after_trial = {}) const {
    settings.workers = std::move(workers);
    settings.cost_model = "analytic";
    Control control;
    Session({folder(), Workload{kDense}, {"cpu"}}, settings)
        .tune(settings, control, [&](const Record& record) {
          if (const auto* trial = std::get_if<Trial>(&record); trial != nullptr && after_trial)
            after_trial(trial->id);
        });
    return read_session(folder());
  }

  static void expect_one_failure(const SessionState& state, const QString& status, const QString& reason,
                                 size_t trials = 6) {
    QCOMPARE(state.trials().size(), trials);
    QVERIFY(state.failed_trials() >= 1 && state.failed_trials() < 4);
    for (const Trial& trial : state.trials()) {
      if (trial.result.status == TrialStatus::Ok) continue;
      VERIFY_CONTAINS(trial.result.message.c_str(), reason);
      QCOMPARE(status_name(trial.result.status).c_str(), status);
    }
    QCOMPARE(state.best_trial(0)->result.status, TrialStatus::Ok);
  }

  void expect_refusal(const std::vector<std::string>& workers, const char* reason) const {
    VERIFY_CONTAINS(refusal_of([&] { tune(workers, {.trials = 1, .launch_timeout_s = 5}); }), reason);
    QVERIFY(!std::filesystem::exists(folder()));
  }

  /// A builder gets the signal while it waits for the next round.
  SessionState tune_with_builder_hit_by(int signal, double timeout_s) const {
    const Family family;
    const Family::Membership membership(family);
    return tune({}, {.trials = 30, .build_timeout_s = timeout_s}, [&](int trial) {
      if (trial == 2) family.signal_one("runnel-builder", signal);
    });
  }

 private slots:
  void init() { scratch_ = std::make_unique<QTemporaryDir>(); }

  void a_bad_worker_costs_only_its_trials_data() {
    QTest::addColumn<QString>("status");
    QTest::addColumn<QString>("reason");
    QTest::newRow("crash") << "crash" << "ended with status 7";
    QTest::newRow("hang") << "timeout" << "gave no answer";
    QTest::newRow("garbage") << "runtime_error" << "no frame, starting '\\x1b";
    QTest::newRow("huge_frame") << "runtime_error" << "256 MiB";
    QTest::newRow("bad_json") << "runtime_error" << "unreadable reply";
    QTest::newRow("wrong_output") << "wrong_result" << "the reference gives";
    QTest::newRow("no_output") << "wrong_result" << "but not its output";
    QTest::newRow("no_timings") << "runtime_error" << "cannot be true";
    QTest::newRow("too_fast") << "runtime_error" << "cannot be true";
  }

  void a_bad_worker_costs_only_its_trials() {
    QFETCH(const QString, status);
    QFETCH(const QString, reason);
    expect_one_failure(tune({bad_worker(QTest::currentDataTag())}, {.trials = 6, .timeout_s = 2}), status,
                       reason);
  }

  void a_crash_of_the_compiler_costs_one_trial() {
    expect_one_failure(tune_with_builder_hit_by(SIGABRT, 120), "compile_error", "signal 6", 30);
  }
  void a_hung_compiler_costs_one_trial() {
    expect_one_failure(tune_with_builder_hit_by(SIGSTOP, 8), "compile_error", "gave no answer within 8 s",
                       30);
  }

  void a_lost_worker_is_restarted_and_its_trial_requeued() {
    const SessionState state = tune({noted_worker("a")}, {.trials = 8}, [&](int trial) {
      if (trial == 4) kill(notes("a").last().toInt(), SIGKILL);
    });
    QCOMPARE(state.trials().size(), 8);
    QCOMPARE(state.failed_trials(), 0);
    QCOMPARE(notes("a").size(), 2);
    VERIFY_CONTAINS(state.notices().at(0).text.c_str(), "signal 9");
  }

  void two_workers_share_the_trials() {
    const auto counted = [&](const char* name) { return "tee " + file(name) + " | " + worker_; };
    QCOMPARE(tune({counted("a"), counted("b")}, {.trials = 20}).failed_trials(), 0);
    for (const char* name : {"a", "b"}) {
      QVERIFY(QByteArray::fromStdString(read_file(path_in(*scratch_, name))).count(R"("request":"time")") >=
              2);
    }
  }

  void a_worker_that_never_returns_leaves_its_trials_to_the_other() {
    const std::string once = "mkdir " + file("started") + " || exit 1; " + noted_worker("a");
    const SessionState state = tune({once, worker_}, {.trials = 20}, [&](int trial) {
      if (trial == 4) kill(notes("a").last().toInt(), SIGKILL);
    });
    QCOMPARE(state.trials().size(), 20);
    QCOMPARE(state.failed_trials(), 0);
    QVERIFY(!state.notices().empty());
  }

  void without_any_worker_the_run_backs_off_and_ends_with_the_reason() {
    const std::string once = "echo >> " + file("tries") + "; mkdir " + file("started") +
                             " 2>/dev/null || { echo no route to host >&2; exit 255; }; " + noted_worker("a");
    QString message;
    try {
      tune({once}, {.trials = 20, .launch_timeout_s = 4}, [&](int trial) {
        if (trial == 4) kill(notes("a").last().toInt(), SIGKILL);
      });
    } catch (const SystemError& error) {
      message = error.what();
    }
    VERIFY_CONTAINS(message, "status 255: no route to host");
    QCOMPARE(read_session(folder()).trials().size(), 4);
    QVERIFY(read_file(path_in(*scratch_, "tries")).size() < 10);
  }

  void a_banner_does_no_harm() {
    QCOMPARE(tune({"echo Welcome; " + worker_}, {.trials = 1}).failed_trials(), 0);
  }

  void unusable_workers_are_refused_before_anything_is_written() {
    expect_refusal({"echo Permission denied >&2; exit 255"}, "status 255: Permission denied");
    expect_refusal({worker_, "echo Your account has expired"}, "Your account has expired");
    expect_refusal({"no-such-launcher"}, "not found");
    expect_refusal({"sleep 86400"}, "no answer within 5 s");
    expect_refusal({"yes"}, "no frame");
    expect_refusal({" "}, "is empty");
    expect_refusal({bad_worker("newer")}, "protocol 95");
    expect_refusal({bad_worker("no_cache")}, "out of range");
    expect_refusal({bad_worker("little_memory")}, "a worker has 1e-06 GB");
    expect_refusal({worker_, bad_worker("other_cpu")}, "has Another CPU");
  }

  void a_stop_ends_the_wait_for_a_launcher() {
    const TuneSettings settings{.workers = {"sleep 86400"}, .launch_timeout_s = 86400};
    const Stopwatch watch;
    QVERIFY_THROWS_EXCEPTION(
        Interrupted, Session({folder(), Workload{kDense}}, settings, [&] { return watch.seconds() > 0.3; }));
  }

  void a_session_file_starts_no_command() {
    tune({"echo $$ >> " + file("a") + "; " + bad_worker("other_cpu")}, {.trials = 2});
    const QString refusal = refusal_of([&] { tune({}); });
    VERIFY_CONTAINS(refusal, "tuned on Another CPU");
    VERIFY_CONTAINS(refusal, "or its workers: --worker 'echo");
    run_tool({beside_executable("runnel"), "run", kDense, "--session", folder(), "--repeat", "1"});
    QCOMPARE(notes("a").size(), 1);
  }
};

QTEST_GUILESS_MAIN(WorkersTest)
#include "workers_test.moc"
