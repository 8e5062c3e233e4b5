#include <fmt/format.h>

#include <cmath>

#include "engine/backend/backend.h"
#include "engine/backend/layout.h"
#include "engine/measure/runner.h"
#include "engine/runtime/device.h"
#include "engine/search/space.h"
#include "engine/target/host_cpu.h"
#include "engine/tensor/reference.h"
#include "sessions/log/log.h"
#include "tests/support/cuda_on_host.h"
#include "tests/support/host_buffers.h"
#include "tests/support/onnx_fixture.h"
#include "tests/support/programs.h"

using namespace runnel;
using namespace runnel::testing;
using Floats = std::vector<float>;

/// Values that float32 loses when it follows an expression as written, and the check that must notice.
class AccuracyTest : public QObject {
  Q_OBJECT

  OnnxFixture onnx_;
  const Target cpu_ = probe_host_cpu(2);

  Workload file_of(const std::string& expressions) const {
    write_file(path_in(onnx_.folder, "task.rnl"), expressions);
    return {path_in(onnx_.folder, "task.rnl")};
  }
  Computation task_of(const std::string& expressions) const {
    const std::vector<Task> tasks = load_workload(file_of(expressions), cpu_).tasks;
    ensure(tasks.size() == 1, "the expressions are not one kernel");
    return tasks.front().computation;
  }

  /// The outputs of the default schedule and of two random ones for each sketch, on both targets.
  std::vector<Floats> outputs_of_schedules(const Computation& computation,
                                           const std::vector<Floats>& arguments) const {
    const int64_t elements = element_count(computation.output().shape);
    std::vector<Floats> outputs;
    const std::unique_ptr<Device> device = open_device(cpu_);
    for (const LoopNest& nest : some_nests(computation, cpu_))
      outputs.push_back(output_of(*device, compile(nest, cpu_), arguments, elements));
    const std::vector<LoopNest> nests = some_nests(computation, example_gpu());
    std::vector<std::string> sources(nests.size());
    std::ranges::transform(nests, sources.begin(),
                           [](const LoopNest& nest) { return source_of(nest, example_gpu()); });
    const CudaOnHost host(sources);
    for (size_t n = 0; n < nests.size(); ++n) {
      const KernelImage image = describe_kernel(nests[n]);
      const HostBuffers buffers(arguments, elements, image);
      host.run(n, image.prepare, buffers.parameters(), ThreadOrder::Forward);
      host.run(n, image.compute, buffers.parameters(), ThreadOrder::Forward);
      outputs.push_back(buffers.output());
    }
    return outputs;
  }

  static std::vector<LoopNest> some_nests(const Computation& computation, const Target& target) {
    const SearchSpace space(computation, target, false);
    std::vector<LoopNest> nests{space.concrete_nest(space.default_schedule())};
    std::mt19937_64 random(0);
    for (size_t draw = 0; draw < 2 * space.sketch_count(); ++draw) {
      nests.push_back(space.concrete_nest(space.random_schedule(draw / 2, random).value()));
    }
    return nests;
  }

  /// Holds each element to its own size.
  void expect_everywhere(const Computation& computation, const std::vector<Floats>& arguments,
                         const std::vector<double>& expected, double tolerance) const {
    for (const Floats& output : outputs_of_schedules(computation, arguments)) {
      QCOMPARE(output.size(), expected.size());
      for (size_t at = 0; at < output.size(); ++at) {
        QVERIFY2(std::isnan(expected[at])
                     ? std::isnan(output[at])
                     : std::abs(output[at] - expected[at]) <= tolerance * std::abs(expected[at]),
                 fmt::format("element {} is {}, not {}", at, output[at], expected[at]).c_str());
      }
    }
  }

 private slots:
  void initTestCase() { qunsetenv("LD_PRELOAD"); }  // The host compiler must not inherit the sanitizer.

  void a_mean_invents_no_difference() {
    Floats rows;
    for (const float value : {0.1F, 1234.567F, -3e37F}) rows.insert(rows.end(), 41, value);
    expect_everywhere(task_of("input x[3, 41]\ny[i, j] = x[i, j] - mean(k; x[i, k])"), {rows},
                      std::vector<double>(rows.size()), 0);
  }

  void no_norm_invents_one() {
    using namespace onnx_text;
    const std::vector<std::pair<std::string, Attributes>> norms{
        {"LayerNormalization", {}},
        {"InstanceNormalization", {}},
        {"GroupNormalization", {{"num_groups", "i: 1"}}}};
    for (const auto& [type, attributes] : norms) {
      const std::string graph = input("x", {1, 41, 41}) + floats("g", {41}, Floats(41, 1)) +
                                floats("b", {41}, Floats(41)) + node(type, {"x", "g", "b"}, "y", attributes);
      QCOMPARE(onnx_.output_of(graph, {tensor_of({1, 41, 41}, Floats(1681, 98765.43F))}).floats(),
               Floats(1681));
    }
  }

  void a_factor_stays_where_it_prevents_an_overflow() {
    expect_everywhere(task_of("input x[2, 100]\ny[i] = sum(k; x[i, k] * 0.0009765625)"),
                      {Floats(200, 0x1p127F)}, std::vector<double>(2, 100 * 0x1p117), 0);
  }

  // Added one after another in float32, these terms would be off by 1e-3 or more.
  void long_sums_keep_their_digits() {
    expect_everywhere(task_of("input x[1, 300000]\ny[i] = sum(k; x[i, k])"), {Floats(300000, 0.1F)},
                      {300000 * double{0.1F}}, 1e-6);
    expect_everywhere(task_of("input a[2, 100000], b[100000, 3]\ny[i, j] = sum(k; a[i, k] * b[k, j])"),
                      {Floats(200000, 0.1F), Floats(300000, 1)},
                      std::vector<double>(6, 100000 * double{0.1F}), 1e-4);
  }

  void an_extreme_passes_nan_on_from_any_place() {
    constexpr size_t kLength = 37;
    Floats x((kLength + 1) * kLength, 2);
    std::vector<double> expected(kLength, NAN);
    for (size_t row = 0; row < kLength; ++row) x[row * kLength + row] = NAN;
    expected.push_back(2);
    for (const char* extreme : {"max", "min"}) {
      expect_everywhere(task_of(fmt::format("input x[38, 37]\ny[i] = {}(k; x[i, k])", extreme)), {x},
                        expected, 0);
    }
  }

  void functions_keep_their_tails() {
    Floats x;
    for (const float size : {1e-30F, 1e-9F, 3e-4F, 0.3F, 0.9F, 2.5F, 4.0F, 8.5F})
      x.insert(x.end(), {size, -size});
    const std::vector<std::pair<const char*, double (*)(double)>> functions{
        {"log(1 + exp(8 * x[i]))", [](double v) { return std::log1p(std::exp(8 * v)); }},
        {"log(abs(x[i]) + 1)", [](double v) { return std::log1p(std::abs(v)); }},
        {"exp(x[i]) - 1", [](double v) { return std::expm1(v); }},
        {"1 + erf(x[i])", [](double v) { return std::erfc(-v); }},
        {"tanh(x[i]) + 1", [](double v) { return 2 / (1 + std::exp(-2 * v)); }},
        {"sigmoid(8 * x[i])", [](double v) { return 1 / (1 + std::exp(-8 * v)); }}};
    for (const auto& [text, exact] : functions) {
      std::vector<double> expected(x.size());
      std::ranges::transform(x, expected.begin(), exact);
      expect_everywhere(task_of(fmt::format("input x[16]\ny[i] = {}", text)), {x}, expected, 1e-5);
    }
  }

  void a_very_long_row_has_right_trials() {
    const std::filesystem::path session = path_in(onnx_.folder, "long");
    const Outcome tuned = runnel_with({"tune", "layer_norm:m=1,n=3000000", "--target", "cpu", "--session",
                                       session.c_str(), "--trials", "4", "--cost-model", "analytic"});
    QVERIFY2(tuned.status == 0, qPrintable(tuned.errors));
    const SessionState state = read_session(session);
    for (const Trial& trial : state.trials()) QCOMPARE(trial.result.message, "");
  }

  void the_check_s_inputs_suit_the_expression() {
    for (const char* value : {"log(x[i, j])", "sqrt(x[i, j] * z[i, j])", "sqrt(-x[i, j]) * log(z[i, j])",
                              "(x[i, j] == z[i, j]) * (j + 1)", "relu(x[i, j] - 5) + 0 * z[i, j]",
                              "floor(abs(x[i, j] * z[i, j]) / 2)"}) {
      const TestCase test =
          make_test_case(task_of(fmt::format("input x[20, 30], z[20, 30]\ny[i, j] = {}", value)), false);
      const auto telling =
          std::ranges::count_if(test.sample_values, [](double at) { return std::isfinite(at) && at != 0; });
      QVERIFY2(4 * telling >= std::ssize(test.sample_values) && !test.is_mostly_one_value, value);
      QVERIFY2(std::ranges::none_of(test.sample_values, [](double at) { return std::isnan(at); }), value);
    }
  }

  void an_output_of_one_value_is_distrusted() {
    const Outcome tuned =
        runnel_with({"tune", file_of("input x[20, 30]\ny[i, j] = x[i, j] > 1e9").text.c_str(), "--target",
                     "cpu", "--session", onnx_.folder.filePath("dull"), "--trials", "1"});
    VERIFY_CONTAINS(tuned.errors, "gives mostly one value");
  }
};

QTEST_GUILESS_MAIN(AccuracyTest)
#include "accuracy_test.moc"
