// float32 products in pairs, in bfloat16 parts and in 16-bit integers: their error, and what they make of
// wild values.

#include <fmt/format.h>

#include <cmath>
#include <ranges>

#include "engine/loops/print.h"
#include "engine/measure/runner.h"
#include "engine/runtime/device.h"
#include "engine/schedule/scaled_form.h"
#include "engine/search/space.h"
#include "engine/target/host_cpu.h"
#include "engine/tensor/reference.h"
#include "tests/plain_instructions.h"
#include "tests/support/chain_cases.h"
#include "tests/support/host_buffers.h"
#include "tests/support/testing.h"
#include "tests/support/workloads.h"

using namespace runnel;
using namespace runnel::testing;

namespace {

using Arguments = std::vector<std::vector<float>>;

constexpr int64_t kRows = 16, kFilters = 264, kTerms = 768;
constexpr size_t kInput = 0, kWeights = 1;
constexpr const char* kDense = "input x[16, 768]\nconst w[264, 768]\ny[m, n] = sum(k; x[m, k] * w[n, k])";

const std::map<std::string, std::string>& awkward_texts() {
  static const std::map<std::string, std::string> texts{
      {"one short block",
       "input x[13, 37]\nconst w[37, 35], b[35]\n"
       "y[m, n] = relu(sum(k; x[m, k] * w[k, n]) + b[n])"},
      {"blocks that overhang", "input x[5, 787]\nconst w[33, 787]\ny[m, n] = sum(k; x[m, k] * w[n, k])"},
      {"one row", "input x[400]\nconst w[53, 400]\ny[n] = sum(k; x[k] * w[n, k])"},
      {"a range",
       "size M = 0..19\ninput x[M, 401], r[M, 41]\nconst w[41, 401]\n"
       "y[m, n] = sum(k; x[m, k] * w[n, k]) + r[m, n]"},
      {"a slice",
       "input x[5, 99]\nconst w[70, 50]\ny[m, n < 37] = sum(k < 33; x[m, k + 33] * w[n + 5, k + 2])"},
      {"heads", "input x[7, 9, 61]\nconst w[34, 7, 61]\ny[m, n] = sum(h, d; x[h, m, d] * w[n, h, d])"},
      {"groups", "input x[6, 3, 40]\nconst w[3, 40, 33]\ny[m, g, n] = sum(k; x[m, g, k] * w[g, k, n])"},
      {"channels first", "input x[45, 11]\nconst w[36, 45]\ny[n, p] = sum(c; x[c, p] * w[n, c])"},
      {"a stride",
       "input x[7, 9, 150]\nconst w[33, 3, 3, 150]\n"
       "y[h < 4, v < 5, n] = sum(r, s, c; (x[2 * h + r - 1, 2 * v + s - 1, c] else 0) * w[n, r, s, c])"},
      {"two layers",
       "size M = 1..14\ninput x[M, 35]\nconst up[35, 391], down[391, 34]\n"
       "wide[m, k] = relu(sum(c; x[m, c] * up[c, k]))\ny[m, n] = sum(k; wide[m, k] * down[k, n])"},
      {"around a window",
       "input x[7, 9, 33]\nconst up[33, 43], taps[3, 3, 43], down[43, 32]\n"
       "wide[h, v, k] = sum(c; x[h, v, c] * up[c, k])\n"
       "mixed[h < 7, v < 5, k] = sum(r, s; (wide[h + r - 1, 2 * v + s - 1, k] else 0) * taps[r, s, k])\n"
       "y[h, v, n] = sum(k; mixed[h, v, k] * down[k, n])"},
      {"before Winograd's method",
       "input x[6, 7, 34]\nconst down[34, 32], taps[3, 3, 32, 9]\n"
       "thin[h, v, k] = sum(c; x[h, v, c] * down[c, k])\n"
       "y[h < 6, v < 7, n] = sum(r, s, k; (thin[h + r - 1, v + s - 1, k] else 0) * taps[r, s, k, n])"}};
  return texts;
}

/// This chip, with the adders or the AMX that the method needs.
Target chip_for(const ScaledMethod& method) {
  Target chip = probe_host_cpu(2);
  chip.cpu.has_adders = true;
  if (method.name != std::string_view("split")) std::erase(chip.cpu.extensions, "amx");
  if (method.serves(chip) || chip.cpu.isa == "neon") return chip;
  chip.cpu.isa = "avx512";
  chip.cpu.extensions = {"avx512_bf16", "amx"};
  return chip;
}

/// Instructions that this chip lacks run by their plain meaning.
KernelImage image_for(const LoopNest& nest, const Target& target) {
  const Target host = probe_host_cpu();
  if (std::ranges::count(target.cpu.extensions, "amx") <= std::ranges::count(host.cpu.extensions, "amx"))
    return compile(nest, target);
  return image_of(nest,
                  backend_of(host).run_compiler(with_plain_instructions(compiler_input(nest, target)), host));
}

Computation with_leeway(Computation computation, Leeway leeway) {
  for (Tensor& tensor : computation.tensors)
    tensor.leeway = tensor.role == Role::Constant ? leeway : Leeway::None;
  return computation;
}

std::vector<size_t> sketches_of(const SearchSpace& space, const ScaledMethod& method) {
  std::vector<size_t> found;
  for (size_t s = 0; s < space.sketch_count(); ++s) {
    if (std::ranges::count(words_in(space[s].sketch().name), method.name) > 0) found.push_back(s);
  }
  return found;
}

/// Each of the `rows` is held to a `share` of its own largest finite result.
std::string fault_in(const std::vector<float>& actual, const std::vector<double>& expected, size_t rows,
                     double share) {
  const size_t length = expected.size() / rows;
  for (size_t at = 0; at < actual.size(); ++at) {
    double largest = 0;
    for (const double each : std::span(expected).subspan(at - at % length, length))
      largest = std::max(largest, std::isfinite(each) ? std::abs(each) : 0);
    const bool is_same = actual[at] == expected[at] || (std::isnan(actual[at]) && std::isnan(expected[at]));
    if (!is_same && !(std::abs(actual[at] - expected[at]) <= share * largest))
      return fmt::format("element {} is {}, not {}", at, actual[at], expected[at]);
  }
  return "";
}

double distance(const auto& one, const std::vector<double>& other) {
  double squares = 0;
  for (size_t at = 0; at < other.size(); ++at) squares += std::pow(one[at] - other[at], 2);
  return std::sqrt(squares);
}

}  // namespace

class ScaledMethodsTest : public QObject {
  Q_OBJECT

  Target cpu_;
  std::unique_ptr<Device> device_ = open_device(probe_host_cpu(2));
  const ScaledMethod* method_ = nullptr;
  double bound_ = 0;
  Computation dense_;
  Arguments tame_;
  KernelImage guarded_, unguarded_;

  std::vector<float> execute(const KernelImage& image, const Computation& computation,
                             const Arguments& arguments) {
    return output_of(*device_, image, arguments, element_count(computation.output().shape));
  }

  std::string fault_of(const KernelImage& image, const Arguments& arguments) {
    return fault_in(execute(image, dense_, arguments), evaluate(dense_, arguments), kRows, bound_);
  }

  bool rounds() const { return method_->needs == Leeway::Round; }

  /// Whether the dense layer may take the method, once its weights have been changed so.
  bool allows(const std::function<void(float&, int64_t filter, int64_t term)>& change) const {
    return leeway_of(change, rounds() ? Precision::Tf32 : Precision::Full, cpu_) == method_->needs;
  }

  Leeway leeway_of(const std::function<void(float&, int64_t filter, int64_t term)>& change,
                   Precision precision, const Target& target) const {
    std::vector<float> weights = tame_[kWeights];
    for (int64_t at = 0; at < kFilters * kTerms; ++at) change(weights[at], at / kTerms, at % kTerms);
    Graph graph = graph_of_text(kDense);
    graph.precision = precision;
    for (GraphValue& value : graph.values) {
      if (value.constant)
        value.constant = Constant::held(std::vector<double>(weights.begin(), weights.end()));
    }
    const Computation computation = partition(std::move(graph), target).tasks.front().computation;
    return computation.arguments().at(kWeights).leeway;
  }

 private slots:
  void initTestCase_data() {
    QTest::addColumn<size_t>("position");
    for (size_t position = 0; position < scaled_methods().size(); ++position) {
      const ScaledMethod& method = scaled_methods()[position];
      if (method.serves(chip_for(method))) QTest::newRow(method.name) << position;
    }
  }

  void init() {
    QFETCH_GLOBAL(const size_t, position);
    method_ = &scaled_methods()[position];
    cpu_ = chip_for(*method_);
    bound_ = rounds() ? 1e-3 : 1e-5;
    dense_ = with_leeway(chain_of_text(kDense), method_->needs);
    std::mt19937_64 random(1);
    tame_ = random_arguments(dense_, random, false);
    for (std::vector<float>& argument : tame_) {
      for (float& value : argument) value = std::normal_distribution<float>()(random);
    }
    const SearchSpace space(dense_, cpu_, false);
    LoopNest nest = space.concrete_nest(space.fitted(sketches_of(space, *method_).at(0), {}).value());
    guarded_ = image_for(nest, cpu_);
    for (Region& region : nest.compute)
      for_each<Branch>(region.body, [](Branch& branch) { branch.alarm.reset(); });
    unguarded_ = image_for(nest, cpu_);
  }

  void the_error_is_that_of_the_precision() {
    const std::vector<double> exact = evaluate(dense_, tame_);
    const double own = distance(execute(guarded_, dense_, tame_), exact);
    if (method_->name == std::string_view("split")) {
      QCOMPARE_LT(own, 5e-6 * distance(std::vector<double>(exact.size()), exact));
      return;
    }
    if (!rounds()) {
      const SearchSpace plain(chain_of_text(kDense), cpu_, false);
      const KernelImage image = compile(plain.concrete_nest(plain.default_schedule()), cpu_);
      QCOMPARE_LT(own, 2 * distance(execute(image, dense_, tame_), exact));
      return;
    }
    Arguments rounded = tame_;
    for (std::vector<float>& argument : rounded) {
      for (float& value : argument) value = static_cast<float>(nearest_in(DataType::Tf32, value));
    }
    const double of_tf32 = distance(evaluate(dense_, rounded), exact);
    QVERIFY2(own > 0.1 * of_tf32 && own < 0.8 * of_tf32, fmt::format("{} against {}", own, of_tf32).c_str());
  }

  // A row that is a multiple of a filter gives the largest sum that their norms allow.
  void no_sum_overflows() {
    Arguments aligned = tame_;
    std::fill_n(aligned[kWeights].begin(), kTerms, 1);
    std::fill_n(aligned[kWeights].begin() + kTerms, kTerms, -1);
    std::copy_n(aligned[kWeights].begin(), kRows * kTerms, aligned[kInput].begin());
    QCOMPARE(fault_of(unguarded_, aligned), "");
    std::ranges::fill(aligned[kWeights], 0.7F);
    QCOMPARE(fault_of(unguarded_, aligned), "");
  }

  void zeros_one_hot_rows_and_nan_need_no_plain_form() {
    Arguments odd = tame_;
    std::fill_n(odd[kInput].begin(), 3 * kTerms + kTerms / 2, 0);
    odd[kInput][kTerms + 5] = 1;
    odd[kInput][2 * kTerms + 700] = -3e7F;
    odd[kInput][5 * kTerms + 400] = NAN;
    std::fill_n(odd[kWeights].begin(), kTerms, 0);
    for (int64_t filter = 0; filter < kFilters; ++filter) odd[kWeights][filter * kTerms + 9] = 0;
    QCOMPARE(fault_of(unguarded_, odd), "");
  }

  void scales_may_differ_by_twelve_orders() {
    for (const float factor : {1e12F, 1e-12F}) {
      Arguments features = tame_, rows = tame_, filters = tame_;
      for (size_t at = 0; at < features[kInput].size(); at += 3) features[kInput][at] *= factor;
      QCOMPARE(fault_of(guarded_, features), "");
      for (size_t at = 0; at < features[kWeights].size(); at += 3) features[kWeights][at] /= factor;
      QCOMPARE(fault_of(unguarded_, features), "");
      for (float& x : std::span(rows[kInput]).first(kTerms)) x *= factor;
      QCOMPARE(fault_of(guarded_, rows), "");
      for (float& w : std::span(filters[kWeights]).first(kTerms)) w *= factor;
      std::vector<float> results = execute(unguarded_, dense_, filters);
      for (size_t at = 0; at < results.size(); at += kFilters) results[at] /= factor;
      QCOMPARE(fault_in(results, evaluate(dense_, tame_), kRows, bound_), "");
    }
  }

  void a_row_that_cannot_be_scaled_takes_the_plain_form_alone() {
    const std::vector<std::function<void(std::span<float>)>> changes{
        [](std::span<float> row) { row[500] = INFINITY; },
        [](std::span<float> row) { row[3] = row[4] = -INFINITY; },
        [](std::span<float> row) { row[3] = row[3 + kTerms / 3] = INFINITY; },
        [](std::span<float> row) { std::ranges::for_each(row, [](float& x) { x *= 1e-35F; }); }};
    for (const auto& change : changes) {
      Arguments wild = tame_;
      wild[kWeights][7 * kTerms + 500] = 1e-9F;
      const std::vector<float> tame_results = execute(guarded_, dense_, wild);
      change(std::span(wild[kInput]).first(kTerms));
      QCOMPARE(fault_of(guarded_, wild), "");
      QVERIFY(!fault_of(unguarded_, wild).empty());
      QVERIFY(std::ranges::equal(execute(guarded_, dense_, wild) | std::views::drop(kFilters),
                                 tame_results | std::views::drop(kFilters)));
    }
  }

  void only_even_weights_have_leeway() {
    const auto as_they_are = [](float&, int64_t, int64_t) {};
    QVERIFY(allows(as_they_are));
    Target plain_chip = cpu_;
    plain_chip.cpu.has_adders = false;
    plain_chip.cpu.extensions.clear();
    QCOMPARE(leeway_of(as_they_are, Precision::Full, plain_chip), Leeway::None);
    QCOMPARE(allows([](float& w, int64_t, int64_t) { w = std::round(1000 * w); }), rounds());
    QCOMPARE(allows([](float& w, int64_t filter, int64_t term) { w = filter == 5 && term < 100 ? 0 : w; }),
             rounds());
    QVERIFY(allows([](float& w, int64_t filter, int64_t term) {
      w *= (filter % 2 == 0 ? 1e-12F : 1) * (term % 2 == 0 ? 1e12F : 1) *
           (filter == 3 || term < 300 ? 0.0F : 1.0F);
    }));
    QVERIFY(!allows([](float& w, int64_t filter, int64_t term) { w *= filter % 2 == term % 2 ? 1 : 1e-9F; }));
    QVERIFY(!allows([](float& w, int64_t filter, int64_t term) { w = filter == 5 && term != 8 ? 0 : w; }));
    QVERIFY(!allows([](float& w, int64_t filter, int64_t term) { w = filter + term == 0 ? INFINITY : w; }));
  }

  void random_schedules_match_the_reference_data() {
    QTest::addColumn<QString>("text");
    for (const auto& [name, text] : awkward_texts()) QTest::newRow(name.c_str()) << text.c_str();
  }
  void random_schedules_match_the_reference() {
    QFETCH(const QString, text);
    const Computation general = with_leeway(chain_of_text(text.toStdString()), method_->needs);
    if (method_->rate < 1 && general.output().shape.size() == 1) QSKIP("a matrix instruction needs rows");
    std::mt19937_64 random(qHash(text, 0));
    for (const std::string& isa : method_->rate < 1 ? std::vector{cpu_.cpu.isa} : host_instruction_sets()) {
      Target target = cpu_;
      target.cpu.isa = isa;
      const SearchSpace space(general, target, false);
      QVERIFY(!sketches_of(space, *method_).empty());
      for (const size_t sketch : sketches_of(space, *method_)) {
        const LoopNest nest = space.concrete_nest(space.random_schedule(sketch, random).value());
        const KernelImage image = image_for(nest, target);
        for (const SizeValues& sizes :
             general.sizes().empty() ? std::vector<SizeValues>(1) : sizes_to_check(general.sizes(), random)) {
          const Computation computation = at_sizes(general, sizes);
          Arguments arguments = random_arguments(computation, random, false);
          if (arguments[kInput].empty()) continue;
          for (const float value : {0.5F, 1e33F}) {
            // Some of the texts read only a part of their input, and all read its middle.
            arguments[kInput][arguments[kInput].size() / 2] = value;
            const std::string fault = fault_in(execute(image.at(sizes), computation, arguments),
                                               evaluate(computation, arguments), 1, bound_);
            QVERIFY2(fault.empty(), fmt::format("{}: {}\n{}", value, fault, to_string(nest)).c_str());
          }
        }
      }
    }
  }

  // Each row is the worst for some part of the error: few large values, or many that are equal.
  void long_sums_keep_the_bound() {
    constexpr size_t kLength = 11008, kThird = 3670, kOddRows = 6;
    const Computation general = with_leeway(
        chain_of_text("input x[6, 11008]\nconst w[96, 11008]\ny[m, n] = sum(k; x[m, k] * w[n, k])"),
        method_->needs);
    std::mt19937_64 random(2);
    Arguments odd = random_arguments(general, random, false);
    const auto row = [&](size_t number) { return std::span(odd[kInput]).subspan(number * kLength, kLength); };
    for (const size_t number : {0, 1, 2}) std::ranges::fill(row(number), 0);
    row(0)[0] = row(1)[0] = row(1)[kThird] = row(2)[0] = row(2)[kThird] = row(2)[201] = row(2)[kThird + 201] =
        0.7F;
    std::ranges::fill(row(3), 0.7F);
    for (float& x : row(4)) x = std::max(std::normal_distribution<float>()(random), 0.0F);
    const SearchSpace space(general, cpu_, false);
    const size_t sketch = sketches_of(space, *method_).at(0);
    const Schedule longest = space.fitted(sketch, {{"k_panel", kLength}, {"k_unroll", kLength}}).value();
    const KernelImage image = image_for(space.concrete_nest(longest), cpu_);
    for (const float mean : {0.0F, 1.0F}) {
      for (float& w : odd[kWeights]) w = mean + std::uniform_real_distribution<float>(-1, 1)(random);
      const std::string fault =
          fault_in(execute(image, general, odd), evaluate(general, odd), kOddRows, bound_);
      QVERIFY2(fault.empty(), fmt::format("around {}, {}", mean, fault).c_str());
    }
  }

  void the_weights_are_kept_once() {
    const SearchSpace space(dense_, cpu_, false);
    double bytes = 0;
    for (const Buffer& buffer :
         space
             .concrete_nest(
                 space.fitted(sketches_of(space, *method_).at(0), {{"n_reg", 1}, {"n_cache", 1}}).value())
             .buffers)
      bytes += buffer.scope == Scope::Packed ? buffer.bytes().value() : 0;
    QCOMPARE_LT(bytes, 1.2 * kFilters * kTerms * (rounds() ? 2 : method_->rate < 1 ? 6 : 4));
  }

  void only_a_method_that_mostly_gains_is_the_default() {
    for (const std::string& isa : host_instruction_sets()) {
      Target target = cpu_;
      target.cpu.isa = isa;
      const SearchSpace space(dense_, target, false);
      const std::string name = space[space.default_schedule().sketch].sketch().name;
      QCOMPARE(name.starts_with(method_->name),
               rounds() || (method_->rate > 1 && target.isa().registers == 32));
    }
  }

  // The softmax magnifies the product's error far beyond the tolerance.
  void a_trial_passes_such_a_kernel_only_where_the_weights_may_round() {
    if (!rounds()) return;
    const Computation exact = chain_of_text(
        "input x[16, 768]\nconst w[64, 768]\ns[m, n] = 4 * sum(k; x[m, k] * w[n, k])\n"
        "top[m] = max(n; s[m, n])\ntotal[m] = sum(n; exp(s[m, n] - top[m]))\n"
        "y[m, n] = exp(s[m, n] - top[m]) / total[m]");
    const Computation rounded = with_leeway(exact, Leeway::Round);
    const SearchSpace space(rounded, cpu_, false);
    const KernelImage image = compile(space.concrete_nest(space.default_schedule()), cpu_);
    Runner runner(cpu_, [] { return false; });
    const auto status_for = [&](const Computation& computation) {
      RunnerTask task{make_test_case(computation, false)};
      return runner.measure(task, {&image}, {.number = 1, .repeat = 1}).front().status;
    };
    QCOMPARE(status_for(rounded), TrialStatus::Ok);
    QCOMPARE(status_for(exact), TrialStatus::WrongResult);
  }
};

QTEST_APPLESS_MAIN(ScaledMethodsTest)
#include "scaled_methods_test.moc"
