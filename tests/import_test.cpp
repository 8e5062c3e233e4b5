#include <fmt/core.h>
#include <google/protobuf/text_format.h>
#include <onnx/onnx_pb.h>

#include "engine/support/files.h"
#include "engine/target/host_cpu.h"
#include "sessions/compiled_model.h"
#include "sessions/npy.h"
#include "tests/support/testing.h"
#include "tests/support/workloads.h"

using namespace runnel;
using namespace runnel::testing;
using Floats = std::vector<float>;

namespace {

/// Protobuf text for a float input. A size of 0 stands for the symbol "batch".
std::string input(const std::string& name, const Shape& shape) {
  std::string dimensions;
  for (const int64_t size : shape) {
    dimensions += size == 0 ? "dim { dim_param: 'batch' }" : fmt::format("dim {{ dim_value: {} }}", size);
  }
  return fmt::format("input {{ name: '{}' type {{ tensor_type {{ elem_type: 1 shape {{ {} }} }} }} }}", name,
                     dimensions);
}

Floats run_untuned(const Workload& workload, const Floats& values) {
  const Target target = probe_host_cpu(2);
  const Partition partition = load_workload(workload, target);
  CompiledModel model(partition, apply_schedules(partition.tasks, target, nullptr), target);
  ensure(values.size() == model.input(0).size(), "the input has the wrong size");
  std::ranges::copy(values, model.input(0).begin());
  model.run();
  model.run();  // A second run finds its input, and its packed weights, unharmed.
  return {model.output(0).begin(), model.output(0).end()};
}

}  // namespace

class ImportTest : public QObject {
  Q_OBJECT

  QTemporaryDir folder_;

  /// Saves a graph whose output is 'y'.
  Workload model_of(const std::string& graph) {
    onnx::ModelProto model;
    ensure(google::protobuf::TextFormat::ParseFromString(
               "opset_import { version: 17 } graph { output { name: 'y' } " + graph + "}", &model),
           "bad test model");
    write_file(path_in(folder_, "model.onnx"), model.SerializeAsString());
    return {path_in(folder_, "model.onnx")};
  }

  QString refusal_of_graph(const std::string& graph) {
    return refusal_of([&] { load_workload(model_of(graph), example_cpu()); });
  }

 private slots:
  void exported_networks_match_onnx_runtime_data() {
    QTest::addColumn<QString>("name");
    for (const char* name : {"resnet50_dynamo", "resnet50_torchscript", "mobilenet_v2_dynamo", "dcgan_dynamo",
                             "r3d_18_torchscript"}) {
      QTest::newRow(name) << name;
    }
  }

  void exported_networks_match_onnx_runtime() {
    QFETCH(const QString, name);
    const std::filesystem::path folder = model_folder(name.toStdString());
    const Floats expected = read_tensor(folder / "expected.npy").values;
    const Floats actual = run_untuned({folder / "model.onnx"}, read_tensor(folder / "input.npy").values);
    QVERIFY(relative_error(actual, std::vector<double>(expected.begin(), expected.end())) < 1e-4);
  }

  void equal_layers_share_a_task_and_epilogues_fuse() {
    const Partition model = load_workload({model_folder("resnet50_dynamo") / "model.onnx"}, example_cpu());
    QCOMPARE(model.graph.nodes.size(), 11);  // Eight convolutions, two pools and a dense layer.
    QCOMPARE(model.tasks.size(), 9);
    const auto residual = std::ranges::find_if(
        model.tasks, [](const Task& task) { return task.name.starts_with("conv2d_add_relu"); });
    QVERIFY(residual != model.tasks.end());
    QCOMPARE(residual->count, 2);
    int64_t without_reuse = 0;
    for (const Node& node : model.graph.nodes) {
      without_reuse += element_count(model.graph.values[node.output].shape);
    }
    QVERIFY(plan_memory(model.graph).elements < without_reuse);
  }

  void a_value_with_two_readers_is_not_fused_away() {
    const std::string graph = input("x", {3}) + R"(node { op_type: 'Relu' input: 'x' output: 'r' }
        node { op_type: 'Mul' input: ['r', 'x'] output: 's' } node { op_type: 'Sub' input: ['s', 'r'] output: 'y' })";
    QCOMPARE(run_untuned(model_of(graph), {-1, 2, 3}), (Floats{0, 2, 6}));
  }

  void attributes_are_honoured() {
    const std::string gemm =
        input("x", {2, 1}) + R"(initializer { name: 'w' data_type: 1 dims: [2, 2] float_data: [1, 2, 3, 4] }
        initializer { name: 'c' data_type: 1 float_data: 1 }
        node { op_type: 'Gemm' input: ['x', 'w', 'c'] output: 'y' attribute { name: 'transA' i: 1 }
               attribute { name: 'alpha' f: 2 } attribute { name: 'beta' f: 5 } })";
    QCOMPARE(run_untuned(model_of(gemm), {1, 10}), (Floats{67, 89}));
    const std::string same =
        input("x", {1, 1, 3}) + R"(initializer { name: 'w' data_type: 1 dims: [1, 1, 2] float_data: [1, 10] }
        node { op_type: 'Conv' input: ['x', 'w'] output: 'y' attribute { name: 'auto_pad' s: 'SAME_LOWER' } })";
    QCOMPARE(run_untuned(model_of(same), {1, 2, 3}), (Floats{10, 21, 32}));
  }

  void symbolic_dimensions_need_a_size() {
    const std::string graph = input("x", {0, 2}) + "node { op_type: 'Relu' input: 'x' output: 'y' }";
    VERIFY_CONTAINS(refusal_of_graph(graph), "--dim batch=1");
    QCOMPARE(run_untuned({model_of(graph).text, {{"batch", 2}}}, {1, -2, 3, -4}), (Floats{1, 0, 3, 0}));
  }

  void bad_models_name_the_fault() {
    const std::string x = input("x", {2});
    const std::string add = "node { op_type: 'Add' name: 'sum' input: ['x', 'w'] output: 'y' }";
    const auto external = [](const std::string& location) {
      return "initializer { name: 'w' data_type: 1 dims: 2 data_location: EXTERNAL external_data { key: "
             "'location' value: '" +
             location + "' } }";
    };
    VERIFY_CONTAINS(refusal_of_graph(x + "node { op_type: 'LSTM' } node { op_type: 'Det' }"),
                    "unsupported operators: Det, LSTM");
    VERIFY_CONTAINS(refusal_of_graph(x + add), "Add node 'sum': nothing before it defines 'w'");
    VERIFY_CONTAINS(
        refusal_of_graph(x + add + "initializer { name: 'w' data_type: 1 dims: 2 float_data: 1 }"),
        "its shape needs 8");
    VERIFY_CONTAINS(refusal_of_graph(x + add + "initializer { name: 'w' data_type: 10 dims: 2 }"), "FLOAT16");
    VERIFY_CONTAINS(refusal_of_graph(x + add + external("gone.data")), "gone.data");
    VERIFY_CONTAINS(refusal_of_graph(x + add + external("../weights")), "not inside the model's folder");
    VERIFY_CONTAINS(
        refusal_of_graph(x +
                         "node { op_type: 'Relu' input: 'x' output: 'y' attribute { name: 'slope' f: 1 } }"),
        "'slope'");
    VERIFY_CONTAINS(refusal_of_graph(input("x", {-3})), "at least 1");
    const std::string whole = read_file(model_folder("resnet50_torchscript") / "model.onnx");
    write_file(path_in(folder_, "half.onnx"), whole.substr(0, whole.size() / 2));
    VERIFY_CONTAINS(refusal_of([&] { import_onnx(path_in(folder_, "half.onnx")); }), "cut short");
  }

  void npy_files_are_read_in_any_order() {
    const std::filesystem::path path = path_in(folder_, "tensor.npy");
    write_npy(path, {{2, 3}, {1, 2, 3, 4, 5, 6}});
    QCOMPARE(read_tensor(path).values, (Floats{1, 2, 3, 4, 5, 6}));
    std::string file = read_file(path);
    file.replace(file.find("False"), 5, "True ").replace(file.find('<'), 1, ">");
    for (auto word = file.end() - 24; word != file.end(); word += 4) std::reverse(word, word + 4);
    write_file(path, file);
    QCOMPARE(read_tensor(path).values, (Floats{1, 3, 5, 2, 4, 6}));
    write_file(path, file.substr(0, file.size() - 1));
    VERIFY_CONTAINS(refusal_of([&] { read_tensor(path); }), "its shape needs 24");
  }
};

QTEST_APPLESS_MAIN(ImportTest)
#include "import_test.moc"
