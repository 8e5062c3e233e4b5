#include "engine/graph/memory_plan.h"
#include "tests/support/onnx_fixture.h"

using namespace runnel;
using namespace runnel::testing;
using namespace runnel::testing::onnx_text;

class FusionTest : public QObject {
  Q_OBJECT

  OnnxFixture onnx_;

 private slots:
  void equal_layers_share_a_task_and_memory_is_reused() {
    const Partition model = load_workload({model_folder("bert_base_dynamo") / "model.onnx"}, example_cpu());
    // Those of the second layer are the first one's.
    QVERIFY(model.tasks.size() <= 2 + (model.graph.nodes.size() - 2) / 2);
    int64_t without_reuse = 0;
    for (const Node& node : model.graph.nodes) {
      without_reuse += element_count(model.graph.values[node.output].shape);
    }
    QVERIFY(plan_memory(model.graph).bytes / int64_t{sizeof(float)} < without_reuse);
  }

  void a_transformer_has_no_kernel_that_only_moves_data() {
    for (const char* name : {"bert_base_dynamo", "bert_base_torchscript"}) {
      const Graph graph = load_workload({model_folder(name) / "model.onnx"}, example_cpu()).graph;
      // The embedding comes first. Each later kernel has a dense layer, attention or a norm.
      for (const Node& node : std::span(graph.nodes).subspan(1))
        QVERIFY2(std::ranges::any_of(node.computation.stages, &Stage::reduces), node.label.c_str());
      QVERIFY(graph.nodes.size() <= 2 + 2 * 9);
    }
  }

  void a_value_with_two_readers_is_computed_once() {
    const std::string graph = input("x", {1, 3}) + node("Relu", {"x"}, "r") + node("ReduceSum", {"r"}, "s") +
                              node("Sub", {"s", "r"}, "y");
    QCOMPARE(onnx_.partition_of(graph).graph.nodes.size(), 3);
    QCOMPARE(onnx_.output_of(graph, {tensor_of({1, 3}, {-1, 2, 3})}).floats(), (std::vector<float>{5, 3, 2}));
  }

  void a_batch_norm_folds_into_the_layer_before_it() {
    const std::string norm =
        floats("g", {2}, {4, 6}) + floats("b", {2}, {1, 2}) + floats("m", {2}, {1, -1}) +
        floats("v", {2}, {4, 4}) +
        node("BatchNormalization", {"c", "g", "b", "m", "v"}, "y", {{"epsilon", "f: 0"}});
    for (const std::string type : {"Conv", "ConvTranspose", "Gemm"}) {
      const Shape x = type == "Gemm" ? Shape{1, 2} : Shape{1, 2, 1};
      const std::string start = input("x", x) +
                                floats("w", type == "Gemm" ? Shape{2, 2} : Shape{2, 2, 1}, {1, 2, 3, 4}) +
                                floats("k", {2}, {10, 20});
      const std::string graph = (start + node(type, {"x", "w", "k"}, "c")).append(norm);
      QCOMPARE(onnx_.partition_of(graph).tasks.at(0).key,
               onnx_.partition_of(start + node(type, {"x", "w", "k"}, "y")).tasks.at(0).key);
      const std::vector<float> expected =
          type == "Conv" ? std::vector<float>{29, 98} : std::vector<float>{33, 95};
      QCOMPARE(onnx_.output_of(graph, {tensor_of(x, {1, 2})}).floats(), expected);
    }
  }
};

QTEST_APPLESS_MAIN(FusionTest)
#include "fusion_test.moc"
