// A chart as the window draws it with QCustomPlot, and as the report draws it.

#include <qcustomplot.h>

#include <QSignalSpy>

#include "engine/support/files.h"
#include "sessions/charts/session_charts.h"
#include "sessions/exports/html.h"
#include "sessions/exports/tables.h"
#include "sessions/log/log.h"
#include "tests/support/testing.h"
#include "ui/models/text.h"
#include "ui/widgets/plot.h"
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

  void turn_wheel(QPoint pixel, int notches) const {
    QWheelEvent turn(pixel, pixel, {}, {0, notches * QWheelEvent::DefaultDeltasPerStep}, {}, {},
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
    chart.heat = {"ms", {1, 16}, {1, 16}, {0, 1}, Matrix(5, 5), std::vector<bool>(25)};
    chart.heat->values(1, 3) = NAN;
    show(chart);
    QVERIFY(colour_at({8, 2}).lightness() > 120 && colour_at({2, 8}).lightness() < 70);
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
