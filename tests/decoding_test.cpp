// A small decoder, whose keys and values grow in place.

#include "engine/target/host_cpu.h"
#include "tests/support/onnx_fixture.h"
#include "tests/support/programs.h"
#include "tests/support/small_decoder.h"

using namespace runnel;
using namespace runnel::testing;

class DecodingTest : public QObject {
  Q_OBJECT

  OnnxFixture onnx_;
  const QString folder_ = onnx_.folder.path();
  const Workload fixed_ = onnx_.model_of(small_decoder(), kDecoderOpset);
  const Workload ranges_{fixed_.text, parse_dimensions({"tokens=1..4", "past=0..40"})};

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
      const std::vector<HostTensor> expected = run_untuned(fixed_, decoder_step(tokens, past));
      GivenInputs given = decoder_step(tokens, past);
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
