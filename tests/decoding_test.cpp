// A small decoder, whose keys and values grow in place.

#include "engine/target/host_cpu.h"
#include "tests/support/onnx_fixture.h"
#include "tests/support/programs.h"

using namespace runnel;
using namespace runnel::testing;
using namespace runnel::testing::onnx_text;

namespace {

HostTensor seeded(const Shape& shape, uint64_t seed) {
  return {shape, DataType::Float32, Constant::seeded(element_count(shape), seed).tensor().bytes};
}

/// One layer of causal attention with two heads of 8, over 29 words.
std::string decoder() {
  std::string graph =
      open_input("input_ids", {"1", "tokens"}, DataType::Int64) +
      open_input("attention_mask", {"1", "past + tokens"}, DataType::Int64) +
      open_input("position_ids", {"1", "tokens"}, DataType::Int64) + constant("words", seeded({29, 16}, 1)) +
      constant("places", seeded({64, 16}, 2)) + constant("unembedding", seeded({16, 29}, 3)) +
      integers("heads", {4}, {1, -1, 2, 8}) + integers("merged", {3}, {1, -1, 16}) +
      integers("zero", {}, {0}) + integers("one", {}, {1}) + integers("last", {1}, {-1}) +
      floats("hidden", {}, {-1e9F}) + node("Gather", {"words", "input_ids"}, "word") +
      node("Gather", {"places", "position_ids"}, "place") + node("Add", {"word", "place"}, "x");
  for (uint64_t seed = 4; const std::string part : {"q", "k", "v"}) {
    graph += constant("w" + part, seeded({16, 16}, seed++)) + node("MatMul", {"x", "w" + part}, part + "0") +
             node("Reshape", {part + "0", "heads"}, part + "1") +
             node("Transpose", {part + "1"}, part, {list("perm", {0, 2, 1, 3})});
    if (part == "q") continue;
    graph += open_input("past_" + part, {"1", "2", "past", "8"}) +
             fmt::format("output {{ name: 'all_{}' }}", part) +
             node("Concat", {"past_" + part, part}, "all_" + part, {whole("axis", -2)});
  }
  return graph + node("Shape", {"attention_mask"}, "lengths") + node("Gather", {"lengths", "one"}, "length") +
         node("Range", {"zero", "length", "one"}, "columns") +
         node("Unsqueeze", {"position_ids", "last"}, "rows") +
         node("LessOrEqual", {"columns", "rows"}, "earlier") +
         node("Cast", {"attention_mask"}, "real", {whole("to", 9)}) +
         node("And", {"earlier", "real"}, "seen") +
         node("Transpose", {"all_k"}, "keys", {list("perm", {0, 1, 3, 2})}) +
         node("MatMul", {"q", "keys"}, "scores") + node("Where", {"seen", "scores", "hidden"}, "masked") +
         node("Softmax", {"masked"}, "shares") + node("MatMul", {"shares", "all_v"}, "mixed") +
         node("Transpose", {"mixed"}, "by_token", {list("perm", {0, 2, 1, 3})}) +
         node("Reshape", {"by_token", "merged"}, "state") + node("MatMul", {"state", "unembedding"}, "y");
}

}  // namespace

class DecodingTest : public QObject {
  Q_OBJECT

  OnnxFixture onnx_;
  const QString folder_ = onnx_.folder.path();
  const Workload fixed_ = onnx_.model_of(decoder(), 20);
  const Workload ranges_{fixed_.text, parse_dimensions({"tokens=1..4", "past=0..40"})};

  static GivenInputs step(int64_t tokens, int64_t past) {
    std::vector<int64_t> positions(tokens);
    std::iota(positions.begin(), positions.end(), past);
    return inputs_of({HostTensor::of({1, tokens}, std::vector<int>(tokens, 7), DataType::Int64),
                      HostTensor::of({1, past + tokens}, std::vector<int>(past + tokens, 1), DataType::Int64),
                      HostTensor::of({1, tokens}, positions, DataType::Int64), seeded({1, 2, past, 8}, 1),
                      seeded({1, 2, past, 8}, 2)});
  }

 private slots:
  void no_kernel_reads_the_past_to_copy_it() {
    const Graph graph = load_workload(ranges_, example_cpu()).graph;
    QCOMPARE(graph.caches.size(), 2);
    for (const Node& each : graph.nodes) {
      for (const GrowingCache& cache : graph.caches)
        QVERIFY(std::ranges::count(each.inputs, cache.input) == 0 &&
                each.output != graph.storage_of(cache.output));
    }
  }

  void a_cache_that_is_passed_in_and_out_gives_the_plain_results() {
    for (const auto& [tokens, past] : {std::pair{1, 0}, {4, 0}, {1, 17}, {3, 40}}) {
      const std::vector<HostTensor> expected = run_untuned(fixed_, step(tokens, past));
      GivenInputs given = step(tokens, past);
      given.keep_ranges();
      const std::vector<HostTensor> on_cpu = run_untuned(ranges_, given);
      for (const auto& outputs :
           {on_cpu, run_as_cuda_on_host(load_workload(ranges_, example_gpu(), given), given)}) {
        for (size_t o = 0; o < expected.size(); ++o)
          QVERIFY(outputs.at(o).shape == expected[o].shape &&
                  relative_error(outputs[o].floats(), expected[o].doubles()) < 1e-4);
      }
    }
  }

  void the_example_generates_what_onnx_runtime_does() {
    const auto runnel_here = [&](const QStringList& words) {
      return run_in(folder_, program("runnel"), words);
    };
    QCOMPARE(runnel_here({"tune", "model.onnx", "--dim", "tokens=1..4", "--dim", "past=0..40", "--session",
                          "tuned", "--target", "cpu", "--trials", "40", "--cost-model", "analytic"})
                 .status,
             0);
    QCOMPARE(
        runnel_here({"export", "tuned", "--format", "library", "--output", "library", "--strict"}).errors,
        "");
    // The prompt is longer than one run can take.
    const auto generate = [&](const char* side, const char* count) {
      return run_in(folder_, RUNNEL_PYTHON,
                    {"-B", QString(RUNNEL_TEST_DIR) + "/bench/decoder_side.py", side, "2", count, "3", "1",
                     "4", "1", "5", "9"});
    };
    const Outcome ours = generate("library", "30"), theirs = generate("model.onnx", "30");
    QVERIFY2(ours.status == 0 && theirs.status == 0, qPrintable(ours.errors + theirs.errors));
    const QVariantList tokens = ours.json()["tokens"].toVariant().toList();
    QCOMPARE(tokens, theirs.json()["tokens"].toVariant().toList());
    QVERIFY(tokens.count(tokens.back()) < 20);
    VERIFY_CONTAINS(generate("library", "40").errors, "the size 'past' is 41, outside the range 0..40");
  }
};

QTEST_GUILESS_MAIN(DecodingTest)
#include "decoding_test.moc"
