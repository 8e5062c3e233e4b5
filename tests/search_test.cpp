#include <cmath>
#include <numeric>

#include "engine/search/descent.h"
#include "engine/search/policy.h"
#include "engine/support/statistics.h"
#include "tests/support/testing.h"
#include "tests/support/workloads.h"

using namespace runnel;
using namespace runnel::testing;

namespace {

constexpr const char* kDense = "dense:m=197,n=768,k=3072";
constexpr const char* kConvolution = "conv2d:c=64,h=56,w=56,k=64,r=3,pad=1";

std::vector<KnobValues> random_points(const SearchSpace& space, size_t count, uint64_t seed) {
  std::mt19937_64 random(seed);
  std::vector<KnobValues> points(count);
  for (KnobValues& point : points) point = space.random_schedule(0, random).value().knobs;
  return points;
}

/// A device that differs from the prior in one way: it wants an unroll of 2.
double invented_latency(const SearchSpace& space, const KnobValues& knobs) {
  const auto unroll = static_cast<double>(space.named_knobs({0, knobs}).at("k_unroll"));
  return std::exp(space[0].model_inputs({knobs})(0, 0)) * 2 * (1 + std::abs(std::log(unroll / 2)));
}

void train(CostModel& model, const SearchSpace& space) {
  for (const KnobValues& point : random_points(space, 400, 1)) {
    model.observe("task", space[0].model_inputs({point}).row(0), invented_latency(space, point));
  }
  model.refit();
}

}  // namespace

class SearchTest : public QObject {
  Q_OBJECT

  static void add_spaces() {
    QTest::addColumn<QString>("workload");
    QTest::addColumn<bool>("gpu");
    QTest::newRow("dense on a CPU") << kDense << false;
    QTest::newRow("convolution on a CPU") << kConvolution << false;
    QTest::newRow("dense on a GPU") << kDense << true;
    QTest::newRow("convolution on a GPU") << kConvolution << true;
  }

  static SearchSpace fetch_space() {
    QFETCH(const QString, workload);
    QFETCH(const bool, gpu);
    return {operator_task(workload.toStdString()), gpu ? example_gpu() : example_cpu(), false};
  }

 private slots:
  void rounding_offers_even_splits_of_a_prime() {
    const std::vector<Knob> knobs{{"inner", "", 197, {}, 30, 1}, {"outer", "", 197, 0, 1000, 1}};
    QCOMPARE(round_knobs(knobs, std::vector{6.2, 15.0}, Snap::EvenSplits), (KnobValues{6, 17}));
    QCOMPARE(round_knobs(knobs, std::vector{6.2, 150.0}, Snap::Divisors), (KnobValues{1, 197}));
    QCOMPARE(round_knobs(knobs, std::vector{1e9, 1e9}, Snap::EvenSplits), (KnobValues{29, 7}));
    QVERIFY(!knobs_in_range(knobs, {6, 34}));
  }

  void smoothed_features_have_true_gradients_data() { add_spaces(); }
  void smoothed_features_have_true_gradients() {
    const SearchSpace space = fetch_space();
    const Tape& tape = space[0].model_tape();
    std::mt19937_64 random(0);
    std::uniform_real_distribution<double> real(1.1, 7);
    Matrix point(1, space[0].sketch().knobs.size());
    for (double& value : point.row(0)) value = real(random);
    Tape::Trace trace{.sharpness = 2};
    Matrix weights(1, tape.forward(point, trace).columns());
    for (double& value : weights.row(0)) value = real(random);
    const Matrix gradient = tape.backward(trace, weights);
    for (size_t k = 0; k < point.columns(); ++k) {
      const auto total = [&](double step) {
        Matrix moved = point;
        moved(0, k) += step;
        const Matrix outputs = tape.forward(moved, trace);
        return std::inner_product(weights.row(0).begin(), weights.row(0).end(), outputs.row(0).begin(), 0.0);
      };
      QVERIFY(std::abs(gradient(0, k) - (total(1e-5) - total(-1e-5)) / 2e-5) <
              1e-4 * (1 + std::abs(gradient(0, k))));
    }
  }

  void descent_lowers_the_predicted_cost_data() { add_spaces(); }
  void descent_lowers_the_predicted_cost() {
    const SearchSpace space = fetch_space();
    CostModel model(CostModelKind::Analytic, 0);
    const std::vector<KnobValues> seeds = random_points(space, 16, 0);
    const std::vector<DescentStep> path = descend(
        space[0], model, as_matrix(seeds, seeds[0].size()),
        {.steps = 64, .early_rate = 0.5, .late_rate = 0.1, .first_sharpness = 1, .last_sharpness = 4});
    QVERIFY(median(path.back().cost) < median(path.front().cost) - std::log(1.5));

    // The few steps of a real round come close to the end of a long descent.
    const auto cost_after = [&](int steps) {
      return median(
          descend(space[0], model, as_matrix(seeds, seeds[0].size()), {.steps = steps}).back().cost);
    };
    QVERIFY(cost_after(DescentSettings().steps) < cost_after(400) + std::log(1.06));

    // On the exact formulas too, one round finds better than a hundred random draws.
    const Schedule first = make_policy("gradient", {space, model, 0})->propose(1).front();
    const std::vector<double> drawn = model.predict(space[0].model_inputs(random_points(space, 100, 1)));
    QVERIFY(model.predict(space[first.sketch].model_inputs({first.knobs})).front() < std::ranges::min(drawn));
  }

  void descent_returns_from_illegal_starts_data() { add_spaces(); }
  void descent_returns_from_illegal_starts() {
    const SearchSpace space = fetch_space();
    const std::vector<Knob>& knobs = space[0].sketch().knobs;
    std::mt19937_64 random(0);
    std::vector<KnobValues> seeds;
    while (seeds.size() < 16) {
      const KnobValues point = random_knobs(knobs, random);
      if (space[0].excess({point}).front() > std::log(2)) seeds.push_back(point);
    }
    CostModel model(CostModelKind::Analytic, 0);
    const std::vector<DescentStep> path = descend(space[0], model, as_matrix(seeds, knobs.size()));
    for (size_t s = 0; s < seeds.size(); ++s) {
      QVERIFY(path.front().penalty[s] > 0.1);
      QVERIFY(std::ranges::any_of(std::span(path).last(16), [&](const DescentStep& step) {
        KnobValues rounded_down(knobs.size());
        std::ranges::transform(step.knobs.row(s), rounded_down.begin(),
                               [](double value) { return static_cast<int64_t>(value); });
        return step.penalty[s] == 0 && space[0].excess({rounded_down}).front() == 0;
      }));
    }
  }

  void the_network_starts_at_the_prior_and_learns_the_rest() {
    const SearchSpace space(operator_task(kDense), example_cpu(), false);
    const std::vector<KnobValues> unseen = random_points(space, 100, 2);
    const Matrix rows = space[0].model_inputs(unseen);
    CostModel model(CostModelKind::Neural, 0, {.pretraining = false});
    QCOMPARE(model.predict(rows).front(), rows(0, 0));
    train(model, space);
    Matrix gradient;
    const std::vector<double> predicted = model.predict(rows, &gradient);
    std::vector<double> errors(unseen.size());
    for (size_t p = 0; p < unseen.size(); ++p) {
      errors[p] = std::abs(predicted[p] - std::log(invented_latency(space, unseen[p])));
    }
    QVERIFY2(median(errors) < 0.12, qPrintable(QString::number(median(errors))));

    // A step along the model's own gradient raises its prediction by the expected amount.
    Matrix moved = rows;
    double expected = 0;
    for (size_t c = kFirstFeatureColumn; c < rows.columns(); ++c) {
      moved(0, c) += 0.01 * gradient(0, c);
      expected += 0.01 * gradient(0, c) * gradient(0, c);
    }
    QVERIFY(expected > 0 &&
            std::abs(model.predict(moved).front() - predicted.front() - expected) < 0.05 * expected);
  }

  void proposals_follow_what_the_network_learned() {
    const SearchSpace space(operator_task(kDense), example_cpu(), false);
    const auto typical_latency = [&](const char* search, bool trained) {
      CostModel model(CostModelKind::Neural, 0, {.pretraining = false});
      if (trained) train(model, space);
      // Random schedules are far from the best ones, so it also learns from two rounds of its own.
      for (uint64_t round = 1; trained && round <= 2; ++round) {
        for (const Schedule& tried : make_policy(search, {space, model, round})->propose(16)) {
          model.observe("task", space[tried.sketch].model_inputs({tried.knobs}).row(0),
                        invented_latency(space, tried.knobs));
        }
        model.refit();
      }
      std::vector<double> latencies;
      for (const Schedule& schedule : make_policy(search, {space, model, 0})->propose(16)) {
        latencies.push_back(invented_latency(space, schedule.knobs));
      }
      return median(latencies);
    };
    QVERIFY(typical_latency("gradient", true) < 0.9 * typical_latency("gradient", false));
    QVERIFY(typical_latency("gradient", true) < 0.6 * typical_latency("random", false));
  }

  void the_shipped_cpu_model_corrects_the_prior_within_reason() {
    const SearchSpace space(operator_task(kDense), example_cpu(), false);
    const Matrix rows = space[0].model_inputs(random_points(space, 100, 0));
    const std::vector<double> shipped = CostModel(CostModelKind::Neural, 0).predict(rows);
    const std::vector<double> prior = CostModel(CostModelKind::Analytic, 0).predict(rows);
    QVERIFY(shipped != prior);
    QVERIFY(spearman(shipped, prior) > 0.7);
    QVERIFY(std::abs(median(shipped) - median(prior)) < std::log(2));
  }

  void defaults_are_legal_on_large_tasks() {
    for (const char* text : {"dense:m=100,n=11008,k=4096", "conv2d:c=3,h=2048,w=2048,k=64,r=7,stride=2,pad=3",
                             "conv3d:c=512,d=8,h=28,w=28,k=128,r=3,pad=1",
                             "conv2d:c=3,h=224,w=224,k=768,r=32,stride=32", "softmax:m=4,n=3000000"}) {
      for (const Target& target : {example_cpu(), example_gpu()}) {
        const SearchSpace space(operator_task(text), target, false);
        const Schedule schedule = space.default_schedule();
        QVERIFY2(space[schedule.sketch].is_legal(schedule.knobs), text);
      }
    }
  }
};

QTEST_APPLESS_MAIN(SearchTest)
#include "search_test.moc"
