// The figures that a session shows: races on a busy machine, the curve of the total, and the roofline.

#include "engine/support/files.h"
#include "sessions/analysis/roofline.h"
#include "sessions/analysis/timing.h"
#include "sessions/analysis/wording.h"
#include "sessions/charts/session_charts.h"
#include "sessions/exports/tables.h"
#include "sessions/tuning/referee.h"
#include "sessions/tuning/remembered_limits.h"
#include "sessions/tuning/session.h"
#include "tests/support/onnx_fixture.h"

using namespace runnel;
using namespace runnel::testing;

class FiguresTest : public QObject {
  Q_OBJECT

  static Task task_of(const std::string& workload) {
    return load_workload({workload}, example_cpu()).tasks.front();
  }

  /// By way of the log's text.
  static void store(SessionState& state, const Record& record) {
    state.apply(parse_record(to_line(record)).value());
  }

  static QString text(const std::string& words) { return QString::fromStdString(words); }

  static void add_trial(SessionState& state, const char* origin, double latency_ms,
                        bool is_disturbed = false) {
    const int id = static_cast<int>(state.trials().size()) + 1;
    store(state, Trial{.id = id,
                       .task = state.tasks().front().name,
                       .sketch = "vector_n",
                       .knobs = {{"m_reg", id}},
                       .origin = origin,
                       .elapsed_s = state.elapsed_s() + 1,
                       .result = {.samples_ms = {latency_ms}, .is_disturbed = is_disturbed}});
  }

  static void add_race(SessionState& state, std::vector<Race::Entry> entries, int winner,
                       bool lost_cores = false) {
    Race race{state.tasks().front().name, state.elapsed_s() + 1, std::move(entries), winner};
    race.lost_cores = lost_cores;
    race.disturbed = lost_cores || state.disturbance_in(race) > 1;
    store(state, race);
  }

  static SessionState empty_session(int kernels = 1) {
    const Workload workload{"dense:m=60,n=96,k=128"};
    Task task = task_of(workload.text);
    task.count = kernels;
    return SessionState({workload, example_cpu(), {task}});
  }

  /// The default takes 1.4 ms, and trial 2 takes 1 ms in a quiet race.
  static SessionState quiet_session(int kernels = 1) {
    SessionState state = empty_session(kernels);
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
    QVERIFY(best_timing(state, 0).value().is_disturbed);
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

  void the_curve_has_what_was_measured_and_its_past_stays() {
    SessionState state = quiet_session();
    add_race(state, {{2, 0.6}, {1, 0.84}}, 2);
    const std::vector<std::pair<double, double>> measured{{1, 1.4}, {2, 0.9}, {3, 1}, {4, 0.6}};
    QCOMPARE(state.total_history(), measured);
    QCOMPARE(total_chart(state).series.front().points.front().y, 1.4);
    VERIFY_CONTAINS(text(totals_text(state)), "600 µs, 1.40x");
  }

  void a_raced_trial_has_the_interval_of_its_race() {
    SessionState state = quiet_session();
    QVERIFY(!timing_of(state, 1).value().interval);
    add_race(state, {{2, 1, {{0.98, 1.019}}}, {1, 1.01, {{0.9, 1.1}}}}, 2);
    QCOMPARE(totals_text(state), "best 1.00 ms ±3%, a tie with the default's 1.01 ms ±11%");
  }

  void a_disturbed_trial_is_marked_and_teaches_nothing() {
    SessionState state = quiet_session();
    add_trial(state, "gradient", 3, true);
    QCOMPARE(outcome_text(state, 2), "3.00 ms, disturbed, timed once");
    VERIFY_CONTAINS(text(busy_machine_text(state)), "1 of the last 3 trials");
    QVERIFY(state.is_only_disturbed(2));
    const QTemporaryDir scratch;
    export_csv(path_in(scratch, "session"), state, path_in(scratch, "trials.csv"), "");
    QCOMPARE(text(read_file(path_in(scratch, "trials.csv"))).count(",disturbed,"), 1);

    add_race(state, {{2, 1}, {3, 0.8}, {1, 1.4}}, 3);
    QVERIFY(!state.is_only_disturbed(2));
    QCOMPARE(state.steady_ms(2), 0.8);
  }

  void a_disturbed_trial_still_gets_its_race() {
    SessionState state = quiet_session();
    std::vector<Finalist> round;
    for (const auto& [ms, is_disturbed] : {std::pair{1.1, false}, {3.0, false}, {3.0, true}, {30.0, true}}) {
      add_trial(state, "gradient", ms, is_disturbed);
      round.push_back({state.trials().back().id, ms, {}});
    }
    const std::vector<Finalist> challengers = challengers_among(round, state, 1);
    QCOMPARE(challengers.size(), 2);
    QCOMPARE(std::pair(challengers[0].trial, challengers[1].trial), std::pair(3, 5));
  }

  void a_race_that_lost_its_cores_yields_to_undisturbed_figures() {
    const std::vector<double> slow{4, 4.1, 4, 4.2, 4}, fast{2, 2.1, 2, 2.1, 2};
    QVERIFY(!unseats_despite_disturbance({{1.2}, fast}, {{1}, slow}));
    QVERIFY(unseats_despite_disturbance({{0.8}, slow}, {{1}, fast}));
    const Timing disturbed{.ms = 2, .is_disturbed = true};
    QVERIFY(unseats_despite_disturbance({disturbed, fast}, {{1}, slow}));
    QVERIFY(!unseats_despite_disturbance({disturbed, {3.8, 3.9, 3.8, 4, 3.8}}, {{1}, slow}));
  }

  void lost_cores_are_no_drift_and_no_new_speed() {
    SessionState state = quiet_session();
    for (int race = 0; race < 5; ++race) add_race(state, {{2, 2}, {1, 2.8}}, 2, true);
    QCOMPARE(outcome_text(state, 1), "1.00 ms, retimed");
    QCOMPARE(state.progress(0).drift(), 0);
    QCOMPARE(state.disturbed_races(), 5);
    add_trial(state, "gradient", 1.5);
    QCOMPARE(state.best_trial(0)->id, 2);
    QCOMPARE(state.steady_ms(2), 1.5);
  }

  void a_disturbed_default_leaves_no_trace_once_it_has_raced() {
    SessionState state = empty_session();
    add_trial(state, "default", 5, true);
    VERIFY_CONTAINS(text(totals_text(state)), "5.00 ms, disturbed");
    add_trial(state, "gradient", 1);
    add_race(state, {{1, 1.4}, {2, 1}}, 2);
    QCOMPARE(totals_text(state), "best 1.00 ms, 1.40x as fast as the default's 1.40 ms");
    QCOMPARE(state.progress(0).drift(), 0);
    QCOMPARE(state.steady_ms(1), 1.0);
  }

  void the_whole_model_leads_and_a_gap_gets_a_warning() {
    SessionState state = quiet_session(5);
    QVERIFY(!whole_model_timing(state) && summary_text(state).starts_with("kernels sum to 5.00 ms"));
    store(state, Confirmation{.began_ms = 7, .ended_ms = 5.2, .ended_interval_ms = {5.1, 5.3}});
    QVERIFY(summary_text(state).starts_with("whole model 5.20 ms ±2%; kernels sum to 5.00 ms"));
    QCOMPARE(warnings_text(state), "");
    store(state, Comparison{.race = {.latency_ms = 18, .peer_ms = 18.5, .interval_ms = {17.2, 19}}});
    QCOMPARE(whole_model_timing(state).value().interval.value().high, 19);
    VERIFY_CONTAINS(text(warnings_text(state)), "took 18.0 ms ±6%, while its kernels summed to 5.00 ms");
    VERIFY_CONTAINS(text(comparison_text(state)), "a tie");

    add_trial(state, kManualOrigin, 2);
    QVERIFY(summary_text(state).starts_with("whole model 18.0 ms ±6%;"));
    add_trial(state, kManualOrigin, 0.5);
    QVERIFY(summary_text(state).starts_with("whole model 18.0 ms ±6% with earlier schedules;"));
  }

  void no_kernel_is_shown_above_its_roof() {
    SessionState state = quiet_session();
    const TaskWork work = work_of(state.tasks().front(), example_cpu());
    const double bound_ms = roofline_point(state, 0, work).value().bound.ms;
    add_trial(state, "gradient", bound_ms / 2.2);
    QCOMPARE(roofline_text(roofline_point(state, 0, work)), "100% of arithmetic (raised)");
  }

  void a_kernel_raises_the_roofs_that_it_beats() {
    const DeviceLimits probed{.gflops = 100, .cache_gb_s = {400, 200, 100}, .memory_gb_s = 10};
    const Work streaming{.flops = 1e5, .bytes = 2.2e6, .cold_bytes = 2.2e6};
    const DeviceLimits raised = raised_for(streaming, 0.1, example_cpu(), probed);
    QCOMPARE(std::tuple(raised.gflops, raised.cache_gb_s), std::tuple(probed.gflops, probed.cache_gb_s));
    QCOMPARE(raised.memory_gb_s, 22.0);

    const Work over_range{.by_size = {streaming, {.flops = 1e8}}};
    const double ms = bound_of(over_range, example_cpu(), probed).ms / 2;
    QCOMPARE(bound_of(over_range, example_cpu(), raised_for(over_range, ms, example_cpu(), probed)).ms, ms);

    SessionState state = quiet_session();
    store(state, Probe::of(0, probed));
    store(state, Probe::of(0, raised, 2));
    const Bound slower = bound_at(streaming, 0.105, example_cpu(), state.known_limits());
    QVERIFY(slower.is_corrected && qFuzzyCompare(slower.ms, 0.1));
    QVERIFY(!bound_at({.flops = 1e9}, 100, example_cpu(), state.known_limits()).is_corrected);
  }

  void a_machine_remembers_its_best_probes() {
    const QTemporaryDir cache;
    qputenv("XDG_CACHE_HOME", cache.path().toUtf8());
    remember_limits(example_cpu(), {.gflops = 100, .memory_gb_s = 40});
    const DeviceLimits later = remember_limits(example_cpu(), {.gflops = 110, .memory_gb_s = 19});
    QCOMPARE(std::pair(later.gflops, later.memory_gb_s), std::pair(110.0, 40.0));
    Target other = example_cpu();
    ++other.cpu.threads;
    QCOMPARE(remember_limits(other, {.gflops = 1}).gflops, 1);

    for (const auto& file : std::filesystem::directory_iterator(path_in(cache, "runnel/roofs")))
      write_file(file, R"({"kind": "probe", "gflops": 1e9, "crc": "00000000"})");
    QCOMPARE(remember_limits(example_cpu(), {.gflops = 2}).gflops, 2);
    qputenv("XDG_CACHE_HOME", "/dev/null");
    QCOMPARE(remember_limits(example_cpu(), {.gflops = 3}).gflops, 3);
  }

  void a_winograd_kernel_has_one_rate() {
    const Task task = task_of("conv2d:c=64,h=56,w=56,k=64,r=3,pad=1");
    const SessionState state({{}, example_cpu(), {task}});
    const RooflinePoint point{work_of(task, example_cpu()).at("winograd_4"), {}, 10};
    const Chart chart = roofline_chart(state, {point}, 0);
    const auto height_of = [&](const char* name) {
      return std::ranges::find(chart.series, name, &Series::name)->points.front().y;
    };
    QCOMPARE(height_of("tasks"), gflops(task, 10).value());
    QVERIFY(std::ranges::count(chart.series, "fewer operations, 4x", &Series::name) == 1);
    QCOMPARE(height_of("fewer operations, 4x"), 4 * height_of("arithmetic"));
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
