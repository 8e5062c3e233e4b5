#include <cmath>
#include <utility>

#include "engine/backend/backend.h"
#include "engine/measure/runner.h"
#include "engine/runtime/c/pool.h"
#include "engine/support/stopwatch.h"
#include "engine/target/host_cpu.h"
#include "engine/tensor/canonical.h"
#include "engine/tensor/operators.h"
#include "tests/support/testing.h"
#include "tests/support/workloads.h"

using namespace runnel;

namespace {

constexpr int64_t kSize = 100000;

Computation doubling() {
  return canonicalize(
      operators::elementwise({{"x", {kSize}}}, [](const std::vector<Value>& v) { return v[0] * 2; }));
}

Statement repeat(const char* var, int64_t trips, const Statement& body) {
  return {Loop{LoopKind::Serial, {{var, var, 1, trips, trips, trips, trips}}, {body}}};
}

Statement store(const Formula& index, const Value& value) { return {Store{"store", {"y", {index}}, value}}; }

/// A kernel for `doubling` that handles the first `count` elements, and then does `extra`.
KernelImage kernel(int64_t count = kSize, Block extra = {}) {
  const Formula i = Formula::symbol("i");
  extra.insert(extra.begin(), repeat("i", count, store(i, load("x", {i}) * 2)));
  return testing::compile({{{"x", {kSize}, Scope::Input}, {"y", {kSize}, Scope::Output}}, {}, {{"y", extra}}},
                          probe_host_cpu());
}

KernelImage endless_kernel() {
  return kernel(kSize,
                {repeat("j", int64_t{1} << 50, store(mod(Formula::symbol("j"), 7), load("y", {3}) + 1))});
}

}  // namespace

class MeasureTest : public QObject {
  Q_OBJECT

  Runner runner_{probe_host_cpu(2), [] { return false; }};
  RunnerTask task_{make_test_case(doubling(), false)};

  Measurement measure(const KernelImage& image, const TimingSettings& settings = {}) {
    return runner_.measure(task_, {&image}, settings).front();
  }

  void expect_failure(const KernelImage& image, TrialStatus status, const char* reason) {
    const Measurement result = measure(image);
    QCOMPARE(status_name(result.status), status_name(status));
    VERIFY_CONTAINS(result.message.c_str(), reason);
    QVERIFY(!result.latency_ms());
    QCOMPARE(measure(kernel()).status, TrialStatus::Ok);
  }

 private slots:
  void a_right_kernel_is_sampled_as_asked() {
    const Measurement result = measure(kernel(), {.number = 2, .repeat = 7});
    QCOMPARE(result.status, TrialStatus::Ok);
    QCOMPARE(result.samples_ms.size(), 7);
    QVERIFY(std::ranges::min(result.samples_ms) > 0);
  }

  void a_hopeless_kernel_gets_two_samples() {
    const Measurement result = measure(kernel(), {.hopeless_ms = 1e-9});
    QCOMPARE(result.samples_ms.size(), result.is_disturbed ? 3 : 2);
  }

  void a_wrong_corner_fails_against_the_reference() {
    expect_failure(kernel(kSize, {store(kSize - 1, 9)}), TrialStatus::WrongResult, "the reference gives");
  }
  void an_unwritten_element_is_wrong() {
    expect_failure(kernel(kSize - 1), TrialStatus::WrongResult, "never written");
  }
  void a_write_past_the_end_is_wrong() {
    expect_failure(kernel(kSize, {store(kSize, 1)}), TrialStatus::WrongResult, "outside its buffers");
  }
  void a_crash_costs_one_measurement() {
    expect_failure(kernel(kSize, {store(int64_t{1} << 50, 1)}), TrialStatus::Crash, "signal");
  }

  void an_unsampled_element_is_checked_even_by_a_fresh_worker() {
    int64_t unsampled = 0;
    while (std::ranges::binary_search(task_.test.sample_offsets, unsampled)) ++unsampled;
    QCOMPARE(measure(kernel()).status, TrialStatus::Ok);
    QCOMPARE(measure(kernel(1)).status, TrialStatus::WrongResult);
    expect_failure(kernel(kSize, {store(unsampled, 9)}), TrialStatus::WrongResult,
                   "is 9, but the reference gives");
  }

  void a_damaged_binary_is_a_runtime_error() {
    KernelImage image = kernel();
    image.binary = "no library";
    expect_failure(image, TrialStatus::RuntimeError, "cannot load");
  }

  void a_hang_times_out() {
    const double usual = std::exchange(task_.timeout_s, 0.3);
    const Measurement result = measure(endless_kernel());
    task_.timeout_s = usual;
    QCOMPARE(result.status, TrialStatus::Timeout);
    QCOMPARE(measure(kernel()).status, TrialStatus::Ok);
  }

  void a_stop_ends_a_hang() {
    const KernelImage image = endless_kernel();
    const Stopwatch watch;
    Runner stopping(probe_host_cpu(2), [&] { return watch.seconds() > 0.5; });
    RunnerTask patient{task_.test, {}, 1e6};
    QVERIFY_THROWS_EXCEPTION(Interrupted, stopping.measure(patient, {&image}, {}));
  }

  void the_comparison_is_strict_about_special_values() {
    const Tolerance allowed(kUsualTolerance, std::vector<double>{1, 2, NAN, INFINITY});
    QVERIFY(allowed.admits(1.00001, 1));
    QVERIFY(allowed.admits(-NAN, NAN));
    QVERIFY(allowed.admits(INFINITY, INFINITY));
    QVERIFY(!allowed.admits(2.01, 2));
    QVERIFY(!allowed.admits(NAN, 1));
    QVERIFY(!allowed.admits(2, INFINITY));
    QVERIFY(!Tolerance(kUsualTolerance, std::vector{1e-9, 1e-9}).admits(0, 1e-9));
  }

  void the_pool_runs_each_task_once() {
    for (const int threads : {1, 2, 5}) {
      const std::unique_ptr<pool, void (*)(pool*)> threads_of(pool_create(threads), pool_destroy);
      for (int64_t tasks = 0; tasks < 200; ++tasks) {
        std::vector<std::atomic<int>> runs(static_cast<size_t>(tasks));
        const std::function job = [&](int64_t task, int thread) {
          runs[static_cast<size_t>(task)] += thread < threads ? 1 : 9;
        };
        const auto call = [](const void* context, int64_t task, int thread) {
          (*static_cast<decltype(&job)>(context))(task, thread);
        };
        pool_run(threads_of.get(), tasks, call, &job);
        QVERIFY(std::ranges::all_of(runs, [](const std::atomic<int>& count) { return count == 1; }));
        if (tasks % 50 == 0) QTest::qSleep(10);  // Long enough for the helpers to fall asleep.
      }
    }
  }
};

QTEST_APPLESS_MAIN(MeasureTest)
#include "measure_test.moc"
