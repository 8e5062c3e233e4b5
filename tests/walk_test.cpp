// A new user's way through the window on ResNet-18, from the start page to an exported library. Each step
// goes on from the one before.

#include <QClipboard>
#include <QGuiApplication>
#include <QJsonArray>
#include <QLineEdit>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QTextBlock>

#include "sessions/analysis/model_graph.h"
#include "sessions/analysis/wording.h"
#include "tests/gui/driver.h"
#include "tests/support/programs.h"
#include "ui/models/text.h"
#include "ui/widgets/code_view.h"
#include "ui/widgets/nest_tree.h"

using namespace runnel;
using namespace runnel::testing;
using namespace runnel::ui;

class WalkTest : public QObject {
  Q_OBJECT

  Driver user_;

  const SessionState& state() const { return user_.state(); }
  size_t task() const { return user_.selection().task().value(); }

  QString report() const {
    user_.trigger("export_html");
    user_.give_path(user_.path("report.html"));
    return qt(read_file(user_.path("report.html").toStdString()));
  }

 private slots:
  void two_clicks_reach_a_live_curve() {
    user_.click("example_network");
    user_.settle();
    user_.type("folder", user_.path("session"));
    user_.choose("target", "CPU");
    user_.settle();
    user_.click("start");
    Driver::wait_for([&] {
      return user_.window().findChild<Plot*>("total") &&
             user_.series("total", "best schedules").points.size() > 3;
    });
    QVERIFY(user_.find<Plot>("total").isVisible());
    user_.selection().session().stop();
    user_.finish();
  }

  void it_is_raced_against_onnx_runtime() {
    if (!QFile::exists(RUNNEL_PYTHON)) QSKIP("./dev test installs ONNX Runtime.");
    user_.type("python", RUNNEL_PYTHON);
    user_.click("race_peer");
    Driver::wait_for([&] { return state().comparison().has_value(); });
    user_.finish();
    const PeerRace race = state().comparison()->race;
    QVERIFY(race.max_error < 1e-4);
    VERIFY_CONTAINS(user_.label("peer"), figure_string(race.peer_ms) + " ms");
    QCOMPARE(user_.series("total", "ONNX Runtime").points.at(0).y, race.peer_ms);
    VERIFY_CONTAINS(runnel_with({"show", user_.path("session")}).output, user_.label("peer"));
  }

  void the_slowest_layer_is_found_by_its_name() {
    user_.go_to("graph_panel");
    user_.click("slowest_layer");
    const size_t slowest = task();
    for (size_t other = 0; other < state().tasks().size(); ++other)
      QVERIFY(state().progress(other).best_ms <= state().progress(slowest).best_ms);
    const QString name = qt(
        call_name(state().header(), *std::ranges::find(state().header().calls, slowest, &KernelCall::task)));
    VERIFY_CONTAINS(user_.code("kernel_details"), name);
    user_.type("graph_search", "MAXPOOL");
    VERIFY_CONTAINS(qt(state().tasks()[task()].label), "Max");
    user_.type("graph_search", name);
    QCOMPARE(task(), slowest);
    user_.click("diagnose");
    user_.settle();
    VERIFY_CONTAINS(user_.label("layers"), name);
    VERIFY_CONTAINS(user_.label("finding_0"), ".");
  }

  void every_place_shows_the_same_figures() {
    const QString name = qt(state().tasks()[task()].name), html = report();
    const QJsonValue shown =
        runnel_with({"show", user_.path("session"), "--task", name, "--advice", "--json"})
            .json()
            .value("tasks")[0];
    const QString text = runnel_with({"show", user_.path("session"), "--advice"}).output;
    const QString best = figure_string(shown["best_ms"].toDouble()) + " ms",
                  predicted = figure_string(shown["predicted_ms"].toDouble());

    const QString verdict = user_.label("diagnosis");
    for (const QString& place : {verdict, user_.label("heading")}) VERIFY_CONTAINS(place, best);
    for (const QString& place : {text, html}) VERIFY_CONTAINS(place, verdict);
    user_.go_to("editor_panel");
    VERIFY_CONTAINS(user_.label("verdict"), predicted + " ms");
    VERIFY_CONTAINS(user_.label("standing"), best);
    user_.go_to("trials_panel");
    const auto row =
        static_cast<int>(std::ranges::find(user_.selection().progress().trials, user_.selection().trial()) -
                         user_.selection().progress().trials.begin());
    QCOMPARE(user_.cell("trials", row, "Predicted"), predicted);
    user_.go_to("convergence_panel");
    QCOMPARE(user_.series("convergence", "the best").points.back().y, shown["best_ms"].toDouble());

    user_.go_to("overview_panel");
    for (const QString& place : {text, html}) VERIFY_CONTAINS(place, user_.label("headline").mid(1));
    const std::vector<ChartPoint> curve = user_.series("total", "best schedules").points;
    VERIFY_CONTAINS(user_.label("headline"), figure_string(curve.back().y) + " ms");
    VERIFY_CONTAINS(user_.label("headline"),
                    figure_string(user_.series("total", "default schedules").points.back().y) + " ms");
    const QString share = QString::number(100 * shown["roofline"]["share"].toDouble(), 'f', 0) + "%";
    VERIFY_CONTAINS(verdict, share);
    for (int each = 0; each < user_.rows("tasks"); ++each) {
      if (user_.cell("tasks", each, "Task") != name) continue;
      QCOMPARE(user_.cell("tasks", each, "Best") + " ms", best);
      QCOMPARE(user_.cell("tasks", each, "Of roof"), share);
    }
  }

  // A tuned kernel may have no remedy, so this spoils one first.
  void a_piece_of_advice_is_tried() {
    user_.go_to("editor_panel");
    for (const Knob& knob : std::vector(user_.selection().subject()->knobs())) {
      if (knob.name.ends_with("_reg")) user_.set_number(qt(knob.name), 1);
    }
    user_.settle();
    user_.click("measure");
    user_.finish();
    const size_t spoilt = state().trials().size() - 1;
    user_.selection().select_trial(spoilt);
    user_.go_to("diagnosis_panel");
    VERIFY_CONTAINS(user_.label("finding_0"), "Raise ");
    user_.click("try_0");
    user_.finish();
    VERIFY_CONTAINS(user_.label("outcome"), "Side by side, the advice takes");
    QCOMPARE(user_.selection().trial(), spoilt);
    user_.click("select_tried");
    user_.settle();
    QVERIFY(user_.selection().subject()->named().knobs != state().trials()[spoilt].knobs);
  }

  void a_loop_leads_into_the_code_and_back() {
    user_.go_to("nest_panel");
    auto& assembly = user_.find<CodeView>("machine");

    const std::set<int> hot_lines = assembly.marked_lines();
    const QStringList lines = assembly.toPlainText().split('\n');
    const auto product = std::ranges::find_if(
        hot_lines, [&](int line) { return lines[line].contains(QRegularExpression("fma|fmla|mul")); });
    QVERIFY(product != hot_lines.end() && !user_.find<CodeView>("source").marked_lines().empty());

    auto& tree = user_.find<NestTree>();
    tree.setCurrentItem(tree.currentItem()->parent());
    QVERIFY(assembly.marked_lines().size() > hot_lines.size());
    assembly.setTextCursor(QTextCursor(assembly.document()->findBlockByNumber(*product)));
    QVERIFY(assembly.marked_lines().contains(*product) && assembly.marked_lines().size() <= hot_lines.size());
    user_.type("machine_find", "ret");
    QCOMPARE(assembly.textCursor().selectedText(), "ret");
  }

  void the_library_is_exported_under_its_name() {
    user_.trigger("export_library");
    user_.type("library_folder", user_.path("library"));
    user_.type("library_name", "classifier");
    user_.click("library_strict");
    user_.click("library_export");
    const QString message = user_.dismiss_message();
    VERIFY_CONTAINS(qt(read_file(user_.path("library/classifier.h").toStdString())), "classifier_run");
    const Outcome same = runnel_with(
        {"export", user_.path("session"), "--format", "library", "--output", user_.path("second")});
    VERIFY_CONTAINS(same.output + same.errors, message.section('\n', -1));
  }

  void the_copied_code_loads_the_tuned_model_in_python() {
    if (!QFile::exists(RUNNEL_PYTHON)) QSKIP("./dev test installs the Python package.");
    user_.trigger("copy_python");
    Driver::wait_for([] { return !QGuiApplication::clipboard()->text().isEmpty(); });
    const QString code = QGuiApplication::clipboard()->text() + "print(model.manifest['tuned_kernels'])";
    const Outcome pasted = run_in("/", RUNNEL_PYTHON, {"-c", code});
    QVERIFY2(pasted.output.trimmed().toInt() > 0, qPrintable(pasted.errors));
  }

  void a_further_session_that_is_missing_is_named() {
    user_.trigger("export_library");
    user_.type("library_folder", user_.path("third"));
    user_.find<QPlainTextEdit>("library_sessions").setPlainText(" \n" + user_.path("nowhere") + "\n");
    user_.click("library_export");
    VERIFY_CONTAINS(user_.dismiss_message(), "nowhere");
  }

  void every_column_and_button_has_a_tooltip() {
    for (const char* page : {"landscape_panel", "formulas_panel", "compare_panel"}) user_.go_to(page);
    for (const TableView* table : user_.window().findChildren<TableView*>()) {
      for (int column = 0; column < table->model()->columnCount(); ++column)
        QVERIFY2(!table->model()->headerData(column, Qt::Horizontal, Qt::ToolTipRole).toString().isEmpty(),
                 qPrintable(table->objectName()));
    }
    for (const QPushButton* button : user_.window().centralWidget()->findChildren<QPushButton*>())
      QVERIFY2(!button->toolTip().isEmpty() || button->window() != &user_.window(),
               qPrintable(button->text()));
  }
};

QTEST_MAIN(WalkTest)
#include "walk_test.moc"
