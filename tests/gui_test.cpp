#include <qcustomplot.h>

#include <QAbstractItemModelTester>
#include <QDialogButtonBox>
#include <QFileDialog>
#include <QMessageBox>

#include "tests/support/testing.h"
#include "ui/views/convergence_plot.h"
#include "ui/views/main_window.h"
#include "ui/views/new_session_dialog.h"
#include "ui/views/table_view.h"
#include "ui/views/theme.h"

using namespace runnel;
using namespace runnel::testing;
using namespace runnel::ui;
using Phase = SessionController::Phase;

/// Generous, since nothing here is about speed.
constexpr int kPatienceMs = 120000;
#define WAIT_FOR(condition) QTRY_VERIFY_WITH_TIMEOUT(condition, kPatienceMs)

class GuiTest : public QObject {
  Q_OBJECT

  QTemporaryDir scratch_;
  std::unique_ptr<MainWindow> window_;

  template <class Widget>
  Widget& find(const QString& name = {}) const {
    auto* widget = window_->findChild<Widget*>(name);
    ensure(widget != nullptr, "no such widget: " + name.toStdString());
    return *widget;
  }

  void press(const char* command) const {
    QTest::mouseClick(find<QToolBar>().widgetForAction(&find<QAction>(command)), Qt::LeftButton);
  }

  void type(const char* field, const QString& text) const {
    find<QLineEdit>(field).selectAll();
    QTest::keyClicks(&find<QLineEdit>(field), text);
  }

  void start_session(const QString& workload, const QString& folder) const {
    if (!find<NewSessionDialog>().isVisible()) press("new");
    type("workload", workload);
    type("folder", scratch_.filePath(folder));
    find<QSpinBox>("seconds").setValue(3600);
    QTest::mouseClick(&find<QPushButton>("start"), Qt::LeftButton);
  }

  const SessionState& state() const { return window_->session().state(); }
  Phase phase() const { return window_->session().phase(); }
  QString text_of(const char* view) const { return find<QPlainTextEdit>(view).toPlainText(); }
  bool inspecting(size_t row) const {
    return find<QLabel>("heading").text().contains(QString("Trial %1 of").arg(row + 1));
  }

  QSharedPointer<QCPGraphDataContainer> plotted(const QString& name) const {
    const auto& plot = find<QCustomPlot>();
    for (int graph = 0; graph < plot.graphCount(); ++graph) {
      if (plot.graph(graph)->name() == name) return plot.graph(graph)->data();
    }
    internal_error("no such graph");
  }

 private slots:
  void init() {
    window_ = std::make_unique<MainWindow>();
    for (const TableView* table : window_->findChildren<TableView*>()) {
      new QAbstractItemModelTester(qobject_cast<QSortFilterProxyModel*>(table->model())->sourceModel(),
                                   table->model());
    }
    window_->show();
    QVERIFY(QTest::qWaitForWindowExposed(window_.get()));
  }

  void cleanup() { window_.reset(); }

  void a_session_from_start_to_export() {
    QVERIFY(!find<QAction>("stop").isEnabled() && !find<QAction>("export").isEnabled());
    start_session("dense:m=67,n=96,k=128", "dense");
    WAIT_FOR(plotted("trial")->size() >= 20);
    QCOMPARE(phase(), Phase::Running);
    VERIFY_CONTAINS(find<QProgressBar>().text(), "left");

    press("stop");
    WAIT_FOR(phase() == Phase::Idle);
    const auto count = static_cast<int>(state().trials().size());
    QCOMPARE(read_session(path_in(scratch_, "dense")).trials().size(), count);
    QCOMPARE(plotted("trial")->size() + plotted("slower")->size(), count);
    QCOMPARE(find<TableView>("tasks").model()->index(0, TaskModel::kTrials).data().toInt(), count);
    const Trial fastest =
        std::ranges::min(state().trials(), {}, [](const Trial& trial) { return trial.result.latency_ms(); });
    QCOMPARE(plotted("best so far")->at(count - 1)->value, fastest.result.latency_ms());

    const Trial& best = *state().best_trial(0);
    WAIT_FOR(inspecting(static_cast<size_t>(best.id - 1)));
    const QAbstractItemModel& knobs = *find<TableView>("knobs").model();
    QCOMPARE(knobs.rowCount(), std::ssize(best.knobs));
    for (int row = 0; row < knobs.rowCount(); ++row) {
      QCOMPARE(knobs.index(row, 1).data().toLongLong(),
               best.knobs.at(knobs.index(row, 0).data().toString().toStdString()));
    }
    QVERIFY(text_of("loops").contains("y_acc") && !text_of("loops").contains("m_reg"));
    find<QCheckBox>("symbolic").click();
    VERIFY_CONTAINS(text_of("loops"), "m_reg");
    VERIFY_CONTAINS(text_of("source"), "compute_y");
    find<QTabWidget>("pages").setCurrentIndex(1);
    type("search", "accumulators");
    const QAbstractItemModel& formulas = *find<TableView>("formulas").model();
    find<TableView>("formulas")
        .setCurrentIndex(formulas.match(formulas.index(0, 0), Qt::DisplayRole, "y.update").value(0));
    VERIFY_CONTAINS(text_of("explanation"), "accumulators = m_");

    press("export");
    auto& chooser = find<QFileDialog>();
    find<QLineEdit>("fileNameEdit").setText(scratch_.filePath("exported.jsonl"));
    QTest::mouseClick(chooser.findChild<QDialogButtonBox*>()->button(QDialogButtonBox::Save), Qt::LeftButton);
    QCOMPARE(read_file(path_in(scratch_, "exported.jsonl")), read_file(log_path(path_in(scratch_, "dense"))));
  }

  void a_model_pauses_resumes_and_reopens() {
    start_session(QString::fromStdString(model_folder("resnet50_dynamo") / "model.onnx"), "resnet");
    WAIT_FOR(state().trials().size() >= 12);
    QCOMPARE(find<TableView>("tasks").model()->rowCount(), 9);
    press("pause");
    const size_t at_pause = read_session(path_in(scratch_, "resnet")).trials().size();
    QTest::qWait(2000);
    QVERIFY(read_session(path_in(scratch_, "resnet")).trials().size() <= at_pause + 1);
    press("start");
    WAIT_FOR(state().trials().size() > at_pause + 5);

    cleanup();  // Closing the window stops the run and frees the session.
    init();
    window_->open_argument(scratch_.filePath("resnet"));
    WAIT_FOR(window_->session().has_session() && phase() == Phase::Idle);
    const size_t at_opening = state().trials().size();
    QVERIFY(at_opening > at_pause + 5);
    find<TableView>("tasks").select(1);
    WAIT_FOR(text_of("loops").contains("max="));
    press("start");
    WAIT_FOR(state().trials().size() > at_opening);
  }

  void a_click_on_a_dot_selects_its_trial() {
    window_->open_argument(RUNNEL_TEST_DIR "/sessions/format_1");
    WAIT_FOR(plotted("trial")->size() > 5);
    find<QCustomPlot>().replot();
    const size_t other = find<TableView>("trials").selected() == 3 ? 4 : 3;
    QTest::mouseClick(&find<QCustomPlot>(), Qt::LeftButton, {},
                      find<ConvergencePlot>().dot_positions().at(other).toPoint());
    WAIT_FOR(inspecting(other));
    QVERIFY(!find<QPushButton>("follow").isChecked());
  }

  void bad_input_opens_a_dialog_and_keeps_the_entries() {
    start_session("dense:m=0,n=4,k=4", "refused");
    WAIT_FOR(window_->findChild<QMessageBox*>() != nullptr);
    VERIFY_CONTAINS(find<QMessageBox>().text(), "m = 0");
    QTest::mouseClick(find<QMessageBox>().button(QMessageBox::Ok), Qt::LeftButton);
    WAIT_FOR(find<NewSessionDialog>().isVisible());
    QCOMPARE(find<QLineEdit>("workload").text(), "dense:m=0,n=4,k=4");
    QVERIFY(!QFileInfo::exists(scratch_.filePath("refused")));
    start_session("dense:m=8,n=16,k=4", "refused");
    WAIT_FOR(!state().trials().empty());
  }

  void the_plot_follows_the_theme() {
    for (const Theme theme : {Theme::Dark, Theme::Light}) {
      apply_theme(theme);
      QTRY_COMPARE(find<QCustomPlot>().toPixmap(300, 200).toImage().pixelColor(1, 199).lightness() < 128,
                   theme == Theme::Dark);
    }
  }
};

QTEST_MAIN(GuiTest)
#include "gui_test.moc"
