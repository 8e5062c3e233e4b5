#include <QJsonArray>
#include <QJsonDocument>
#include <QJsonObject>
#include <QProcess>
#include <csignal>

#include "engine/backend/cuda/nvrtc.h"
#include "engine/io/npy.h"
#include "sessions/analysis/wording.h"
#include "sessions/log/log.h"
#include "sessions/tuning/devices.h"
#include "tests/support/programs.h"
#include "tests/support/workloads.h"

using namespace runnel;
using namespace runnel::testing;

namespace {

bool has_all(const QJsonObject& object, const QStringList& fields) {
  return std::ranges::all_of(fields, [&](const QString& field) { return object.contains(field); });
}

}  // namespace

class CliTest : public QObject {
  Q_OBJECT

  QTemporaryDir scratch_;
  const std::filesystem::path resnet_ = model_folder("resnet50_dynamo");
  const QString model_ = QString::fromStdString(resnet_ / "model.onnx");

 private slots:
  void devices_and_tasks_are_listed() {
    VERIFY_CONTAINS(runnel_with({"devices"}).output, "(auto)");
    const Outcome listed = runnel_with({"tasks", model_, "--target", "cuda:a100", "--json"});
    QCOMPARE(listed.json()["tasks"].toArray().size(), 9);
  }

  void a_model_is_tuned_shown_run_and_exported() {
    const QString session = scratch_.filePath("resnet");
    const Outcome tuned = runnel_with({"tune", model_, "--session", session, "--trials", "60", "--json"});
    QVERIFY2(tuned.status == 0, qPrintable(tuned.errors));
    VERIFY_CONTAINS(tuned.errors, "0 trials in 0:00; starting");
    QCOMPARE(time_left_text({.trials = 60}, 20, 10).c_str(), "about 0:20 left");
    QVERIFY(has_all(tuned.json(), {"target", "trials", "elapsed_s", "tasks"}));
    QCOMPARE(tuned.json()["trials"].toInt(), 60);
    const QJsonObject task = tuned.json()["tasks"].toArray().first().toObject();
    QVERIFY(has_all(task, {"name", "count", "flops", "trials", "default_ms", "best_ms", "knobs"}));
    QCOMPARE(runnel_with({"show", session, "--json"}).json(), tuned.json());

    const QString details = runnel_with({"show", session, "--task", task["name"].toString(), "--loops",
                                         "--features", "--source", "--passes"})
                                .output;
    for (const char* part : {"unrolled", "float_multiply_adds", "= prior × learned correction", "compute_y(",
                             "-- split_borders: "})
      VERIFY_CONTAINS(details, part);
    const QJsonValue terms =
        runnel_with({"show", session, "--task", task["name"].toString(), "--features", "--json"})
            .json()
            .value("tasks")[0]["prediction"];
    const auto factor = [&](int child) {
      return terms[terms[0]["children"][child].toInt()]["value"].toDouble();
    };
    QCOMPARE(terms[0]["value"].toDouble(-1), factor(0) * factor(1));
    const QJsonValue traced =
        runnel_with({"show", session, "--task", task["name"].toString(), "--passes", "--json"})
            .json()
            .value("tasks")[0]["passes"][0];
    QCOMPARE(traced["name"].toString(), "build_loops");
    VERIFY_CONTAINS(traced["loops"].toString(), "compute y");

    const Outcome ran = runnel_with({"run", model_, "--session", session, "--strict", "--input",
                                     "input=" + QString::fromStdString(resnet_ / "input.npy"), "--output",
                                     scratch_.filePath("out"), "--repeat", "3", "--json"});
    QVERIFY2(ran.json()["latency_ms"].toDouble() > 0, qPrintable(ran.errors));
    int kernels = 0;
    for (const QJsonValue each : tuned.json()["tasks"].toArray()) kernels += each["count"].toInt();
    QCOMPARE(ran.json()["tuned_kernels"].toInt(-1), kernels);
    QCOMPARE(ran.json()["default_kernels"].toInt(-1), 0);
    const HostTensor expected = read_tensor(resnet_ / "expected.npy");
    const HostTensor actual = read_tensor(path_in(scratch_, "out/output_0.npy"));
    QCOMPARE(actual.shape, expected.shape);
    QVERIFY(relative_error(actual.floats(), expected.doubles()) < 1e-4);

    QCOMPARE(
        runnel_with({"export", session, "--format", "jsonl", "--output", scratch_.filePath("copy.jsonl")})
            .status,
        0);
    int trials = 0;
    for (const QByteArray& line :
         QByteArray::fromStdString(read_file(path_in(scratch_, "copy.jsonl"))).split('\n')) {
      const QJsonObject record = QJsonDocument::fromJson(line).object();
      if (!record.contains("knobs")) continue;
      QVERIFY(has_all(record, {"task", "sketch", "origin", "status", "elapsed_s", "predicted_ms",
                               "latency_ms", "samples_ms"}));
      ++trials;
    }
    QCOMPARE(trials, 60);

    const QString weights = scratch_.filePath("own.weights");
    QCOMPARE(runnel_with({"model", "train", session, "--output", weights}).status, 0);
    const QJsonObject score = runnel_with({"model", "score", session, "--weights", weights, "--json"}).json();
    QVERIFY(score["spearman"].toDouble() > score["prior_spearman"].toDouble());
  }

  void a_preset_gives_predictions_that_are_labelled_and_never_applied() {
    if (const std::string reason = why_cuda_cannot_compile(80); !reason.empty()) QSKIP(reason.c_str());
    const QString session = scratch_.filePath("predicted");
    const QString dense = "dense:m=64,n=64,k=64";
    const QStringList tune{"tune", dense, "--session", session, "--target", "cuda:A100", "--trials", "4"};
    VERIFY_CONTAINS(runnel_with(tune).errors, "add --predict-only");
    const Outcome tuned = runnel_with(tune + QStringList{"--predict-only", "--json"});
    QVERIFY2(tuned.json()["predicted"].toBool(), qPrintable(tuned.errors));
    const QJsonObject task = tuned.json()["tasks"].toArray().first().toObject();
    QVERIFY(task["best_ms"].isNull() && task["default_ms"].isNull() &&
            task["predicted_best_ms"].toDouble() > 0);
    QVERIFY(read_file(path_in(scratch_, "predicted/log.jsonl")).find("latency_ms") == std::string::npos);
    const QString shown = runnel_with({"show", session, "--source"}).output;
    for (const char* part : {"predicted speed-up", "not measured", "__global__"})
      VERIFY_CONTAINS(shown, part);
    VERIFY_CONTAINS(runnel_with({"run", dense, "--session", session, "--strict"}).errors,
                    "holds predictions");
    VERIFY_CONTAINS(runnel_with({"run", dense, "--target", "cuda:a100"}).errors, "is no device");
  }

  void an_interrupt_saves_the_session() {
    const std::filesystem::path session = path_in(scratch_, "interrupted");
    QProcess process;
    process.start(program("runnel"), {"tune", "dense:m=64,n=96,k=128", "--session", session.c_str(), "--time",
                                      "3000", "--search", "random", "--json"});
    QTRY_VERIFY_WITH_TIMEOUT(is_session(session) && read_session(session).trials().size() >= 3, kPatienceMs);
    kill(static_cast<pid_t>(process.processId()), SIGINT);
    const Outcome outcome = finish(process);
    QCOMPARE(outcome.status, 130);
    QCOMPARE(outcome.json()["trials"].toInteger(), std::ssize(read_session(session).trials()));
    QCOMPARE(read_session(session).trials().back().origin, "random");
  }

  void bad_input_gives_status_2_and_the_cause() {
    const QString session = scratch_.filePath("refused");
    const QString dense = "dense:m=4,n=4,k=4";
    const QString wrong_tensor = QString::fromStdString(resnet_ / "expected.npy");
    std::vector<std::pair<QStringList, QString>> cases{
        {{"tune", scratch_.filePath("absent.onnx"), "--session", session}, "No such file"},
        {{"tune", wrong_tensor, "--session", session}, "not an ONNX model"},
        {{"tune", "dense:m=0,n=4,k=4", "--session", session}, "m = 0"},
        {{"tune", "dense:m=2000000,n=2000000,k=4", "--session", session}, "too large"},
        {{"tune", dense, "--session", session, "--time", "0"}, "--time"},
        {{"tune", dense, "--session", session, "--search", "magic"}, "magic"},
        {{"tune", dense, "--session", session, "--target", "tpu"}, "unknown target"},
        {{"tune", dense, "--session", session, "--cost-model", "xgboost"}, "no gradient"},
        {{"tune", dense, "--session", session, "--from", scratch_.filePath("absent")}, "not a session"},
        {{"tune", dense, "--session", session, "--weights", wrong_tensor}, "holds no weights"},
        {{"tune", dense, "--session", session, "--without", "luck"}, "luck"},
        {{"model", "train", scratch_.filePath("absent"), "--output", session}, "holds none"},
        {{"tune", dense}, "--session"},
        {{"show", session}, "not a session"},
        {{"run", dense, "--strict"}, "not tuned"},
        {{"run", model_, "--input", wrong_tensor}, "needs 1x3x32x32"},
        {{"run", model_, "--input", "image=" + wrong_tensor}, "no input 'image'"}};
    if (!probe_machine(true).why_no_gpu.empty()) {
      cases.push_back(
          {{"tune", dense, "--session", session, "--target", "cuda"}, "cannot use the target cuda"});
    }
    for (const auto& [arguments, cause] : cases) {
      const Outcome outcome = runnel_with(arguments);
      VERIFY_CONTAINS(outcome.errors, cause);
      QCOMPARE(outcome.status, 2);
      QVERIFY(outcome.output.isEmpty() && !QFileInfo::exists(session));
    }
  }
};

QTEST_GUILESS_MAIN(CliTest)
#include "cli_test.moc"
