// The window's life: starting, steering, following and closing sessions.

#include <QCheckBox>
#include <QComboBox>
#include <QDockWidget>
#include <QLabel>
#include <QLineEdit>
#include <QMimeData>
#include <QPlainTextEdit>
#include <QProgressBar>
#include <QPushButton>
#include <QSettings>
#include <QSlider>
#include <QSpinBox>
#include <QTabWidget>

#include "engine/support/process.h"
#include "tests/gui/driver.h"
#include "tests/support/testing.h"
#include "ui/models/text.h"
#include "ui/views/new_session_dialog.h"
#include "ui/widgets/theme.h"

using namespace runnel;
using namespace runnel::testing;
using namespace runnel::ui;
using Phase = SessionController::Phase;

class GuiTest : public QObject {
  Q_OBJECT

  std::unique_ptr<Driver> user_;

  size_t trials() const { return user_->state().trials().size(); }
  size_t logged(const char* folder) const {
    return read_session(user_->path(folder).toStdString()).trials().size();
  }

  void drop(const QString& path) const {
    QMimeData data;
    data.setUrls({QUrl::fromLocalFile(path)});
    QDragEnterEvent enter(QPoint(9, 9), Qt::CopyAction, &data, Qt::LeftButton, {});
    QDropEvent drop({9, 9}, Qt::CopyAction, &data, Qt::LeftButton, {});
    QCoreApplication::sendEvent(&user_->window(), &enter);
    QCoreApplication::sendEvent(&user_->window(), &drop);
  }

 private slots:
  void init() { user_ = std::make_unique<Driver>(); }
  void cleanup() { user_.reset(); }

  void every_example_is_ready_to_start() {
    QCOMPARE(user_->rows("examples"), std::ssize(examples()) + 5);
    for (int row = 0; row < user_->rows("examples"); ++row) {
      user_->click_row("examples", row);
      QTest::keyClick(&user_->find<TableView>("examples"), Qt::Key_Return);
      user_->settle();
      QCOMPARE(user_->find<QLineEdit>("workload").text(), user_->cell("examples", row, 1));
      VERIFY_CONTAINS(user_->label("check"), "Ready for");
      QVERIFY(user_->rows("preview") > 0);
      user_->find<NewSessionDialog>().reject();
    }
  }

  void a_schedule_of_an_earlier_release_says_what_changed() {
    drop(RUNNEL_TEST_DIR "/releases/dc451e3/sessions/cpu_layer_norm");
    Driver::wait_for([&] { return user_->selection().subject().has_value(); });
    VERIFY_CONTAINS(user_->label("warning"), "is adapted: the log has no steps of its sketch");
  }

  void the_dialog_binds_dimensions_and_its_command_does_the_same() {
    const QString file = user_->path("it's my <b>sum.rnl");
    write_file(file.toStdString(), "size N\nsize M\ninput a[N, M]\ny[i] = sum(j; a[i, j])\n");
    drop(file);
    user_->settle();
    user_->type("dimension_N", "40");
    user_->settle();
    QVERIFY(!user_->find<QPushButton>("start").isEnabled());
    user_->type("dimension_M", "24");
    user_->type("folder", user_->path("by command"));
    user_->choose("target", "CPU");
    user_->choose("search", "random");
    user_->set_number("trials", 3);
    user_->settle();
    VERIFY_CONTAINS(user_->label("check"), "Ready for");
    // ThreadSanitizer cannot follow the way in which QProcess starts a program.
    run_tool(
        {"sh", "-c", (QCoreApplication::applicationDirPath() + "/" + user_->code("command")).toStdString()});
    const SessionState session = read_session(user_->path("by command").toStdString());
    QCOMPARE(session.header().workload.dimensions.at("N"), 40);
    QCOMPARE(session.trials().at(1).origin, "random");
    QCOMPARE(session.trials().size(), 3);
  }

  void a_range_is_tuned_plotted_and_inspected_at_any_size() {
    const QString file = user_->path("rows.rnl");
    write_file(file.toStdString(),
               "size N\ninput a[N, 32]\nconst w[32, 24]\ny[i, j] = sum(k; a[i, k] * w[k, j])\n");
    drop(file);
    user_->settle();
    user_->type("dimension_N", "9..1");
    user_->settle();
    VERIFY_CONTAINS(user_->label("check"), "should give a range as A..B");
    user_->type("dimension_N", "1..90");
    user_->type("typical_N", "2, 11, 90");
    user_->type("folder", user_->path("range"));
    user_->choose("target", "CPU");
    user_->set_number("trials", 12);
    user_->settle();
    VERIFY_CONTAINS(user_->code("command"), "N=2,11,90");
    user_->click("start");
    Driver::wait_for([&] { return user_->selection().subject().has_value(); });
    user_->finish();

    user_->go_to("sizes_panel");
    const std::vector<ChartPoint> points = user_->series("model_by_size", "tuned kernels").points;
    QVERIFY(points.size() == 3 && points[1].x == 11 && points[1].y > 0);
    VERIFY_CONTAINS(user_->cell("parts", user_->rows("parts") - 1, 0), "90");
    user_->go_to("nest_panel");
    const auto prior_ms = [&] {
      const Subject subject = user_->selection().subject().value();
      return subject.evaluation()(subject.sketch_space().prior_ms()).value();
    };
    const double at_first = prior_ms();
    user_->find<QSlider>("size_N").setValue(90);
    user_->settle();
    QVERIFY(prior_ms() > at_first);
  }

  void each_setting_has_a_flag_and_a_field_that_writes_it() {
    const QString help = qt(run_tool({beside_executable("runnel"), "tune", "--help"}));
    user_->trigger("new");
    const NewSessionDialog& dialog = user_->find<NewSessionDialog>();
    for (const Setting& setting : all_settings()) {
      VERIFY_CONTAINS(help, "--" + qt(setting.flag));
      if (setting.tab.empty()) continue;
      auto* field = dialog.findChild<QWidget*>(qt(setting.flag));
      QString expected = "--" + qt(setting.flag) + " 7";
      if (auto* number = qobject_cast<QSpinBox*>(field)) number->setValue(7);
      if (auto* share = qobject_cast<QDoubleSpinBox*>(field)) {
        share->setValue(0.07);
        expected.replace("7", "0.07");
      }
      if (auto* line = qobject_cast<QLineEdit*>(field)) line->setText("7");
      if (auto* lines = qobject_cast<QPlainTextEdit*>(field)) lines->setPlainText("7");
      if (auto* choice = qobject_cast<QComboBox*>(field)) {
        choice->setCurrentIndex(1);
        expected.replace("7", qt(setting.choices[1]));
      }
      if (auto* box = qobject_cast<QCheckBox*>(field)) {
        box->toggle();
        expected = "--no-" + qt(setting.flag);
      }
      VERIFY_CONTAINS(qt(command_line(dialog.request(), dialog.settings())), expected);
    }
  }

  void bad_entries_are_named_as_one_types() {
    user_->trigger("new");
    user_->type("workload", "dense:m=0,n=4,k=4");
    user_->settle();
    VERIFY_CONTAINS(user_->label("check"), "m = 0");
    QVERIFY(!user_->find<QPushButton>("start").isEnabled());
    user_->type("workload", "dense:m=8,n=16,k=4");
    write_file(user_->path("file").toStdString(), "");
    user_->type("folder", user_->path("file/below"));
    user_->click("start");
    VERIFY_CONTAINS(user_->dismiss_message(), "cannot create the session folder");
    QVERIFY(user_->find<NewSessionDialog>().isVisible());
    QCOMPARE(user_->find<QLineEdit>("workload").text(), "dense:m=8,n=16,k=4");
  }

  void a_model_pauses_resumes_and_reopens() {
    user_->start_session(QString::fromStdString(model_folder("resnet50_dynamo") / "model.onnx"), "resnet",
                         "CPU");
    Driver::wait_for([&] { return trials() >= 12; });
    QCOMPARE(user_->rows("tasks"), std::ssize(user_->state().tasks()));
    VERIFY_CONTAINS(user_->find<QProgressBar>().text(), "left");
    user_->trigger("pause");
    const size_t at_pause = logged("resnet");
    QTest::qWait(2000);
    QVERIFY(logged("resnet") <= at_pause + 1);
    user_->trigger("start");
    Driver::wait_for([&] { return trials() > at_pause + 5; });

    QVERIFY(!user_->window().close());
    user_->dismiss_message();
    QCOMPARE(user_->phase(), Phase::Running);
    QTest::qWait(10);
    QVERIFY(!user_->window().close());
    user_->click("confirm");
    Driver::wait_for([&] { return !user_->window().isVisible(); });
    QCOMPARE(trials(), logged("resnet"));

    user_->restart();
    user_->click_row("recent", 0);
    QTest::keyClick(&user_->find<TableView>("recent"), Qt::Key_Return);
    user_->finish();
    const size_t at_opening = trials();
    QCOMPARE(at_opening, logged("resnet"));
    user_->click_row("tasks", 1);
    const std::optional<size_t> chosen = user_->selection().task();
    user_->trigger("start");
    Driver::wait_for([&] { return trials() > at_opening; });
    QCOMPARE(user_->selection().task(), chosen);
    user_->trigger("stop");
    user_->finish();
  }

  void an_edit_joins_a_running_search() {
    user_->start_session("dense:m=67,n=90,k=128", "dense", "CPU");
    Driver::wait_for([&] { return user_->selection().subject().has_value(); });
    user_->go_to("knobs_panel");
    user_->trigger("pause");
    user_->set_number("m_reg", 1);
    Driver::wait_for(
        [&] { return std::ranges::count(user_->state().trials(), kManualOrigin, &Trial::origin) == 1; });
    QCOMPARE(std::ranges::find(user_->state().trials(), kManualOrigin, &Trial::origin)->knobs.at("m_reg"), 1);
    QCOMPARE(user_->phase(), Phase::Paused);
    const size_t at_pause = trials();
    user_->trigger("start");
    Driver::wait_for([&] { return trials() > at_pause + 5; });
  }

  void a_reopened_session_resumes_as_it_was_tuned() {
    user_->trigger("new");
    user_->choose("search", "random");
    user_->start_session("dense:m=67,n=90,k=128", "dense", "CPU", 4);
    user_->finish();
    user_->restart();
    user_->window().open_argument(user_->path("dense"));
    user_->finish();
    user_->trigger("start");
    user_->finish();
    QCOMPARE(trials(), 8);
    QCOMPARE(std::ranges::count(user_->state().trials(), "gradient", &Trial::origin), 0);

    user_->trigger("resume_with");
    auto& dialog = user_->find<QDialog>("resume_dialog");
    QCOMPARE(dialog.findChild<QSpinBox*>("trials")->value(), 4);
    dialog.findChild<QSpinBox*>("trials")->setValue(3);
    user_->click("resume_now");
    user_->trigger("extend");
    user_->finish();
    QCOMPARE(trials(), 14);
    QCOMPARE(last_settings(user_->state())->trials, 3);
  }

  void a_log_without_settings_asks_for_them() {
    user_->window().open_argument(RUNNEL_TEST_DIR "/formats/session_1_without_checksums");
    user_->finish();
    user_->trigger("start");
    QCOMPARE(user_->phase(), Phase::Idle);
    VERIFY_CONTAINS(user_->label("resume_note"), "does not say");
  }

  void workers_from_a_file_start_only_once_confirmed() {
    const std::string starts = user_->path("starts").toStdString();
    const QString command = QString("echo >> '%1'; '%2/runnel-worker'")
                                .arg(starts.c_str(), QCoreApplication::applicationDirPath());
    user_->trigger("new");
    auto& commands = user_->find<QPlainTextEdit>("worker");
    commands.setPlainText("\n " + command + " \n");
    commands.window()->findChild<QTabWidget*>()->setCurrentWidget(commands.parentWidget());
    user_->settle();
    QVERIFY(commands.isVisible() && commands.height() > 3 * commands.fontMetrics().height());
    VERIFY_CONTAINS(user_->code("command"), "--worker 'echo");
    user_->start_session("dense:m=8,n=16,k=4", "remote", "CPU", 2);
    user_->finish();
    QCOMPARE(read_file(starts).size(), 1);

    user_->restart();
    user_->window().open_argument(user_->path("remote"));
    user_->finish();
    user_->trigger("start");
    VERIFY_CONTAINS(user_->dismiss_message(), command);
    QTest::qWait(100);
    QCOMPARE(user_->phase(), Phase::Idle);
    QCOMPARE(read_file(starts).size(), 1);
    user_->trigger("start");
    user_->click("confirm");
    Driver::wait_for([&] { return trials() > 2; });
    QCOMPARE(read_file(starts).size(), 2);
  }

  void it_follows_the_command_line() {
    ChildProcess tuner({beside_executable("runnel"), "tune", "dense:m=67,n=90,k=128", "--target", "cpu",
                        "--time", "3600", "--session", user_->path("theirs").toStdString()});
    Driver::wait_for([&] { return is_session(user_->path("theirs").toStdString()); });
    drop(user_->path("theirs/log.jsonl"));
    Driver::wait_for([&] { return user_->phase() == Phase::Following; });
    const size_t at_opening = trials();
    Driver::wait_for([&] { return trials() > at_opening + 5; });
    QVERIFY(!user_->find<QAction>("start").isEnabled() && !user_->window().session().takes_requests());
    tuner.end(1);
    user_->finish();
    QCOMPARE(trials(), logged("theirs"));
  }

  void a_folder_without_a_session_leaves_the_last_one_on_show() {
    user_->window().open_argument(RUNNEL_TEST_DIR "/formats/session_1_without_checksums");
    user_->finish();
    const size_t before = trials();
    user_->trigger("open");
    user_->give_path(user_->path(""));
    VERIFY_CONTAINS(user_->dismiss_message(), "is not a session");
    QVERIFY(before > 0 && trials() == before);
  }

  void the_layout_is_remembered() {
    const auto knobs_width = [this] {
      user_->go_to("workbench_workspace");
      return user_->find<QDockWidget>("knobs_panel").width();
    };
    const int before = knobs_width();
    QVERIFY(before < user_->window().width() / 3);
    // Unless a neighbour gives the room, all panels shrink again to fit.
    auto& nest = user_->find<QDockWidget>("nest_panel");
    user_->find<QMainWindow>("workbench_workspace")
        .resizeDocks({&user_->find<QDockWidget>("knobs_panel"), &nest}, {before + 90, nest.width() - 90},
                     Qt::Horizontal);
    QCOMPARE(knobs_width(), before + 90);
    const QSize size = user_->window().size();
    user_->window().close();
    user_->restart();
    user_->window().resize(size);  // Qt may have fitted it to the test's small screen.
    QCOMPARE(knobs_width(), before + 90);
    user_->trigger("reset_panels");
    QCOMPARE(knobs_width(), before);
  }

  void settings_saved_by_an_editor_are_read() {
    const std::filesystem::path file = QSettings().fileName().toStdString();
    QSettings().sync();
    QCOMPARE(saved_theme(), Theme::System);
    std::filesystem::create_directories(file.parent_path());
    write_file(file, "\xEF\xBB\xBF\r\n[General]\r\n\r\n  theme = 2  \r\n");
    QSettings().sync();
    QCOMPARE(saved_theme(), Theme::Dark);
  }

  void plots_follow_the_theme() {
    user_->go_to("convergence_panel");
    user_->window().open_argument(RUNNEL_TEST_DIR "/formats/session_1_without_checksums");
    user_->finish();
    for (const Theme theme : {Theme::Dark, Theme::Light}) {
      apply_theme(theme);
      QTRY_COMPARE(user_->find<Plot>("convergence").grab().toImage().pixelColor(1, 1).lightness() < 128,
                   theme == Theme::Dark);
    }
  }
};

QTEST_MAIN(GuiTest)
#include "gui_test.moc"
