#include "engine/deploy/export_library.h"
#include "engine/io/npy.h"
#include "sessions/tuning/session.h"
#include "tests/support/models.h"
#include "tests/support/programs.h"
#include "tests/support/workloads.h"

using namespace runnel;
using namespace runnel::testing;
namespace fs = std::filesystem;

/// Each exported network matches ONNX Runtime's output by every route.
class NetworksTest : public QObject {
  Q_OBJECT

  fs::path folder_;
  GivenInputs given_;

  double error_of(const HostTensor& output) const {
    const HostTensor expected = read_tensor(folder_ / "expected.npy");
    return output.shape == expected.shape ? relative_error(output.floats(), expected.doubles()) : 1;
  }

 private slots:
  void initTestCase_data() {
    QTest::addColumn<QString>("name");
    for (const QString& name : QDir(model_folder("").c_str()).entryList(QDir::Dirs | QDir::NoDotAndDotDot)) {
      QTest::newRow(qPrintable(name)) << name;
    }
  }

  void init() {
    QFETCH_GLOBAL(const QString, name);
    folder_ = model_folder(name.toStdString());
    given_ = read_given_inputs({folder_ / "input.npy"});
  }

  void untuned() { QVERIFY(error_of(run_untuned({folder_ / "model.onnx"}, given_).front()) < 1e-4); }

  void as_cuda_on_the_host() {
    const Partition partition = load_workload({folder_ / "model.onnx"}, example_gpu(), given_);
    QVERIFY(error_of(run_as_cuda_on_host(partition, given_).front()) < 1e-4);
  }

  void tuned_and_through_the_library() {
    const QTemporaryDir scratch;
    Session session({path_in(scratch, "session"), Workload{folder_ / "model.onnx"}, {"cpu", 1}});
    const SessionState& state = session.state();
    Control control;
    const auto trials = static_cast<int>(state.tasks().size()) + 32;
    session.tune({.trials = trials, .cost_model = "analytic", .repeat = 1}, control);
    for (const Trial& trial : state.trials()) {
      QVERIFY2(trial.result.latency_ms(), (trial.task + ": " + trial.result.message).c_str());
    }

    const Target& target = state.header().target;
    const Partition partition = load_workload(state.header().workload, target, given_);
    const std::vector<AppliedSchedule> schedules = apply_schedules(partition.tasks, target, &state);
    for (const AppliedSchedule& schedule : schedules) QCOMPARE(schedule.why_default, "");
    CompiledModel model(partition, schedules, target);
    HostTensor output = outputs_of(model, partition.graph, given_).front();
    QVERIFY(error_of(output) < 1e-4);

    export_library(partition, schedules, target, "net", path_in(scratch, "library"));
    const QString library = scratch.filePath("library");
    QCOMPARE(run_in(library, "cc", {"example.c", "libnet.a", "-pthread", "-o", "example"}).errors, "");
    QCOMPARE(run_in(library, library + "/example", {"net.weights", (folder_ / "input.npy").c_str()}).status,
             0);
    QVERIFY(read_file(path_in(scratch, "library/output_0.bin")) == output.bytes);
  }
};

QTEST_GUILESS_MAIN(NetworksTest)
#include "networks_test.moc"
