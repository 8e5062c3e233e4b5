// Each way in which a tolerance may round a product: its error, its instruction, and what it makes of wild
// values.

#include <fmt/format.h>

#include <cmath>

#include "engine/graph/labels.h"
#include "engine/loops/print.h"
#include "engine/search/space.h"
#include "engine/target/host_cpu.h"
#include "engine/tensor/difference.h"
#include "tests/support/chain_cases.h"
#include "tests/support/models.h"
#include "tests/support/rounded_models.h"
#include "tests/support/testing.h"
#include "tests/support/typed_tasks.h"
#include "tests/support/workloads.h"

using namespace runnel;
using namespace runnel::testing;

namespace {

constexpr int64_t kSide = 128;
constexpr const char* kSquare = "input x[128, 128]\nconst w[128, 128]\ny[m, n] = sum(k; x[m, k] * w[n, k])";

Target chip(const std::string& isa, const std::vector<std::string>& extensions = {}) {
  Target target = example_cpu();
  target.cpu.isa = isa;
  target.cpu.extensions = extensions;
  return target;
}

/// This chip without its extensions, so that short sums really are summed in 16 bits.
Target plain_host() {
  Target host = probe_host_cpu(2);
  host.cpu.extensions.clear();
  return host;
}

Target device_for(const std::string& method) {
  for (const Target& target : {chip("avx2"), chip("avx512", {"avx512_vnni", "avx512_bf16"}), example_gpu()}) {
    if (rounding_named(method)->serves(target)) return target;
  }
  internal_error("no device has the method");
}

/// A partition's kernels are ordinary ones, so this chip can run those that were made for any device.
HostTensor result_on_host(const Partition& partition, const GivenInputs& given = {}) {
  CompiledModel model(partition, apply_schedules(partition.tasks, plain_host(), nullptr), plain_host());
  return outputs_of(model, partition.graph, given).front();
}

Graph square_with(const std::vector<float>& weights) {
  Graph graph = graph_of_text(kSquare);
  std::ranges::find(graph.values, "w", &GraphValue::name)->constant =
      Constant::held(tensor_of({kSide, kSide}, weights));
  return graph;
}

std::vector<float> square_results(const std::string& method, const std::vector<float>& x,
                                  const std::vector<float>& w) {
  const Target target = method == kExact ? plain_host() : device_for(method);
  GivenInputs given;
  given.add("x", "the test's", [&] { return tensor_of({kSide, kSide}, x); });
  return result_on_host(with_method(square_with(w), method, target), given).floats();
}

double error_of(const std::vector<float>& found, const std::vector<float>& exact) {
  return error_against(HostTensor::of({}, found), HostTensor::of({}, exact));
}

std::vector<float> noise(uint64_t seed) { return Constant::seeded(kSide * kSide, seed).floats(); }

const Task& product_in(const Partition& partition) {
  return *std::ranges::max_element(partition.tasks, {}, &Task::flops);
}

/// Each method with a form, and its error on uniform noise.
void add_methods() {
  QTest::addColumn<std::string>("method");
  QTest::addColumn<double>("usual");
  const std::map<std::string, double> errors{{"weights8", 0.004},     {"int8_blocks", 0.008},
                                             {"int8_rows", 0.010},    {"int8_plain32", 0.013},
                                             {"int8_plain64", 0.017}, {"weights4", 0.08}};
  for (const Rounding& row : roundings()) {
    if (row.form) QTest::newRow(row.name) << std::string(row.name) << errors.at(row.name);
  }
}

}  // namespace

class RoundingTest : public QObject {
  Q_OBJECT

 private slots:
  void each_product_has_the_method_s_error_data() { add_methods(); }
  void each_product_has_the_method_s_error() {
    QFETCH(const std::string, method);
    QFETCH(const double, usual);
    for (const auto& [name, text] : products_to_round()) {
      const HostTensor exact = result_on_host(partition_of_text(text, plain_host()));
      const double error =
          error_against(result_on_host(with_method(graph_of_text(text), method, device_for(method))), exact);
      QVERIFY2(error > usual / 2 && error < usual * 1.5, fmt::format("{}: {}", name, error).c_str());
    }
  }

  void a_gpu_s_kernels_give_what_a_cpu_s_do() {
    for (const Rounding& row : roundings()) {
      if (!row.serves(example_gpu())) continue;
      for (const char* name : {"a range", "a padded convolution"}) {
        const Partition model =
            with_method(graph_of_text(products_to_round().at(name)), row.name, example_gpu());
        QVERIFY(arithmetic_of(product_in(model).computation) != kExact);
        const double error = error_against(run_as_cuda_on_host(model, {}).front(), result_on_host(model));
        QVERIFY2(error < 5e-4, fmt::format("{}, {}: {}", row.name, name, error).c_str());
      }
    }
  }

  void random_schedules_match_the_reference_data() { add_methods(); }
  void random_schedules_match_the_reference() {
    QFETCH(const std::string, method);
    const std::unique_ptr<Device> device = open_device(plain_host());
    std::mt19937_64 random(0);
    for (const char* name : {"blocks that overhang", "one block", "a padded convolution"}) {
      for (const Task& task :
           with_method(graph_of_text(products_to_round().at(name)), method, device_for(method)).tasks) {
        const SearchSpace space(task.computation, plain_host(), false);
        const LoopNest nest =
            space.concrete_nest(space.random_schedule(random() % space.sketch_count(), random).value());
        const KernelImage image = compile(nest, plain_host());
        const std::string fault =
            fault_of_kernel(task.computation, image, [&](std::span<void* const> parameters) {
              const std::unique_ptr<Kernel> kernel = device->load(image);
              kernel->prepare(parameters);
              kernel->run(parameters);
            });
        QVERIFY2(fault.empty(), fmt::format("{}\n{}", fault, to_string(nest)).c_str());
      }
    }
  }

  void each_device_multiplies_by_its_instruction() {
    const std::vector<std::tuple<Target, std::string, std::string>> cases{
        {chip("avx2"), "int8_plain32", "vpmaddubsw"},
        {chip("avx512"), "int8_plain64", "vpmaddubsw"},
        {chip("avx2"), "weights4", "vpmaddubsw"},
        {chip("avx2", {"avx_vnni"}), "int8_blocks", "vpdpbusd"},
        {chip("avx512", {"avx512_vnni"}), "weights4", "vpdpbusd"},
        {chip("avx512", {"avx512_vnni", "amx"}), "int8_rows", "tdpbusd"},
        {chip("neon", {"dotprod"}), "int8_blocks", "sdot"},
        {example_gpu(), "int8_rows", "mma_tiles"}};
    for (const auto& [target, method, sketch] : cases) {
      for (const char* name : {"one block", "heads", "a range", "a padded convolution"}) {
        const Partition model = with_method(graph_of_text(products_to_round().at(name)), method, target);
        const auto takes_it = [wanted = sketch](const Sketch& each) { return each.name.ends_with(wanted); };
        const std::vector<Sketch> sketches = generate_sketches(product_in(model).computation, target);
        QVERIFY2(std::ranges::any_of(sketches, takes_it),
                 fmt::format("{}, {}: {}", method, name, sketches.front().name).c_str());
      }
    }
  }

  void the_rotation_is_made_of_shuffles() {
    const Target target = chip("avx2");
    const Task rotation = with_method(graph_of_text(kSquare), "int8_plain64", target).tasks.front();
    const SearchSpace space(rotation.computation, target, false);
    for (const int64_t lanes : {8, 16, 32}) {
      const QString code =
          source_of(space.concrete_nest(space.fitted(0, {{"row_lanes", lanes}}).value()), target).c_str();
      QVERIFY2(code.contains("shufflevector") && !code.contains("gather"), qPrintable(code));
    }
  }

  // A row that equals a filter reaches the bound of Cauchy and Schwarz, and equal weights add the input's
  // zero to it.
  void no_input_overflows_a_short_sum() {
    const std::vector<std::function<float(int64_t row, int64_t term)>> patterns{
        [&](int64_t row, int64_t term) { return std::sin(static_cast<float>(row * row + term * term)); },
        [](int64_t row, int64_t) { return row % 2 == 0 ? 1.0F : -3.0F; },
        [](int64_t row, int64_t term) { return term == row ? 1.0F : 0.0F; },
        [](int64_t row, int64_t term) {
          return std::popcount(static_cast<uint64_t>(row & term)) % 2 == 0 ? 1.0F : -1.0F;
        },
        // The rotation gathers each of these into a few terms.
        [](int64_t row, int64_t term) {
          return (term % 4 == row % 4) == (term / 4 % 4 == row / 4 % 4) ? 1.0F : -1.0F;
        },
        [](int64_t row, int64_t term) { return term % 4 / 2 == row % 2 ? 1.0F : 0.0F; }};
    for (const auto& pattern : patterns) {
      std::vector<float> values;
      values.reserve(kSide * kSide);
      for (int64_t at = 0; at < kSide * kSide; ++at) values.push_back(pattern(at / kSide, at % kSide));
      const std::vector<float> exact = square_results(kExact, values, values);
      for (const char* method : {"int8_plain32", "int8_plain64"}) {
        const std::vector<float> found = square_results(method, values, values);
        for (int64_t row = 0; row < kSide; ++row) {
          const int64_t at = row * kSide + row;
          QVERIFY2(std::abs(found[at] - exact[at]) < 0.08 * exact[at],
                   fmt::format("{}: {}, not {}", method, found[at], exact[at]).c_str());
        }
      }
    }
  }

  void an_outlier_costs_little_more_than_its_energy_data() { add_methods(); }
  void an_outlier_costs_little_more_than_its_energy() {
    QFETCH(const std::string, method);
    QFETCH(const double, usual);
    std::vector<float> x = noise(1);
    for (int64_t row = 0; row < kSide; ++row) x[row * kSide + 7] = 30;
    const double error = error_of(square_results(method, x, noise(2)), square_results(kExact, x, noise(2)));
    QVERIFY2(error < 1.5 * usual, std::to_string(error).c_str());
  }

  void wild_values_stay_in_their_rows_and_filters_data() { add_methods(); }
  void wild_values_stay_in_their_rows_and_filters() {
    QFETCH(const std::string, method);
    QFETCH(const double, usual);
    std::vector<float> x = noise(1), w = noise(2);
    const auto row_of = [](std::vector<float>& matrix, int64_t row) {
      return std::span(matrix).subspan(row * kSide, kSide);
    };
    row_of(x, 0)[5] = NAN;
    row_of(x, 1)[70] = INFINITY;
    std::ranges::fill(row_of(x, 2), 0);
    for (float& value : row_of(x, 3)) value *= 1e30F;
    for (float& value : row_of(x, 4)) value *= 1e-30F;
    std::ranges::fill(row_of(w, 1), 0);
    row_of(w, 0)[9] = NAN;
    std::vector<float> found = square_results(method, x, w), exact = square_results(kExact, x, w);
    for (int64_t row = 0; row < kSide; ++row) {
      const std::span ours = row_of(found, row), theirs = row_of(exact, row);
      QVERIFY(std::isnan(ours[0]));
      if (row < 2) {
        QVERIFY(std::ranges::none_of(ours, [](float value) { return std::isfinite(value); }));
        continue;
      }
      QCOMPARE(ours[1], 0);
      const double error = error_of({ours.begin(), ours.end()}, {theirs.begin(), theirs.end()});
      QVERIFY2(error < 2 * usual, fmt::format("row {}: {}", row, error).c_str());
    }
  }

  void products_of_one_input_round_it_once() {
    const Partition model = with_method(
        graph_of_text("input x[9, 128]\nconst a[128, 40], b[128, 40]\nq[m, n] = sum(k; x[m, k] * a[k, n])\n"
                      "v[m, n] = sum(k; x[m, k] * b[k, n])\ny[m, j] = sum(n; q[m, n] * v[j, n])"),
        "int8_plain64", chip("avx2"));
    QCOMPARE(std::ranges::count(model.graph.nodes, "quantize", &Node::label), 1);
    QCOMPARE(narrowest_numbers(model.graph), "quantised");
  }

  void what_does_not_suit_a_method_stays_exact() {
    const Target target = chip("avx2");
    for (const char* text :
         {"input x[9, 7]\nconst w[7, 40]\ny[m, n] = sum(k; x[m, k] * w[k, n])",
          "input x[9, 64], w[64, 40]\ny[m, n] = sum(k; x[m, k] * w[k, n])",
          "input int8 x[9, 64]\nconst int8 w[64, 40]\ny[m, n] = sum(k; x[m, k] * w[k, n])"})
      QCOMPARE(with_method(graph_of_text(text), "int8_plain32", target).tasks.front().key,
               partition_of_text(text, target).tasks.front().key);
    QCOMPARE(with_method(graph_of_text(kSquare), "int8_blocks", target).tasks.size(), 1);
    QCOMPARE(with_method(graph_of_text(kSquare), "of_a_later_release", target).tasks.size(), 1);
  }

  void tasks_name_their_arithmetic_and_hold_narrow_weights() {
    const std::map<std::string, std::pair<std::string, double>> expected{
        {"int16", {"int16", 4}},          {"tf32", {"tf32", 4}},
        {"bfloat16", {"bfloat16", 2}},    {"weights8", {"weights8", 1.07}},
        {"int8_blocks", {"int8", 1.13}},  {"int8_rows", {"int8", 1.07}},
        {"int8_plain32", {"int8", 1.25}}, {"int8_plain64", {"int8", 1.13}},
        {"weights4", {"weights4", 0.63}}};
    for (const Rounding& row : roundings()) {
      const Partition model = with_method(graph_of_text(kSquare), row.name, device_for(row.name));
      QCOMPARE(arithmetic_of(product_in(model).computation), expected.at(row.name).first);
      QVERIFY2(
          static_cast<double>(model.graph.constant_bytes()) <= expected.at(row.name).second * kSide * kSide,
          row.name);
    }
    QCOMPARE(arithmetic_of(partition_of_text(kSquare, chip("avx2")).tasks.front().computation), kExact);
  }
};

QTEST_GUILESS_MAIN(RoundingTest)
#include "rounding_test.moc"
