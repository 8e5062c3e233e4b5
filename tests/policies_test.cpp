#include <atomic>
#include <cmath>

#include "engine/search/policy.h"
#include "engine/search/ranking.h"
#include "engine/support/statistics.h"
#include "tests/support/testing.h"
#include "tests/support/workloads.h"

using namespace runnel;
using namespace runnel::testing;

namespace {

constexpr const char* kDense = "dense:m=96,n=256,k=384";

/// An invented device with one best schedule, of which the prior knows nothing.
double invented_latency(const SearchSpace& space, const Schedule& schedule) {
  const std::map<std::string, double> ideal{
      {"m_reg", 4}, {"n_reg", 2}, {"k_unroll", 2}, {"k_panel", 24}, {"m_cache", 6}};
  double distance = 0;
  for (const auto& [name, value] : space.named_knobs(schedule)) {
    distance += std::abs(std::log(static_cast<double>(value) / (ideal.contains(name) ? ideal.at(name) : 1)));
  }
  return std::exp(distance / 4);
}

struct Search {
  std::vector<Schedule> tried;
  double best_ms = INFINITY;
};

Search search(const std::string& name, const SearchSpace& space, CostModelKind kind, size_t trials,
              uint64_t seed = 0) {
  CostModel model(kind, seed);
  model.focus_on("task");
  const std::unique_ptr<Policy> policy = make_policy(name, {space, model, seed});
  Search result;
  for (std::vector<Schedule> batch{space.default_schedule()}; !batch.empty();) {
    for (const Schedule& schedule : batch) {
      const double latency = invented_latency(space, schedule);
      policy->observe(schedule, latency);
      model.observe("task", space[schedule.sketch].model_inputs({schedule.knobs}).row(0), latency);
      result.tried.push_back(schedule);
      result.best_ms = std::min(result.best_ms, latency);
    }
    if (result.tried.size() >= trials) break;
    model.refit();
    batch = policy->propose(std::min(policy->batch_size(), trials - result.tried.size()));
  }
  return result;
}

}  // namespace

class PoliciesTest : public QObject {
  Q_OBJECT

  const SearchSpace space_{operator_task(kDense), example_cpu(), false};

 private slots:
  void a_late_proposal_ends_early_and_stays_legal() {
    const SearchSpace space(operator_task("dense:m=64,n=96,k=128"), example_cpu(), false);
    CostModel model(CostModelKind::Analytic, 0);
    for (const char* name : {"gradient", "evolutionary", "ansor", "grid"}) {
      const auto looks_at_the_clock = [&](bool is_late) {
        std::atomic<int> looks = 0;
        const std::unique_ptr<Policy> policy = make_policy(name, {space, model, 1});
        policy->set_deadline([&] { return ++looks > 0 && is_late; });
        for (const Schedule& pick : policy->propose(16))
          ensure(space[pick.sketch].is_legal(pick.knobs), name);
        return looks.load();
      };
      QVERIFY2(4 * looks_at_the_clock(true) < looks_at_the_clock(false), name);
    }
  }
  void each_uses_a_small_space_up_without_repeats() {
    const SearchSpace space(operator_task("dense:m=3,n=20,k=2"), example_cpu(), false);
    const std::vector<Schedule> grid = search("grid", space, CostModelKind::Analytic, SIZE_MAX).tried;
    QVERIFY(grid.size() > 16);
    QVERIFY(std::ranges::is_sorted(std::span(grid).subspan(1)));
    for (const std::string& name : policy_names()) {
      const std::vector<Schedule> tried = search(name, space, CostModelKind::Analytic, SIZE_MAX).tried;
      QCOMPARE(std::set(tried.begin(), tried.end()).size(), tried.size());
      for (const Schedule& schedule : tried) QVERIFY(space[schedule.sketch].is_legal(schedule.knobs));
      QVERIFY2(name == kDropletSearch || std::ranges::is_permutation(tried, grid), name.c_str());
    }
  }

  void the_same_seed_and_timings_give_the_same_candidates() {
    for (const std::string& name : policy_names()) {
      const CostModelKind kind = name == "ansor" ? CostModelKind::Xgboost : CostModelKind::Neural;
      const size_t trials = name == "ansor" ? 80 : 36;
      const std::vector<Schedule> first = search(name, space_, kind, trials, 1).tried;
      QVERIFY2(first == search(name, space_, kind, trials, 1).tried, name.c_str());
    }
    QVERIFY(search("random", space_, CostModelKind::Analytic, 9, 1).tried !=
            search("random", space_, CostModelKind::Analytic, 9, 2).tried);
  }

  void droplet_walks_to_the_optimum_and_stops() {
    const Search result = search(kDropletSearch, space_, CostModelKind::Analytic, SIZE_MAX);
    QCOMPARE(result.best_ms, 1.0);
    QVERIFY(result.tried.size() < 500);
  }

  void droplet_widens_its_stride_around_the_leader_and_not_the_fastest() {
    CostModel model(CostModelKind::Analytic, 0);
    const std::unique_ptr<Policy> policy = make_policy(kDropletSearch, {space_, model, 0});
    const Schedule leader = space_.default_schedule();
    const std::vector<Knob>& knobs = space_[leader.sketch].sketch().knobs;
    policy->observe(leader, 2);
    policy->follow(leader);
    for (const size_t stride : {1, 2, 4}) {
      const std::vector<KnobValues> around = neighbours_of(knobs, leader.knobs, stride);
      const std::vector<Schedule> batch = policy->propose(1000);
      QVERIFY(!batch.empty());
      for (const Schedule& schedule : batch) {
        QVERIFY(std::ranges::find(around, schedule.knobs) != around.end());
        policy->observe(schedule, 1);
      }
    }
    QVERIFY(policy->propose(1).empty());
  }

  void those_that_learn_beat_random_draws() {
    const auto over_seeds = [&](const char* name, CostModelKind kind) {
      double total_ms = 0;
      for (uint64_t seed = 0; seed < 3; ++seed) total_ms += search(name, space_, kind, 192, seed).best_ms;
      return total_ms;
    };
    const double drawn_ms = over_seeds("random", CostModelKind::Analytic);
    QVERIFY(over_seeds("ansor", CostModelKind::Xgboost) < drawn_ms);
    QVERIFY(over_seeds("bayesian", CostModelKind::Analytic) < drawn_ms);
  }

  void the_descent_finds_what_evolution_does_with_a_quarter_of_the_evaluations() {
    const auto first_round = [&](const char* name) {
      CostModel model(CostModelKind::Analytic, 0);
      const std::vector<Schedule> picks = make_policy(name, {space_, model, 0})->propose(1);
      return std::pair(model.evaluations(), predict_schedules(space_, model, picks).front());
    };
    const auto [few, descended] = first_round("gradient");
    const auto [many, evolved] = first_round("evolutionary");
    QVERIFY(4 * few < many);
    QVERIFY(descended < evolved + 0.01);
  }

  void trees_start_empty_and_learn_to_rank() {
    CostModel model(CostModelKind::Xgboost, 0);
    model.focus_on("task");
    const std::vector<Schedule> unseen = search("random", space_, CostModelKind::Analytic, 100, 1).tried;
    std::vector<double> truth(unseen.size());
    std::ranges::transform(unseen, truth.begin(),
                           [&](const Schedule& each) { return invented_latency(space_, each); });
    for (const Schedule& schedule : search("random", space_, CostModelKind::Analytic, 400).tried) {
      model.observe("task", space_[schedule.sketch].model_inputs({schedule.knobs}).row(0),
                    invented_latency(space_, schedule));
    }
    QCOMPARE(spearman(predict_schedules(space_, model, unseen), truth), 0.0);
    model.refit();
    const double correlation = spearman(predict_schedules(space_, model, unseen), truth);
    QVERIFY2(correlation > 0.6, qPrintable(QString::number(correlation)));
  }

  // One-sided points of Student's distribution, from its tables.
  void the_t_test_agrees_with_the_tables() {
    for (const auto& [count, t, p] :
         {std::tuple{2, 6.314, 0.05}, {5, 2.132, 0.05}, {6, 3.365, 0.01}, {26, 1.708, 0.05}}) {
      // These gaps have a mean of -t standard errors.
      std::vector<double> first(static_cast<size_t>(count),
                                std::exp(-t * std::sqrt(2.0 / (count - 1) / count)));
      first[0] *= std::exp(1);
      first[1] /= std::exp(1);
      const std::vector<double> second(first.size(), 1);
      QVERIFY(std::abs(faster_p_value(first, second) - p) < 1e-4);
      QVERIFY(std::abs(faster_p_value(second, first) - (1 - p)) < 1e-4);
    }
  }

  void the_interval_of_a_median_takes_the_right_ranks() {
    for (const auto& [count, low] : {std::pair{3, 1}, {6, 1}, {9, 2}, {25, 8}}) {
      std::vector<double> samples;
      for (int value = count; value > 0; --value) samples.push_back(value);
      QCOMPARE(median_interval(samples).low, low);
      QCOMPARE(median_interval(samples).high, count + 1 - low);
    }
  }
};

QTEST_APPLESS_MAIN(PoliciesTest)
#include "policies_test.moc"
