// Winograd's method on wild inputs and weights, and on tame ones that must not raise an alarm.

#include <fmt/format.h>

#include <cmath>

#include "engine/loops/print.h"
#include "engine/runtime/device.h"
#include "engine/search/space.h"
#include "engine/target/host_cpu.h"
#include "engine/tensor/canonical.h"
#include "engine/tensor/operators.h"
#include "engine/tensor/reference.h"
#include "tests/support/host_buffers.h"
#include "tests/support/testing.h"
#include "tests/support/workloads.h"

using namespace runnel;
using namespace runnel::testing;

namespace {

using Arguments = std::vector<std::vector<float>>;

constexpr int64_t kChannels = 24, kSide = 14, kPixels = kSide * kSide;
constexpr size_t kImage = 0, kWeights = 1;

/// Its image is [channel, row, column], and its weights are [filter, channel, row, column].
Computation convolution() {
  const operators::Window three{3, 1, 1, 1, 1};
  Computation computation = operators::convolution({1, kChannels, kSide, kSide}, 16, {three, three});
  computation.tensor("w").role = Role::Constant;
  return canonicalize(computation);
}

Arguments tame_arguments(const Computation& computation) {
  std::mt19937_64 random(1);
  return random_arguments(computation, random, false);
}

/// Calls `change` with each element of the image, its channel, its row and its column.
void change_image(Arguments& arguments,
                  const std::function<void(float&, int64_t, int64_t, int64_t)>& change) {
  for (int64_t at = 0; at < kChannels * kPixels; ++at)
    change(arguments[kImage][at], at / kPixels, at % kPixels / kSide, at % kSide);
}

/// Every other channel gets values `factor` times as large, and weights as many times smaller.
void spread_channels(Arguments& arguments, float factor) {
  change_image(arguments,
               [&](float& x, int64_t channel, int64_t, int64_t) { x *= channel % 2 == 0 ? 1 : factor; });
  for (size_t at = 0; at < arguments[kWeights].size(); ++at)
    arguments[kWeights][at] /= at / 9 % 2 == 0 ? 1 : factor;
}

double largest_finite(const std::vector<double>& values) {
  double largest = 0;
  for (const double value : values) largest = std::max(largest, std::isfinite(value) ? std::abs(value) : 0);
  return largest;
}

/// An output that the wild values leave as it was must be as exact as on the tame arguments.
std::string fault_in(const std::vector<float>& actual, const std::vector<double>& expected,
                     const std::vector<double>& tame) {
  const double tame_error = 1e-5 * largest_finite(tame), wild_error = 1e-5 * largest_finite(expected);
  for (size_t at = 0; at < actual.size(); ++at) {
    const bool is_same = actual[at] == expected[at] || (std::isnan(actual[at]) && std::isnan(expected[at]));
    const double allowed = expected[at] == tame[at] ? tame_error : std::max(wild_error, tame_error);
    if (!is_same && !(std::abs(actual[at] - expected[at]) <= allowed))
      return fmt::format("element {} is {}, not {}", at, actual[at], expected[at]);
  }
  return "";
}

std::vector<size_t> winograd_sketches(const SearchSpace& space) {
  std::vector<size_t> sketches;
  for (const char* name : {"winograd_2", "winograd_4"}) {
    if (const std::optional<size_t> sketch = space.sketch_named(name)) sketches.push_back(*sketch);
  }
  return sketches;
}

}  // namespace

class GuardTest : public QObject {
  Q_OBJECT

  const Target cpu_ = probe_host_cpu(2);
  std::unique_ptr<Device> device_ = open_device(cpu_);
  const Computation computation_ = convolution();
  const Arguments tame_ = tame_arguments(computation_);
  /// For each tile size: the kernel, the same with no guard, and the same with a plain form that gives NaN.
  std::vector<KernelImage> guarded_, unguarded_, telltale_;

  std::vector<float> execute(const KernelImage& image, const Computation& computation,
                             const Arguments& arguments) {
    return output_of(*device_, image, arguments, element_count(computation.output().shape));
  }

  /// Also makes sure that the case needs the guard.
  void expect_contained(const Arguments& tame, const Arguments& wild) {
    const std::vector<double> before = evaluate(computation_, tame), expected = evaluate(computation_, wild);
    for (const KernelImage& image : guarded_)
      QCOMPARE(fault_in(execute(image, computation_, wild), expected, before), "");
    QVERIFY(!fault_in(execute(unguarded_.back(), computation_, wild), expected, before).empty());
  }

  size_t plain_results(const KernelImage& telltale, const Arguments& arguments) {
    return std::ranges::count_if(execute(telltale, computation_, arguments),
                                 [](float y) { return std::isnan(y); });
  }

  void expect_no_alarm(const Arguments& arguments) {
    for (const KernelImage& image : telltale_) QCOMPARE(plain_results(image, arguments), 0);
  }

 private slots:
  void initTestCase() {
    const SearchSpace space(computation_, cpu_, false);
    for (const size_t sketch : winograd_sketches(space)) {
      const std::vector<Knob>& knobs = space[sketch].sketch().knobs;
      const LoopNest nest = space[sketch].concrete_nest(KnobValues(knobs.size(), 1));
      guarded_.push_back(compile(nest, cpu_));
      LoopNest changed = nest;
      for_each<Branch>(changed.compute.front().body, [](Branch& branch) { branch.alarm.reset(); });
      unguarded_.push_back(compile(changed, cpu_));
      changed = nest;
      for_each<Store>(changed.compute.front().body, [](Store& store) {
        if (store.label == "plain_result.write") store.value = NAN;
      });
      telltale_.push_back(compile(changed, cpu_));
      VERIFY_CONTAINS(to_string(nest).c_str(), "if alarm");
    }
    QCOMPARE(guarded_.size(), 2);
  }

  void a_wild_value_spoils_no_other_output_data() {
    QTest::addColumn<float>("value");
    for (const float value : {1e6F, -9999.0F, 1e20F, -3e38F, INFINITY, NAN})
      QTest::newRow(fmt::format("{}", value).c_str()) << value;
  }
  void a_wild_value_spoils_no_other_output() {
    QFETCH(const float, value);
    Arguments wild = tame_;
    wild[kImage][5 * kPixels + 6 * kSide + 6] = value;
    expect_contained(tame_, wild);
  }

  void a_region_without_data_spoils_no_other_output() {
    for (const float no_data : {-9999.0F, 1e20F, NAN}) {
      Arguments wild = tame_;
      change_image(
          wild, [&](float& x, int64_t, int64_t row, int64_t column) { x = row + column > 11 ? no_data : x; });
      expect_contained(tame_, wild);
    }
  }

  void the_scale_of_the_image_does_not_matter() {
    for (const float scale : {1e-9F, 1e9F}) {
      Arguments scaled = tame_;
      for (float& x : scaled[kImage]) x *= scale;
      expect_no_alarm(scaled);
      Arguments wild = scaled;
      wild[kImage][6 * kSide + 6] = 1e6F * scale;
      expect_contained(scaled, wild);
    }
  }

  void a_channel_of_large_values_hides_nothing_in_the_others() {
    Arguments spread = tame_;
    spread_channels(spread, 1e6F);
    expect_no_alarm(spread);
    Arguments wild = spread;
    wild[kImage][6 * kSide + 6] = 1e6F;
    expect_contained(spread, wild);
  }

  void a_wild_value_among_zeros_leaves_them_zero() {
    Arguments zeros = tame_;
    std::ranges::fill(zeros[kImage], 0);
    Arguments wild = zeros;
    wild[kImage][6 * kSide + 6] = 1e6F;
    expect_contained(zeros, wild);
  }

  // At the image's edge, and over zeros, a tap adds nothing.
  void a_wild_weight_spoils_no_other_output() {
    Arguments wild = tame_;
    wild[kWeights][9 * (3 * kChannels + 5)] = 1e7F;
    expect_contained(tame_, wild);
  }

  void usual_activations_and_weights_raise_no_alarm() {
    expect_no_alarm(tame_);
    Arguments sparse = tame_;
    for (float& x : sparse[kImage]) x = 10 * std::max(x - 0.5F, 0.0F);
    expect_no_alarm(sparse);
    Arguments masked = tame_;
    change_image(masked,
                 [](float& x, int64_t, int64_t row, int64_t column) { x *= row > 4 && column < 9 ? 20 : 0; });
    expect_no_alarm(masked);
    Arguments pruned = tame_;
    for (size_t at = 0; at < pruned[kWeights].size(); ++at) {
      const size_t filter = at / (9 * kChannels);
      const bool is_centre = at % 9 == 4;
      pruned[kWeights][at] *= filter == 0 ? 0 : filter == 1 ? 1e-21F : is_centre ? 1 : 1e-6F;
    }
    expect_no_alarm(pruned);
  }

  void only_the_work_items_near_a_wild_value_take_the_plain_form() {
    Arguments wild = tame_;
    wild[kImage][0] = 1e6F;
    const size_t outputs = element_count(computation_.output().shape);
    for (const KernelImage& image : telltale_) {
      QVERIFY(plain_results(image, wild) > 0);
      QVERIFY(plain_results(image, wild) < outputs / 8);
    }
  }

  // Groups, a third dimension, both layouts, epilogues, tails and ranges, on each instruction set.
  void random_schedules_contain_wild_values() {
    const std::vector<std::string> sets = host_instruction_sets();
    int cases = 0;
    for (uint64_t seed = 0; seed < 24; ++seed) {
      std::mt19937_64 random(seed);
      Target target = cpu_;
      target.cpu.isa = sets[seed % sets.size()];
      const Computation general = (seed % 2 == 0 ? awkward_computation : awkward_range)("winograd", random);
      const SearchSpace space(general, target, false);
      const std::vector<size_t> sketches = winograd_sketches(space);
      if (sketches.empty()) continue;
      const LoopNest nest =
          space.concrete_nest(space.random_schedule(sketches[seed / 2 % 2], random).value());
      const KernelImage image = compile(nest, target);
      const std::vector<SizeValues> points =
          general.sizes().empty() ? std::vector<SizeValues>(2) : sizes_to_check(general.sizes(), random);
      for (const SizeValues& sizes : points) {
        const Computation computation = at_sizes(general, sizes);
        const Arguments tame = random_arguments(computation, random, false);
        if (tame[kImage].empty()) continue;
        Arguments wild = tame;
        for (const float value : {1e7F, NAN}) wild[kImage][random() % wild[kImage].size()] = value;
        const std::string fault = fault_in(execute(image.at(sizes), computation, wild),
                                           evaluate(computation, wild), evaluate(computation, tame));
        QVERIFY2(fault.empty(), fmt::format("seed {}: {}\n{}", seed, fault, to_string(nest)).c_str());
        ++cases;
      }
    }
    QVERIFY(cases >= 40);
  }
};

QTEST_APPLESS_MAIN(GuardTest)
#include "guard_test.moc"
