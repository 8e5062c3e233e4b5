// The check allows for float32's rounding and for no more, and a kernel that fails it is never used.

#include "engine/io/npy.h"
#include "engine/measure/harness.h"
#include "engine/measure/runner.h"
#include "engine/schedule/stored_sketch.h"
#include "engine/target/host_cpu.h"
#include "sessions/exports/apply.h"
#include "sessions/exports/recheck.h"
#include "sessions/log/log.h"
#include "tests/support/programs.h"
#include "tests/support/workloads.h"

using namespace runnel;
using namespace runnel::testing;

namespace {

constexpr const char* kConvolution = "conv2d:n=1,c=8,h=9,w=9,k=16,r=3,s=3,pad=1";

/// Makes each result of the last stage wrong where `condition` holds.
Computation spoilt(Computation computation, const Formula& condition = 1) {
  Value& result = computation.stages.back().result;
  result = select(Value::index(condition), result + 1, result);
  return computation;
}

}  // namespace

class CheckTest : public QObject {
  Q_OBJECT

  const Target cpu_ = probe_host_cpu(1);
  Runner runner_{cpu_, [] { return false; }};
  std::unique_ptr<QTemporaryDir> scratch_;
  const std::filesystem::path masked_ = RUNNEL_TEST_DIR "/checks/masked_attention";
  const QString masked_model_ = (masked_ / "model.onnx").c_str();

  Task task_of(const std::string& text) const {
    write_file(path_in(*scratch_, "task.rnl"), text);
    const std::vector<Task> tasks = load_workload({path_in(*scratch_, "task.rnl")}, cpu_).tasks;
    ensure(tasks.size() == 1, "the text must make one kernel");
    return tasks.front();
  }

  KernelImage kernel_of(const Computation& computation, const Target& target) const {
    const SearchSpace space(computation, target, false);
    return compile(space.concrete_nest(space.default_schedule()), target);
  }

  Trial trial_of(const Task& task, int id, const char* origin, const Measurement& result) const {
    const SearchSpace space(task.computation, cpu_, false);
    const Sketch& sketch = space[space.default_schedule().sketch].sketch();
    return {id,     task.name, sketch.name,       space.named_knobs(space.default_schedule()), origin, 1, 1,
            result, {},        sketch_key(sketch)};
  }

  /// A session in which each task's default gave a wrong result.
  QString failed_session(const Workload& workload, const Target& target) const {
    const std::vector<Task> tasks = load_workload(workload, target).tasks;
    LogWriter log(path_in(*scratch_, "failed"), {workload, target, tasks, false, file_of(workload)});
    for (const Task& task : tasks) {
      log.append(trial_of(task, log.state().next_trial_id(), "default",
                          {TrialStatus::WrongResult, "output element 3 is 1, but the reference gives 2"}));
    }
    return scratch_->filePath("failed");
  }

 private slots:
  void init() { scratch_ = std::make_unique<QTemporaryDir>(); }

  void rounding_is_allowed_for_and_no_more_data() {
    QTest::addColumn<QString>("text");
    QTest::addColumn<QString>("right");
    QTest::addColumn<QString>("wrong");
    const QString inputs = "input x[300, 37], z[300, 37]\n";
    QTest::newRow("cancellation") << inputs + "y[i, j] = (x[i, j] * %1 + 30000) - 30000" << "0.3" << "0.36";
    QTest::newRow("long sum") << inputs + "y[i] = sum(j; x[i, j] / 3 + 1000) - %1" << "37000" << "37000.5";
    QTest::newRow("steep") << inputs + "y[i, j] = sin(x[i, j] * 33333.3 + %1)" << "0.1" << "0.15";
    QTest::newRow("step") << inputs + "y[i, j] = floor(x[i, j] * 0.7 / 0.7 * 32 + z[i, j] * %1)" << "32"
                          << "33";
    QTest::newRow("pole") << inputs + "y[i, j] = 1 / (tanh(x[i, j] + 5) - %1)" << "1" << "0.99999";
    QTest::newRow("overflow") << inputs + "y[i, j] = exp(x[i, j] * 100) / (%1 + exp(x[i, j] * 100))" << "1"
                              << "1.01";
    QTest::newRow("mask") << inputs +
                                 "s[i, j] = x[i, j] * %1 - 10000\nm[i] = max(j; s[i, j])\n"
                                 "y[i, j] = exp(s[i, j] - m[i])"
                          << "0.7" << "0.75";
  }
  void rounding_is_allowed_for_and_no_more() {
    QFETCH(const QString, text);
    QFETCH(const QString, right);
    QFETCH(const QString, wrong);
    const Computation computation = task_of(text.arg(right).toStdString()).computation;
    RunnerTask task{make_test_case(computation, false)};
    const std::unique_ptr<Device> device = open_device(cpu_);
    const std::vector<double> sampled =
        Harness(*device, task.test, nullptr).load(0, kernel_of(computation, cpu_)).sampled;
    const Tolerance plain(task.test.tolerance, task.test.sample_values);
    const auto agree = [&](double actual, double expected) { return plain.admits(actual, expected); };
    QCOMPARE(sampled.size(), task.test.sample_values.size());
    QVERIFY2(!std::ranges::equal(sampled, task.test.sample_values, agree), "the case needs no allowance");
    for (const std::string& isa : host_instruction_sets()) {
      Target target = cpu_;
      target.cpu.isa = isa;
      const KernelImage image = kernel_of(computation, target);
      QCOMPARE(runner_.measure(task, {&image}, {.repeat = 1}).front().message, "");
    }
    const KernelImage image = kernel_of(task_of(text.arg(wrong).toStdString()).computation, cpu_);
    QCOMPARE(runner_.measure(task, {&image}, {.repeat = 1}).front().status, TrialStatus::WrongResult);
  }

  // The two kernels round in other places, so most of their outputs differ by more than the tolerance.
  void one_wrong_element_shows_among_many_that_round_differently() {
    const auto shifted_by = [&](const char* shift) {
      return task_of(QString("input x[50000]\ny[i] = (x[i] * 0.3 + %1) - %1").arg(shift).toStdString())
          .computation;
    };
    RunnerTask task{make_test_case(shifted_by("30000"), false)};
    int64_t unsampled = 25000;
    while (std::ranges::binary_search(task.test.sample_offsets, unsampled)) ++unsampled;
    const Computation other = shifted_by("10000");
    for (const Computation& computation : {shifted_by("30000"), other}) {
      const KernelImage image = kernel_of(computation, cpu_);
      QCOMPARE(runner_.measure(task, {&image}, {.repeat = 1}).front().message, "");
    }
    const KernelImage image =
        kernel_of(spoilt(other, equal(other.stages.back().axes[0].symbol(), unsampled)), cpu_);
    VERIFY_CONTAINS(runner_.measure(task, {&image}, {.repeat = 1}).front().message.c_str(),
                    QString("element %1 is").arg(unsampled));
  }

  void attention_under_a_mask_of_minus_10000_tunes() {
    const QString session = scratch_->filePath("session");
    const Outcome tuned = runnel_with(
        {"tune", masked_model_, "--dim", "n=1..9", "--session", session, "--trials", "6", "--target", "cpu"});
    QVERIFY2(tuned.status == 0, qPrintable(tuned.errors));
    QCOMPARE(read_session(session.toStdString()).failed_trials(), 0);
  }

  void a_false_alarm_in_a_log_leaves_the_session_usable() {
    const QString session = failed_session({masked_ / "model.onnx", parse_dimensions({"n=1..9"})}, cpu_);
    QStringList arguments{"run", masked_model_, "--session", session, "--output", scratch_->filePath("out")};
    for (const char* input : {"input_0.npy", "input_1.npy", "input_2.npy"})
      arguments << "--input" << (masked_ / input).c_str();
    const Outcome ran = runnel_with(arguments);
    QVERIFY2(ran.status == 0, qPrintable(ran.errors));
    VERIFY_CONTAINS(ran.errors, "has passed a check on this machine");
    QVERIFY(relative_error(read_tensor(path_in(*scratch_, "out/output_0.npy")).floats(),
                           read_tensor(masked_ / "expected_0.npy").doubles()) < 1e-3);
    QCOMPARE(
        runnel_with({"tune", masked_model_, "--dim", "n=1..9", "--session", session, "--trials", "3"}).status,
        0);
    QCOMPARE(runnel_with(arguments << "--strict").status, 0);
  }

  void a_sketch_without_a_failure_takes_the_default_s_place() {
    const SessionState state = read_session(failed_session({kConvolution}, cpu_).toStdString());
    const Task& task = state.tasks().front();
    const SearchSpace space(task.computation, cpu_, false);
    const std::string expected = "the sketch '" + space[space.stand_ins().at(0).sketch].sketch().name + "'";
    VERIFY_CONTAINS(apply_schedules({task}, cpu_, &state).front().why_default.c_str(), expected.c_str());
    VERIFY_CONTAINS(apply_schedules({task}, cpu_, nullptr, {&state, 1}).front().why_default.c_str(),
                    expected.c_str());
  }

  void a_task_whose_sketches_are_all_wrong_is_refused_by_name() {
    const Task task = task_of("input x[40, 30]\ny[i, j] = x[i, j] * 2");
    const Trial failure = trial_of(task, 1, "default", {TrialStatus::WrongResult, "it was wrong"});
    const SearchSpace wrong(spoilt(task.computation), cpu_, false);
    try {
      stand_in_for_default(wrong, task, cpu_, {&failure});
      QFAIL("a wrong kernel was taken");
    } catch (const SystemError& error) {
      VERIFY_CONTAINS(error.what(), ("no schedule of " + task.name).c_str());
      VERIFY_CONTAINS(error.what(), "but the reference gives");
    }
  }

  void a_range_is_checked_again_where_it_failed() {
    const Task task = task_of("size N = 1..3000\ninput x[N]\ny[i] = x[i] * 2");
    const SearchSpace space(spoilt(task.computation, equal(task.computation.stages[0].axes[0].extent, 1777)),
                            cpu_, false);
    const LoopNest nest = space.concrete_nest(space.default_schedule());
    QCOMPARE(fault_in_check(nest, task, cpu_), "");
    const Trial failure =
        trial_of(task, 1, "default", {TrialStatus::WrongResult, "at N = 1777, it was wrong"});
    VERIFY_CONTAINS(fault_in_check(nest, task, cpu_, {&failure}).c_str(), "at N = 1777, output element");
  }

  void what_cannot_be_checked_here_is_not_exported() {
    Target elsewhere = cpu_;
    elsewhere.name = "Another CPU";
    const QString session = failed_session({kConvolution}, elsewhere);
    const Outcome exported =
        runnel_with({"export", session, "--format", "library", "--output", scratch_->filePath("library")});
    QCOMPARE(exported.status, 1);
    VERIFY_CONTAINS(exported.errors,
                    ("no schedule of " + read_session(session.toStdString()).tasks()[0].name).c_str());
    QVERIFY(!std::filesystem::exists(path_in(*scratch_, "library")));
  }

  void the_last_trial_of_a_schedule_counts() {
    Target elsewhere = cpu_;
    elsewhere.name = "Another CPU";
    SessionState state = read_session(failed_session({kConvolution}, elsewhere).toStdString());
    const Task task = state.tasks().front();
    state.apply(trial_of(task, 2, "default", {.samples_ms = {1, 1}}));
    QCOMPARE(apply_schedules({task}, elsewhere, &state).front().why_default, "");
    state.apply(trial_of(task, 3, kManualOrigin, {TrialStatus::WrongResult, "it was wrong"}));
    QVERIFY_THROWS_EXCEPTION(SystemError, apply_schedules({task}, elsewhere, &state));
  }

  void tuning_tries_the_other_sketches_when_the_default_fails() {
    const QString session = scratch_->filePath("session");
    const QString worker = program("bad_worker") + " wrong_default " + scratch_->filePath("notebook");
    const Outcome tuned = runnel_with(
        {"tune", kConvolution, "--session", session, "--trials", "2", "--target", "cpu", "--worker", worker});
    QVERIFY2(tuned.status == 0, qPrintable(tuned.errors));
    const SessionState state = read_session(session.toStdString());
    const SearchSpace space(state.tasks()[0].computation, state.header().target, false);
    QCOMPARE(state.trials()[0].result.status, TrialStatus::WrongResult);
    QVERIFY(space.find(state.best_trial(0)->sketch, state.best_trial(0)->knobs) == space.stand_ins().at(0));
  }
};

QTEST_GUILESS_MAIN(CheckTest)
#include "check_test.moc"
