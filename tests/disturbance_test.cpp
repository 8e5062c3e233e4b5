// The harness on a device whose runs lose their cores when the test says so.

#include <thread>

#include "engine/measure/harness.h"
#include "engine/measure/protocol.h"
#include "engine/measure/runner.h"
#include "engine/runtime/cpu_code.h"
#include "engine/search/space.h"
#include "engine/target/host_cpu.h"
#include "tests/support/testing.h"
#include "tests/support/workloads.h"

using namespace runnel;
using namespace runnel::testing;

namespace {

constexpr double kOwnMs = 0.35;
constexpr double kDescheduledMs = 18;

/// It reports scripted times. A descheduled run really leaves its core, by sleeping.
class ScriptedDevice final : public Device {
 public:
  ScriptedDevice() : Device(device_open_cpu, {1, 0}) {}

  void fill(Bytes to, uint32_t bits) override {
    std::fill_n(reinterpret_cast<uint32_t*>(to.data()), to.size() / sizeof bits, bits);
  }
  void evict(const std::vector<Bytes>& /*buffers*/) override {}
  std::function<double()> record_timed(const std::function<void()>& work) override {
    return [this, work] {
      work();
      if (!is_descheduled(runs++)) return own_ms;
      std::this_thread::sleep_for(std::chrono::duration<double, std::milli>(kDescheduledMs));
      return kDescheduledMs;
    };
  }

  std::function<bool(int)> is_descheduled = [](int) { return false; };
  double own_ms = kOwnMs;
  int runs = 0;

 private:
  std::shared_ptr<void> link(const std::string& binary, std::span<device_launch> launches) override {
    return load_cpu_code(binary, launches);
  }
};

}  // namespace

class DisturbanceTest : public QObject {
  Q_OBJECT

  const Computation computation_ = operator_task("softmax:m=2,n=16");
  const SearchSpace space_{computation_, probe_host_cpu(1), false};
  const KernelImage image_ = compile(space_.concrete_nest(space_.default_schedule()), probe_host_cpu(1));

  /// As a trial is timed in a session whose best takes `kOwnMs`.
  Harness::Samples time_on(ScriptedDevice& device) const {
    Harness harness(device, make_test_case(computation_, false), nullptr);
    ensure(harness.load(0, image_).problem.empty(), "the kernel is wrong");
    return harness.time(1, {.hopeless_ms = 3 * kOwnMs});
  }

 private slots:
  void descheduled_runs_are_repeated_data() {
    QTest::addColumn<QList<int>>("descheduled");
    QTest::addRow("the first") << QList{0};
    QTest::addRow("the first three") << QList{0, 1, 2};
    QTest::addRow("every other") << QList{0, 2, 4, 6};
  }
  void descheduled_runs_are_repeated() {
    QFETCH(const QList<int>, descheduled);
    ScriptedDevice device;
    device.is_descheduled = [&](int run) { return descheduled.contains(run); };
    const Harness::Samples samples = time_on(device);
    QVERIFY(!samples.is_disturbed && samples.by_slot_ms.front().size() >= 3);
    QCOMPARE(median(samples.by_slot_ms.front()), kOwnMs);
  }

  void a_machine_that_stays_busy_marks_the_samples_after_a_bounded_time() {
    ScriptedDevice device;
    device.is_descheduled = [](int) { return true; };
    const Harness::Samples samples = time_on(device);
    QVERIFY(samples.is_disturbed);
    QCOMPARE(samples.by_slot_ms.front().size(), 3);
    QVERIFY2(device.runs <= 12, qPrintable(QString::number(device.runs)));
  }

  void a_slow_kernel_is_believed_after_two_runs() {
    ScriptedDevice device;
    device.own_ms = 1000;
    const Harness::Samples samples = time_on(device);
    QVERIFY(!samples.is_disturbed);
    QCOMPARE(samples.by_slot_ms.front(), std::vector(2, device.own_ms));
    QCOMPARE(device.runs, 2);
  }

  void the_mark_passes_through_the_protocol() {
    for (const bool is_disturbed : {false, true}) {
      const protocol::Reply reply{.samples_ms = {{1, 2}}, .is_disturbed = is_disturbed};
      QCOMPARE(protocol::decode_reply(protocol::encode(reply)).is_disturbed, is_disturbed);
    }
  }
};

QTEST_GUILESS_MAIN(DisturbanceTest)
#include "disturbance_test.moc"
