// How a session spends its budget, judges its winners, and learns from other sessions.

#include "sessions/training/collection.h"
#include "sessions/tuning/referee.h"
#include "sessions/tuning/task_scheduler.h"
#include "sessions/tuning/transfer.h"
#include "tests/support/testing.h"
#include "tests/support/workloads.h"

using namespace runnel;
using namespace runnel::testing;

namespace {

constexpr const char* kDense = "dense:m=37,n=48,k=67";

Trial measured(int id, const std::string& task, double latency_ms, const std::string& origin = "gradient") {
  return {id, task, "sketch", {}, origin, 0, 1, {.samples_ms = {latency_ms}}};
}

SessionState two_tasks(int first_count) {
  const Computation dense = operator_task(kDense);
  return SessionState({{}, example_cpu(), {{"a", "1", dense, first_count, 1e6}, {"b", "2", dense, 1, 1e6}}});
}

/// The share of 40 rounds without any gain that go to the first task.
double share_of_first(SessionState state, const std::vector<OpenTask>& open, double first_ms,
                      double second_ms) {
  state.apply(measured(1, "a", first_ms));
  state.apply(measured(2, "b", second_ms));
  for (int round = 0; round < 40; ++round) state.apply(Round{state.tasks()[pick_task(state, open)].name});
  return static_cast<double>(state.progress(0).gains.size()) / 40;
}

size_t count_from(const SessionState& state, const std::string& origin) {
  return static_cast<size_t>(std::ranges::count(state.trials(), origin, &Trial::origin));
}

}  // namespace

class SteeringTest : public QObject {
  Q_OBJECT

  QTemporaryDir scratch_;

  std::string folder(const char* name) const { return path_in(scratch_, name); }

  SessionState tune(const char* name, TuneSettings settings, const std::string& workload = kDense,
                    int threads = 2) {
    Control control;
    settings.cost_model = "analytic";
    Session session({folder(name), Workload{workload}, {"cpu", threads}}, settings);
    session.tune(settings, control);
    return read_session(folder(name));
  }

 private slots:
  void a_race_overrules_a_lucky_trial() {
    SessionState state = two_tasks(1);
    state.apply(measured(1, "a", 2.0));
    state.apply(measured(2, "a", 1.0));
    QCOMPARE(state.best_trial(0)->id, 2);
    state.apply(Race{"a", 0, {{1, 1.9}, {2, 2.1}}});
    QCOMPARE(state.best_trial(0)->id, 1);
    QCOMPARE(state.progress(0).best_ms, 1.9);
  }

  void a_challenger_that_is_faster_but_not_proven_does_not_lead() {
    SessionState state = two_tasks(1);
    state.apply(measured(1, "a", 2.0));
    state.apply(measured(2, "a", 1.0));
    state.apply(parse_record(to_line(Race{"a", 0, {{1, 2.0, {{1.7, 2.3}}}, {2, 1.9}}, 1})).value());
    state.apply(Round{"a"});
    QCOMPARE(state.best_trial(0)->id, 1);
    QCOMPARE(state.progress(0).best_interval_ms.value().high, 2.3);
    QCOMPARE(state.progress(0).stale_rounds, 1);
    VERIFY_CONTAINS(refusal_of([&] { state.apply(Race{"a", 0, {{1, 2.0}}, 2}); }), "no winner");
  }

  void nothing_slower_than_the_default_is_the_best() {
    SessionState state = two_tasks(1);
    state.apply(measured(1, "a", 2.0, "default"));
    state.apply(measured(2, "a", 1.0));
    state.apply(Race{"a", 0, {{2, 2.5}}});
    QCOMPARE(state.best_trial(0)->id, 1);
  }

  void a_slow_moment_is_noticed_and_taken_out() {
    SessionState state = two_tasks(1);
    state.apply(measured(1, "a", 2.0, "default"));
    state.apply(measured(2, "a", 2.4));
    state.apply(Race{"a", 0, {{1, 3.0}, {2, 2.4}}});
    state.apply(Round{"a"});
    QCOMPARE(state.progress(0).drift(), 0.5);
    QCOMPARE(state.steady_ms(0), 2.0);
    QCOMPARE(state.steady_ms(1).value(), 1.6);
    QCOMPARE(state.progress(0).gains.back(), 0.2);
  }

  void a_champion_yields_only_to_more_than_noise() {
    const std::vector<double> champion{100, 120, 100, 120, 100};
    QVERIFY(!unseats({99.5, 119.4, 99.6, 119.5, 99.5}, champion, false));
    QVERIFY(!unseats({97, 135, 96, 110, 97}, champion, false));
    QVERIFY(unseats({97, 116, 96, 117, 97}, champion, true));
    QVERIFY(unseats({80, 200, 80, 110, 80}, champion, false));
    QVERIFY(!unseats({80, 200, 80, 110, 80}, champion, true));
  }

  void rounds_go_where_a_second_gains_most() {
    const std::vector<OpenTask> far{{0, 0}, {1, 0}};
    QCOMPARE(share_of_first(two_tasks(1), far, 1, 1), 0.5);
    QVERIFY(share_of_first(two_tasks(5), far, 1, 1) > 0.65);
    QVERIFY(share_of_first(two_tasks(1), {{0, 0.95}, {1, 0.5}}, 1, 1) < 0.3);
    // Both take 100 ms of the model, but a trial of the first is cheap.
    QVERIFY(share_of_first(two_tasks(100), far, 1, 100) > 0.75);
    QVERIFY(share_of_first(two_tasks(100000), far, 1, 1) < 1);
  }

  void a_roofline_holds_until_a_kernel_beats_it() {
    const Task task{"a", "1", operator_task(kDense), 1, 1e12};
    const SessionHeader header{{}, choose_target({"cpu", 2}, {}), {task}};
    SessionState state(header);
    const std::vector<Work> works = works_in(task, SearchSpace(task.computation, header.target, false));
    const double least_ms = roofline_ms(state, 0, works);
    state.apply(measured(1, "a", 1.01 * least_ms));
    QCOMPARE(roofline_ms(state, 0, works), least_ms);
    state.apply(measured(2, "a", 0.9 * least_ms));
    QCOMPARE(roofline_ms(state, 0, works), 0);
  }

  void a_task_above_its_roofline_corrects_it_and_goes_on() {
    // No real kernel is that fast, but one with far more operations on the books is.
    const Task task{"a", "1", operator_task(kDense), 1, 1e12};
    Session session(folder("roofline"), {{}, choose_target({"cpu", 2}, {}), {task}});
    Control control;
    QCOMPARE(session.tune({.trials = 24, .cost_model = "analytic"}, control), Ending::BudgetSpent);
    const KnownLimits limits = read_session(folder("roofline")).known_limits();
    QVERIFY(limits.seen.gflops > 100 * limits.probed.gflops);
  }

  void the_roofline_of_a_task_counts_its_matrix_instructions() {
    const auto least_ms = [](const std::string& type) {
      const Task task{"a", "1", operator_task("dense:m=64,n=64,k=64,type=" + type), 1, 1e12};
      return roofline_ms(SessionState({{}, example_gpu(), {task}}), 0,
                         works_in(task, SearchSpace(task.computation, example_gpu(), false)));
    };
    const double plain_ms = 1e6 / example_gpu().nominal_gflops();
    QCOMPARE(least_ms("float32"), plain_ms);
    QCOMPARE(least_ms("float16"), plain_ms / 16);
    QCOMPARE(least_ms("int8"), plain_ms / 32);
  }

  void droplet_follows_any_policy_unless_it_is_turned_off() {
    const SessionState refined = tune("refined", {.trials = 20, .search = "evolutionary"});
    QCOMPARE(refined.trials().size(), 20);
    QVERIFY(count_from(refined, "evolutionary") > 0 && count_from(refined, "droplet") > 0);
    const ConfidenceInterval interval = refined.progress(0).best_interval_ms.value();
    QVERIFY(interval.low <= refined.progress(0).best_ms && refined.progress(0).best_ms <= interval.high);
    QCOMPARE(count_from(tune("plain", {.trials = 20, .refine = false}), "gradient"), 19);
    QCOMPARE(count_from(tune("plain", {.trials = 5, .search = "droplet"}), "droplet"), 5);
  }

  void each_budget_ends_the_run() {
    const std::string model = model_folder("dcgan_dynamo") / "model.onnx";
    const SessionState state = tune("each", {.task_trials = 3}, model);
    for (size_t task = 0; task < state.tasks().size(); ++task)
      QCOMPARE(state.progress(task).trials.size(), 3);
    QVERIFY(tune("brief", {.task_seconds = 1e-6}).trials().size() < 3);
    const SessionState settled = tune("settled", {.trials = 100000, .session_early_stop = 1});
    QVERIFY(settled.progress(0).stale_rounds > 0 && settled.trials().size() < 100000);
  }

  void a_budget_is_extended_even_during_the_last_races() {
    constexpr size_t kTrials = 30;
    const TuneSettings settings{.trials = kTrials, .cost_model = "analytic"};
    Control control;
    size_t trials = 0;
    bool rounds_are_over = false;
    Session session({folder("extended"), Workload{model_folder("dcgan_dynamo") / "model.onnx"}, {"cpu", 2}},
                    settings);
    session.tune(settings, control, [&](const Record& record) {
      if (rounds_are_over && control.extensions() == 0) control.extend();
      trials += std::holds_alternative<Trial>(record) ? 1 : 0;
      rounds_are_over |= trials == kTrials && std::holds_alternative<Round>(record);
    });
    QCOMPARE(trials, 2 * kTrials);
  }

  void another_session_gives_starting_points_and_no_timings() {
    const SessionState source = tune("source", {.trials = 64}, "dense:m=61,n=96,k=160", 1);
    const Trial& best = *source.best_trial(0);
    const SessionState state =
        tune("seeded", {.trials = 2, .search = "grid", .from = {folder("source")}}, "dense:m=61,n=96,k=160");
    QCOMPARE(state.trials().size(), 2);
    QVERIFY(best.origin == "default" || state.trials()[1].knobs == best.knobs);

    SessionState invented(source.header());
    invented.apply(Trial{1,
                         best.task,
                         "vector_n",
                         {{"m_reg", 5},
                          {"m_cache", 4},
                          {"m_task", 1},
                          {"n_reg", 1},
                          {"n_cache", 2},
                          {"n_task", 1},
                          {"k_unroll", 2},
                          {"k_panel", 20}},
                         "gradient",
                         0,
                         1,
                         {.samples_ms = {1}}});
    const Task larger{"larger", "2", operator_task("dense:m=200,n=512,k=320")};
    const SearchSpace space(larger.computation, example_cpu(), false);
    QVERIFY(space.named_knobs(starts_from(invented, larger, space).at(0)) == invented.trials()[0].knobs);
  }

  void another_device_teaches_ratios_and_not_its_speed() {
    // Invented, since a real session may reach its roofline before it has enough trials for a refit.
    const SessionState source = read_session(folder("source"));
    SessionState slow(source.header());
    const Task& task = source.tasks()[0];
    const SearchSpace space(task.computation, source.header().target, task.cold_constants);
    std::mt19937_64 random(0);
    for (int id = 1; id <= 64; ++id) {
      const Schedule schedule = space.random_schedule(0, random).value();
      const double prior_ms = std::exp(space[0].model_inputs({schedule.knobs})(0, kLogPriorColumn));
      Trial trial = measured(id, task.name, 1000 * prior_ms);
      trial.sketch = space[0].sketch().name;
      trial.knobs = space.named_knobs(schedule);
      slow.apply(trial);
    }
    const auto predicted_on = [&](const Target& device) {
      CostModel model(CostModelKind::Neural, 0, {.pretraining = false});
      seed_model(model, slow, device);
      model.refit();
      return std::exp(median(predict_each(model, timings_of(slow, 0, 100))));
    };
    QVERIFY(predicted_on(source.header().target) > 100 * predicted_on(example_cpu()));
  }

  void retimings_outvote_a_disturbed_trial_and_keep_the_level() {
    const SessionState source = read_session(folder("source"));
    SessionState state(source.header());
    Retiming busy{source.tasks()[0].name};
    for (Trial trial : std::span(source.trials()).first(5)) {
      trial.result.samples_ms = {trial.id == 3 ? 30.0 : trial.id};
      busy.latency_ms[trial.id] = 2 * trial.id;
      state.apply(trial);
    }
    for (int pass = 0; pass < 2; ++pass) state.apply(parse_record(to_line(busy)).value());
    const std::vector<double> figures = timings_of(state, 0, 100).latency_ms;
    for (size_t t = 0; t < 5; ++t) QCOMPARE(figures.at(t), static_cast<double>(t + 1));
    busy.latency_ms[99] = 1;
    VERIFY_CONTAINS(refusal_of([&] { state.apply(busy); }), "trial 99");
  }

  void generated_tasks_are_distinct_and_can_be_scheduled() {
    for (const Target& target : {example_cpu(), example_gpu()}) {
      std::set<std::string> keys;
      for (size_t number = 0; number < 30; ++number) {
        const Task task = generate_task(number, 0, target);
        QVERIFY(keys.insert(task.key).second);
        QVERIFY(!generate_sketches(task.computation, target).empty());
      }
      QVERIFY(keys.contains(generate_task(0, 0, target).key) &&
              !keys.contains(generate_task(0, 1, target).key));
    }
  }

  void a_model_is_collected_trained_and_kept_through_refits() {
    Control control;
    const Target target = choose_target({"cpu", 2}, {});
    for (const int trials : {4, 10}) {
      collect_timings(folder("collected"), target, {2, trials}, control,
                      [&](const SessionState& state) { QCOMPARE(state.trials().size(), trials); });
    }
    std::vector<TaskTimings> tasks = read_timings({folder("collected")});
    QCOMPARE(tasks.size(), 2);
    // On a busy machine the real timings are noise, which no network fits.
    for (TaskTimings& task : tasks) {
      std::ranges::transform(task.candidates, task.latency_ms.begin(),
                             [](const auto& candidate) { return 3 * std::exp(candidate[kLogPriorColumn]); });
    }
    const SessionState collected = read_session(folder("collected/task_0000"));
    QCOMPARE(collected.progress(0).retimings.back().latency_ms.size(), 10);
    save_ensemble(pretrain(tasks, 1, 500), folder("own.weights"));
    CostModel model(CostModelKind::Neural, 0);
    model.set_pretrained(load_ensemble(folder("own.weights")));
    for (int refit = 0; refit < 3; ++refit) {
      const std::vector<double> predictions = predict_each(model, tasks[0]);
      for (size_t t = 0; t < predictions.size(); ++t)
        QVERIFY(std::abs(predictions[t] - std::log(tasks[0].latency_ms[t])) < 0.4);
      for (size_t t = 0; t < tasks[1].candidates.size(); ++t)
        model.observe("other", tasks[1].candidates[t], tasks[1].latency_ms[t]);
      model.refit();
    }
    VERIFY_CONTAINS(
        refusal_of([&] { collect_timings(folder("collected"), target, {2, 10, 1}, control, {}); }),
        "another workload");
  }
};

QTEST_APPLESS_MAIN(SteeringTest)
#include "steering_test.moc"
