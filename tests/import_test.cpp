#include <cmath>

#include "engine/io/npy.h"
#include "engine/support/files.h"
#include "tests/support/onnx_fixture.h"

using namespace runnel;
using namespace runnel::testing;
using namespace runnel::testing::onnx_text;
using Floats = std::vector<float>;

/// What ONNX's own cases in conformance_test.cpp leave out: newer operators, and bad input.
class ImportTest : public QObject {
  Q_OBJECT

  OnnxFixture onnx_;
  const std::string x_ = input("x", {2});

  void expect(const std::string& graph, const std::vector<HostTensor>& inputs,
              const std::vector<double>& expected, int opset = 23) {
    const Floats actual = onnx_.output_of(graph, inputs, opset).floats();
    QVERIFY2(relative_error(actual, expected) < 1e-5, qPrintable(QDebug::toString(actual)));
  }

  static std::string external(const std::string& location) {
    return "initializer { name: 'w' data_type: 1 dims: 2 data_location: EXTERNAL external_data { key: "
           "'location' value: '" +
           location + "' } }";
  }

 private slots:
  void attention_shares_heads_and_sees_only_the_past() {
    // Two query heads, one key head, two positions, one feature.
    const std::string graph =
        input("q", {1, 2, 2}) + floats("k", {1, 2, 1}, {0, 1}) + floats("v", {1, 2, 1}, {10, 20});
    const Attributes heads{{"q_num_heads", "i: 2"}, {"kv_num_heads", "i: 1"}, {"is_causal", "i: 1"}};
    const HostTensor q = tensor_of({1, 2, 2}, {5, 5, 0, std::log(3.0F)});
    expect(graph + node("Attention", {"q", "k", "v"}, "y", heads), {q}, {10, 10, 15, 17.5});
    const std::string mask = "initializer { name: 'm' data_type: 9 dims: [2, 2] int32_data: [0, 0, 0, 1] }";
    expect(graph + mask + node("Attention", {"q", "k", "v", "m"}, "y", {heads[0], heads[1]}), {q},
           {0, 0, 20, 20});
  }

  void rotary_embedding_turns_pairs() {
    const std::string graph = input("x", {1, 1, 1, 6}) + floats("c", {2, 2}, {9, 9, 0, 1}) +
                              floats("s", {2, 2}, {9, 9, 1, 0}) + integers("p", {1, 1}, {1});
    const HostTensor x = tensor_of({1, 1, 1, 6}, {1, 2, 3, 4, 5, 6});
    const Attributes part{{"rotary_embedding_dim", "i: 4"}};
    expect(graph + node("RotaryEmbedding", {"x", "c", "s", "p"}, "y", part), {x}, {-3, 2, 1, 4, 5, 6});
    expect(graph + node("RotaryEmbedding", {"x", "c", "s", "p"}, "y", {part[0], {"interleaved", "i: 1"}}),
           {x}, {-2, 1, 3, 4, 5, 6});
  }

  void newer_norms_and_activations() {
    const Attributes exactly{{"epsilon", "f: 0"}};
    expect(x_ + floats("g", {2}, {5, 10}) + node("RMSNormalization", {"x", "g"}, "y", exactly),
           {tensor_of({2}, {1, -7})}, {1, -14});
    const std::string grouped =
        input("x", {1, 4, 1}) + floats("g", {4}, {1, 2, 3, 4}) + floats("b", {4}, {0, 0, 0, 1});
    expect(grouped + node("GroupNormalization", {"x", "g", "b"}, "y", {exactly[0], {"num_groups", "i: 2"}}),
           {tensor_of({1, 4, 1}, {1, 3, 9, 1})}, {-1, 2, 3, -3});
    expect(x_ + node("Gelu", {"x"}, "y"), {tensor_of({2}, {1, -1000})}, {0.8413447, 0});
    expect(x_ + node("Gelu", {"x"}, "y", {{"approximate", "s: 'tanh'"}}), {tensor_of({2}, {1, 3})},
           {0.841192, 2.9963627});
  }

  void newer_attributes() {
    const std::string x = input("x", {4});
    const HostTensor ramp = tensor_of({4}, {0, 8, 16, 24});
    expect(x + integers("p", {2}, {2, -1}) + node("Pad", {"x", "p"}, "y", {{"mode", "s: 'wrap'"}}), {ramp},
           {8, 16, 0, 8, 16});
    expect(x + integers("n", {1}, {2}) +
               node("Resize", {"x", "", "", "n"}, "y", {{"mode", "s: 'linear'"}, {"antialias", "i: 1"}}),
           {ramp}, {5, 19});
    expect(x + node("Einsum", {"x", "x", "x"}, "y", {{"equation", "s: 'i,i,j->j'"}}), {ramp},
           {0, 7168, 14336, 21504});
  }

  void a_long_cumulative_sum_takes_several_passes() {
    std::vector<double> expected(300);
    for (size_t at = 0; at < expected.size(); ++at) expected[at] = static_cast<double>(299 - at);
    const std::string graph = input("x", {300}) + integers("a", {}, {0}) +
                              node("CumSum", {"x", "a"}, "y", {{"exclusive", "i: 1"}, {"reverse", "i: 1"}});
    expect(graph, {tensor_of({300}, Floats(300, 1))}, expected);
  }

  void shape_arithmetic_disappears_in_any_order_of_nodes() {
    const std::string graph = input("x", {2, 3}) + integers("two", {}, {2}) + node("Relu", {"r"}, "y") +
                              node("Reshape", {"x", "n"}, "r") + node("Sub", {"m", "two"}, "k") +
                              node("Unsqueeze", {"k", "zero"}, "n") + integers("zero", {1}, {0}) +
                              node("Add", {"s", "two"}, "m") + node("Size", {"x"}, "s");
    QCOMPARE(onnx_.partition_of(graph).graph.nodes.size(), 1);
    QCOMPARE(onnx_.output_of(graph, {}).shape, Shape{6});
  }

  void half_precision_weights_fold() {
    const std::string half = "initializer { name: 'h' data_type: 10 dims: 2 int32_data: [15360, 49408] }";
    expect(x_ + half + node("Cast", {"h"}, "w", {{"to", "i: 1"}}) + node("Mul", {"x", "w"}, "y"),
           {tensor_of({2}, {3, 2})}, {3, -5});
  }

  void symbolic_dimensions_need_a_size() {
    const std::string graph = input("x", {0, 2}) + node("Relu", {"x"}, "y");
    VERIFY_CONTAINS(onnx_.refusal_of_graph(graph), "--dim batch=1");
    QCOMPARE(run_untuned({onnx_.model_of(graph).text, {{"batch", 3}}}, {}).front().shape, (Shape{3, 2}));
    expect(graph, {tensor_of({2, 2}, {1, -2, 3, -4})}, {1, 0, 3, 0});
  }

  void an_input_that_decides_a_shape_must_be_given() {
    const std::string graph = x_ + input("n", {2}, DataType::Int64) + node("Expand", {"x", "n"}, "y");
    VERIFY_CONTAINS(onnx_.refusal_of_graph(graph), "--input for n");
    expect(graph, {tensor_of({2}, {1, 2}), tensor_of({2}, {2, 1}, DataType::Int64)}, {1, 2, 1, 2});
  }

  void what_onnx_leaves_undefined_is_never_returned() {
    const std::string n = input("n", {1}, DataType::Int64);
    const auto number = [](float value) { return std::vector{tensor_of({1}, {value}, DataType::Int64)}; };

    VERIFY_CONTAINS(onnx_.refusal_of_graph(n + node("Div", {"n", "n"}, "y"), number(0)), "Div node");
    VERIFY_CONTAINS(onnx_.refusal_of_graph(n + node("Mod", {"n", "n"}, "y"), number(0)), "Mod node");
    VERIFY_CONTAINS(onnx_.refusal_of_graph(input("x", {1}) + node("Cast", {"x"}, "y", {{"to", "i: 3"}}),
                                           {tensor_of({1}, {128})}),
                    "is 128, but must be from -128 to 127");
    const std::string lookup = n + floats("w", {3}, {7, 8, 9}) + node("Gather", {"w", "n"}, "y");
    expect(lookup, number(-3), {7});
    VERIFY_CONTAINS(onnx_.refusal_of_graph(lookup, number(3)), "is 3, but must be from -3 to 2");
  }

  void an_empty_tensor_may_have_no_scales() {
    const std::string empty =
        constant("q", {{0, 3}, DataType::Int8, {}}) + constant("s", {{0}, DataType::Float32, {}}) +
        node("DequantizeLinear", {"q", "s"}, "d", {{"axis", "i: 0"}}) + node("Transpose", {"d"}, "t");
    expect(input("x", {3, 1}) + empty + node("Concat", {"t", "x"}, "y", {{"axis", "i: 1"}}),
           {tensor_of({3, 1}, {1, 2, 3})}, {1, 2, 3});
  }

  void every_unsupported_node_is_listed() {
    const QString message =
        onnx_.refusal_of_graph(input("x", {0}) +
                                   "node { op_type: 'Loop' name: 'memory' } node { op_type: 'Det' output: "
                                   "'y' } node { op_type: 'Relu' domain: 'my.ops' }",
                               {}, 17);
    for (const char* part : {"Loop node 'memory' (opset 17)", "Det node 'y' (opset 17)", "my.ops"}) {
      VERIFY_CONTAINS(message, part);
    }
    const QString both =
        onnx_.refusal_of_graph(x_ + node("Relu", {"x"}, "r", {{"slope", "f: 1"}}) + node("Det", {"r"}, "y"));
    VERIFY_CONTAINS(both, QRegularExpression("'slope'.*\n.*Det"));
  }

  void bad_models_name_the_fault() {
    const std::string add = x_ + node("Add", {"x", "w"}, "y");
    const std::vector<std::pair<std::string, const char*>> cases{
        {add, "nothing defines its input 'w'"},
        {add + node("Relu", {"y"}, "w"), "cycle"},
        {add + node("Relu", {"x"}, "y"), "'y' is defined twice"},
        {add + floats("w", {2}, {1}), "its shape needs 8"},
        {add + floats("w", {3}, {1, 2, 3}), "shapes 2 and 3 do not broadcast"},
        {add + integers("w", {2}, {1, 2}), "differ in type"},
        {add + floats("w", {1LL << 40, 1LL << 40}, {}), "too large"},
        {add + "initializer { name: 'w' data_type: 8 }", "STRING"},
        {add + external("gone.data"), "gone.data"},
        {add + external("../weights"), "not inside the model's folder"},
        {add + external("link"), "not inside the model's folder"},
        {x_ + integers("n", {3}, {1LL << 30, 1LL << 30, 2}) + node("Expand", {"x", "n"}, "y"), "too large"},
        {x_ + node("Relu", {"x", "x"}, "y"), "its input 1"},
        {x_ + node("Softmax", {"x"}, "y", {{"axis", "type: FLOAT f: 1"}}), "'axis' is FLOAT"},
        {input("x", {2}, DataType::Float64) + node("Relu", {"x"}, "y"), "float64"},
        {input("x", {-3}), "at least"}};
    const QTemporaryDir elsewhere;
    write_file(path_in(elsewhere, "weights"), "12345678");
    std::filesystem::create_symlink(path_in(elsewhere, "weights"), path_in(onnx_.folder, "link"));
    for (const auto& [graph, cause] : cases) VERIFY_CONTAINS(onnx_.refusal_of_graph(graph), cause);
    VERIFY_CONTAINS(onnx_.refusal_of_graph(add, {}, 99), "opset 99 is too new");
    VERIFY_CONTAINS(onnx_.refusal_of_graph(x_ + node("Reshape", {"x"}, "y"), {}, 4), "from opset 5 on");
    VERIFY_CONTAINS(
        onnx_.refusal_of_graph(x_ + node("Relu", {"x"}, "y"), {tensor_of({2}, {1, 2}, DataType::Int32)}),
        "has type int32");
  }

  void a_model_that_is_cut_short_anywhere_is_refused() {
    const std::string whole = read_file(model_folder("dcgan_torchscript") / "model.onnx");
    for (size_t size = 0; size<whole.size(); size += size + 40> whole.size()
                              ? 1
                              : std::min<size_t>(997, whole.size() - size - 39)) {
      write_file(path_in(onnx_.folder, "cut.onnx"), whole.substr(0, size));
      VERIFY_CONTAINS(refusal_of([&] { load_workload({path_in(onnx_.folder, "cut.onnx")}, example_cpu()); }),
                      "cut short");
    }
  }

  void npy_files_are_read_in_any_order() {
    const std::filesystem::path path = path_in(onnx_.folder, "tensor.npy");
    write_npy(path, tensor_of({2, 3}, {1, 2, 3, 4, 5, -6}, DataType::Int32));
    QCOMPARE(read_tensor(path).floats(), (Floats{1, 2, 3, 4, 5, -6}));
    std::string file = read_file(path);
    file.replace(file.find("False"), 5, "True ").replace(file.find('<'), 1, ">");
    for (auto word = file.end() - 24; word != file.end(); word += 4) std::reverse(word, word + 4);
    write_file(path, file);
    QCOMPARE(read_tensor(path).floats(), (Floats{1, 3, 5, 2, 4, -6}));
    write_file(path, file.substr(0, file.size() - 1));
    VERIFY_CONTAINS(refusal_of([&] { read_tensor(path); }), "its shape needs 24");
  }
};

QTEST_APPLESS_MAIN(ImportTest)
#include "import_test.moc"
