#include "ui/views/main_window.h"

#include <QActionGroup>
#include <QCloseEvent>
#include <QFileInfo>
#include <QMenuBar>
#include <QMimeData>
#include <QProgressBar>
#include <QSettings>
#include <QStatusBar>
#include <QToolBar>
#include <utility>

#include "engine/support/error.h"
#include "ui/models/recent_sessions.h"
#include "ui/models/text.h"
#include "ui/pages/page.h"
#include "ui/views/export_menu.h"
#include "ui/views/manual_window.h"
#include "ui/views/new_session_dialog.h"
#include "ui/views/page_stack.h"
#include "ui/views/selection_bar.h"
#include "ui/widgets/dialogs.h"
#include "ui/widgets/icons.h"
#include "ui/widgets/layouts.h"
#include "ui/widgets/theme.h"

namespace runnel::ui {
namespace {

using Phase = SessionController::Phase;

constexpr int kNewsMilliseconds = 8000;

QString dropped_file(const QDropEvent& event) {
  const QList<QUrl> urls = event.mimeData()->urls();
  return urls.size() == 1 ? urls.front().toLocalFile() : QString();
}

}  // namespace

MainWindow::MainWindow()
    : pages_(new PageStack),
      exports_(new ExportMenu(bench_, this)),
      summary_(plain_label("summary")),
      device_(new QLabel),
      progress_(new QProgressBar) {
  if (!restoreGeometry(QSettings().value("layout/window").toByteArray())) resize(1340, 740);
  setAcceptDrops(true);
  setCentralWidget(pages_);
  add_commands();
  add_view_menu();
  add_help_menu();
  add_status_line();
  pages_->show_page("start_page");

  const SessionController* controller = &session();
  connect(controller, &SessionController::phase_changed, this, &MainWindow::refresh);
  connect(controller, &SessionController::updated, this, &MainWindow::refresh);
  connect(controller, &SessionController::opened, this, &MainWindow::on_opened);
  connect(controller, &SessionController::failed, this, &MainWindow::on_failure);
  connect(controller, &SessionController::comparison_failed, this,
          [this](const QString& message) { show_error(this, tr("Cannot compare"), message); });
  connect(&bench_, &Workbench::page_wanted, pages_, &PageStack::show_page);
  connect(&bench_, &Workbench::changed, this, [this] {
    if (session().has_session())
      pages_->show_warning((qt(busy_machine_text(session().state())) + " " + bench_.fate_text()).trimmed());
  });
  connect(controller, &SessionController::consent_needed, this, &MainWindow::ask_for_consent);
  connect(controller, &SessionController::noticed, this,
          [this](const QString& text) { statusBar()->showMessage(text.simplified(), kNewsMilliseconds); });
  connect(controller, &SessionController::finished, this, [this](Ending ending) {
    from_dialog_ = false;
    if (ending == Ending::NothingLeft) summary_->setText(summary_->text() + tr("; nothing is left to try"));
  });
  refresh();
}

// The pages refer to the workbench, which as a member would otherwise go first.
MainWindow::~MainWindow() { delete pages_; }

void MainWindow::add_commands() {
  QMenu* menu = menuBar()->addMenu(tr("&Session"));
  QToolBar* bar = addToolBar(tr("Commands"));
  bar->setMovable(false);
  bar->setIconSize({16, 16});
  bar->setToolButtonStyle(Qt::ToolButtonTextBesideIcon);
  bar->toggleViewAction()->setVisible(false);
  const auto command = [&](const char* name, const QString& text, const QKeySequence& keys,
                           const QString& tip, const std::function<void()>& action) {
    QAction* added = menu->addAction(icon_named(name), text, keys, this, action);
    added->setObjectName(name);
    added->setToolTip(tip + " " + keys.toString(QKeySequence::NativeText));
    return added;
  };
  new_ = command("new", tr("&New session…"), QKeySequence::New, tr("Tunes a model or an operator."),
                 [this] { ask_for_new_session(); });
  open_ = command("open", tr("&Open session…"), QKeySequence::Open,
                  tr("Shows a session's folder, even while another process tunes it."), [this] {
                    ask_for_folder(this, tr("Open a session's folder"),
                                   [this](const QString& folder) { open_argument(folder); });
                  });
  reload_ = command("reload", tr("&Reload"), Qt::CTRL | Qt::Key_R, tr("Reads the session again."),
                    [this] { open_argument(qt(session().folder())); });
  menu->addSeparator();
  start_ =
      command("start", tr("&Start"), Qt::Key_F5, tr("Goes on after a pause, or tunes the session further."),
              [this] { session().has_session() ? bench_.session().resume() : ask_for_new_session(); });
  pause_ =
      command("pause", tr("&Pause"), Qt::Key_F6, tr("Waits after the current trial; the clock stops too."),
              [this] { bench_.session().pause(); });
  stop_ = command("stop", tr("S&top"), Qt::SHIFT | Qt::Key_F5,
                  tr("Stops tuning. Every trial is already saved."), [this] { bench_.session().stop(); });
  menu->addSeparator();
  menu->addMenu(exports_);
  menu->addAction(tr("&Quit"), Qt::CTRL | Qt::Key_Q, this, &QWidget::close);
  new_->setIconText(tr("New"));
  open_->setIconText(tr("Open"));
  bar->addActions({new_, open_});
  bar->addSeparator();
  bar->addActions({start_, pause_, stop_});
  bar->addSeparator();
  auto* selection = new SelectionBar(bench_);
  selection->setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Preferred);
  bar->addWidget(selection);
}

void MainWindow::add_pages(QMenu& menu) {
  const auto add = [&](const char* name, const QString& keys, const QString& title, const QString& tip,
                       const std::function<MakePage>& make) {
    menu.addAction(pages_->add_page(name, keys, title, tip, [this, make] { return make(bench_); }));
  };
  add("start_page", "Alt+Home", tr("Start"), tr("Examples and recent sessions."), [this](Workbench& bench) {
    return start_page(bench, new_, open_, [this](const QString& argument) { open_argument(argument); });
  });
  add("overview_page", "Ctrl+1", tr("Overview"),
      tr("The total time, the comparison with ONNX Runtime, and the tasks."), overview_page);
  add("graph_page", "Ctrl+2", tr("Graph"), tr("The model's layers by their own names, coloured by time."),
      graph_page);
  add("sizes_page", "Ctrl+L", tr("Sizes"),
      tr("Time against size, and the schedule for each part of a range."), sizes_page);
  add("diagnosis_page", "Ctrl+3", tr("Diagnosis"), tr("What limits the kernel, and what to try."),
      diagnosis_page);
  pages_->add_heading(tr("Search"));
  add("convergence_page", "Ctrl+4", tr("Convergence"), tr("The task's trials as they come."),
      convergence_page);
  add("landscape_page", "Ctrl+5", tr("Landscape"),
      tr("The predicted cost over two knobs, and a replay of the descent."), landscape_page);
  add("trials_page", "Ctrl+6", tr("Trials"), tr("The task's trials as a table."),
      [this](Workbench& bench) { return trials_page(bench, exports_); });
  pages_->add_heading(tr("Schedule"));
  add("nest_page", "Ctrl+7", tr("Loop nest"), tr("The trial's loops, tiles and code."), nest_page);
  add("formulas_page", "Ctrl+8", tr("Formulas"), tr("What the cost model knows of the trial."),
      formulas_page);
  pages_->add_heading(tr("Experiment"));
  add("editor_page", "Ctrl+9", tr("Editor"), tr("Change tiles by hand, and measure them."), editor_page);
  add("compare_page", "Ctrl+0", tr("Compare"), tr("Two trials, and why one is faster."), compare_page);
}

void MainWindow::add_view_menu() {
  QMenu* menu = menuBar()->addMenu(tr("&View"));
  add_pages(*menu);
  menu->addSeparator();
  menu->addAction(tr("&Previous trial"), Qt::ALT | Qt::Key_Left, this, [this] { bench_.step_trial(-1); })
      ->setObjectName("previous");
  menu->addAction(tr("&Next trial"), Qt::ALT | Qt::Key_Right, this, [this] { bench_.step_trial(1); });
  menu->addAction(tr("&Best trial"), Qt::CTRL | Qt::Key_B, this, [this] { bench_.follow_best(true); });
  menu->addAction(tr("P&in the trial for comparing"), Qt::CTRL | Qt::Key_P, this,
                  [this] { bench_.pin_trial(); });
  menu->addSeparator();
  auto* group = new QActionGroup(this);
  for (const auto& entry : {std::pair{tr("&System colours"), Theme::System},
                            {tr("&Light"), Theme::Light},
                            {tr("&Dark"), Theme::Dark}}) {
    QAction* action = group->addAction(menu->addAction(entry.first, this, [theme = entry.second] {
      apply_theme(theme);
      save_theme(theme);
    }));
    action->setCheckable(true);
    action->setChecked(entry.second == saved_theme());
  }
}

void MainWindow::add_help_menu() {
  QMenu* menu = menuBar()->addMenu(tr("&Help"));
  const auto add = [&](const char* name, const QString& text, const char* page) {
    QAction* action = menu->addAction(icon_named(name), text, this, [this, page] {
      if (manual_ == nullptr) manual_ = new ManualWindow(this);
      manual_->show_page(page);
    });
    action->setObjectName(name);
    return action;
  };
  add("manual", tr("&Manual"), "README.md#manual");
  add("tour", tr("A &tour of the pages"), "docs/gui.md")->setShortcut(QKeySequence::HelpContents);
  add("worked_example", tr("A &worked example"), "docs/worked-example.md");
  add("glossary", tr("&Glossary"), "docs/glossary.md");
}

void MainWindow::add_status_line() {
  device_->setTextFormat(Qt::PlainText);
  summary_->setIndent(6);
  progress_->setRange(0, 1000);
  progress_->setFixedWidth(240);
  statusBar()->addWidget(summary_, 1);
  statusBar()->addPermanentWidget(progress_);
  statusBar()->addPermanentWidget(device_);
  connect(exports_, &ExportMenu::told, this,
          [this](const QString& news) { statusBar()->showMessage(news, kNewsMilliseconds); });
}

bool MainWindow::busy() const {
  return pages_->current()->busy() || bench_.busy() || exports_->busy() ||
         (dialog_ != nullptr && dialog_->busy());
}

void MainWindow::open_argument(const QString& argument) {
  if (session().is_tuning()) return statusBar()->showMessage(tr("Stop tuning first."), kNewsMilliseconds);
  const QFileInfo file(argument);
  if (file.isDir() || (file.isFile() && file.fileName() == qt(log_path({})))) {
    return bench_.session().open({(file.isDir() ? argument : file.path()).toStdString()}, std::nullopt);
  }
  dialog().set_workload(argument);
  ask_for_new_session();
}

NewSessionDialog& MainWindow::dialog() {
  if (dialog_ != nullptr) return *dialog_;
  dialog_ = new NewSessionDialog(this);
  connect(dialog_, &QDialog::accepted, this, &MainWindow::start_new_session);

  return *dialog_;
}

void MainWindow::ask_for_new_session() {
  dialog().suggest_folder();
  dialog().open();
}

void MainWindow::start_new_session() {
  from_dialog_ = true;
  bench_.session().open(dialog_->request(), dialog_->settings());
}

void MainWindow::ask_for_consent(const QStringList& commands) {
  ask_to_confirm(
      this, tr("Start the session's workers?"),
      tr("The session's file says that it was tuned through these commands. They would run on this "
         "computer, with your rights.\n\n%1")
          .arg(commands.join("\n\n")),
      tr("Run them"), [this] { bench_.session().consent(); });
}

void MainWindow::on_opened() {
  from_dialog_ = false;
  const SessionHeader& header = session().state().header();
  remember_session({qt(session().folder()), qt(header.workload.text)});
  const Precision precision = header.workload.chosen_precision();
  setWindowTitle(
      qt(header.workload.text + (precision == Precision::Full ? "" : ", at precision " + name_of(precision)))
          .replace("[*]", "[*][*]"));
  QString tip = tr("Saved in %1").arg(qt(session().folder()));
  for (const std::string& fault : session().state().damage()) tip += tr("\nSkipped %1").arg(qt(fault));
  summary_->setToolTip(plain_tip(tip));
  device_->setText(qt(header.target.description()));
  if (pages_->current_name() == "start_page")
    pages_->show_page(header.tasks.size() > 1 ? "overview_page" : "convergence_page");

  refresh();
}

void MainWindow::on_failure(const QString& message, bool while_opening) {
  const QDialog* box =
      show_error(this, while_opening ? tr("Cannot open the session") : tr("Tuning has stopped"), message);
  if (std::exchange(from_dialog_, false) && while_opening)
    connect(box, &QDialog::finished, this, &MainWindow::ask_for_new_session);
}

void MainWindow::refresh() {
  const Phase phase = session().phase();
  const bool idle = phase == Phase::Idle;
  for (QAction* action : {new_, open_}) action->setEnabled(!session().is_tuning());
  reload_->setEnabled(idle && session().has_session());
  start_->setEnabled(idle || phase == Phase::Paused);
  start_->setText(session().has_session() ? tr("Re&sume") : tr("&Start"));
  pause_->setEnabled(phase == Phase::Running);
  stop_->setEnabled(!idle && phase != Phase::Stopping);
  exports_->menuAction()->setEnabled(session().has_session());
  progress_->setVisible(!idle);
  progress_->setValue(static_cast<int>(progress_->maximum() * session().budget_spent()));
  progress_->setFormat(session().activity());
  if (session().has_session()) summary_->setText(qt(summary_text(session().state())));
  if (closing_ && idle) QMetaObject::invokeMethod(this, &QWidget::close, Qt::QueuedConnection);
}

void MainWindow::closeEvent(QCloseEvent* event) {
  QSettings().setValue("layout/window", saveGeometry());
  if (!session().is_tuning()) return event->accept();
  event->ignore();
  if (closing_) return;
  ask_to_confirm(this, tr("Stop tuning?"),
                 tr("Tuning is under way. Every trial is saved, and the session can be resumed."),
                 tr("Stop and close"), [this] {
                   closing_ = true;
                   bench_.session().stop();
                   refresh();
                 });
}

void MainWindow::dragEnterEvent(QDragEnterEvent* event) {
  if (!dropped_file(*event).isEmpty()) event->acceptProposedAction();
}

void MainWindow::dropEvent(QDropEvent* event) {
  event->acceptProposedAction();
  open_argument(dropped_file(*event));
}

}  // namespace runnel::ui
