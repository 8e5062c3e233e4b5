#include "engine/support/files.h"
#include "sessions/tuning/session.h"
#include "tests/support/models.h"
#include "tests/support/testing.h"
#include "tests/support/workloads.h"

using namespace runnel;
using namespace runnel::testing;
using Floats = std::vector<float>;

class ExpressionsTest : public QObject {
  Q_OBJECT

  QTemporaryDir scratch_;

  Workload file_with(const std::string& text) {
    write_file(path_in(scratch_, "operator.rnl"), text);
    return {path_in(scratch_, "operator.rnl")};
  }
  Floats result_of(const std::string& text, const std::vector<HostTensor>& inputs) {
    return run_untuned(file_with(text), inputs_of(inputs)).back().floats();
  }
  std::string key_of(const std::string& text) {
    return load_workload(file_with(text), example_cpu()).tasks.at(0).key;
  }

 private slots:
  void the_language_means_what_the_manual_says() {
    const std::vector<std::pair<std::string, Floats>> cases{
        {"y[j, i] = -x[i, j]^2 + 2 * N", {5, -10, 2, -19, -3, -30}},
        {"y[i] = min(j; x[i, j]) + max(x[i, 0], 2) * mean(j; x[i, j])", {5, 24}},
        {"y = max(i; sum(j; x[i, j]))", {15}},
        {"y[j] = -x[0, j] ** 2 ** 1 + rsqrt(x[1, 0])", {-0.5, -3.5, -8.5}},
        {"y = log1p(x[0, 0] * 1e-30) + silu(x[0, 0] - 1) + gelu(x[0, 0] - 1)", {1e-30F}},
        {"y[j] = floor(1000 * silu(x[0, j])) + floor(1000 * gelu(-x[0, j]))",
         {731 - 159, 1761 - 46, 2857 - 5}},
        {"y[i, j < N] = sum(r < 2; x[i, j - r] else -1)", {0, 3, 5, 3, 9, 11}},
        {"y[k] = x[k // N, k % N] * (k >= 4) for k < 6", {0, 0, 0, 0, 5, 6}},
        {"y[i, j] = where(x[i, j] == max(k; x[i, k]), j, -1)", {-1, -1, 2, -1, -1, 2}},
        {"ramp[j < N] = j\nt[i] = sum(j; x[i, j] * ramp[j])\nz = 1\noutput z, t", {8, 17}}};
    for (const auto& [definitions, expected] : cases) {
      QCOMPARE(
          result_of("size N = 3\ninput x[2, N]\n" + definitions, {tensor_of({2, 3}, {1, 2, 3, 4, 5, 6})}),
          expected);
    }
  }

  void names_are_printed_as_they_are_written() {
    GivenInputs none;
    const Graph graph = load_graph(file_with("input reduced[2, 3], gathered_at[2], int32 n[2]\n_[i] = sum(k; "
                                             "reduced[i, k]) + reduced[i, 0] + gathered_at[n[i]]"),
                                   none);
    const std::string text = to_string(graph.nodes.back().computation);
    VERIFY_CONTAINS(text.c_str(), "sum(k<3; reduced[i, k]) + reduced[i, 0] + (gathered_at[n[i]] else");
    QCOMPARE(graph.nodes.back().label, "_");
  }

  void an_integer_input_can_be_an_index() {
    const std::string bag = "input table[3], int64 ids[2]\ny = sum(k; table[ids[k]])";
    const HostTensor table = tensor_of({3}, {1, 10, 100});
    QCOMPARE(result_of(bag, {table, tensor_of({2}, {2, 0}, DataType::Int64)}), Floats{101});
    VERIFY_CONTAINS(refusal_of([&] { result_of(bag, {table, tensor_of({2}, {3, 0}, DataType::Int64)}); }),
                    "must be from 0 to 2");
  }

  void names_and_layout_of_the_text_do_not_change_the_task() {
    const std::string key = key_of("input x[5, 7]\nconst w[6, 7]\ny[m, n] = sum(k; x[m, k] * w[n, k])");
    QCOMPARE(key, load_workload({"dense:m=5,n=6,k=7"}, example_cpu()).tasks.at(0).key);
    QCOMPARE(key, key_of("\xEF\xBB\xBF# Größe\r\n\r\n input\tA [5,\r\n 7] \r\nconst B_2[6,7]\r\nC[i, i1] = "
                         "sum(i0; A[i,i0] *\r\n B_2[i1,i0]) # end"));
  }

  void a_session_applies_to_the_same_layer_under_other_names() {
    Session session({path_in(scratch_, "session"), Workload{"dense:m=5,n=16,k=7"}, {"cpu", 1}});
    Control control;
    session.tune({.trials = 3, .cost_model = "analytic"}, control);
    const Target& target = session.state().header().target;
    const Partition other = load_workload(
        file_with("input a[5, 7]\nconst b[16, 7]\nc[p, q] = sum(r; a[p, r] * b[q, r])"), target);
    QCOMPARE(apply_schedules(other.tasks, target, &session.state()).front().why_default, "");
  }

  void errors_have_a_line_and_a_column() {
    const std::vector<std::pair<std::string, const char*>> cases{
        {"y[i] = x[i] +* 2", "line 2, column 14: expected a value, but found '*'"},
        {"y[i] = (x[i]", "line 2, column 8: this '(' is never closed"},
        {"y[i] = x[i] × 2", "line 2, column 13: unexpected character '×'"},
        {"y[i] = z[i]", "line 2, column 8: unknown name 'z'"},
        {"y[i] = x[i, i]", "line 2, column 8: 'x' has shape 4"},
        {"y[i] = x[i] + x[i + 1]", "line 2, column 19: this index runs from 1 to 4"},
        {"y[i] = x[2 * i]", "line 2, column 3: nothing gives the range of 'i'"},
        {"y[i] = x[i] * w[i]", "line 2, column 17: 'i' runs over 3 here, but over 4 before"},
        {"y[i] = x[j]", "line 2, column 3"},
        {"y[i] = cosh(x[i])",
         "line 2, column 8: unknown function 'cosh'; the functions are abs, bfloat16, bit_and, bit_or,"},
        {"y[i] = sum(i; x[i])", "line 2, column 12: the index 'i' is in use"},
        {"x[i] = w[i]", "line 2, column 1: 'x' has a meaning already"},
        {"y[i < 0] = 1", "line 2, column 7: this size is 0"},
        {"y[i < 99999, j < 99999] = 1", "line 2, column 1: 'y' is too large"},
        {"size N\ny = 1", "--dim N=1"},
        {"y = " + std::string(5000, '(') + "1" + std::string(5000, ')'), "nest 100 deep"},
        {"", "defines no tensor"}};
    for (const auto& entry : cases) {
      VERIFY_CONTAINS(refusal_of([&] { key_of("input x[4], w[3]\n" + entry.first); }), entry.second);
    }
  }

  void the_examples_tune_and_agree_on_both_targets() {
    const std::map<std::string, DimensionBindings> examples{{"min_plus", {{"N", 19}}},
                                                            {"nearest_code", {{"N", 9}, {"CODES", 21}}},
                                                            {"bilateral_filter", {{"H", 7}, {"W", 13}}},
                                                            {"squared_softmax", {{"ROWS", 5}}}};
    for (const auto& [name, sizes] : examples) {
      const Workload workload{std::string(RUNNEL_TEST_DIR) + "/../resources/examples/" + name + ".rnl",
                              sizes};
      const HostTensor on_gpu = run_as_cuda_on_host(load_workload(workload, example_gpu()), {}).front();
      QVERIFY2(relative_error(run_untuned(workload, {}).front().floats(), on_gpu.doubles()) < 1e-5,
               name.c_str());
      Session session({path_in(scratch_, name.c_str()), workload, {"cpu", 1}});
      Control control;
      session.tune({.trials = 12, .search = "random", .cost_model = "analytic", .repeat = 1}, control);
      for (const Trial& trial : session.state().trials()) {
        QVERIFY2(trial.result.latency_ms(), trial.result.message.c_str());
      }
    }
  }
};

QTEST_APPLESS_MAIN(ExpressionsTest)
#include "expressions_test.moc"
