// A task's label says what it computes, however the model spells that, and no two tasks share one.

#include "engine/graph/labels.h"
#include "engine/target/host_cpu.h"
#include "sessions/log/state.h"
#include "tests/support/onnx_text.h"
#include "tests/support/testing.h"

using namespace runnel;
using namespace runnel::testing;
using onnx_text::floats;
using onnx_text::node;

class LabelsTest : public QObject {
  Q_OBJECT

  QTemporaryDir scratch_;

  static QStringList labels_of(const std::vector<Task>& tasks) {
    QStringList labels;
    for (const Task& task : tasks) labels << QString::fromStdString(task.label);
    return labels;
  }

  static std::vector<Task> tasks_of(const std::string& workload) {
    return load_workload({workload}, probe_host_cpu()).tasks;
  }

  /// The nodes read "x", which has 6 rows of 40, and the numbers "half", "one", "two" and "root".
  QString labels_for(const std::string& nodes) const {
    const std::string numbers = floats("half", {}, {0.5}) + floats("one", {}, {1}) + floats("two", {1}, {2}) +
                                floats("root", {}, {1.4142135F}) + floats("tiny", {}, {1e-5F}) +
                                floats("gain", {40}, std::vector<float>(40, 3));
    const std::string file = scratch_.filePath("spelled.onnx").toStdString();
    onnx_text::save(file, onnx_text::input("x", {6, 40}) + numbers + nodes, 13);
    return labels_of(tasks_of(file)).join("; ");
  }

  static std::string row_mean(const std::string& input, const std::string& output) {
    return node("ReduceMean", {input}, output, {onnx_text::list("axes", {-1})});
  }

  static std::string over_its_root_mean_square(const std::string& input, const std::string& output) {
    return node("Pow", {input, "two"}, "squares") + row_mean("squares", "power") +
           node("Add", {"power", "tiny"}, "safe") + node("Sqrt", {"safe"}, "spread") +
           node("Div", {input, "spread"}, output);
  }

 private slots:
  void an_activation_is_known_by_its_values() {
    const auto by_erf = [](const char* divisor) {
      return node("Div", {"x", divisor}, "a") + node("Erf", {"a"}, "b") + node("Add", {"b", "one"}, "c") +
             node("Mul", {"x", "c"}, "d") + node("Mul", {"d", "half"}, "y");
    };
    QCOMPARE(labels_for(by_erf("root")), "GELU, 6x40");
    QVERIFY(!labels_for(by_erf("half")).contains("GELU"));
    QCOMPARE(labels_for(node("Sigmoid", {"x"}, "a") + node("Mul", {"a", "x"}, "y")), "SiLU, 6x40");
    QCOMPARE(labels_for(node("Tanh", {"x"}, "a") + node("Mul", {"a", "x"}, "y")), "Tanh, 6x40 + Mul");
  }

  void a_norm_is_known_with_its_gain_and_bias() {
    const std::string affine = node("Mul", {"n", "gain"}, "scaled") + node("Add", {"scaled", "gain"}, "y");
    const std::string centred = row_mean("x", "mean") + node("Sub", {"x", "mean"}, "centred");
    QCOMPARE(labels_for(centred + over_its_root_mean_square("centred", "n") + affine), "LayerNorm, 6x40");
    QCOMPARE(labels_for(over_its_root_mean_square("x", "n") + affine), "RMSNorm, 6x40");
    QVERIFY(!labels_for(row_mean("x", "mean") + node("Div", {"x", "mean"}, "n") + affine).contains("Norm"));
  }

  void both_exporters_give_a_transformer_its_own_words() {
    for (const char* network :
         {"bert_base_dynamo", "bert_base_torchscript", "vit_b_32_dynamo", "vit_b_32_torchscript"}) {
      QStringList labels = labels_of(tasks_of(model_folder(network) / "model.onnx"));
      for (const char* word : {"Attention, ", "LayerNorm", "GELU"}) VERIFY_CONTAINS(labels.join('\n'), word);
      QVERIFY2(labels.filter("Erf").isEmpty() && labels.filter("Softmax").isEmpty(),
               qPrintable(labels.join('\n')));
      QCOMPARE(labels.removeDuplicates(), 0);
    }
  }

  void a_label_starts_with_any_other_type_than_float32() {
    QCOMPARE(tasks_of("dense:m=5,n=8,k=16").at(0).label, "Dense, 5x16 to 5x8");
    for (const std::string type : {"int8", "float16", "bfloat16"})
      QCOMPARE(tasks_of("dense:m=5,n=8,k=16,type=" + type).at(0).label, type + " Dense, 5x16 to 5x8");
  }

  void stored_tasks_that_share_a_label_are_numbered() {
    SessionHeader stored{{"model.onnx"}, probe_host_cpu(), {}};
    for (const char* workload : {"softmax:m=2,n=3", "softmax:m=2,n=4", "softmax:m=2,n=5"}) {
      stored.tasks.push_back(tasks_of(workload).at(0));
      stored.tasks.back().label = "Same";
    }
    const Task later = stored.tasks.back();
    stored.tasks.pop_back();
    SessionState state(parse_header(to_line(stored)));
    QCOMPARE(labels_of(state.tasks()), (QStringList{"Same", "Same (2)"}));
    state.apply(Renewal{0, {later}, {{1, {}}, {2, {0}}}});
    QCOMPARE(labels_of(state.tasks()), (QStringList{"Same (3)", "Same (2)", "Same"}));
  }
};

QTEST_GUILESS_MAIN(LabelsTest)
#include "labels_test.moc"
