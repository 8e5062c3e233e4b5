#include <cmath>
#include <numeric>

#include "engine/io/npy.h"
#include "engine/support/files.h"
#include "engine/target/host_cpu.h"
#include "tests/support/fault_cases.h"
#include "tests/support/onnx_fixture.h"

using namespace runnel;
using namespace runnel::testing;
using namespace runnel::testing::onnx_text;
using Floats = std::vector<float>;

/// Models that are easily imported wrongly: those of faults/, and others of their kinds.
class FaultsTest : public QObject {
  Q_OBJECT

  OnnxFixture onnx_;
  const Target cpu_ = probe_host_cpu(1);
  const HostTensor four_ = tensor_of({4}, {1, 2, 3, 4});

  HostTensor exported_output(const Partition& partition, const GivenInputs& given) const {
    const QTemporaryDir scratch;
    return run_exported(partition, apply_schedules(partition.tasks, cpu_, nullptr), cpu_, given,
                        path_in(scratch, "library"))
        .front();
  }

 private slots:
  void initTestCase() { qunsetenv("LD_PRELOAD"); }  // The host compiler must not inherit the sanitizer.

  void each_case_is_right_on_both_targets_and_exported_data() {
    QTest::addColumn<std::string>("folder");
    for (const auto& folder : fault_cases()) QTest::newRow(folder.filename().c_str()) << folder.string();
  }
  void each_case_is_right_on_both_targets_and_exported() {
    QFETCH(const std::string, folder);
    const FaultCase on_cpu = load_fault_case(folder, cpu_), on_gpu = load_fault_case(folder, example_gpu());
    const bool has_range = std::filesystem::exists(folder + "/flags.txt");
    QCOMPARE(!on_cpu.partition.graph.sizes.empty(), has_range);
    CompiledModel model(on_cpu.partition, apply_schedules(on_cpu.partition.tasks, cpu_, nullptr), cpu_);
    QCOMPARE(fault_in(outputs_of(model, on_cpu.partition.graph, on_cpu.given).front(), folder), "");
    QCOMPARE(fault_in(run_as_cuda_on_host(on_gpu.partition, on_gpu.given).front(), folder), "");
    if (!has_range) QCOMPARE(fault_in(exported_output(on_cpu.partition, on_cpu.given), folder), "");
  }

  void the_comparison_notices_a_lost_tail() {
    const auto folder = std::filesystem::path(RUNNEL_TEST_DIR) / "faults" / "softplus_far_below_zero";
    const HostTensor expected = read_tensor(folder / "expected_0.npy");
    Floats flushed = expected.floats();
    std::ranges::replace_if(flushed, [](float value) { return value < 1e-8F; }, 0);
    VERIFY_CONTAINS(fault_in(tensor_of(expected.shape, flushed), folder).c_str(), "is 0, not");
  }

  void a_huge_end_reaches_the_edge_in_either_direction() {
    const auto sliced = [&](int64_t start, int64_t end, int64_t step) {
      return onnx_
          .output_of(input("x", {4}) + integers("a", {1}, {start}) + integers("b", {1}, {end}) +
                         integers("s", {1}, {step}) + node("Slice", {"x", "a", "b", "", "s"}, "y"),
                     {four_})
          .floats();
    };
    for (const int64_t end : {INT64_MAX, int64_t{INT32_MAX}, INT64_MIN})
      QCOMPARE(sliced(2, end, -1), (Floats{3, 2, 1}));
    QCOMPARE(sliced(1, INT64_MAX, 1), (Floats{2, 3, 4}));
    QCOMPARE(sliced(INT64_MAX, 0, -2), (Floats{4, 2}));
  }

  void a_position_that_is_nearly_a_half_is_a_tie() {
    Floats x(20);
    std::iota(x.begin(), x.end(), 0);
    const std::string graph =
        input("x", {20}) + integers("to", {1}, {6}) +
        node("Resize", {"x", "", "", "to"}, "y", {{"nearest_mode", "s: 'round_prefer_ceil'"}});
    QCOMPARE(onnx_.output_of(graph, {tensor_of({20}, x)}).floats(), (Floats{1, 5, 8, 11, 15, 18}));
  }

  void a_short_mask_follows_its_opset() {
    const std::string graph = input("v", {1, 1, 4, 1}) + floats("q", {1, 1, 1, 1}, {0}) +
                              floats("mask", {1, 1}, {0}) + node("Attention", {"q", "v", "v", "mask"}, "y");
    const HostTensor values = tensor_of({1, 1, 4, 1}, {1, 2, 3, 4});
    QCOMPARE(onnx_.output_of(graph, {values}, 23).floats(), Floats{2.5});
    QCOMPARE(onnx_.output_of(graph, {values}, 24).floats(), Floats{1});
  }

  void either_branch_of_a_known_condition_is_taken() {
    const auto branch = [](const char* type) {
      return "g { output { name: 'b' } " + node(type, {"x"}, "b") + " }";
    };
    const std::string choice =
        node("If", {"c"}, "y", {{"then_branch", branch("Neg")}, {"else_branch", branch("Relu")}});
    for (const int64_t size : {4, 5}) {
      const std::string known = input("x", {4}) + integers("n", {1}, {size}) + node("Shape", {"x"}, "s") +
                                node("Equal", {"s", "n"}, "c");
      QCOMPARE(onnx_.output_of(known + choice, {four_}).floats().back(), size == 4 ? -4.0F : 4.0F);
    }
    VERIFY_CONTAINS(onnx_.refusal_of_graph(input("x", {4}) + input("c", {1}, DataType::Bool) + choice), "If");
  }

  void an_infinite_integer_is_a_fault_only_where_it_is_used() {
    const std::string graph = input("x", {2}) + floats("zero", {}, {0}) + integers("other", {}, {7}) +
                              node("Log", {"x"}, "l") + node("Cast", {"l"}, "whole", {{"to", "i: 7"}}) +
                              node("Greater", {"x", "zero"}, "c");
    const HostTensor x = tensor_of({2}, {0, 8});
    QCOMPARE(onnx_.output_of(graph + node("Where", {"c", "whole", "other"}, "y"), {x}).floats(),
             (Floats{7, 2}));
    VERIFY_CONTAINS(onnx_.refusal_of_graph(graph + node("Where", {"c", "other", "whole"}, "y"), {x}),
                    "must be from");
  }

  // So a decoder's first step looks, with no past tokens.
  void an_input_without_elements_keeps_its_place() {
    Workload model = onnx_.model_of(input("past", {0}) + input("x", {4}) + input("z", {4}) +
                                    node("Concat", {"past", "x"}, "all", {{"axis", "i: 0"}}) +
                                    node("Sub", {"all", "z"}, "y"));
    model.dimensions = parse_dimensions({"batch=0"});
    const std::vector<HostTensor> inputs{tensor_of({0}, {}), four_, tensor_of({4}, {1, 1, 1, 1})};
    QCOMPARE(run_untuned(model, inputs_of(inputs)).front().floats(), (Floats{0, 1, 2, 3}));
    GivenInputs given = inputs_of(inputs);
    const Partition partition = load_workload(model, cpu_, given);
    QCOMPARE(partition.graph.inputs.size(), 3);
    QCOMPARE(exported_output(partition, given).floats(), (Floats{0, 1, 2, 3}));
  }

  void row_wise_stages_fuse_up_to_a_limit() {
    std::string text = "input t0[3, 4]\n";
    for (int step = 1; step <= 100; ++step) {
      const std::string from = "t" + std::to_string(step - 1);
      text += QString("t%1[i, j] = %2[i, j] + mean(k; %2[i, k]) * 0 + 1\n")
                  .arg(step)
                  .arg(from.c_str())
                  .toStdString();
    }
    const Workload chain{path_in(onnx_.folder, "chain.rnl")};
    write_file(chain.text, text);
    for (const Task& task : load_workload(chain, cpu_).tasks) QVERIFY(task.computation.stages.size() <= 16);
    QCOMPARE(run_untuned(chain, inputs_of({tensor_of({3, 4}, Floats(12, 1))})).front().floats(),
             Floats(12, 101));
  }
};

QTEST_APPLESS_MAIN(FaultsTest)
#include "faults_test.moc"
