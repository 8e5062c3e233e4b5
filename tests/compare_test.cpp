// `runnel compare`, against the real ONNX Runtime, and the report that shares a session.

#include <QJsonArray>

#include "engine/deploy/peer.h"
#include "engine/deploy/peer_attribution.h"
#include "sessions/analysis/layer_times.h"
#include "sessions/log/log.h"
#include "tests/support/onnx_text.h"
#include "tests/support/programs.h"

using namespace runnel;
using namespace runnel::testing;

class CompareTest : public QObject {
  Q_OBJECT

  QTemporaryDir scratch_;

  QString saved(const char* name, const std::string& graph) const {
    onnx_text::save(path_in(scratch_, name), graph, 17);
    return scratch_.filePath(name);
  }

  static Outcome compare(const QStringList& arguments) {
    return runnel_with(QStringList{"compare", "--python", RUNNEL_PYTHON, "--turns", "1", "--target", "cpu"} +
                       arguments);
  }

  using Positions = std::vector<size_t>;

  /// Each node of `optimized` runs once, and takes 1 ms.
  static std::vector<Timeline::PeerKernel> attributed(const std::vector<NamedNode>& model,
                                                      const std::vector<NamedNode>& optimized,
                                                      const std::vector<CallNodes>& calls) {
    std::vector<Timeline::PeerKernel> kernels;
    kernels.reserve(optimized.size());
    for (const NamedNode& node : optimized) kernels.push_back({node.name, node.op, {1, 1, {1, 1}}});
    attribute_kernels(kernels, model, optimized, calls);
    return kernels;
  }

 private slots:
  void each_operator_agrees_with_its_onnx_form_data() {
    QTest::addColumn<QString>("workload");
    for (const char* text :
         {"dense:m=5,n=7,k=9", "matmul:b=2,m=5,n=7,k=9",
          "conv2d:c=4,h=9,w=8,k=6,r=3,s=2,stride=2,pad=1,groups=2",
          "conv2d_transpose:c=4,h=5,w=5,k=6,r=4,stride=2,pad=1",
          "conv2d_transpose:c=4,h=5,w=5,k=6,r=3,stride=2", "conv3d:c=2,d=4,h=5,w=5,k=3,r=3,pad=1",
          "max_pool:c=3,h=9,w=9,r=3,stride=2,pad=1", "avg_pool:c=3,h=9,w=9,r=3,pad=1", "softmax:m=4,n=30",
          "layer_norm:m=4,n=30"})
      QTest::newRow(text) << text;
  }

  void each_operator_agrees_with_its_onnx_form() {
    if (!QFile::exists(RUNNEL_PYTHON)) QSKIP("./dev test installs ONNX Runtime.");
    QFETCH(const QString, workload);
    const Outcome outcome = compare({workload, "--json"});
    QVERIFY2(outcome.json()["max_error"].toDouble(1) < 1e-5, qPrintable(outcome.output + outcome.errors));
  }

  void a_session_gives_the_sizes_and_keeps_the_result() {
    if (!QFile::exists(RUNNEL_PYTHON)) QSKIP("./dev test installs ONNX Runtime.");
    const QString model =
        saved("sized.onnx", onnx_text::input("x", {0, 40}) + onnx_text::node("Softmax", {"x"}, "y"));
    const QString session = scratch_.filePath("sized");
    QCOMPARE(runnel_with({"tune", model, "--dim", "batch=6", "--target", "cpu", "--session", session,
                          "--trials", "3"})
                 .status,
             0);
    const Outcome outcome = compare({model, "--session", session, "--json"});
    const QJsonObject result = outcome.json();
    QVERIFY2(result["kept"].toBool() && result["tuned_kernels"].toInt() == 1, qPrintable(outcome.errors));
    VERIFY_CONTAINS(result["peer"].toString(), "onnxruntime 1.");
    QCOMPARE(result["speedup"].toDouble(), result["peer_ms"].toDouble() / result["latency_ms"].toDouble());
    QCOMPARE(runnel_with({"show", session, "--json"}).json().value("comparison")["peer_ms"],
             result["peer_ms"]);

    QCOMPARE(result["layers"][0]["peer_ops"].toObject().keys(), QStringList{"Softmax"});
    QCOMPARE(runnel_with({"show", session, "--json"}).json().value("comparison")["layers"], result["layers"]);

    const Outcome other = compare({"softmax:m=3,n=7", "--session", session, "--layers"});
    VERIFY_CONTAINS(other.output, "ONNX Runtime ms");
    VERIFY_CONTAINS(other.errors, "not kept in the session: it is for another workload");
    QCOMPARE(read_session(session.toStdString()).comparison()->race.peer_ms, result["peer_ms"].toDouble());
  }

  void a_renamed_convolution_is_found_with_what_is_fused_into_it() {
    const std::vector<NamedNode> model{{"first", "Conv", {"x", "w"}, {"a"}},
                                       {"clamp", "Relu", {"a"}, {"b"}},
                                       {"second", "Conv", {"b", "w"}, {"c"}},
                                       {"shortcut", "Conv", {"x", "w"}, {"d"}},
                                       {"join", "Add", {"c", "d"}, {"y"}}};
    const std::vector<Timeline::PeerKernel> kernels =
        attributed(model,
                   {{"ReorderInput", "ReorderInput", {"x"}, {"r0"}},
                    {"b_nchwc", "Conv", {"r0"}, {"r1"}},
                    {"c_nchwc", "Conv", {"r1"}, {"r2"}},
                    {"d_nchwc", "Conv", {"r0", "r2"}, {"r3"}},
                    {"ReorderOutput", "ReorderOutput", {"r3"}, {"y"}}},
                   {{0, {"first", "clamp"}}, {1, {"shortcut"}}, {2, {"second", "join"}}});
    const std::vector<Positions> calls{{}, {0}, {2}, {1}, {}}, helped{{}, {}, {}, {2}, {}};
    for (size_t at = 0; at < kernels.size(); ++at) {
      QCOMPARE(kernels[at].calls, calls[at]);
      QCOMPARE(kernels[at].helped_calls, helped[at]);
    }
  }

  void a_kernel_of_lesser_nodes_goes_to_the_layer_that_has_most_of_them() {
    const std::vector<NamedNode> model{{"first", "MatMul", {"x", "w"}, {"a"}},
                                       {"bias", "Add", {"a", "w"}, {"b"}},
                                       {"curve", "Erf", {"b"}, {"c"}},
                                       {"halve", "Mul", {"c"}, {"d"}},
                                       {"second", "MatMul", {"d", "w"}, {"y"}}};
    const std::vector<Timeline::PeerKernel> kernels =
        attributed(model, {model.front(), {"BiasGelu", "BiasGelu", {"a", "w"}, {"d"}}, model.back()},
                   {{0, {"first", "bias", "curve"}}, {1, {"second", "halve"}}});
    QCOMPARE(kernels.at(1).calls, Positions{0});
    QCOMPARE(kernels.at(1).helped_calls, Positions{1});
  }

  void a_kernel_that_spans_two_layers_counts_once() {
    const std::vector<NamedNode> model{{"project", "MatMul", {"x", "w"}, {"a"}},
                                       {"weigh", "Softmax", {"a"}, {"b"}},
                                       {"finish", "Tanh", {"b"}, {"y"}}};
    Timeline timeline{
        {{"p", "project", {2, 2, {2, 2}}}, {"w", "weigh", {3, 3, {3, 3}}}, {"f", "finish", {4, 4, {4, 4}}}}};
    timeline.peer_kernels = attributed(
        model, {{"Attention_7", "Attention", {"x", "w"}, {"b"}}, {"Mystery", "Mystery", {"b"}, {"z"}}},
        {{0, {"project"}}, {1, {"weigh"}}, {2, {"finish"}}});
    std::vector<Task> tasks;
    for (const char* name : {"p", "w", "f"}) tasks.push_back({name, name, {}, 1});
    const LayerTimes times = layer_times(tasks, {timeline, timeline});
    QVERIFY(times.group_of(0) != nullptr && times.group_of(0) == times.group_of(1));
    QCOMPARE(times.group_of(0)->peer.time.ms, 1.0);
    QCOMPARE(times.group_of(0)->own->ms, 5.0);
    QCOMPARE(times.group_of(2), nullptr);
    QCOMPARE(times.left_over.ops_text(), "Mystery 1.00 ms");
    QCOMPARE(times.peer_total->ms, 2.0);
  }

  void a_timeline_shows_the_median_run_and_each_kernel_has_its_median() {
    const std::vector<KernelTime> times = kernel_times({{1, 9}, {4, 2}, {2, 1}});
    QCOMPARE(times.at(0).ms, 4.0);
    QCOMPARE(times.at(0).median_ms, 2.0);
    QCOMPARE(times.at(1).interval.high, 9.0);
  }

  void a_stored_timeline_comes_back_and_a_wrong_one_is_refused() {
    Comparison stored{.timeline = {{{"t", "n", {1, 2, {1, 3}}}}, {{"k", "Conv", {4, 5, {4, 6}}, {0}}}}};
    const std::string line = to_line(stored);
    QCOMPARE(to_line(parse_record(line).value()), line);
    VERIFY_CONTAINS(QString::fromStdString(line), "\"median_ms\":5.0");
    stored.timeline.peer_kernels[0].calls = {1};
    QVERIFY_THROWS_EXCEPTION(InputError, parse_record(to_line(stored)));
  }

  void each_layer_of_a_network_has_its_time_on_both_sides_data() {
    QTest::addColumn<QString>("network");
    QTest::addColumn<QString>("label");
    QTest::addColumn<QString>("op");
    QTest::newRow("convolutions") << "resnet50_dynamo" << "Max pool" << "MaxPool";
    QTest::newRow("attention") << "bert_base_torchscript" << "Attention" << "Softmax";
  }

  void each_layer_of_a_network_has_its_time_on_both_sides() {
    if (!QFile::exists(RUNNEL_PYTHON)) QSKIP("./dev test installs ONNX Runtime.");
    QFETCH(const QString, network);
    QFETCH(const QString, label);
    QFETCH(const QString, op);
    const Outcome outcome =
        compare({QString(RUNNEL_TEST_DIR "/models/%1/model.onnx").arg(network), "--json"});
    const QJsonObject result = outcome.json();
    double parts_ms = 0, kernels_ms = 0;
    QStringList with_op;
    for (const QJsonValue layer : result["layers"].toArray()) {
      QVERIFY2(layer["ms"].toDouble() > 0 && layer["peer_ms"].isDouble(),
               qPrintable(layer["label"].toString()));
      parts_ms +=
          layer["peer_ms"].toDouble() / static_cast<double>(1 + layer["together_with"].toArray().size());
      if (layer["peer_ops"].toObject().contains(op)) with_op << layer["label"].toString();
    }
    QVERIFY2(with_op.size() == 1, qPrintable(with_op.join('\n') + outcome.errors));
    VERIFY_CONTAINS(with_op.front(), label);
    for (const QJsonValue ms : result["left_over"].toObject()) parts_ms += ms.toDouble();
    for (const QJsonValue kernel : result["timeline"]["peer_kernels"].toArray())
      kernels_ms += kernel["median_ms"].toDouble();
    QCOMPARE(parts_ms, kernels_ms);
  }

  void a_python_without_onnx_runtime_is_told_how_to_get_it() {
    const QString bare = scratch_.filePath("bare python");
    write_file(bare.toStdString(), "#!/bin/sh\nexec python3 -I -S \"$@\"\n");
    QFile::setPermissions(bare, QFile::ReadOwner | QFile::ExeOwner);
    for (const QString& python : {bare, scratch_.filePath("no python")}) {
      const Outcome outcome = runnel_with({"compare", "softmax:m=3,n=7", "--python", python});
      QCOMPARE(outcome.status, 2);
      VERIFY_CONTAINS(outcome.errors, "pip install onnxruntime");
    }
  }

  void an_error_is_relative_to_the_largest_output() {
    const auto error = [](const std::vector<float>& ours, const std::vector<float>& theirs) {
      return largest_error(HostTensor::of({std::ssize(ours)}, ours),
                           HostTensor::of({std::ssize(theirs)}, theirs));
    };
    QCOMPARE(error({1, 8}, {2, 8}), 0.125);
    QCOMPARE(error({NAN, INFINITY, 1}, {NAN, INFINITY, 1}), 0.0);
    QVERIFY(error({NAN, 1}, {1, 1}) > 1e9 && error({1}, {1, 1}) > 1e9);
  }

  void a_report_stands_alone_and_keeps_names_as_text() {
    const QString file = scratch_.filePath("<script>&.rnl"), session = scratch_.filePath("report");
    write_file(file.toStdString(), "input a[16, 24]\ny[i] = sum(j; a[i, j])\n");
    QCOMPARE(runnel_with({"tune", file, "--target", "cpu", "--session", session, "--trials", "3"}).status, 0);
    QCOMPARE(
        runnel_with({"export", session, "--format", "HTML", "--output", scratch_.filePath("report.html")})
            .status,
        0);
    const QString html = QString::fromStdString(read_file(path_in(scratch_, "report.html")));
    for (const char* part : {"&lt;script&gt;&amp;.rnl", "<svg", "% of the time", "loop nest"})
      VERIFY_CONTAINS(html, part);
    QVERIFY(!html.contains(QRegularExpression("<script|<link|src=|href=.[^#]")));
  }

  void all_open_sizes_are_named_at_once() {
    const QString file = scratch_.filePath("open.rnl");
    write_file(file.toStdString(), "size M\nsize N\ninput a[M, N]\ny[i] = sum(j; a[i, j])\n");
    const Outcome outcome = runnel_with({"tasks", file});
    QCOMPARE(outcome.status, 2);
    VERIFY_CONTAINS(outcome.errors, "--dim M=1 --dim N=1");
  }

  void a_refusal_counts_each_operator() {
    using onnx_text::node;
    const Outcome outcome = runnel_with(
        {"tasks", saved("refused.onnx", onnx_text::input("x", {4, 4}) + node("Det", {"x"}, "a") +
                                            node("Det", {"x"}, "b") + node("NonZero", {"x"}, "y"))});
    QCOMPARE(outcome.status, 2);
    VERIFY_CONTAINS(outcome.errors.section("\n\n", 0, 0), "2 x Det");
    VERIFY_CONTAINS(outcome.errors.section("\n\n", 1), "'b'");
  }
};

QTEST_GUILESS_MAIN(CompareTest)
#include "compare_test.moc"
