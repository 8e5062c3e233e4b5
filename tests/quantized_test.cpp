// Quantised models in the forms that tools write. ONNX Runtime is the judge. On plain x86 its own products of
// bytes saturate, so the weights here keep within 7 bits unless they are unsigned.

#include <fmt/format.h>

#include "engine/deploy/model_plan.h"
#include "engine/deploy/peer.h"
#include "engine/support/hash.h"
#include "engine/target/host_cpu.h"
#include "engine/tensor/accuracy.h"
#include "sessions/exports/apply.h"
#include "tests/support/onnx_fixture.h"
#include "tests/support/programs.h"

using namespace runnel;
using namespace runnel::testing;
using namespace runnel::testing::onnx_text;
using enum DataType;

namespace {

/// Seeded values from `low` to `high`.
std::string drawn(const std::string& name, const Shape& shape, DataType type, double low, double high) {
  std::vector<double> values = Constant::seeded(element_count(shape), stable_hash(name)).doubles();
  for (double& value : values) value = low + (value + 1) / 2 * (high - low);
  return constant(name, HostTensor::of(shape, values, type));
}

/// The scale `NAME_s` and the zero point `NAME_z`.
std::string parameters(const std::string& name, DataType type, double scale, double zero,
                       const Shape& shape = {}) {
  return drawn(name + "_s", shape, Float32, scale, shape.empty() ? scale : 2 * scale) +
         drawn(name + "_z", shape, type, zero, shape.empty() || zero == 0 ? zero : zero + 9);
}

std::string step(const char* op, const std::string& from, const std::string& form, const std::string& to,
                 const Attributes& attributes = {}) {
  return node(op, {from, form + "_s", form + "_z"}, to, attributes);
}

/// Quantises `name` to `NAME_q`, and back to `NAME_d`.
std::string pair_of(const std::string& name, DataType type, double scale, double zero) {
  return parameters(name, type, scale, zero) + step("QuantizeLinear", name, name, name + "_q") +
         step("DequantizeLinear", name + "_q", name, name + "_d");
}

std::string weights(const Shape& shape, DataType type, double zero, int axis, bool per_channel) {
  return drawn("w", shape, type, type == Int8 ? -64 : 0, type == Int8 ? 64 : 255) +
         parameters("w", type, 0.003, zero, per_channel ? Shape{shape[axis]} : Shape{}) +
         step("DequantizeLinear", "w", "w", "w_d", {whole("axis", axis)});
}

std::string nbits(int bits, int level, bool has_zeros, int64_t k = 72) {
  const int64_t blocks = (k + 31) / 32;
  std::vector<std::string> inputs{"x", "w", "s"};
  if (has_zeros) inputs.emplace_back("z");
  return input("x", {2, 5, k}) + drawn("w", {24, blocks, int64_t{4} * bits}, Uint8, 0, 256) +
         drawn("s", {24, blocks}, Float32, -0.1, 0.1) +
         drawn("z", {24, (blocks * bits + 7) / 8}, Uint8, 0, 256) +
         node("com.microsoft.MatMulNBits", inputs, "y",
              {whole("K", static_cast<int>(k)), whole("N", 24), whole("bits", bits), whole("block_size", 32),
               whole("accuracy_level", level)});
}

Attribute padded() { return list("pads", {1, 1, 1, 1}); }

/// `integers` is how many kernels must multiply integers, and `error` what may differ, over the largest
/// output.
void add(const std::string& name, const std::string& graph, int integers, double error) {
  QTest::newRow(name.c_str()) << graph << integers << error;
}

void add_dynamic_models() {
  const std::string quantize = node("DynamicQuantizeLinear", {"x"}, "q,s,z");
  add("MatMulInteger",
      input("x", {2, 7, 33}) + quantize + weights({33, 18}, Int8, 0, 1, true) +
          node("MatMulInteger", {"q", "w", "z", "w_z"}, "y"),
      1, 0);
  add("MatMulInteger, unsigned",
      input("x", {7, 33}) + quantize + weights({33, 18}, Uint8, 119, 1, true) +
          node("MatMulInteger", {"q", "w", "z", "w_z"}, "y"),
      1, 0);
  add("ConvInteger",
      input("x", {1, 6, 7, 9}) + quantize + weights({10, 6, 3, 3}, Uint8, 119, 0, false) +
          node("ConvInteger", {"q", "w", "z", "w_z"}, "y", {padded()}),
      2, 0);
  add("ConvInteger, grouped",
      input("x", {1, 6, 7, 9}) + quantize + weights({10, 3, 3, 3}, Uint8, 119, 0, false) +
          node("ConvInteger", {"q", "w", "z", "w_z"}, "y", {padded(), whole("group", 2)}),
      1, 0);
}

void add_static_models() {
  constexpr double kOneStep = 0.015;
  const std::string image = input("x", {1, 6, 8, 10});
  for (const auto& [type, zero] : {std::pair{Uint8, 131}, {Int8, -5}}) {
    const std::string name(facts_of(type).name);
    const std::string x = pair_of("x", type, 0.009, zero);
    add("Conv, pool and sum of " + name,
        image + x + weights({6, 6, 3, 3}, Int8, 0, 0, true) + drawn("b", {6}, Float32, -1, 1) +
            node("Conv", {"x_d", "w_d", "b"}, "c", {padded()}) + pair_of("c", type, 0.03, zero) +
            node("MaxPool", {"c_d"}, "p", {padded(), list("kernel_shape", {3, 3})}) +
            step("QuantizeLinear", "p", "c", "p_q") + step("DequantizeLinear", "p_q", "c", "p_d") +
            node("Add", {"p_d", "x_d"}, "y"),
        1, kOneStep);
    add("Gemm of " + name,
        input("x", {33, 5}) + x + weights({18, 33}, Int8, 3, 0, true) + drawn("b", {18}, Float32, -1, 1) +
            node("Gemm", {"x_d", "w_d", "b"}, "y", {whole("transA", 1), whole("transB", 1)}),
        1, 1e-5);
  }
  const std::string x = pair_of("x", Uint8, 0.009, 131);
  add("depthwise",
      image + x + weights({6, 1, 3, 3}, Uint8, 119, 0, true) +
          node("Conv", {"x_d", "w_d"}, "y", {padded(), whole("group", 6)}),
      1, 1e-5);
  add("two activations",
      input("x", {3, 7, 12}) + x + input("k", {3, 9, 12}) + pair_of("k", Uint8, 0.01, 120) +
          node("Transpose", {"k_d"}, "t", {list("perm", {0, 2, 1})}) + node("MatMul", {"x_d", "t"}, "y"),
      1, 1e-5);
  const std::string out = parameters("c", Uint8, 0.03, 100);
  add("QLinearConv, QLinearAdd and a pool",
      image + x + weights({6, 6, 3, 3}, Int8, 0, 0, true) + drawn("b", {6}, Int32, -9000, 9000) + out +
          node("QLinearConv", {"x_q", "x_s", "x_z", "w", "w_s", "w_z", "c_s", "c_z", "b"}, "c", {padded()}) +
          node("com.microsoft.QLinearAdd", {"c", "c_s", "c_z", "x_q", "x_s", "x_z", "c_s", "c_z"}, "y") +
          node("com.microsoft.QLinearGlobalAveragePool", {"y", "c_s", "c_z", "c_s", "c_z"}, "p") +
          "output { name: 'p' }",
      1, kOneStep);
  const std::string matrices = input("x", {5, 33}) + x + weights({33, 18}, Int8, 0, 1, true) + out;
  add("QLinearMatMul",
      matrices + node("QLinearMatMul", {"x_q", "x_s", "x_z", "w", "w_s", "w_z", "c_s", "c_z"}, "y"), 1,
      kOneStep);
  const auto between = [](const std::string& op, const std::string& from, const std::string& to,
                          const Attributes& attributes = {}) {
    return node("com.microsoft.QLinear" + op, {from, "x_s", "x_z", "x_s", "x_z"}, to, attributes);
  };
  add("other QLinear operators",
      image + x + between("LeakyRelu", "x_q", "l", {real("alpha", 0.3F)}) +
          between("AveragePool", "l", "a", {list("kernel_shape", {1, 1})}) + between("Sigmoid", "x_q", "g") +
          between("Softmax", "x_q", "m", {whole("axis", 1), whole("opset", 21)}) +
          node("com.microsoft.QLinearConcat",
               {"x_s", "x_z", "a", "x_s", "x_z", "g", "x_s", "x_z", "m", "x_s", "x_z"}, "y",
               {whole("axis", 2)}),
      0, kOneStep);
  const std::string shares = parameters("p", Uint8, 1.0 / 256, 0);
  const auto softmax = [&](const Attributes& attributes) {
    return input("x", {3, 2, 3}) + x + shares +
           node("com.microsoft.QLinearSoftmax", {"x_q", "x_s", "x_z", "p_s", "p_z"}, "y", attributes);
  };
  add("QLinearSoftmax of an old opset", softmax({whole("opset", 11), whole("axis", 1)}), 0, 2 * kOneStep);
  add("QLinearSoftmax without an axis", softmax({whole("opset", 11)}), 0, kOneStep);
  for (const int pads_count : {0, 1}) {
    add(fmt::format("QLinearAveragePool that overhangs, {}", pads_count),
        image + x +
            between("AveragePool", "x_q", "y",
                    {list("kernel_shape", {3, 3}), list("strides", {2, 2}), padded(), whole("ceil_mode", 1),
                     whole("count_include_pad", pads_count)}),
        0, kOneStep);
  }
  add("an infinite scale",
      image + parameters("x", Int8, 1, 0) + floats("far", {}, {INFINITY}) + node("Mul", {"x", "far"}, "m") +
          node("QuantizeLinear", {"m", "far", "x_z"}, "y"),
      0, 0);
  add("QGemm",
      matrices + drawn("b", {18}, Int32, -9000, 9000) +
          node("com.microsoft.QGemm", {"x_q", "x_s", "x_z", "w", "w_s", "w_z", "b"}, "y"),
      1, 1e-5);
}

void add_models_of_weights_only() {
  for (const int bits : {4, 8}) {
    for (const bool has_zeros : {false, true}) {
      const std::string name = fmt::format("{} bits{}", bits, has_zeros ? " with zero points" : "");
      add(name + " on floats", nbits(bits, 1, has_zeros), 0, 1e-5);
      add(name + " on integers", nbits(bits, 4, has_zeros), 1, 0.01);
    }
  }
  // ONNX Runtime fuses these into a product whose input it rounds.
  constexpr double kRoundedInput = 0.01;
  add("dequantised weights",
      input("x", {5, 33}) + weights({33, 18}, Int8, 3, 1, true) + node("MatMul", {"x", "w_d"}, "y"), 0,
      kRoundedInput);
  add("a dequantised table",
      integers("i", {3}, {4, -1, 0}) + input("x", {3, 18}) + weights({33, 18}, Uint8, 119, 1, false) +
          node("Gather", {"w_d", "i"}, "g") + node("Add", {"g", "x"}, "y"),
      0, 1e-6);
  add("a table in blocks",
      integers("i", {2, 2}, {4, -1, 0, 4}) + input("x", {48}) + drawn("w", {7, 24}, Uint8, 0, 256) +
          drawn("s", {7, 3}, Float32, 0.01, 0.1) + drawn("z", {7, 2}, Uint8, 0, 256) +
          node("com.microsoft.GatherBlockQuantized", {"w", "i", "s", "z"}, "g", {whole("block_size", 16)}) +
          node("Add", {"g", "x"}, "y"),
      0, 1e-6);
  std::string nibbles = drawn("w", {40 * 18 / 2}, Int8, -128, 128);
  nibbles.replace(nibbles.find("data_type"), nibbles.find("raw_data") - nibbles.find("data_type"),
                  "data_type: 22 dims: [40, 18] ");
  add("blocks of int4",
      input("x", {5, 40}) + nibbles + drawn("s", {3, 18}, Float32, 0.01, 0.1) +
          node("DequantizeLinear", {"w", "s"}, "d", {whole("axis", 0), whole("block_size", 16)}) +
          node("MatMul", {"x", "d"}, "y"),
      0, kRoundedInput);
}

bool multiplies_integers(const Task& task) {
  const Stage& stage = task.computation.stages.front();
  return !takes_mean(stage) && stage.term.op() == ValueOp::Mul &&
         is_integer(task.computation.tensor(loads_of(stage.term).front().tensor).type);
}

}  // namespace

class QuantizedTest : public QObject {
  Q_OBJECT

  OnnxFixture onnx_;

 private slots:
  void it_agrees_with_onnx_runtime_data() {
    QTest::addColumn<std::string>("graph");
    QTest::addColumn<int>("integers");
    QTest::addColumn<double>("error");
    add_dynamic_models();
    add_static_models();
    add_models_of_weights_only();
  }

  void it_agrees_with_onnx_runtime() {
    QFETCH(const std::string, graph);
    QFETCH(const int, integers);
    QFETCH(const double, error);
    const Workload workload = onnx_.model_of(graph, 21);
    GivenInputs none;
    const Partition model = load_workload(workload, example_gpu(), none);
    QCOMPARE(std::ranges::count_if(model.tasks, multiplies_integers), integers);
    QVERIFY(largest_error(run_as_cuda_on_host(model, none).front(), run_untuned(workload, {}).front()) <=
            error);

    if (!QFile::exists(RUNNEL_PYTHON)) QSKIP("./dev test installs ONNX Runtime.");
    const Outcome outcome = runnel_with({"compare", workload.text.c_str(), "--python", RUNNEL_PYTHON,
                                         "--target", "cpu", "--turns", "1", "--json"});
    QVERIFY2(outcome.json()["max_error"].toDouble(1) <= error,
             qPrintable(outcome.output.section("tuned_kernels", 0, 0) + outcome.errors));
  }

  void weights_stay_as_narrow_as_in_the_file() {
    const Target target = probe_host_cpu(1);
    const auto bytes_of = [&](const std::string& graph) {
      const Partition model = load_workload(onnx_.model_of(graph, 21), target);
      return static_cast<double>(
          plan_model(model, apply_schedules(model.tasks, target, nullptr)).space_bytes[PLAN_WEIGHTS]);
    };
    QVERIFY(bytes_of(input("x", {5, 512}) + weights({512, 256}, Int8, 0, 1, true) +
                     node("MatMul", {"x", "w_d"}, "y")) < 1.1 * 512 * 256);
    // Four bits and the scales take 5 / 8 of a byte, and the 24 rows may be padded to a register tile.
    for (const int level : {1, 4}) QVERIFY(bytes_of(nbits(4, level, false, 4096)) < 32 * 4096 * 0.7);
  }

  void layers_that_differ_in_their_scales_share_a_task() {
    const std::string graph = input("x", {5, 18}) + weights({18, 18}, Int8, 0, 1, true) +
                              pair_of("x", Uint8, 0.01, 9) + node("MatMul", {"x_d", "w_d"}, "a") +
                              pair_of("a", Uint8, 0.02, 100) + node("MatMul", {"a_d", "w_d"}, "b") +
                              parameters("b", Uint8, 0.03, 90) + step("QuantizeLinear", "b", "b", "y");
    QCOMPARE(onnx_.partition_of(graph).tasks.back().count, 2);
  }

  void bad_parameters_are_refused() {
    const std::string x = input("x", {5, 33});
    VERIFY_CONTAINS(
        onnx_.refusal_of_graph(x + parameters("x", Uint8, 1, 0, {7}) + step("QuantizeLinear", "x", "x", "y")),
        "parameters of shape 7 do not fit a tensor of shape 5x33");
    VERIFY_CONTAINS(onnx_.refusal_of_graph(x + parameters("x", Uint8, 1, 0, {5, 2}) +
                                           step("QuantizeLinear", "x", "x", "y", {whole("block_size", 8)})),
                    "do not fit blocks of 8");
    VERIFY_CONTAINS(
        onnx_.refusal_of_graph(x + parameters("x", Uint8, 1, 0) + step("DequantizeLinear", "x", "x", "y")),
        "no quantised type");
    VERIFY_CONTAINS(onnx_.refusal_of_graph(nbits(2, 0, false)), "2 bits");
  }
};

QTEST_GUILESS_MAIN(QuantizedTest)
#include "quantized_test.moc"
