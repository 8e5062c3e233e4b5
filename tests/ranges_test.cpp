// A session for a range of sizes, from the command line to the exported library.

#include <QJsonArray>

#include "engine/io/npy.h"
#include "sessions/log/log.h"
#include "tests/support/onnx_fixture.h"
#include "tests/support/programs.h"

using namespace runnel;
using namespace runnel::testing;
using namespace runnel::testing::onnx_text;

class RangesTest : public QObject {
  Q_OBJECT

  static constexpr int64_t kWidth = 48;
  OnnxFixture onnx_;
  const QString folder_ = onnx_.folder.path();
  const HostTensor weights_ = ramp({kWidth, kWidth}, 7);

  static HostTensor ramp(const Shape& shape, int period) {
    std::vector<float> values(element_count(shape));
    for (int at = 0; float& value : values) value = static_cast<float>(at++ % period) - 2;
    return tensor_of(shape, values);
  }

  Outcome runnel_here(const QStringList& arguments) const {
    return run_in(folder_, program("runnel"), arguments);
  }

  /// Writes the inputs, and gives the output that the model should give: x times the weights, plus z and the
  /// length.
  HostTensor write_inputs(int64_t length, int64_t length_of_z) const {
    const HostTensor x = ramp({length, kWidth}, 5), z = ramp({length_of_z, kWidth}, 3);
    write_npy(path_in(onnx_.folder, "x.npy"), x);
    write_npy(path_in(onnx_.folder, "z.npy"), z);
    const std::vector<float> rows = x.floats(), weights = weights_.floats();
    std::vector<float> y = z.floats();
    for (int64_t at = 0; length == length_of_z && at < length * kWidth; ++at) {
      y[at] += static_cast<float>(length);
      for (int64_t k = 0; k < kWidth; ++k)
        y[at] += rows[at / kWidth * kWidth + k] * weights[k * kWidth + at % kWidth];
    }
    return tensor_of(z.shape, y);
  }

  Outcome run_on_files(const QString& session, const QStringList& more = {}) const {
    return runnel_here(QStringList{"run", "net.onnx", "--session", session, "--input", "x.npy", "--input",
                                   "z.npy", "--output", "out", "--repeat", "1"} +
                       more);
  }
  HostTensor written() const { return read_tensor(path_in(onnx_.folder, "out/output_0.npy")); }

  void expect_right_results(const QString& session) const {
    QCOMPARE(
        runnel_here({"export", session, "--format", "library", "--output", "library", "--strict"}).errors,
        "");
    QCOMPARE(run_in(folder_, "cc", {"library/example.c", "library/libmodel.a"}).errors, "");
    for (const int64_t length : {0, 1, 8, 9, 23, 40}) {
      const HostTensor expected = write_inputs(length, length);
      QCOMPARE(run_on_files(session, {"--strict"}).errors, "");
      QVERIFY(written().shape == expected.shape && written().bytes == expected.bytes);
      QCOMPARE(run_in(folder_, folder_ + "/a.out", {"library/model.weights", "x.npy", "z.npy"}).errors, "");
      QVERIFY(read_file(path_in(onnx_.folder, "output_0.bin")) == expected.bytes);
    }
  }

 private slots:
  void initTestCase() {
    save(path_in(onnx_.folder, "net.onnx"),
         open_input("x", {"length", "48"}) + open_input("z", {"length", "48"}) + constant("w", weights_) +
             node("MatMul", {"x", "w"}, "product") + node("Shape", {"x"}, "rows", {whole("end", 1)}) +
             node("Cast", {"rows"}, "count", {whole("to", 1)}) + node("Sum", {"product", "z", "count"}, "y"));
    QCOMPARE(
        runnel_here({"tune", "net.onnx", "--dim", "length=0..40", "--typical", "length=1,9,40", "--session",
                     "tuned", "--target", "cpu", "--trials", "60", "--cost-model", "analytic"})
            .status,
        0);
  }

  void one_session_serves_every_size() { expect_right_results("tuned"); }

  void the_log_and_show_have_a_time_for_each_typical_size() {
    const SessionState session = read_session(path_in(onnx_.folder, "tuned"));
    for (const Trial& trial : session.trials()) QCOMPARE(trial.result.by_size_ms.size(), 3);
    const QJsonObject shown = runnel_here({"show", "tuned", "--json"}).json();
    QCOMPARE(shown["ranges"]["length"].toArray(), (QJsonArray{0, 40}));
    QCOMPARE(shown["by_size"][1]["sizes"]["length"].toInt(), 9);
    QVERIFY(shown["by_size"][1]["best_ms"].toDouble() > 0);
    QCOMPARE(shown["tasks"][0]["parts"].toArray().last()["to"].toInt(), 40);
    VERIFY_CONTAINS(runnel_here({"show", "tuned", "--loops"}).output, "length");
  }

  void the_parts_of_a_split_share_their_weights() {
    const auto exported = [&](const QString& session) {
      runnel_here({"export", session, "--format", "library", "--output", "library"});
      return QJsonDocument::fromJson(read_file(path_in(onnx_.folder, "library/export.json")).c_str())
          .object();
    };
    QCOMPARE(runnel_here({"tune", "net.onnx", "--dim", "length=0..40", "--session", "split", "--target",
                          "cpu", "--trials", "1"})
                 .status,
             0);
    const QJsonObject whole = exported("split");
    {
      LogWriter log(path_in(onnx_.folder, "split"), read_session(path_in(onnx_.folder, "split")).header());
      Trial other = log.state().trials().front();
      const int first = std::exchange(other.id, static_cast<int>(log.state().trials().size()) + 1);
      QVERIFY(std::exchange(other.knobs.at("m_reg"), 1) > 1);
      other.origin = kPartOrigin;
      for (double& sample : other.result.samples_ms) sample *= 2;
      log.append(other);
      log.append(RangeSplit{other.task,
                            1,
                            first,
                            {{other.id, 0}, {first, 9}, {other.id, 24}},
                            other.result.by_size_ms,
                            other.result.by_size_ms});
    }
    const QJsonObject split = exported("split");
    QCOMPARE(split["tasks"][0]["parts"].toInt(), 2);
    QCOMPARE(split["weight_bytes"], whole["weight_bytes"]);
    VERIFY_CONTAINS(runnel_here({"show", "split"}).output, "length 9..23: trial 1");
    expect_right_results("split");
  }

  void compare_races_at_each_typical_size() {
    const QJsonObject race = runnel_here({"compare", "net.onnx", "--session", "tuned", "--python",
                                          RUNNEL_PYTHON, "--turns", "1", "--json"})
                                 .json();
    QCOMPARE(race["by_size"].toArray().size(), 3);
    QCOMPARE(race["by_size"][2]["sizes"]["length"].toInt(), 40);
    QVERIFY(race["max_error"].toDouble(1) < 1e-5);
    QCOMPARE(read_session(path_in(onnx_.folder, "tuned")).races_by_size().size(), 3);
  }

  void a_size_outside_the_range_is_refused_or_compiled_for() {
    const HostTensor expected = write_inputs(41, 41);
    const QString cause = "the size 'length' is 41, outside the range 0..40";
    const Outcome refused = run_on_files("tuned", {"--strict"});
    VERIFY_CONTAINS(refused.errors, cause);
    QCOMPARE(refused.status, 2);
    VERIFY_CONTAINS(run_on_files("tuned").errors, "compiled for this run's sizes alone: " + cause);
    QVERIFY(written().bytes == expected.bytes);
    VERIFY_CONTAINS(run_in(folder_, folder_ + "/a.out", {"library/model.weights", "x.npy", "z.npy"}).errors,
                    cause);
  }

  void sizes_that_disagree_are_refused() {
    write_inputs(5, 6);
    const QString cause = "the size 'length' is 6 in input 'z', but 5 in input 'x'";
    VERIFY_CONTAINS(run_on_files("tuned").errors, cause);
    VERIFY_CONTAINS(run_in(folder_, folder_ + "/a.out", {"library/model.weights", "x.npy", "z.npy"}).errors,
                    cause);
    write_inputs(5, 5);
    QCOMPARE(run_on_files("tuned", {"--dim", "length=7"}).status, 2);
  }

  void shapes_that_cannot_be_followed_name_their_node() {
    onnx_.model_of(open_input("x", {"length", "4"}) + node("Squeeze", {"x"}, "y"));
    const Outcome refused = runnel_here({"tune", "model.onnx", "--dim", "length=1..9", "--session", "never"});
    VERIFY_CONTAINS(refused.errors, "Squeeze node");
    VERIFY_CONTAINS(refused.errors, "length");
    QCOMPARE(refused.status, 2);
    QVERIFY(!QFileInfo::exists(folder_ + "/never"));
    write_npy(path_in(onnx_.folder, "x.npy"), ramp({1, 4}, 4));
    VERIFY_CONTAINS(
        runnel_here({"run", "model.onnx", "--dim", "length=1..9", "--input", "x.npy", "--output", "out"})
            .errors,
        "sizes alone");
    QCOMPARE(written().shape, Shape{4});
  }

  void expression_files_and_operators_take_ranges() {
    write_file(path_in(onnx_.folder, "mean.rnl"),
               "size N = 1..64\ninput x[N, 2]\ny[j] = mean(i; x[i, j]) + N");
    write_npy(path_in(onnx_.folder, "x.npy"), tensor_of({4, 2}, {1, 2, 3, 4, 5, 6, 7, 8}));
    write_npy(path_in(onnx_.folder, "w.npy"), tensor_of({1, 2}, {10, 1}));
    const std::vector<std::pair<QStringList, std::vector<float>>> cases{
        {{"mean.rnl"}, {8, 9}}, {{"dense:m=1..64,n=1,k=2", "--input", "w=w.npy"}, {12, 34, 56, 78}}};
    for (const auto& [workload, expected] : cases) {
      const QString session = workload.front().left(4);
      QCOMPARE(
          runnel_here({"tune", workload.front(), "--session", session, "--target", "cpu", "--trials", "4"})
              .status,
          0);
      QCOMPARE(runnel_here(QStringList{"run", "--session", session, "--strict", "--output", "out"} +
                           workload + QStringList{"--input", "x.npy"})
                   .errors,
               "");
      QCOMPARE(written().floats(), expected);
    }
  }

  void the_c_functions_tell_sizes_and_shapes() {
    QCOMPARE(runnel_here({"export", "tuned", "--format", "library", "--output", "library"}).status, 0);
    QCOMPARE(run_in(folder_, "cc",
                    {"-Wall", "-Wextra", QString(RUNNEL_TEST_DIR) + "/sized_client.c", "-Ilibrary",
                     "library/libmodel.a", "-o", "client"})
                 .errors,
             "");
    QCOMPARE(run_in(folder_, folder_ + "/client", {}).output, "all hold\n");
  }
};

QTEST_GUILESS_MAIN(RangesTest)
#include "ranges_test.moc"
