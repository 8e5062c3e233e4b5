#include "sessions/tuning/session.h"

#include <fstream>

#include "sessions/analysis/inspection.h"
#include "sessions/exports/apply.h"
#include "sessions/exports/tables.h"

#include "tests/support/testing.h"
#include "tests/support/workloads.h"

using namespace runnel;
using namespace runnel::testing;

namespace {

constexpr const char* kDense = "dense:m=37,n=48,k=67";

SessionState stored_session(const std::string& name) {
  return read_session(std::filesystem::path(RUNNEL_TEST_DIR) / "formats" / name);
}

size_t knobs_found(const SessionState& state, const Trial& trial) {
  return subject_of(state, trial, nullptr).knobs().size();
}

}  // namespace

class SessionTest : public QObject {
  Q_OBJECT

  std::unique_ptr<QTemporaryDir> scratch_;
  std::filesystem::path folder_;

  SessionRequest request(const std::string& workload = kDense, int threads = 2) const {
    return {folder_, Workload{workload}, {"cpu", threads}};
  }

  Ending tune(TuneSettings settings, const RecordObserver& observer = {},
              const std::string& workload = kDense) {
    Control control;
    settings.cost_model = "analytic";
    return Session(request(workload)).tune(settings, control, observer);
  }

 private slots:
  void init() {
    scratch_ = std::make_unique<QTemporaryDir>();
    folder_ = path_in(*scratch_, "séance one");
  }

  void each_trial_is_in_the_log_at_once() {
    size_t seen = 0;
    const Ending ending = tune({.trials = 20}, [&](const Record& record) {
      if (std::holds_alternative<Trial>(record)) QCOMPARE(read_session(folder_).trials().size(), ++seen);
    });
    QCOMPARE(ending, Ending::BudgetSpent);
    QCOMPARE(seen, 20);
    QCOMPARE(read_session(folder_).trials().front().origin, "default");
  }

  void a_resumed_session_keeps_its_log_and_repeats_nothing() {
    tune({.trials = 12});
    const std::string before = read_file(log_path(folder_));
    tune({.trials = 12});
    QVERIFY(read_file(log_path(folder_)).starts_with(before));
    const SessionState state = read_session(folder_);
    std::set<std::map<std::string, int64_t>> distinct;
    for (const Trial& trial : state.trials()) distinct.insert(trial.knobs);
    QCOMPARE(distinct.size(), 24);
    QVERIFY(std::ranges::is_sorted(state.trials(), {}, &Trial::elapsed_s));
  }

  void a_used_up_space_and_an_early_stop_end_the_run() {
    QCOMPARE(tune({.trials = 1000}, {}, "dense:m=2,n=3,k=2"), Ending::NothingLeft);
    init();
    QCOMPARE(tune({.trials = 100000, .early_stop = 5}), Ending::NothingLeft);
    const SessionState state = read_session(folder_);
    QCOMPARE(state.trials().size() - state.progress(0).trials_at_last_gain, 5);
  }

  void a_torn_last_line_costs_only_itself() {
    tune({.trials = 1});
    std::ofstream(log_path(folder_), std::ios::app) << R"({"kind":"trial","id":2,)";
    QCOMPARE(read_session(folder_).trials().size(), 1);
    tune({.trials = 2});
    QCOMPARE(read_session(folder_).trials().size(), 3);
  }

  void what_does_not_fit_a_session_leaves_it_untouched() {
    tune({.trials = 1});
    const std::string log = read_file(log_path(folder_));
    VERIFY_CONTAINS(refusal_of([&] { Session{request("dense:m=2,n=2,k=2")}; }), "another workload");
    VERIFY_CONTAINS(refusal_of([&] { Session{request(kDense, 1)}; }), "was tuned on");
    VERIFY_CONTAINS(refusal_of([&] { export_jsonl(folder_, log_path(folder_)); }), "own log");
    {
      const Session writer(request());
      VERIFY_CONTAINS(refusal_of([&] { Session{request()}; }), "another process");
    }
    QCOMPARE(read_file(log_path(folder_)), log);
    write_file(log_path(folder_),
               QString::fromStdString(log).replace("\"count\":1", "\"count\":2").toStdString());
    VERIFY_CONTAINS(refusal_of([&] { Session{request()}; }), "checksum does not match");
    write_file(log_path(folder_),
               QString::fromStdString(log).replace("\"format\":1", "\"format\":99").toStdString());
    VERIFY_CONTAINS(refusal_of([&] { read_session(folder_); }), "format 99");
  }

  void schedules_apply_only_on_their_own_device() {
    tune({.trials = 3});
    const SessionState state = read_session(folder_);
    QCOMPARE(apply_schedules(state.tasks(), state.header().target, &state).front().why_default, "");
    VERIFY_CONTAINS(apply_schedules(state.tasks(), example_cpu(), &state).front().why_default.c_str(),
                    "another device");
  }

  void a_stored_session_of_format_1_opens_whole() {
    const SessionState state = stored_session("session_1_without_checksums");
    QCOMPARE(state.trials().size(), 40);
    for (const AppliedSchedule& schedule : apply_schedules(state.tasks(), state.header().target, &state)) {
      QCOMPARE(schedule.why_default, "");
    }
    for (const Trial& trial : state.trials()) QCOMPARE(knobs_found(state, trial), trial.knobs.size());
  }

  void stored_trials_of_each_kind_of_sketch_still_name_schedules() {
    std::set<std::pair<DeviceKind, std::string>> sketches;
    for (const std::string name : {"cpu_conv2d", "cpu_softmax", "gpu_conv2d", "gpu_softmax"}) {
      const SessionState state = stored_session("sketches_1/" + name);
      QCOMPARE(state.trials().size(), 14);
      for (const Trial& trial : state.trials()) {
        // Today's rules give these other knobs, or nothing of their name.
        const std::set<std::string> replaced{"sliced_tiles", "shared_tiles_pipelined", "teams"};
        const size_t knobs = knobs_found(state, trial);
        QVERIFY2(replaced.contains(trial.sketch) ? knobs > 0 : knobs == trial.knobs.size(),
                 trial.sketch.c_str());
        sketches.emplace(state.header().target.kind, trial.sketch);
      }
    }
    QCOMPARE(sketches.size(), 13);
  }
};

QTEST_APPLESS_MAIN(SessionTest)
#include "session_test.moc"
