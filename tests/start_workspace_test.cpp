// The start workspace of the real window, and the words of its errors.

#include <QFileDialog>
#include <QLineEdit>
#include <QMenu>
#include <QMessageBox>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QTabWidget>
#include <QTextBlock>

#include "tests/gui/driver.h"
#include "tests/support/testing.h"
#include "ui/models/text.h"
#include "ui/views/new_session_dialog.h"
#include "ui/widgets/dialogs.h"

using namespace runnel;
using namespace runnel::testing;
using namespace runnel::ui;
namespace fs = std::filesystem;

class StartWorkspaceTest : public QObject {
  Q_OBJECT

  std::unique_ptr<Driver> user_;

  fs::path file(const char* name) const { return user_->path(name).toStdString(); }
  QTabWidget& tabs() const { return user_->find<QTabWidget>("operator_tabs"); }
  QPlainTextEdit& editor() const { return *qobject_cast<QPlainTextEdit*>(tabs().currentWidget()); }
  QString underlined() const {
    const QList<QTextEdit::ExtraSelection> marks = editor().extraSelections();
    return marks.isEmpty() ? QString() : marks.front().cursor.selectedText();
  }

  void type_lines(const QStringList& lines) const {
    for (const QString& line : lines) {
      QTest::keyClicks(&editor(), line);
      QTest::keyClick(&editor(), Qt::Key_Return);
    }
    user_->settle();
  }

  void open_operator(const char* name) const {
    user_->click("operator_open");
    user_->give_path(user_->path(name));
  }

  /// Both lines of a cell of the recent sessions.
  QStringList recent(int row, const char* column) const {
    return user_->cell("recent", row, column).split('\n');
  }

 private slots:
  void init() { user_ = std::make_unique<Driver>(); }
  void cleanup() { user_.reset(); }

  void an_operator_is_written_mended_and_tuned() {
    user_->click("start_write");
    user_->click("operator_new");
    type_lines({"size N = 48", "input a[N, N]", "y[i, j] = min(k; a[i, k] + bee[k, j])"});
    QCOMPARE(user_->label("operator_status"), "Line 3, column 28: unknown name 'bee'");
    QCOMPARE(underlined(), "bee");
    QVERIFY(editor().document()->firstBlock().layout()->formats().size() >= 2);
    user_->click("operator_tune");
    user_->settle();
    QCOMPARE(user_->window().findChild<QFileDialog*>(), nullptr);
    for (int letter = 0; letter < 3; ++letter) QTest::keyClick(&editor(), Qt::Key_Delete);
    QTest::keyClicks(&editor(), "a");
    user_->settle();
    QCOMPARE(user_->label("operator_status"), "Ready to tune.");
    QCOMPARE(underlined(), "");
    QCOMPARE(user_->cell("operator_operands", 1, "Role"), "output");
    QCOMPARE(user_->cell("operator_tasks", 0, "Data"), "18 KiB");

    user_->click("operator_tune");
    user_->settle();
    user_->give_path(user_->path("paths"));
    QCOMPARE(qt(read_file(file("paths.rnl"))), editor().toPlainText());
    QCOMPARE(user_->find<QLineEdit>("workload").text(), user_->path("paths.rnl"));
    user_->start_session(user_->path("paths.rnl"), "paths", "CPU", 4);
    user_->finish();
    QVERIFY(user_->state().trials().size() == 4 && user_->state().progress(0).best_ms > 0);
  }

  void a_fault_at_the_end_of_a_line_marks_the_word_before() {
    user_->go_to("operator_panel");
    editor().setPlainText("input a[4]\ny[i]  # what?\n");
    user_->settle();
    VERIFY_CONTAINS(user_->label("operator_status"), "Line 2");
    QCOMPARE(underlined(), "]");
  }

  void the_dialog_asks_for_a_size_that_an_edit_has_opened() {
    write_file(file("sum.rnl"), "size N = 8\ninput a[N]\ny = sum(i; a[i])\n");
    user_->go_to("operator_panel");
    open_operator("sum.rnl");
    user_->click("operator_tune");
    user_->settle();
    user_->find<NewSessionDialog>().reject();
    editor().moveCursor(QTextCursor::Start);
    type_lines({"size M"});
    VERIFY_CONTAINS(user_->label("operator_status"), "M is taken as 64");
    user_->click("operator_tune");
    user_->settle();
    VERIFY_CONTAINS(user_->label("check"), "Give the size of M");
  }

  void typed_text_is_never_lost() {
    user_->go_to("operator_panel");
    type_lines({"# mine"});
    const QString typed = editor().toPlainText();
    for (QAction* example : user_->find<QPushButton>("operator_examples").menu()->actions()) {
      example->trigger();
      user_->settle();
      QCOMPARE(user_->label("operator_status"), "Ready to tune.");
    }
    QVERIFY(tabs().count() > 1);
    tabs().setCurrentIndex(0);
    QTest::keyClicks(&editor(), "# and this, at the last moment");
    const QString last = editor().toPlainText();
    QVERIFY(last.startsWith("# mine\n# and this") && last.size() > typed.size());

    user_->restart();
    user_->go_to("operator_panel");
    QCOMPARE(tabs().count(), 1);
    QCOMPARE(editor().toPlainText(), last);
    emit tabs().tabCloseRequested(0);
    VERIFY_CONTAINS(user_->dismiss_message(), "is not saved");
    user_->click("operator_save");
    user_->give_path("/proc/nothing.rnl");
    VERIFY_CONTAINS(user_->dismiss_message(), "nothing.rnl");
    user_->restart();
    user_->go_to("operator_panel");
    QCOMPARE(editor().toPlainText(), last);
    emit tabs().tabCloseRequested(0);
    user_->click("confirm");
    user_->restart();
    QVERIFY(!editor().toPlainText().contains("mine"));
  }

  void files_open_as_editors_save_them_and_are_not_overwritten_unseen() {
    user_->go_to("operator_panel");
    write_file(file("windows.rnl"),
               "\xEF\xBB\xBF# gr\xC3\xB6\xC3\x9F"
               "er\r\ninput a[4]\r\ny[i] = b[i]\r\n");
    write_file(file("latin.rnl"),
               "# gr\xF6\xDF"
               "er\ninput a[4]\ny[i] = a[i]\n");
    open_operator("latin.rnl");
    VERIFY_CONTAINS(user_->dismiss_message(), "save it as UTF-8");
    open_operator("windows.rnl");
    QCOMPARE(editor().toPlainText(), "# größer\ninput a[4]\ny[i] = b[i]\n");
    QCOMPARE(underlined(), "b");

    write_file(file("windows.rnl"), "theirs");
    fs::last_write_time(file("windows.rnl"),
                        fs::last_write_time(file("windows.rnl")) + std::chrono::seconds(5));
    type_lines({"# mine"});
    user_->click("operator_save");
    const auto choosers = user_->window().findChildren<QFileDialog*>();
    QVERIFY(std::ranges::any_of(choosers, &QWidget::isVisible));
    QCOMPARE(read_file(file("windows.rnl")), "theirs");
  }

  void recent_sessions_show_their_results_or_their_faults() {
    user_->start_session("dense:m=8,n=16,k=4", "kept", "CPU", 3);
    user_->finish();
    const SessionState tuned = user_->state();
    for (const char* name : {"gone", "damaged"}) {
      fs::copy(file("kept"), file(name));
      user_->window().open_argument(user_->path(name));
      user_->finish();
    }
    user_->go_to("start_workspace");
    fs::remove_all(file("gone"));
    write_file(file("damaged/log.jsonl"), "{\"kind\": 7}\n");
    user_->restart();
    user_->settle();
    QCOMPARE(recent(0, "Device").front(), "Damaged");
    QCOMPARE(recent(1, "Device").front(), "Gone");
    QCOMPARE(recent(2, "Workload"), QStringList({"dense:m=8,n=16,k=4", "kept"}));
    QCOMPARE(recent(2, "Device").join(", "), qt(tuned.header().target.description()));
    VERIFY_CONTAINS(recent(2, "Result").front(), qt(time_text(tuned.progress(0).best_ms)));
    QCOMPARE(recent(2, "Speed-up").front(), qt(gain_text(default_timing(tuned, 0), best_timing(tuned, 0))));
    QCOMPARE(recent(2, "Date").front(),
             QFileInfo(user_->path("kept/log.jsonl")).lastModified().date().toString(Qt::ISODate));

    // A log of the same size and date is not read again, so this goes unnoticed.
    const fs::path log = file("kept/log.jsonl");
    const fs::file_time_type written = fs::last_write_time(log);
    write_file(log, std::string(fs::file_size(log), '?'));
    fs::last_write_time(log, written);
    user_->restart();
    user_->settle();
    QCOMPARE(recent(2, "Trials").front(), "3");
    user_->click_row("recent", 1);
    user_->trigger("forget_session");
    QCOMPARE(user_->rows("recent"), 2);
    QCOMPARE(recent(1, "Workload").back(), "kept");
  }

  void errors_name_controls_and_leave_the_user_s_words() {
    const QString model = user_->path("it's --from --dim.rnl");
    write_file(model.toStdString(), "input a[8]\ny[i] = a[i] + 1\n");
    user_->start_session(model, "odd", "CPU", 1);
    user_->finish();
    write_file(model.toStdString(), "input a[9]\ny[i] = a[i] * a[i]\n");
    user_->window().open_argument(model);
    user_->type("folder", user_->path("odd"));
    user_->settle();
    QCOMPARE(
        user_->label("check"),
        QString("'%1' has changed since the session '%2' began; use another folder, and '%2' under Search > "
                "Learn from to start from what it found")
            .arg(model, user_->path("odd")));
    user_->find<NewSessionDialog>().reject();

    user_->start_session("dense:m=8,n=16,k=4", "dense", "CPU", 1);
    user_->finish();
    user_->selection().session().compare("false");
    VERIFY_CONTAINS(user_->dismiss_message(), "another Python in the field Python");
  }

  void dialogs_fit_a_small_screen() {
    const auto fits = [](const QWidget& dialog) { return dialog.width() <= 1000 && dialog.height() <= 560; };
    std::string sizes;
    for (char name = 'A'; name <= 'T'; ++name) sizes += std::string("size ") + name + "\n";
    write_file(file("open.rnl"), sizes + "input a[A]\ny[i] = a[i]\n");
    user_->window().open_argument(user_->path("open.rnl"));
    user_->settle();
    QVERIFY(user_->find<QWidget>("dimension_T").isVisible() && fits(user_->find<NewSessionDialog>()));
    for (const char* word : {"a line\n", "words ", "x"}) {
      const QString message = QString(word).repeated(900).trimmed();
      auto* box = qobject_cast<QMessageBox*>(show_error(&user_->window(), "Title", message));
      QVERIFY(fits(*box) && (box->text() + "\n" + box->detailedText()).endsWith(message));
      box->reject();
    }
  }
};

QTEST_MAIN(StartWorkspaceTest)
#include "start_workspace_test.moc"
