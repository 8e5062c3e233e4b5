// A new user's way through the window on ResNet-18, from Start through a drag, a descent and a pin to the
// exports. Each step goes on from the one before.

#include <QClipboard>
#include <QDir>
#include <QDockWidget>
#include <QGuiApplication>
#include <QJsonArray>
#include <QLineEdit>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QTextBlock>
#include <ranges>

#include "sessions/analysis/model_graph.h"
#include "sessions/analysis/timing.h"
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

  const Subject& draft() const { return user_.selection().draft(); }

  QString nest_text() const {
    QString text;
    for (QTreeWidgetItemIterator item(&user_.find<NestTree>()); *item != nullptr; ++item)
      text += (*item)->text(NestTree::kText);
    return text;
  }

  QString report() const {
    user_.trigger("export_html");
    user_.give_path(user_.path("report.html"));
    return qt(read_file(user_.path("report.html").toStdString()));
  }

 private slots:
  void the_example_reaches_a_live_curve() {
    user_.click("example_network");
    user_.settle();
    user_.type("folder", user_.path("session"));
    user_.choose("target", "CPU");
    user_.settle();
    user_.click("start");
    Driver::wait_for([&] { return user_.selection().task().has_value(); });
    user_.go_to("progress_panel");
    Driver::wait_for([&] { return user_.series("total", "best schedules").points.size() > 3; });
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
    VERIFY_CONTAINS(user_.label("peer"), qt(time_text(race.peer_ms)));
    QCOMPARE(user_.series("total", "ONNX Runtime").points.at(0).y, race.peer_ms);
    const QString text = runnel_with({"show", user_.path("session")}).output;
    for (const char* figure : {"whole_model", "peer"}) VERIFY_CONTAINS(text, user_.label(figure));
  }

  void the_slowest_layer_is_on_top_and_is_found_by_its_name() {
    user_.go_to("graph_panel");
    user_.click_row("tasks", 0);
    const size_t slowest = task();
    const auto all_calls_ms = [&](size_t each) {
      return state().tasks()[each].count * state().progress(each).best_ms.value();
    };
    QCOMPARE(slowest, std::ranges::max(state().current_tasks(), {}, all_calls_ms));
    const QString name = qt(
        call_name(state().header(), *std::ranges::find(state().header().calls, slowest, &KernelCall::task)));
    user_.type("graph_search", "MAXPOOL");
    VERIFY_CONTAINS(qt(state().tasks()[task()].label), "Max");
    user_.type("graph_search", name);
    QCOMPARE(task(), slowest);
    QTest::keyClick(&user_.find<TableView>("tasks"), Qt::Key_Return);
    QVERIFY(user_.find<QWidget>("workbench_workspace").isVisible());
  }

  void every_place_shows_the_same_figures() {
    const QString name = qt(state().tasks()[task()].name), html = report();
    const QJsonValue shown =
        runnel_with({"show", user_.path("session"), "--task", name, "--advice", "--json"})
            .json()
            .value("tasks")[0];
    const QString text = runnel_with({"show", user_.path("session"), "--advice"}).output;
    const QString best = qt(time_text(shown["best_ms"].toDouble()));
    const QString predicted = qt(time_text(shown["predicted_ms"].toDouble()));

    user_.go_to("diagnosis_panel");
    const QString measured = user_.label("measured");
    QVERIFY(measured.startsWith(best));
    for (const QString& place : {user_.label("diagnosis_time"), user_.label("heading"), text, html})
      VERIFY_CONTAINS(place, measured);
    QCOMPARE(user_.label("predicted"), predicted);
    const QString share = QString::number(100 * shown["roofline"]["share"].toDouble(), 'f', 0) + "%";
    VERIFY_CONTAINS(user_.label("diagnosis_roof"), share);

    user_.go_to("convergence_panel");
    const int row = user_.find<TableView>("trials").currentIndex().row();
    QCOMPARE(user_.cell("trials", row, "Time"), measured);
    QCOMPARE(user_.cell("trials", row, "Predicted"), predicted);

    user_.go_to("progress_panel");
    QCOMPARE(user_.cell("tasks", 0, "Best"), measured);
    QCOMPARE(user_.cell("tasks", 0, "Of roof"), share);
    const QString sum = qt(time_text(user_.series("total", "best schedules").points.back().y));
    for (const QString& place : {user_.label("kernel_sum"), text, html}) VERIFY_CONTAINS(place, sum);
  }

  void a_dragged_knob_moves_the_nest_and_is_timed() {
    user_.go_to("workbench_workspace");
    const size_t before = state().trials().size();
    const QString nest = nest_text(), estimate = user_.label("predicted");
    // One after the other, and without letting go, so that only the last schedule is timed.
    std::vector<std::string> dragged;
    for (const Knob& knob : std::vector(draft().knobs())) {
      if (draft().named().knobs.at(knob.name) == 1) continue;
      user_.drag(dragged.emplace_back(knob.name), 1);
      user_.settle();
    }
    QVERIFY(nest_text() != nest && user_.label("predicted") != estimate);
    for (const std::string& knob : dragged | std::views::reverse) user_.release(knob);
    user_.finish();
    QCOMPARE(state().trials().size(), before + 1);
    QCOMPARE(user_.label("measured"), qt(timing_text(timing_of(state(), before))));
  }

  void a_descent_mends_it_and_the_result_is_pinned() {
    const double start_ms = draft().predicted_ms();
    user_.click("descend");
    user_.finish();
    QVERIFY(draft().predicted_ms() < start_ms / 2);
    user_.trigger("pin");
    user_.finish();
    QCOMPARE(user_.label("against_best"), "it is pinned");
    QVERIFY(draft().was_timed_in(*state().best_trial(task())));
  }

  void it_is_compared_with_another_session() {
    QCOMPARE(runnel_with({"tune", kExampleNetwork, "--target", "cpu", "--session", user_.path("other"),
                          "--task-trials", "1"})
                 .status,
             0);
    user_.go_to("two_sessions_panel");
    user_.click("other_folder");
    user_.give_path(user_.path("other"));
    QSet<QString> times;
    for (int row = 0; row < user_.rows("layer_differences"); ++row) {
      if (user_.cell("layer_differences", row, "Match") == "key")
        times << user_.cell("layer_differences", row, 0);
    }
    QCOMPARE(times.size(), std::ssize(state().tasks()));
  }

  void the_exported_log_has_the_pin() {
    user_.trigger("export");
    QDir().mkdir(user_.path("copy"));
    user_.give_path(user_.path("copy/log.jsonl"));
    const SessionState copy = read_session(user_.path("copy").toStdString());
    QCOMPARE(copy.trials().size(), state().trials().size());
    QVERIFY(copy.progress(task()).is_pinned && draft().was_timed_in(*copy.best_trial(task())));
  }

  void a_loop_leads_into_the_code_and_back() {
    user_.go_to("source_panel");
    QVERIFY(!user_.find<CodeView>("source").marked_lines().empty());
    user_.go_to("code_panel");
    auto& assembly = user_.find<CodeView>("machine");

    const std::set<int> hot_lines = assembly.marked_lines();
    const QStringList lines = assembly.toPlainText().split('\n');
    const auto product = std::ranges::find_if(
        hot_lines, [&](int line) { return lines[line].contains(QRegularExpression("fma|fmla|mul")); });
    QVERIFY(product != hot_lines.end());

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
    // Each tells how to ship other weights in its own words.
    VERIFY_CONTAINS(same.output + same.errors, message.section('\n', -1).section("To ship", 0, 0));
    VERIFY_CONTAINS(message, "under Weights");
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

  void every_panel_fits_a_small_screen() {
    const QSize small(1024, 600);
    user_.window().resize(small);
    for (const QDockWidget* dock : user_.window().findChildren<QDockWidget*>()) {
      user_.go_to(qPrintable(dock->objectName()));
      QVERIFY2(user_.window().size() == small, qPrintable(dock->objectName()));
    }
  }

  void every_column_and_button_has_a_tooltip() {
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
