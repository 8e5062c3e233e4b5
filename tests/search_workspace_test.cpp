// The search workspace of the real window, on a CPU session and on a CUDA one that only predicts.

#include <QCheckBox>
#include <QComboBox>
#include <QHeaderView>
#include <QJsonArray>
#include <QJsonObject>
#include <QSlider>
#include <random>
#include <set>

#include "engine/support/files.h"
#include "sessions/analysis/descent_round.h"
#include "sessions/analysis/importance.h"
#include "sessions/analysis/sketch_bests.h"
#include "sessions/charts/parallel_chart.h"
#include "sessions/charts/session_charts.h"
#include "tests/gui/tuned_window.h"
#include "tests/support/programs.h"
#include "tests/support/testing.h"
#include "ui/models/session_tables.h"
#include "ui/models/text.h"

using namespace runnel;
using namespace runnel::testing;
using namespace runnel::ui;

class SearchWorkspaceTest : public TunedWindow {
  Q_OBJECT

 public:
  using TunedWindow::TunedWindow;

 private:
  static Series series_in(const Chart& chart, const std::string& name) {
    const auto found = std::ranges::find(chart.series, name, &Series::name);
    return found == chart.series.end() ? Series{} : *found;
  }

  /// A trial of the sketch that the first descent went through.
  void select_descended_trial() const {
    const std::string& sketch = state().progress(0).descents.begin()->second.sketch;
    const auto trial = std::ranges::find(state().trials(), sketch, &Trial::sketch);
    user_.selection().select_trial(static_cast<size_t>(trial - state().trials().begin()));
  }

  int column_of(const std::string& title) const {
    const QAbstractItemModel& model = *user_.find<TableView>("trials").model();
    int column = 0;
    while (column < model.columnCount() &&
           model.headerData(column, Qt::Horizontal).toString().trimmed() != qt(title))
      ++column;
    return column;
  }

  /// Adds a trial of the first task. Without a time it fails.
  static void add_trial(SessionState& made, const std::string& sketch, std::map<std::string, int64_t> knobs,
                        std::optional<double> ms) {
    const Measurement result = ms ? Measurement{TrialStatus::Ok, "", {0.99 * *ms, *ms, 1.01 * *ms}}
                                  : Measurement{TrialStatus::CompileError, "no"};
    made.apply(Trial{made.next_trial_id(), made.tasks()[0].name, sketch, std::move(knobs),
                     made.trials().empty() ? "default" : "gradient", 0, 1, result});
  }

  SessionState without_trials() const {
    SessionHeader header = state().header();
    header.predict_only = false;
    return SessionState(header);
  }

 private slots:
  void initTestCase() { tune(); }
  void init() { user_.selection().select_trial(0); }

  void convergence() {
    user_.go_to("convergence_panel");
    const auto& plot = user_.find<Plot>("convergence");
    size_t dots = 0;
    for (const Series& series : plot.chart().series) dots += series.ids.size();
    QCOMPARE(dots, state().trials().size());
    const std::optional<double> best_ms = state().progress(0).best_ms;
    QCOMPARE(user_.series("convergence", "the best").points.back().y, best_ms);
    QCOMPARE(plot.chart().y.label.starts_with("predicted"), cuda_);

    const Series gradient = user_.series("convergence", "gradient");
    QCOMPARE(gradient.errors.size(), cuda_ ? 0 : gradient.points.size());
    user_.click_point("convergence", gradient.points.back());
    QCOMPARE(user_.selection().trial(), gradient.ids.back());
    VERIFY_CONTAINS(user_.label("heading"), QString("Trial %1,").arg(selected().id));
    QVERIFY(!user_.find<QCheckBox>("follow").isChecked());

    const QPointF before = plot.pixel_of(gradient.points.front());
    QTest::keyClick(&user_.find<Plot>("convergence"), Qt::Key_Plus);
    user_.trigger("previous");
    QVERIFY(plot.pixel_of(gradient.points.front()).x() < before.x() - 5);

    // A drag moves the picture with the pointer, and selects nothing.
    QTest::keyClick(&user_.find<Plot>("convergence"), Qt::Key_Home);
    user_.settle();
    const ChartPoint middle(plot.chart().x.value_at(0.5), plot.chart().y.value_at(0.5));
    const QPoint grip = plot.pixel_of(middle).toPoint(), way(30, -20);
    const std::optional<size_t> trial = user_.selection().trial();
    QWidget* canvas = plot.childAt(grip);
    QTest::mousePress(canvas, Qt::LeftButton, {}, grip);
    QTest::mouseMove(canvas, grip + way);
    QTest::mouseRelease(canvas, Qt::LeftButton, {}, grip + way);
    QVERIFY(QLineF(plot.pixel_of(middle), grip + way).length() < 15);
    QCOMPARE(user_.selection().trial(), trial);

    user_.choose("up", "GFLOP/s");
    user_.choose("across", "by time");
    QCOMPARE(user_.series("convergence", "the best").points.back().y, gflops(state().tasks()[0], best_ms));
    user_.click("overlay");
    user_.give_path(user_.path("other"));
    QCOMPARE(user_.series("convergence", cuda_ ? "other (predicted)" : "other").points.back().y,
             gflops(state().tasks()[0], read_session(user_.path("other").toStdString()).progress(0).best_ms));
    user_.click("clear_overlays");
    user_.choose("up", "Time");
    user_.choose("across", "by trial");
  }

  void the_convergence_is_what_was_measured() {
    SessionState made = without_trials();
    add_trial(made, "a", {}, 2);
    add_trial(made, "a", {}, 50);
    add_trial(made, "a", {}, std::nullopt);
    const Chart chart = convergence_chart(made, 0, 1, {});
    const Series slow = series_in(chart, "gradient");
    QVERIFY(slow.points == std::vector{ChartPoint(2, 50)} && chart.series.back().points == slow.points);
    QCOMPARE(slow.errors.at(0).low, 49.5);
    QCOMPARE(slow.errors.at(0).high, 50.5);
    QVERIFY(series_in(chart, "failed").points.at(0).y > 50);
    QCOMPARE(series_in(chart, "the best").points.back().y, 2);
    const Series rate = series_in(convergence_chart(made, 0, {}, {.as_rate = true}), "gradient");
    QVERIFY(rate.errors.at(0).low < rate.points.at(0).y && rate.points.at(0).y < rate.errors.at(0).high);
  }

  void forecasts() {
    user_.go_to("forecasts_panel");
    QCOMPARE(user_.find<Plot>("accuracy").chart().note.empty(), !cuda_);
  }

  void the_descent_has_all_seeds_on_the_knobs_that_matter() {
    select_descended_trial();
    user_.go_to("landscape_panel");
    const Subject subject = user_.selection().subject().value();
    const Importance importance = importance_of(subject, measured_samples(state(), 0, subject.sketch()));
    const auto& plot = user_.find<Plot>("landscape");
    QCOMPARE(plot.chart().x.label, importance.shares[0].knob);
    QCOMPARE(plot.chart().y.label, importance.shares[1].knob);

    // At their largest, these two need too many threads or registers.
    const std::string across = cuda_ ? "m_thread" : "m_reg";
    user_.choose("knob_across", qt(across));
    user_.settle();
    user_.choose("knob_up", qt(other_tile()));
    user_.settle();
    user_.choose("knob_across", qt(across));
    user_.choose("round", "Round 1");
    user_.settle();
    QCOMPARE(plot.chart().x.label + " " + plot.chart().y.label, across + " " + other_tile());
    const HeatMap heat = plot.chart().heat.value();
    QVERIFY(!heat.shaded.front() && heat.shaded.back() && heat.range.low < heat.range.high);

    const Descent& descent = *descents_through(state().progress(0), subject.sketch()).at(0);
    const size_t column = subject.knob_named(across).value();
    const auto seeds_are_at = [&](size_t step) {
      return std::ranges::equal(user_.series("landscape", "seeds").points, descent.paths, {}, &ChartPoint::x,
                                [&](const DescentPath& path) { return path[step][column]; });
    };
    QVERIFY(descent.paths.size() > 1 && seeds_are_at(descent.paths[0].size() - 1));
    QTest::keyClick(&user_.find<QSlider>("step"), Qt::Key_Home);
    QTest::keyClick(&user_.find<QSlider>("step"), Qt::Key_Right);
    QVERIFY(seeds_are_at(1));
    VERIFY_CONTAINS(user_.label("descent_caption"), "Round 1, step 1: 8 seeds");

    const Series trials = user_.series("landscape", "trials");
    user_.click_point("landscape", trials.points.front());
    QCOMPARE(selected().knobs.at(across), trials.points.front().x);
    QCOMPARE(state().standing_ms(user_.selection().trial().value()), trials.values.front());
    QTest::keyClick(&user_.find<QSlider>("step"), Qt::Key_End);
    user_.choose("round", "Newest");
  }

  void a_descent_that_is_not_logged_lasts_until_the_next() {
    SessionState made = without_trials();
    const std::string task = made.tasks()[0].name;
    const std::vector<std::pair<const char*, bool>> arrivals{
        {"a", true}, {"a", false}, {"b", false}, {"a", false}};
    for (double seconds = 0; const auto& [sketch, is_logged] : arrivals)
      made.apply(Descent{task, ++seconds, sketch, {"k"}, {{{1.0}}}, {}, is_logged});
    std::vector<double> kept;
    for (const auto& [round, descent] : made.progress(0).descents) kept.push_back(descent.elapsed_s);
    QCOMPARE(kept, std::vector<double>({1, 3, 4}));
  }

  void importance_finds_planted_knobs_under_noise() {
    std::mt19937_64 random(1);
    KnobSamples samples;
    for (int sample = 0; sample < 200; ++sample) {
      // The idle knob has the most values, and the third matters only together with the fourth.
      const KnobValues point{static_cast<int64_t>(1 + random() % 64), static_cast<int64_t>(1 + random() % 8),
                             static_cast<int64_t>(1 + random() % 2), static_cast<int64_t>(1 + random() % 2),
                             1};
      const double valley = 0.3 * std::abs(static_cast<double>(point[1]) - 4);
      const double noise = 0.001 * static_cast<double>(random() % 100);
      samples.points.push_back(point);
      samples.costs.push_back(valley + (point[2] * point[3] == 4 ? 0.5 : 0) + noise);
    }
    const std::vector<double> shares = variance_shares(samples, 5);
    QVERIFY(shares[1] > 0.55 && shares[2] > 0.07 && shares[3] > 0.07);
    QVERIFY(shares[0] < 0.03 && shares[4] == 0);
    std::ranges::fill(samples.costs, 0.1);
    QCOMPARE(variance_shares(samples, 5), std::vector<double>(5));
  }

  void importance_is_measured_once_there_are_enough_trials() {
    user_.go_to("importance_panel");
    const Subject subject = user_.selection().subject().value();
    SessionState made = without_trials();
    std::mt19937_64 random(1);
    for (int trial = 1; trial <= 80; ++trial) {
      const auto knobs =
          subject.space->named_knobs({subject.schedule.sketch, random_knobs(subject.knobs(), random)});
      add_trial(made, subject.sketch().name, knobs, static_cast<double>(knobs.at(tile())));
      if (trial == 10)
        QCOMPARE(importance_of(subject, measured_samples(made, 0, subject.sketch())).measured_trials, 0);
    }
    const Importance planted = importance_of(subject, measured_samples(made, 0, subject.sketch()));
    QCOMPARE(planted.source_text(), "from 80 measured trials");
    QCOMPARE(planted.shares.front().knob, tile());

    const Importance own = importance_of(subject, measured_samples(state(), 0, subject.sketch()));
    QVERIFY(!cuda_ || own.measured_trials == 0);
    VERIFY_CONTAINS(user_.label("importance_source"), qt(own.source_text()));
    user_.click_row("importance", 3);
    QCOMPARE(user_.selection().knob(), own.shares[3].knob);
  }

  void each_sketch_has_its_best_and_a_tie_is_called_one() {
    SessionState made = without_trials();
    const std::vector<std::pair<const char*, std::optional<double>>> trials{
        {"lead", 1}, {"slow", 4}, {"slow", 2}, {"close", 1.005}, {"broken", {}}, {"lead", 3}};
    for (const auto& [sketch, ms] : trials) add_trial(made, sketch, {}, ms);
    QStringList rows;
    for (const SketchBest& each : sketch_bests(made, 0, nullptr))
      rows << QString("%1 %2 %3").arg(qt(each.sketch)).arg(each.trials).arg(qt(each.standing));
    QCOMPARE(rows, QStringList(
                       {"lead 2 the best", "close 1 a tie", "slow 2 0.50x as fast", "broken 1 all failed"}));

    user_.go_to("sketches_panel");
    QCOMPARE(user_.rows("sketches"), user_.selection().subject()->space->sketch_count());
    user_.find<TableView>("sketches").select({});
    user_.click_row("sketches", 0);
    QCOMPARE(user_.selection().trial(), state().progress(0).best);
  }

  void show_has_the_importance_and_the_sketches() {
    const QStringList show{"show", user_.path("own"), "--task", qt(state().tasks()[0].name)};
    const QJsonObject task = runnel_with(show + QStringList{"--json"}).json()["tasks"][0].toObject();
    const QJsonObject shares = task["importance"]["shares"].toObject();
    double total = 0;
    for (const auto& share : shares) total += share.toDouble();
    QCOMPARE(total, 1.0);
    QCOMPARE(shares.keys(), task["knobs"].toObject().keys());
    for (const char* field : {"best_ms", "predicted_best_ms"})
      QCOMPARE(task["sketches"][0][field].toDouble(), task[field].toDouble());
    QCOMPARE(task["sketches"][0]["name"], task["sketch"]);
    const QString text = runnel_with(show).output;
    VERIFY_CONTAINS(
        text, task["importance"]["source"] == "model" ? "as the cost model estimates it" : "measured trials");
    VERIFY_CONTAINS(text, "the best");
  }

  void a_brush_reaches_gaps_and_failures_and_lines_are_few() {
    SessionState made = without_trials();
    for (int trial = 0; trial < 2000; ++trial)
      add_trial(made, "a", {{"k", 1 + trial % 8}, {"same", 2}}, 3000 - trial);
    add_trial(made, "b", {}, std::nullopt);
    TrialSpread spread;
    spread.catch_up(made, 0);
    const std::vector<TrialAxis> axes = spread.axes();
    const auto kept_by = [&](size_t axis, Interval heights) {
      Brush brush;
      brush.set(axes.at(axis), heights);
      return parallel_chart(made, 0, axes, brush).kept;
    };
    const ParallelChart all = parallel_chart(made, 0, axes, {});
    QCOMPARE(all.chart.x.names, std::vector<std::string>({"sketch", "k", "time"}));
    QVERIFY(all.drawn < 500 && all.chart.series[1].ids.back() == 1999);
    QCOMPARE(kept_by(0, {0.9, 1.1}), 1);
    QCOMPARE(kept_by(1, {-0.1, 0.1}), 1);
    QCOMPARE(kept_by(1, {0.4, 0.8}), 750);
    QCOMPARE(kept_by(2, {0.97, 1.1}), 1);
    QCOMPARE(kept_by(2, {-0.1, 1.1}), 2001);
  }

  void the_brush_filters_the_table_and_dims_the_dots() {
    user_.go_to("parallel_panel");
    const auto& plot = user_.find<Plot>("parallel");
    const std::vector<std::string> names = plot.chart().x.names;
    const auto time_axis = static_cast<double>(names.size() - 1);
    const QPoint from = plot.pixel_of({time_axis, 0.4}).toPoint(),
                 to = plot.pixel_of({time_axis, -0.05}).toPoint();
    QWidget* canvas = plot.childAt(from);
    QTest::mousePress(canvas, Qt::LeftButton, {}, from);
    QTest::mouseMove(canvas, to);
    QTest::mouseRelease(canvas, Qt::LeftButton, {}, to);
    user_.settle();
    const int kept = user_.rows("trials");
    QVERIFY(kept > 0 && kept < std::ssize(state().trials()));
    VERIFY_CONTAINS(user_.label("parallel_caption"), QString("keeps %1 of").arg(kept));
    const QPoint name(plot.pixel_of({1, 0}).toPoint().x(), plot.height() - 12);
    QTest::mouseClick(canvas, Qt::LeftButton, {}, name);
    QCOMPARE(user_.selection().knob(), names[1]);

    user_.go_to("convergence_panel");
    const Series others = user_.series("convergence", "others");
    QCOMPARE(others.ids.size() + kept, state().trials().size());
    for (int row = 0; row < kept; ++row) {
      const auto position = user_.cell("trials", row, TrialModel::kNumber).toULongLong() - 1;
      for (const size_t other : others.ids)
        QVERIFY(state().standing_ms(position) < state().standing_ms(other).value_or(HUGE_VAL));
    }
    user_.click("unbrush");
    QCOMPARE(user_.rows("trials"), std::ssize(state().trials()));
    QVERIFY(user_.series("convergence", "others").ids.empty());
  }

  void trials() {
    user_.go_to("trials_panel");
    auto& table = user_.find<TableView>("trials");
    QCOMPARE(user_.rows("trials"), std::ssize(state().trials()));
    QCOMPARE(user_.cell("trials", 0, "Time"), qt(timing_text(timing_of(state(), 0).value())));
    table.sortByColumn(column_of("Forecast"), Qt::AscendingOrder);
    user_.click_row("trials", 0);
    QCOMPARE(selected().predicted_ms,
             std::ranges::min(state().trials(), {}, &Trial::predicted_ms).predicted_ms);

    std::multiset<int64_t> values;
    for (const Trial& trial : state().trials()) {
      if (trial.knobs.contains(tile())) values.insert(trial.knobs.at(tile()));
    }
    table.sortByColumn(column_of(tile()), Qt::AscendingOrder);
    for (int row = 0; const int64_t value : values)
      QCOMPARE(user_.cell("trials", row++, qt(tile())).toInt(), value);
    user_.type("trial_filter", qt(tile()) + "=" + QString::number(*values.begin()));
    Driver::wait_for([&] { return std::cmp_equal(user_.rows("trials"), values.count(*values.begin())); });
    user_.type("trial_filter", "DEFAULT " + qt(tile()));
    Driver::wait_for(
        [&] { return user_.rows("trials") == 1 && user_.cell("trials", 0, TrialModel::kNumber) == "1"; });
    user_.type("trial_filter", "");
    Driver::wait_for([&] { return user_.rows("trials") > 1; });
  }

  void a_double_click_opens_a_trial_in_the_workbench() {
    user_.go_to("convergence_panel");
    const Series dots = user_.series("convergence", "gradient");
    const auto& plot = user_.find<Plot>("convergence");
    const QPoint pixel = plot.pixel_of(dots.points.back()).toPoint();
    QTest::mouseDClick(plot.childAt(pixel), Qt::LeftButton, {}, pixel);
    QVERIFY(user_.find<QWidget>("workbench_workspace").isVisible());
    QCOMPARE(user_.selection().trial(), dots.ids.back());
    user_.go_to("trials_panel");
    user_.click_row("trials", 1);
    QTest::keyClick(&user_.find<TableView>("trials"), Qt::Key_Return);
    QVERIFY(user_.find<QWidget>("workbench_workspace").isVisible());
  }

  void exports() {
    user_.go_to("convergence_panel");
    const auto exported = [&](const char* action, const QString& name) {
      user_.trigger(action);
      user_.give_path(user_.path(name));
      return read_file(user_.path(name).toStdString());
    };
    QCOMPARE(exported("export", "log.jsonl"), read_file(log_path(user_.path("own").toStdString())));
    QCOMPARE(std::ranges::count(exported("export_csv", "trials.csv"), '\n'),
             std::ssize(state().trials()) + 1);
    QVERIFY(exported("export_png", "plot.png").starts_with("\x89PNG"));
    QVERIFY(exported("export_pdf", "plot.pdf").starts_with("%PDF"));
    VERIFY_CONTAINS(qt(exported("export_html", "report.html")), "<svg");
    user_.trigger("export_library");
    user_.type("library_folder", user_.path("library"));
    user_.click("library_export");
    VERIFY_CONTAINS(user_.dismiss_message(), "kernel");
    VERIFY_CONTAINS(qt(read_file(user_.path("library/model.h").toStdString())), "model_run");
    if (!cuda_) {
      VERIFY_CONTAINS(qt(exported("export_t4", "t4.json")), "configuration");
      return;
    }
    user_.trigger("export_t4");
    user_.give_path(user_.path("t4.json"));
    VERIFY_CONTAINS(user_.dismiss_message(), "predict");
  }

  // It leaves another session on show.
  void the_panels_follow_a_run_and_other_knobs() {
    if (cuda_) QSKIP("The window follows a run in the same way on either device.");
    user_.go_to("trials_panel");
    user_.find<TableView>("trials").sortByColumn(column_of("Forecast"), Qt::AscendingOrder);
    user_.start_session("conv2d:c=8,h=6,w=6,k=16,r=3,pad=1", "live", target(), 200);
    user_.go_to("landscape_panel");
    Driver::wait_for([&] {
      const bool is_live = user_.selection().subject() && user_.selection().subject()->knob_named("w_reg");
      return user_.phase() == SessionController::Phase::Idle ||
             (is_live && user_.label("descent_caption").startsWith("Round "));
    });
    QCOMPARE(user_.phase(), SessionController::Phase::Running);
    QCOMPARE(user_.series("landscape", "seeds").points.size(), 8);
    user_.trigger("stop");
    user_.finish();
    QCOMPARE(user_.rows("trials"), std::ssize(state().trials()));
    const auto descents = descents_through(state().progress(0), user_.selection().subject()->sketch());
    VERIFY_CONTAINS(
        user_.label("descent_caption"),
        descents.empty() ? QString("No descent") : QString("Round %1,").arg(descents.rbegin()->first + 1));
    QVERIFY(column_of("w_reg") < column_of("Forecast") && column_of("m_reg") > column_of("Forecast"));
    QCOMPARE(user_.find<TableView>("trials").horizontalHeader()->sortIndicatorSection(),
             column_of("Forecast"));
    const auto is_logged = [](const auto& entry) { return entry.second.is_logged; };
    QCOMPARE(std::ssize(read_session(user_.path("live").toStdString()).progress(0).descents),
             std::ranges::count_if(state().progress(0).descents, is_logged));
  }
};

int main(int argc, char** argv) { return test_on_both_devices<SearchWorkspaceTest>(argc, argv); }

#include "search_workspace_test.moc"
