// A chart as the window draws it with QCustomPlot, and as the report draws it; and the window's tables.

#include <qcustomplot.h>

#include <QClipboard>
#include <QSignalSpy>

#include "engine/support/files.h"
#include "sessions/charts/session_charts.h"
#include "sessions/exports/html.h"
#include "sessions/exports/tables.h"
#include "sessions/log/log.h"
#include "tests/support/testing.h"
#include "ui/models/text.h"
#include "ui/widgets/plot.h"
#include "ui/widgets/table_view.h"
#include "ui/widgets/theme.h"

using namespace runnel;
using namespace runnel::ui;

class PlotsTest : public QObject {
  Q_OBJECT

  using Scale = ChartAxis::Scale;
  using Style = Series::Style;
  using Ticks = QVector<double>;

  std::unique_ptr<Plot> plot_;

  QCustomPlot& canvas() const { return *plot_->findChild<QCustomPlot*>(); }
  QPoint pixel_of(ChartPoint point) const { return plot_->pixel_of(point).toPoint(); }
  QColor colour_at(ChartPoint point) const { return plot_->grab().toImage().pixelColor(pixel_of(point)); }

  void show(const Chart& chart) const {
    plot_->show_chart(chart);
    QCoreApplication::processEvents();
  }

  static Chart two_dots(Scale scale = Scale::Linear) {
    return {.x = {"across", {1, 100}, scale},
            .y = {"up", {1, 100}, scale},
            .series = {{"dots", Style::Circles, Tone::Blue, {{10, 10}, {50, 70}}, {7, 8}}}};
  }

  void press(Qt::Key key, Qt::KeyboardModifiers modifiers = {}, int times = 1) const {
    for (int time = 0; time < times; ++time) QTest::keyClick(plot_.get(), key, modifiers);
    QCoreApplication::processEvents();
  }

  void drag(QPoint from, QPoint to, Qt::KeyboardModifiers modifiers) const {
    QTest::mousePress(&canvas(), Qt::LeftButton, modifiers, from);
    QTest::mouseMove(&canvas(), to);
    QTest::mouseRelease(&canvas(), Qt::LeftButton, modifiers, to);
    QCoreApplication::processEvents();
  }

  static bool is_near(const QCPRange& range, Interval wanted) {
    return std::abs(range.lower - wanted.low) < 1 && std::abs(range.upper - wanted.high) < 1;
  }

  QString readout() const {
    const auto* text = canvas().findChild<QCPItemText*>("readout");
    return text->visible() ? text->text() : QString();
  }

  void turn_wheel(QPoint pixel, int notches, Qt::KeyboardModifiers modifiers = {}) const {
    QWheelEvent turn(pixel, pixel, {}, {0, notches * QWheelEvent::DefaultDeltasPerStep}, {}, modifiers,
                     Qt::NoScrollPhase, false);
    QApplication::sendEvent(&canvas(), &turn);
  }

 private slots:
  void init() {
    apply_theme(Theme::Light);
    plot_ = std::make_unique<Plot>("plot");
    plot_->resize(600, 400);
    plot_->show();
    QVERIFY(QTest::qWaitForWindowExposed(plot_.get()));
  }

  void cleanup() { plot_.reset(); }

  void an_axis_has_round_ticks() {
    const auto ticks_of = [&](Interval range, Scale scale) {
      show({.x = {"across", range, scale}});
      return canvas().xAxis->tickVector();
    };
    QCOMPARE(ticks_of({-3, 28}, Scale::Linear), Ticks({0, 5, 10, 15, 20, 25}));
    QCOMPARE(ticks_of({0.5, 2.5}, Scale::Whole), Ticks({1, 2}));
    QCOMPARE(ticks_of({0.9, 17}, Scale::Doublings), Ticks({1, 2, 4, 8, 16}));
    QCOMPARE(ticks_of({0.9, 1100}, Scale::Decades), Ticks({1, 10, 100, 1000}));
    QCOMPARE(ticks_of({1.2, 62}, Scale::Decades), Ticks({2, 5, 10, 20, 50}));
    QCOMPARE(ticks_of({11, 45}, Scale::Decades), Ticks({15, 20, 25, 30, 40}));
  }

  void ticks_carry_the_unit_that_suits_them() {
    using Unit = ChartAxis::Unit;
    const auto labels_of = [&](const ChartAxis& axis) {
      show({.x = axis});
      return canvas().xAxis->tickVectorLabels().join('|');
    };
    QCOMPARE(labels_of({"", {0, 6.1e-6}, Scale::Linear, Unit::Milliseconds}),
             "0|1 ns|2 ns|3 ns|4 ns|5 ns|6 ns");
    QCOMPARE(labels_of({"", {0.09, 1100}, Scale::Decades, Unit::Milliseconds}),
             "100 µs|1 ms|10 ms|100 ms|1 s");
    QCOMPARE(labels_of({"", {0, 70e6}, Scale::Linear, Unit::Bytes}), "0|16 MiB|32 MiB|48 MiB|64 MiB");
    QCOMPARE(labels_of({"", {500, 2100}, Scale::Decades, Unit::Bytes}), "512 B|1 KiB|2 KiB");
    QCOMPARE(labels_of({"", {0.5, 9}, Scale::Whole, Unit::None, {"a", "b", "c"}}), "b|c");
  }

  void a_box_zooms_and_a_flat_one_only_across() {
    show(two_dots());
    drag(pixel_of({20, 60}), pixel_of({40, 30}), Qt::ShiftModifier);
    QVERIFY(is_near(canvas().xAxis->range(), {20, 40}) && is_near(canvas().yAxis->range(), {30, 60}));
    press(Qt::Key_Home);
    drag(pixel_of({70, 50}), pixel_of({20, 50}), Qt::ShiftModifier);
    QVERIFY(is_near(canvas().xAxis->range(), {20, 70}) && is_near(canvas().yAxis->range(), {1, 100}));

    press(Qt::Key_Home);
    press(Qt::Key_N);
    press(Qt::Key_B);
    press(Qt::Key_N);
    press(Qt::Key_B);
    QVERIFY(is_near(canvas().xAxis->range(), {10, 50}) && is_near(canvas().yAxis->range(), {10, 70}));
  }

  void one_axis_zooms_alone() {
    show(two_dots());
    const auto zoomed_after = [&](const std::function<void()>& gesture) {
      press(Qt::Key_Home);
      gesture();
      return QString(canvas().xAxis->range().size() < 99 ? "x" : "") +
             (canvas().yAxis->range().size() < 99 ? "y" : "");
    };
    const QRect area = canvas().axisRect()->rect();
    QCOMPARE(zoomed_after([&] { press(Qt::Key_X); }), "x");
    QCOMPARE(zoomed_after([&] { press(Qt::Key_Y); }), "y");
    QCOMPARE(zoomed_after([&] { press(Qt::Key_Y, Qt::ShiftModifier); }), "");
    QCOMPARE(zoomed_after([&] { turn_wheel(area.center(), 1, Qt::ControlModifier); }), "x");
    QCOMPARE(zoomed_after([&] { turn_wheel(area.center(), 1, Qt::ShiftModifier); }), "y");
    QCOMPARE(zoomed_after([&] { turn_wheel({area.center().x(), area.bottom() + 12}, 1); }), "x");
    QCOMPARE(zoomed_after([&] { turn_wheel(area.center(), 1); }), "xy");
  }

  void the_cursor_reads_off_and_clicks_by_keys() {
    Chart chart = two_dots();
    chart.y.unit = ChartAxis::Unit::Milliseconds;
    chart.x.scale = Scale::Whole;
    show(chart);
    plot_->set_describer([](size_t id) { return QString("dot %1\nmore").arg(id); });
    QSignalSpy clicks(plot_.get(), &Plot::clicked), opens(plot_.get(), &Plot::opened);
    press(Qt::Key_N, {}, 3);
    QCOMPARE(readout(), "50, 70.0 ms\ndot 8");
    press(Qt::Key_P);
    press(Qt::Key_Space);
    QVERIFY(clicks.size() == 1 && clicks[0][0] == 7 && opens.isEmpty());
    press(Qt::Key_Return);
    QVERIFY(opens.size() == 1 && opens[0][0] == 7);
    press(Qt::Key_Right, Qt::ShiftModifier, 5);
    QVERIFY2(readout().endsWith(", 10.0 ms") && !readout().startsWith("10,"), qPrintable(readout()));
    press(Qt::Key_Escape);
    QCOMPARE(readout(), "");
    QTest::mouseMove(&canvas(), pixel_of({80, 20}));
    QTRY_VERIFY(readout().startsWith("80, "));
  }

  void the_legend_hides_a_series_also_in_later_charts() {
    show(two_dots());
    const QColor dot = colour_at({50, 70});
    QSignalSpy clicks(plot_.get(), &Plot::clicked);
    QTest::mouseClick(&canvas(), Qt::LeftButton, {},
                      canvas().legend->item(0)->rect().topLeft() + QPoint(8, 6));
    show(two_dots());
    QVERIFY(colour_at({50, 70}) != dot);
    QTest::mouseClick(&canvas(), Qt::LeftButton, {}, pixel_of({50, 70}));
    QVERIFY(clicks.isEmpty());
    press(Qt::Key_9);
    press(Qt::Key_1);
    QCOMPARE(colour_at({50, 70}), dot);
  }

  void a_switched_scale_holds_the_points_and_outlasts_the_chart() {
    Chart chart = two_dots();
    chart.y.range = {-5, 100};
    show(chart);
    press(Qt::Key_L);
    show(chart);
    QCOMPARE(canvas().yAxis->scaleType(), QCPAxis::stLogarithmic);
    QCOMPARE(canvas().xAxis->scaleType(), QCPAxis::stLinear);
    QVERIFY(canvas().yAxis->range().lower > 5 && canvas().yAxis->range().contains(10) &&
            canvas().yAxis->range().contains(70));
    press(Qt::Key_L);
    QCOMPARE(canvas().yAxis->range(), QCPRange(-5, 100));
    press(Qt::Key_L, Qt::ShiftModifier);
    QCOMPARE(canvas().xAxis->scaleType(), QCPAxis::stLogarithmic);
  }

  void error_bars_stay_with_their_points_and_wait_for_room() {
    Chart chart = two_dots();
    chart.series = {{"dots", Style::Circles, Tone::Blue, {{70, 50}, {30, 50}}, {}, {{45, 90}, {10, 55}}}};
    show(chart);
    const auto has_bar = [&](ChartPoint point) {
      return colour_at(point).blue() > colour_at(point).red() + 30;
    };
    QVERIFY(has_bar({70, 85}) && !has_bar({70, 15}) && has_bar({30, 15}) && !has_bar({30, 85}));
    chart.series[0].points.resize(kMostErrorBars + 1, {2, 2});
    chart.series[0].errors.resize(kMostErrorBars + 1, {2, 2});
    show(chart);
    QVERIFY(!has_bar({70, 85}));
    press(Qt::Key_X);
    QVERIFY(has_bar({70, 85}));
  }

  void values_colour_dots_as_the_scale_says() {
    Chart chart = two_dots();
    chart.series = {{"dots",
                     Style::Circles,
                     Tone::Blue,
                     {{10, 10}, {30, 30}, {50, 50}, {70, 70}},
                     {},
                     {},
                     {1, 10, 100, 1e6}}};
    chart.colours = {"time", {1, 100}, Scale::Decades};
    show(chart);
    QVERIFY(colour_at({10, 10}).lightness() < colour_at({30, 30}).lightness());
    QCOMPARE(colour_at({50, 50}), colour_at({70, 70}));
    auto* scale = canvas().findChild<QCPColorScale*>();
    QCOMPARE(scale->axis()->tickVector(), Ticks({1, 10, 100}));
    QVERIFY(std::abs(QColor(scale->gradient().color(10, {1, 100}, true)).hue() - colour_at({30, 30}).hue()) <
            10);
  }

  void spans_and_paths_answer_along_their_length() {
    Series spans{"spans", Style::Spans, Tone::Red}, paths{"paths", Style::Path, Tone::Blue};
    spans.add_span({10, 60}, 1, 4);
    for (const auto& [x, id] : {std::pair{10.0, 5}, std::pair{70.0, 6}}) {
      paths.add({x, 3}, id);
      paths.add({x + 20, 3}, id);
      paths.end_path();
    }
    show({.x = {"across", {0, 100}}, .y = {"up", {0, 4}}, .series = {spans, paths}});
    QVERIFY(colour_at({35, 1.3}).red() > colour_at({35, 1.3}).blue() + 50);
    QCOMPARE(colour_at({35, 1.4}), colour_at({5, 0.3}));
    QSignalSpy clicks(plot_.get(), &Plot::clicked);
    for (const ChartPoint point : std::vector<ChartPoint>{{35, 1.3}, {20, 3}, {50, 3}, {80, 3}, {80, 1}})
      QTest::mouseClick(&canvas(), Qt::LeftButton, {}, pixel_of(point));
    QCOMPARE(clicks.size(), 3);
    QVERIFY(clicks[0][0] == 4 && clicks[1][0] == 5 && clicks[2][0] == 6);
  }

  void the_wheel_zooms_around_the_pointer_and_within_limits() {
    for (const Scale scale : {Scale::Linear, Scale::Decades}) {
      for (const int notches : {4, -4}) {
        show(two_dots(scale));
        const QPoint dot = pixel_of({10, 10}), other = pixel_of({50, 70});
        turn_wheel(dot, notches);
        // The margin follows the width of the labels.
        QVERIFY((pixel_of({10, 10}) - dot).manhattanLength() < 30);
        QCOMPARE(pixel_of({50, 70}).x() > other.x(), notches > 0);
        for (int turn = 0; turn < 2000; ++turn) turn_wheel(dot, notches);
        canvas().replot();
        const QVector<QString> labels = canvas().xAxis->tickVectorLabels();
        QVERIFY(labels.size() > 1 && labels[0] != labels[1]);
        QTest::mouseDClick(&canvas(), Qt::LeftButton, {}, canvas().axisRect()->center());
        canvas().replot();
        QCOMPARE(pixel_of({50, 70}), other);
      }
    }
  }

  void a_view_stays_until_the_axes_mean_something_else() {
    show(two_dots());
    const QPoint before = pixel_of({50, 70});
    QTest::keyClick(plot_.get(), Qt::Key_Left);
    QTest::keyClick(plot_.get(), Qt::Key_Down);
    QCOMPARE(pixel_of({50, 70}), before + QPoint(40, -40));
    const QCPRange panned = canvas().xAxis->range();
    show(two_dots());
    QCOMPARE(canvas().xAxis->range(), panned);
    show(two_dots(Scale::Decades));
    QCOMPARE(canvas().xAxis->range(), QCPRange(1, 100));
  }

  void a_dot_answers_a_click_and_a_hover_and_its_text_stays_text() {
    show(two_dots());
    plot_->set_describer([](size_t id) { return QString("<b>%1").arg(id); });
    QSignalSpy clicks(plot_.get(), &Plot::clicked);
    for (const ChartPoint point : {ChartPoint(50, 70), ChartPoint(80, 20)})
      QTest::mouseClick(&canvas(), Qt::LeftButton, {}, pixel_of(point));
    QCOMPARE(clicks.size(), 1);
    QCOMPARE(clicks[0][0].toInt(), 8);

    QHelpEvent hover(QEvent::ToolTip, pixel_of({10, 10}), {});
    QApplication::sendEvent(&canvas(), &hover);
    VERIFY_CONTAINS(QToolTip::text(), "&lt;b&gt;7");
  }

  void a_right_click_opens_the_menu() {
    QString first_entry;
    QTimer::singleShot(0, this, [&] {
      if (QWidget* menu = QApplication::activePopupWidget()) {
        first_entry = menu->actions().front()->text();
        menu->close();
      }
    });
    QContextMenuEvent call(QContextMenuEvent::Mouse, {300, 200}, {300, 200});
    QApplication::sendEvent(&canvas(), &call);
    QCoreApplication::processEvents();
    QCOMPARE(first_entry, "Show everything");
  }

  void the_plot_fills_the_widget_whatever_the_legend_holds() {
    for (const size_t entries : {0, 1, 9}) {
      for (const size_t letters : {12, 300}) {
        Chart chart = two_dots();
        chart.series.assign(entries, {std::string(letters, 'n'), Style::Circles, Tone::Blue, {{10, 10}}});
        show(chart);
        const QRect area = canvas().axisRect()->rect();
        QVERIFY(area.width() > 500 && area.height() > 150 && plot_->rect().contains(area));
        for (int entry = 0; letters == 12 && entry < canvas().graphCount(); ++entry)
          QVERIFY(
              plot_->rect().contains(canvas().legend->itemWithPlottable(canvas().graph(entry))->outerRect()));
      }
    }
  }

  void a_heat_map_lies_evenly_on_logarithmic_axes_and_leaves_with_its_scale() {
    show(two_dots(Scale::Doublings));
    const QRect area = canvas().axisRect()->rect();
    Chart chart{.x = {"across", {0.5, 32}, Scale::Doublings}, .y = {"up", {0.5, 32}, Scale::Doublings}};
    chart.heat = {"ms", {1, 16}, {1, 16}, {1, 2}, Matrix(5, 5), std::vector<bool>(25)};
    for (size_t row = 0; row < 5; ++row) std::ranges::fill(chart.heat->values.row(row), 1);
    chart.heat->values(1, 3) = NAN;
    show(chart);
    QVERIFY(colour_at({7.8, 2.05}).lightness() < 200 && colour_at({2.05, 7.8}).lightness() > 240);
    QVERIFY(canvas().axisRect()->width() < area.width() - 30);
    show(two_dots(Scale::Doublings));
    QCOMPARE(canvas().axisRect()->rect(), area);
  }

  void a_plot_on_show_follows_the_theme_and_keeps_its_view() {
    show(two_dots());
    QTest::keyClick(plot_.get(), Qt::Key_Plus);
    const QCPRange zoomed = canvas().xAxis->range();
    apply_theme(Theme::Dark);
    QTRY_VERIFY(colour_at({33, 55}).lightness() < 128);
    QCOMPARE(canvas().xAxis->range(), zoomed);
  }

  void points_without_a_place_are_left_out() {
    Chart chart = two_dots(Scale::Decades);
    chart.series = {{"line", Style::Line, Tone::Blue, {{2, 10}, {5, 0}, {7, HUGE_VAL}, {NAN, 3}, {90, 10}}}};
    show(chart);
    QCOMPARE(canvas().graph()->dataCount(), 2);
    chart.x.scale = chart.y.scale = Scale::Linear;
    QVERIFY(!qt(figure_html(chart)).contains(QRegularExpression("nan|inf")));
  }

  void a_figure_puts_points_on_its_axes_and_keeps_names_as_text() {
    Chart chart{.x = {"<i>", {0, 10}}, .y = {"<u>", {0, 2}}};
    chart.series = {{"<b>", Style::Steps, Tone::Orange, {{0, 2}, {5, 1}, {10, 0}}},
                    {"dots", Style::Squares, Tone::Blue, std::vector<ChartPoint>(100'000, {5, 1})}};
    const QString html = qt(figure_html(chart));
    for (const char* part : {"&lt;i&gt;", "&lt;u&gt;", "&lt;b&gt;", "\"M64.0 24.0H344.0V117.0H624.0V210.0\"",
                             "\"M344.0 117.0m-3-3h6v6h-6z\"", ">0.5<", ">10<"})
      VERIFY_CONTAINS(html, part);
  }

  void a_figure_has_logarithms_units_error_bars_spans_and_broken_paths() {
    Chart chart{.x = {"", {0, 10}}, .y = {"", {0.1, 10}, Scale::Decades, ChartAxis::Unit::Milliseconds}};
    chart.series = {{"dots", Style::Squares, Tone::Blue, {{5, 1}}, {}, {{0.1, 1000}}},
                    {"paths", Style::Path, Tone::Blue, {{0, 1}, {5, 10}, {NAN, NAN}, {10, 1}}}};
    for (const char* part :
         {">100 µs<", "M344.0 117.0m", "\"M344.0 210.0V24.0\"", "\"M64.0 117.0L344.0 24.0M624.0 117.0\""})
      VERIFY_CONTAINS(qt(figure_html(chart)), QString(part));
    chart.y = {"", {0, 1.86}};
    chart.series = {{"spans", Style::Spans, Tone::Red, {{0, 1}, {5, 1}}}};
    VERIFY_CONTAINS(qt(figure_html(chart)), "\"M64.0 145.0H344.0V75.0H64.0z\"");
  }

  void rows_copy_as_they_are_shown_while_one_is_current() {
    RowsModel model({{"Name", false, ""}, {"Time", true, ""}, {"Note", false, ""}});
    model.set_rows({{Cell::text("=1+1"), Cell::number(2, Cell::Form::Time), Cell::text("a\tb\nc")},
                    {Cell::text("left out"), Cell::number(1, Cell::Form::Time), Cell::text("")},
                    {Cell::text("fast"), Cell::number(5.9e-6, Cell::Form::Time), Cell::text("d")}});
    TableView table("table", &model, {0});
    table.show();
    table.sortByColumn(1, Qt::AscendingOrder);
    QSignalSpy choices(&table, &TableView::chosen), opens(&table, &TableView::opened);
    for (const int row : {2, 0})
      QTest::mouseClick(table.viewport(), Qt::LeftButton, Qt::ControlModifier,
                        table.visualRect(table.model()->index(row, 0)).center());
    QVERIFY(table.selected() == 2 && choices.back()[0] == 2);
    const QString rows = "Name\tTime\tNote\nfast\t5.90 ns\td\n'=1+1\t2.00 ms\ta b c\n";
    QTest::keyClick(&table, Qt::Key_C, Qt::ControlModifier);
    QCOMPARE(QGuiApplication::clipboard()->text(), rows);
    QGuiApplication::clipboard()->clear();
    table.actions().front()->trigger();
    QCOMPARE(QGuiApplication::clipboard()->text(), rows);

    table.select(1);
    QCOMPARE(table.selected_text().count('\n'), 2);
    QTest::keyClick(&table, Qt::Key_Return);
    QVERIFY(opens.size() == 1 && opens[0][0] == 1);
  }

  void the_report_has_the_charts_of_the_window() {
    const QTemporaryDir scratch;
    const std::string session = RUNNEL_TEST_DIR "/formats/session_1_without_checksums";
    const std::string report = scratch.filePath("report.html").toStdString();
    const SessionState state = read_session(session);
    export_html(session, state, report);
    for (const Chart& chart : {total_chart(state), convergence_chart(state, 0, std::nullopt, {})}) {
      QVERIFY(chart.note.empty());
      VERIFY_CONTAINS(qt(read_file(report)), qt(figure_html(chart)));
    }
  }
};

QTEST_MAIN(PlotsTest)
#include "plots_test.moc"
