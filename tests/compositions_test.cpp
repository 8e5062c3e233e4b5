// Operators that are composed of simpler ones, in the forms that ONNX's own cases leave out. ONNX Runtime is
// the judge, or for functions of one value, the C library.

#include <fmt/format.h>
#include <cmath>

#include "engine/deploy/model_plan.h"
#include "sessions/exports/apply.h"
#include "tests/support/onnx_fixture.h"
#include "tests/support/programs.h"

using namespace runnel;
using namespace runnel::testing;
using namespace runnel::testing::onnx_text;

namespace {

std::string int32s(const std::string& name, const Shape& shape, const std::vector<int64_t>& values) {
  return integers(name + "_wide", shape, values) + node("Cast", {name + "_wide"}, name, {whole("to", 6)});
}

std::string also(const std::string& output) { return "output { name: '" + output + "' }"; }

void add(const std::string& name, const std::string& graph) { QTest::newRow(name.c_str()) << graph; }

void add_recurrent_layers() {
  const auto layer = [](int64_t gates) {
    return input("x", {5, 3, 4}) + input("w", {2, gates * 6, 4}) + input("r", {2, gates * 6, 6}) +
           input("b", {2, gates * 12}) + int32s("n", {3}, {5, 2, 4}) + input("h0", {2, 3, 6}) + also("h");
  };
  const Attribute size = whole("hidden_size", 6), both = word("direction", "bidirectional");
  const std::string memory = input("c0", {2, 3, 6}) + also("c");
  add("LSTM with peepholes",
      layer(4) + memory + input("p", {2, 18}) +
          node("LSTM", {"x", "w", "r", "b", "n", "h0", "c0", "p"}, "y,h,c", {size, both}));
  add("LSTM, clipped and coupled", layer(4) + memory +
                                       node("LSTM", {"x", "w", "r", "b", "", "h0", "c0"}, "y,h,c",
                                            {size, both, real("clip", 0.5F), whole("input_forget", 1)}));
  for (const int resets_last : {0, 1}) {
    add("GRU " + std::to_string(resets_last),
        layer(3) + node("GRU", {"x", "w", "r", "b", "n", "h0"}, "y,h",
                        {size, both, whole("linear_before_reset", resets_last)}));
  }
  add("RNN", layer(1) + node("RNN", {"x", "w", "r", "b", "n", "h0"}, "y,h",
                             {size, both, {"activations", "type: STRINGS strings: ['Relu', 'Tanh']"}}));
}

void add_positions() {
  const std::string ties = input("v", {3, 37, 2}) + floats("three", {}, {3}) +
                           node("Mul", {"v", "three"}, "m") + node("Round", {"m"}, "x");
  add("ArgMax with ties", ties + node("ArgMax", {"x"}, "y", {whole("axis", 1)}) + also("z") +
                              node("ArgMin", {"x"}, "z",
                                   {whole("axis", 1), whole("select_last_index", 1), whole("keepdims", 0)}));
  add("TopK with ties", ties + integers("k", {1}, {9}) + also("z") +
                            node("TopK", {"x", "k"}, "z,y", {whole("axis", 1), whole("largest", 0)}));
  for (const std::string reduction : {"none", "add", "max", "min"}) {
    const bool repeats = reduction != "none";
    add("scatters, " + reduction,
        input("x", {4, 5, 3}) + input("u", {2, 2, 2}) +
            integers("i", {2, 2, 2}, {0, 4, repeats ? 0 : -2, 1, 2, -1, 3, 0}) +
            node("ScatterElements", {"x", "i", "u"}, "y", {whole("axis", 1), word("reduction", reduction)}) +
            input("rows", {3, 3}) + integers("j", {3, 2}, {0, 1, -1, 4, repeats ? 0 : 2, 1}) +
            node("ScatterND", {"x", "j", "rows"}, "z", {word("reduction", reduction)}) + also("z"));
  }
  const std::string wide = floats("far", {}, {2.3F}) + node("Mul", {"near", "far"}, "grid");
  for (const std::string padding : {"zeros", "border", "reflection"}) {
    add("GridSample, " + padding,
        input("x", {2, 3, 4, 5, 3}) + input("near", {2, 3, 4, 2, 3}) + wide + also("z") +
            node("GridSample", {"x", "grid"}, "y", {word("padding_mode", padding)}) +
            node("GridSample", {"x", "grid"}, "z",
                 {word("padding_mode", padding), word("mode", "nearest"), whole("align_corners", 1)}));
  }
}

void add_fused_operators() {
  const std::string x = input("x", {2, 5, 12}), norm = input("gain", {12}) + input("shift", {12});
  add("GELUs", x + input("b", {12}) + node("com.microsoft.BiasGelu", {"x", "b"}, "p") +
                   node("com.microsoft.FastGelu", {"p", "b"}, "q") +
                   node("com.microsoft.QuickGelu", {"q"}, "r") + node("com.microsoft.Gelu", {"r"}, "y"));
  add("skip norms", x + norm + input("skip", {2, 5, 12}) + input("b", {12}) + also("sum") +
                        node("com.microsoft.SkipLayerNormalization", {"x", "skip", "gain", "shift", "b"},
                             "p,,,sum", {real("epsilon", 0.01F)}) +
                        node("com.microsoft.SkipSimplifiedLayerNormalization", {"p", "skip", "gain", "b"},
                             "q", {real("epsilon", 0.01F)}) +
                        node("SimplifiedLayerNormalization", {"q", "shift"}, "y"));
  const std::string mask = int32s("mask", {2, 5}, {1, 1, 1, 0, 0, 1, 0, 1, 1, 1});
  add("embedding",
      norm + mask + int32s("ids", {2, 5}, {3, 1, 4, 1, 5, 6, 2, 6, 5, 3}) + input("words", {7, 12}) +
          input("places", {6, 12}) + input("segments", {2, 12}) + also("lengths") +
          node("com.microsoft.EmbedLayerNormalization",
               {"ids", "mask", "words", "places", "segments", "gain", "shift", "mask"}, "y,lengths"));
  const Attribute heads = whole("num_heads", 3), causal = whole("unidirectional", 1);
  const std::string projection = x + input("w", {12, 30}) + input("b", {30});
  add("Attention", projection + mask + int32s("lengths", {2}, {3, 5}) + input("extra", {1, 3, 5, 5}) +
                       also("z") +
                       node("com.microsoft.Attention", {"x", "w", "b", "lengths"}, "y",
                            {heads, list("qkv_hidden_sizes", {12, 12, 6}), real("scale", 0.2F)}) +
                       node("com.microsoft.Attention", {"x", "w", "b", "mask", "", "extra"}, "z",
                            {heads, causal, list("qkv_hidden_sizes", {9, 9, 12})}));
  add("MultiHeadAttention",
      x + mask + input("k", {2, 5, 12}) + input("v", {2, 5, 12}) + input("b", {36}) +
          input("pk", {2, 3, 4, 4}) + input("pv", {2, 3, 4, 4}) + also("z") + also("keys") +
          node("com.microsoft.MultiHeadAttention", {"x", "k", "v", "b", "mask"}, "y", {heads}) +
          node("com.microsoft.MultiHeadAttention", {"x", "k", "v", "", "", "", "pk", "pv"}, "z,keys,values",
               {heads, causal}));
  add("RotaryEmbedding", x + input("cos", {9, 2}) + input("sin", {9, 2}) + integers("first", {1}, {3}) +
                             integers("each", {2, 5}, {0, 1, 2, 3, 4, 8, 7, 6, 5, 4}) +
                             node("com.microsoft.RotaryEmbedding", {"x", "first", "cos", "sin"}, "p") +
                             node("com.microsoft.RotaryEmbedding", {"p", "each", "cos", "sin"}, "y",
                                  {heads, whole("interleaved", 1)}));
  add("RotaryEmbedding with a wide cache",
      input("x", {1, 2, 3, 8}) + input("cos", {5, 4}) + input("sin", {5, 4}) +
          integers("each", {1, 3}, {0, 1, 4}) +
          node("com.microsoft.RotaryEmbedding", {"x", "each", "cos", "sin"}, "y",
               {whole("num_heads", 2), whole("rotary_embedding_dim", 4)}));
}

void add_grouped_attention() {
  const auto attention = [](const std::vector<std::string>& sources, Attributes more) {
    std::vector<std::string> inputs = sources;
    inputs.insert(inputs.begin() + 5, {"last", "total"});
    more.insert(more.end(), {whole("num_heads", 4), whole("kv_num_heads", 2)});
    return also("keys") + also("values") +
           node("com.microsoft.GroupQueryAttention", inputs, "y,keys,values", more);
  };
  const std::string tables = input("cos", {9, 8}) + input("sin", {9, 8});
  const auto past = [](int64_t batch) {
    return input("pk", {batch, 2, 5, 16}) + input("pv", {batch, 2, 5, 16});
  };
  add("grouped, a packed prompt",
      input("x", {2, 5, 128}) + tables + int32s("last", {2}, {4, 4}) + int32s("total", {}, {5}) +
          attention({"x", "", "", "", "", "cos", "sin"}, {whole("do_rotary", 1), real("softcap", 0.5F)}));
  add("grouped, one token of two lengths",
      input("q", {2, 1, 64}) + input("k", {2, 1, 32}) + input("v", {2, 1, 32}) + past(2) + tables +
          int32s("last", {2}, {5, 2}) + int32s("total", {}, {6}) +
          attention({"q", "k", "v", "pk", "pv", "cos", "sin"},
                    {whole("do_rotary", 1), whole("rotary_interleaved", 1)}));
  add("grouped, a further prompt", input("x", {1, 3, 128}) + past(1) + int32s("last", {1}, {7}) +
                                       int32s("total", {}, {8}) +
                                       attention({"x", "", "", "pk", "pv"}, {real("scale", 0.1F)}));
}

/// Ends the graph, and defines a function after it.
std::string defining(const std::string& name, const std::string& body) {
  return fmt::format(
      "}} functions {{ domain: 'own' name: '{}' input: ['a', 'b'] output: 'c' attribute: 'slope' {}", name,
      body);
}

}  // namespace

class CompositionsTest : public QObject {
  Q_OBJECT

  OnnxFixture onnx_;

 private slots:
  void it_agrees_with_onnx_runtime_data() {
    QTest::addColumn<std::string>("graph");
    add_recurrent_layers();
    add_positions();
    add_fused_operators();
    add_grouped_attention();
    add("a pool without padding that rounds up",
        input("x", {1, 2, 6}) + node("AveragePool", {"x"}, "y",
                                     {list("kernel_shape", {3}), list("strides", {2}),
                                      word("auto_pad", "VALID"), whole("ceil_mode", 1)}));
    add("norms and products", input("x", {2, 7, 9, 3}) + integers("axes", {2}, {1, -1}) + also("z") +
                                  node("LRN", {"x"}, "p", {whole("size", 3), real("alpha", 0.5F)}) +
                                  node("LpNormalization", {"p"}, "y", {whole("axis", 2)}) +
                                  node("ReduceProd", {"x", "axes"}, "z"));
  }

  void it_agrees_with_onnx_runtime() {
    if (!QFile::exists(RUNNEL_PYTHON)) QSKIP("./dev test installs ONNX Runtime.");
    QFETCH(const std::string, graph);
    const Outcome outcome = runnel_with({"compare", onnx_.model_of(graph, 21).text.c_str(), "--python",
                                         RUNNEL_PYTHON, "--target", "cpu", "--turns", "1", "--json"});
    QVERIFY2(outcome.json()["max_error"].toDouble(1) < 2e-5,
             qPrintable(outcome.output.section("tuned_kernels", 0, 0) + outcome.errors));
  }

  void a_function_keeps_its_relative_accuracy_everywhere() {
    std::vector<float> points{0, INFINITY, -INFINITY, NAN};
    for (const float size : {1e-30F, 1e-5F, 0.3F, 0.5F, 0.99999F, 1.0F, 1.00001F, 1.5F, 2.5F, 7.0F, 89.0F,
                             9999.0F, 10001.0F, 8388609.0F, 1e30F})
      points.insert(points.end(), {size, -size});
    const std::map<std::string, double (*)(double)> functions{
        {"Acos", std::acos}, {"Acosh", std::acosh},    {"Asin", std::asin}, {"Asinh", std::asinh},
        {"Atan", std::atan}, {"Atanh", std::atanh},    {"Cosh", std::cosh}, {"Sinh", std::sinh},
        {"Tan", std::tan},   {"Round", std::nearbyint}};
    for (const auto& [name, function] : functions) {
      const std::vector<float> results =
          onnx_
              .output_of(input("x", {std::ssize(points)}) + node(name, {"x"}, "y"),
                         {HostTensor::of({std::ssize(points)}, points)})
              .floats();
      for (size_t at = 0; at < points.size(); ++at) {
        const auto expected = static_cast<float>(function(points[at]));
        const bool agrees = std::isnan(expected)
                                ? std::isnan(results[at])
                                : results[at] == expected || std::abs(results[at] / expected - 1) < 2e-6;
        QVERIFY2(agrees, qPrintable(QString("%1(%2) is %3, not %4")
                                        .arg(name.c_str())
                                        .arg(points[at])
                                        .arg(results[at])
                                        .arg(expected)));
      }
    }
  }

  void the_steps_of_a_recurrent_layer_share_their_tasks_and_weights() {
    const auto layer_of = [&](int64_t steps) {
      return onnx_.partition_of(
          input("x", {steps, 1, 4}) + floats("w", {1, 256, 4}, std::vector<float>(1024, 0.5)) +
          floats("r", {1, 256, 64}, std::vector<float>(16384, 0.25)) + node("LSTM", {"x", "w", "r"}, "y"));
    };
    const Partition layer = layer_of(64);
    QVERIFY(layer.tasks.size() <= layer_of(16).tasks.size() + 2);
    QVERIFY(
        plan_model(layer, apply_schedules(layer.tasks, example_cpu(), nullptr)).space_bytes[PLAN_WEIGHTS] <
        sizeof(float) * 16384 * 2);
  }

  void a_function_of_the_model_is_inlined() {
    const std::string inner =
        defining("Leaky", node("LeakyRelu", {"a"}, "x", {{"alpha", "ref_attr_name: 'slope'"}}) +
                              node("Clip", {"x", "", "b"}, "c"));
    const std::string outer =
        defining("Twice", node("own.Leaky", {"a"}, "x", {{"slope", "ref_attr_name: 'slope'"}}) +
                              node("own.Leaky", {"x", "b"}, "c", {real("slope", 0.25F)}));
    const std::string graph = input("x", {3}) + floats("top", {}, {2}) +
                              node("own.Twice", {"x", "top"}, "y", {real("slope", 0.5F)});
    const std::vector<float> x{-8, 1, 3};
    QCOMPARE(onnx_.output_of(graph + inner + outer, {HostTensor::of({3}, x)}).floats(),
             std::vector<float>({-1, 1, 2}));
    VERIFY_CONTAINS(onnx_.refusal_of_graph(graph + defining("Twice", node("own.Twice", {"a"}, "c"))),
                    "'Twice' calls itself");
    VERIFY_CONTAINS(onnx_.refusal_of_graph(graph + inner + outer + "opset_import { version: 11 }"),
                    "is for opset 11");
  }

  void what_does_not_fit_is_named() {
    const std::string x = input("x", {2, 3});
    for (const auto& [graph, cause] : std::vector<std::pair<std::string, const char*>>{
             {x + integers("k", {1}, {4}) + node("TopK", {"x", "k"}, "y"), "k is 4, but must be from 0 to 3"},
             {x + integers("i", {1, 1}, {2}) + input("u", {1, 3}) + node("ScatterND", {"x", "i", "u"}, "y"),
              "must be from -2 to 1"},
             {x + node("DepthToSpace", {"x"}, "y", {whole("blocksize", 2)}), "blocksize = 2 does not fit"},
             {x + node("LSTM", {"x", "x", "x"}, "y"), "do not fit"},
             {x + node("com.microsoft.Unheard", {"x"}, "y"), "unsupported operator"}})
      VERIFY_CONTAINS(onnx_.refusal_of_graph(graph), cause);
  }
};

QTEST_GUILESS_MAIN(CompositionsTest)
#include "compositions_test.moc"
