// The figures that a session shows: races on a busy machine, the curve of the total, and the roofline.

#include "sessions/analysis/roofline.h"
#include "sessions/analysis/wording.h"
#include "sessions/tuning/session.h"
#include "tests/support/onnx_fixture.h"

using namespace runnel;
using namespace runnel::testing;

class FiguresTest : public QObject {
  Q_OBJECT

  static Task task_of(const std::string& workload) {
    return load_workload({workload}, example_cpu()).tasks.front();
  }

  static void add_trial(SessionState& state, const char* origin, double latency_ms) {
    const int id = static_cast<int>(state.trials().size()) + 1;
    state.apply(Trial{.id = id,
                      .task = state.tasks().front().name,
                      .sketch = "vector_n",
                      .knobs = {{"m_reg", id}},
                      .origin = origin,
                      .elapsed_s = state.elapsed_s() + 1,
                      .result = {.samples_ms = {latency_ms}}});
  }

  static void add_race(SessionState& state, std::vector<Race::Entry> entries, int winner) {
    Race race{state.tasks().front().name, state.elapsed_s() + 1, std::move(entries), winner};
    race.disturbed = state.disturbance_in(race) > 1;
    state.apply(race);
  }

  /// The default takes 1.4 ms, and trial 2 takes 1 ms in a quiet race.
  static SessionState quiet_session() {
    const Workload workload{"dense:m=60,n=96,k=128"};
    SessionState state({workload, example_cpu(), {task_of(workload.text)}});
    add_trial(state, "default", 1.4);
    add_trial(state, "gradient", 0.9);
    add_race(state, {{1, 1.4}, {2, 1}}, 2);
    return state;
  }

 private slots:
  void the_best_trial_has_one_figure() {
    const SessionState state = quiet_session();
    QCOMPARE(state.progress(0).best_ms, 1.0);
    QCOMPARE(outcome_text(state, 1), "1.00 ms, retimed");
    QCOMPARE(state.total_history().back().second, 1.0);
    QCOMPARE(busy_machine_text(state), "");
  }

  void a_disturbed_race_overwrites_no_quiet_figure() {
    SessionState state = quiet_session();
    const std::string headline = totals_text(state);
    VERIFY_CONTAINS(QString::fromStdString(headline), "1.40x");
    add_trial(state, kManualOrigin, 3);
    add_race(state, {{2, 1.05}, {1, 3.6}, {3, 3}}, 2);
    QCOMPARE(totals_text(state), headline);
    VERIFY_CONTAINS(QString::fromStdString(busy_machine_text(state)), "The machine was busy");
    add_race(state, {{2, 1}, {1, 1.4}}, 2);
    QCOMPARE(busy_machine_text(state), "");
  }

  void a_busy_machine_leads_to_no_figure_that_was_never_measured() {
    SessionState state = quiet_session();
    add_trial(state, "gradient", 1.6);
    add_race(state, {{2, 2}, {1, 2.8}, {3, 1.6}}, 3);
    QCOMPARE(state.best_trial(0)->id, 3);
    QCOMPARE(state.progress(0).best_ms, 1.0);
    QCOMPARE(state.progress(0).default_ms, 1.4);
    add_trial(state, "gradient", 0.95);
    QCOMPARE(state.progress(0).best_ms, 0.95);
  }

  void a_machine_that_stays_slower_gets_new_figures() {
    SessionState state = quiet_session();
    for (int race = 0; race < 4; ++race) {
      QCOMPARE(state.progress(0).best_ms, 1.0);
      add_race(state, {{2, 2}, {1, 2.8}}, 2);
    }
    QCOMPARE(state.progress(0).best_ms, 2.0);
    QCOMPARE(state.progress(0).default_ms, 2.8);
  }

  void the_curve_falls_by_the_ratio_of_the_headline() {
    SessionState state = quiet_session();
    add_race(state, {{2, 0.6}, {1, 0.84}}, 2);
    const std::vector<std::pair<double, double>> curve = state.total_history();
    QCOMPARE(curve.front().second, 0.84);
    QCOMPARE(curve.back().second, 0.6);
    VERIFY_CONTAINS(QString::fromStdString(totals_text(state)), "0.600 ms, 1.40x");
  }

  void the_roofline_counts_the_operations_that_are_done() {
    const Task task = task_of("conv2d:c=64,h=56,w=56,k=64,r=3,pad=1");
    const TaskWork work = work_of(task, example_cpu());
    QCOMPARE(work.at("vector_k").flops, task.flops);
    QCOMPARE(work.at("winograd_4").flops, task.flops / 4);
  }

  void the_roofline_counts_the_bytes_that_are_touched() {
    using namespace onnx_text;
    const Partition lookup =
        OnnxFixture().partition_of(input("table", {30000, 64}) + input("ids", {8}, DataType::Int64) +
                                   node("Gather", {"table", "ids"}, "y"));
    for (const auto& [sketch, work] : work_of(lookup.tasks.front(), example_cpu()))
      QCOMPARE(work.bytes, 4 * (8 * 64 + 8 * 64) + 8 * 8);
  }

  void each_level_of_the_memory_is_a_roof() {
    const Target target = example_cpu();
    const DeviceLimits limits{.gflops = 100, .cache_gb_s = {400, 200, 100}, .memory_gb_s = 10};
    const std::vector<Roof> roofs = roofs_of(target, limits);
    QCOMPARE(bound_of({.flops = 1e8, .bytes = 1e4}, target, limits).limit, "arithmetic");
    QCOMPARE(bound_of({.flops = 1e8, .bytes = 1e4}, target, limits).ms, 1.0);
    QCOMPARE(bound_of({.bytes = roofs[1].nearer_bytes / 2}, target, limits).limit, roofs[0].name);
    QCOMPARE(bound_of({.bytes = 4 * roofs.back().nearer_bytes}, target, limits).limit, "memory");
    QCOMPARE(bound_of({.bytes = 1e4, .cold_bytes = 1e4}, target, limits).ms, 1e-3);
  }
};

QTEST_GUILESS_MAIN(FiguresTest)
#include "figures_test.moc"
