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
#include "engine/support/front_end.h"
#include "sessions/analysis/accuracy.h"
#include "ui/models/recent_sessions.h"
#include "ui/models/text.h"
#include "ui/views/export_menu.h"
#include "ui/views/manual_window.h"
#include "ui/views/new_session_dialog.h"
#include "ui/views/resume_dialog.h"
#include "ui/views/selection_bar.h"
#include "ui/views/workspace_stack.h"
#include "ui/widgets/dialogs.h"
#include "ui/widgets/icons.h"
#include "ui/widgets/layouts.h"
#include "ui/widgets/theme.h"
#include "ui/workspaces/workspace.h"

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
    : workspaces_(new WorkspaceStack),
      exports_(new ExportMenu(selection_, this)),
      steering_(new SteeringMenu(selection_, this)),
      summary_(plain_label("summary")),
      device_(new QLabel),
      progress_(new QProgressBar) {
  if (!restoreGeometry(QSettings().value("layout/window").toByteArray())) resize(1340, 740);
  speak_for(FrontEnd::Window);
  setAcceptDrops(true);
  setCentralWidget(workspaces_);
  add_commands();
  menuBar()->addMenu(steering_);
  add_view_menu();
  add_help_menu();
  add_status_line();
  workspaces_->go_to("start_workspace");

  const SessionController* controller = &session();
  connect(controller, &SessionController::phase_changed, this, &MainWindow::refresh);
  connect(controller, &SessionController::updated, this, &MainWindow::refresh);
  connect(controller, &SessionController::opened, this, &MainWindow::on_opened);
  connect(controller, &SessionController::failed, this, &MainWindow::on_failure);
  connect(controller, &SessionController::comparison_failed, this,
          [this](const QString& message) { show_error(this, tr("Cannot compare"), message); });
  connect(&selection_, &Selection::panel_wanted, workspaces_, &WorkspaceStack::go_to);
  connect(&selection_, &Selection::changed, this, &MainWindow::show_warnings);
  connect(controller, &SessionController::consent_needed, this, &MainWindow::ask_for_consent);
  connect(controller, &SessionController::settings_needed, this, &MainWindow::ask_to_resume);
  connect(controller, &SessionController::noticed, this,
          [this](const QString& text) { statusBar()->showMessage(text.simplified(), kNewsMilliseconds); });
  connect(controller, &SessionController::finished, this, [this](Ending ending) {
    from_dialog_ = false;
    if (ending == Ending::NothingLeft) summary_->setText(summary_->text() + tr("; nothing is left to try"));
  });
  refresh();
}

// The panels refer to the selection, which as a member would otherwise go first.
MainWindow::~MainWindow() {
  delete workspaces_;
  selection_.disconnect();
}

void MainWindow::add_commands() {
  QMenu* menu = menuBar()->addMenu(tr("&Session"));
  QToolBar* bar = addToolBar(tr("Commands"));
  bar->setMovable(false);
  bar->setIconSize({16, 16});
  bar->setToolButtonStyle(Qt::ToolButtonTextBesideIcon);
  bar->toggleViewAction()->setVisible(false);
  const auto command = [&](const char* name, const QString& text, const QKeySequence& keys,
                           const QString& tip, const std::function<void()>& action) {
    return add_command(*menu, name, text, keys, tip, action);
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
              [this] { session().has_session() ? selection_.session().resume() : ask_for_new_session(); });
  resume_with_ =
      command("resume_with", tr("Resume &with other settings…"), Qt::CTRL | Qt::Key_F5,
              tr("Tunes the session further, with another budget or search."), [this] { ask_to_resume(); });
  pause_ =
      command("pause", tr("&Pause"), Qt::Key_F6, tr("Waits after the current trial; the clock stops too."),
              [this] { selection_.session().pause(); });
  stop_ = command("stop", tr("S&top"), Qt::SHIFT | Qt::Key_F5,
                  tr("Stops tuning. Every trial is already saved."), [this] { selection_.session().stop(); });
  menu->addSeparator();
  menu->addMenu(exports_);
  menu->addAction(tr("&Quit"), Qt::CTRL | Qt::Key_Q, this, &QWidget::close);
  new_->setIconText(tr("New"));
  open_->setIconText(tr("Open"));
  bar->addActions({new_, open_});
  bar->addSeparator();
  bar->addActions({start_, pause_, stop_});
  bar->addSeparator();
  auto* chooser = new SelectionBar(selection_);
  chooser->setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Preferred);
  bar->addWidget(chooser);
}

void MainWindow::add_workspaces(QMenu& menu) {
  const auto add = [&](const char* name, const QString& keys, const QString& title, const QString& tip,
                       Workspace* workspace) {
    menu.addAction(workspaces_->add_workspace(name, keys, title, tip, workspace));
  };
  add("start_workspace", "Alt+Home", tr("Start"), tr("What have I tuned, and what next?"),
      start_workspace(selection_, new_, open_, [this](const QString& argument) { open_argument(argument); }));
  add("model_workspace", "Ctrl+1", tr("Model"),
      tr("Is it faster than what I run today, and where does the time go?"),
      model_workspace(selection_, *steering_));
  add("search_workspace", "Ctrl+2", tr("Search"),
      tr("What has been tried, what matters, and where is the descent going?"),
      search_workspace(selection_, exports_));
  add("workbench_workspace", "Ctrl+3", tr("Workbench"),
      tr("Why does this schedule take this long, and what if I change that?"),
      workbench_workspace(selection_, *steering_));
  add("compare_workspace", "Ctrl+4", tr("Compare"), tr("What differs between two trials, or two sessions?"),
      compare_workspace(selection_));
}

void MainWindow::add_view_menu() {
  QMenu* menu = menuBar()->addMenu(tr("&View"));
  add_workspaces(*menu);
  QAction* movable = add_command(*menu, "movable_panels", tr("&Move the panels"), {},
                                 tr("Gives each panel a title bar by which to drag it."), [] {});
  movable->setCheckable(true);
  connect(movable, &QAction::toggled, this, [this](bool can_move) {
    for (Workspace* workspace : findChildren<Workspace*>()) workspace->set_movable(can_move);
  });
  menu->addAction(tr("&Reset the panels"), this, [this] { workspaces_->current()->reset_layout(); })
      ->setObjectName("reset_panels");
  menu->addSeparator();
  menu->addAction(tr("&Previous trial"), Qt::ALT | Qt::Key_Left, this, [this] { selection_.step_trial(-1); })
      ->setObjectName("previous");
  menu->addAction(tr("&Next trial"), Qt::ALT | Qt::Key_Right, this, [this] { selection_.step_trial(1); });
  menu->addAction(tr("&Best trial"), Qt::CTRL | Qt::Key_B, this, [this] { selection_.follow_best(true); });
  menu->addAction(tr("&Keep the trial as the baseline"), Qt::CTRL | Qt::Key_K, this,
                  [this] { selection_.keep_baseline(); });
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
  add("tour", tr("A &tour of the window"), "docs/gui.md")->setShortcut(QKeySequence::HelpContents);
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
  return workspaces_->current()->busy() || selection_.busy() || exports_->busy() ||
         (dialog_ != nullptr && dialog_->busy());
}

void MainWindow::open_argument(const QString& argument) {
  if (session().is_tuning()) return statusBar()->showMessage(tr("Stop tuning first."), kNewsMilliseconds);
  const QFileInfo file(argument);
  if (file.isDir() || (file.isFile() && file.fileName() == qt(log_path({})))) {
    return selection_.session().open({(file.isDir() ? argument : file.path()).toStdString()}, std::nullopt);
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
  selection_.session().open(dialog_->request(), dialog_->settings());
}

void MainWindow::ask_to_resume() {
  ask_how_to_resume(this, session().last_settings(),
                    [this](const TuneSettings& settings) { selection_.session().resume_with(settings); });
}

void MainWindow::ask_for_consent(const QStringList& commands) {
  ask_to_confirm(
      this, tr("Start the session's workers?"),
      tr("The session's file says that it was tuned through these commands. They would run on this "
         "computer, with your rights.\n\n%1")
          .arg(commands.join("\n\n")),
      tr("Run them"), [this] { selection_.session().consent(); });
}

void MainWindow::on_opened() {
  from_dialog_ = false;
  const SessionHeader& header = session().state().header();
  remember_session({qt(session().folder()), qt(header.workload.text)});
  setWindowTitle(qt(header.workload.text + accuracy_suffix(header.workload)).replace("[*]", "[*][*]"));
  QString tip = tr("Saved in %1").arg(qt(session().folder()));
  for (const std::string& fault : session().state().damage()) tip += tr("\nSkipped %1").arg(qt(fault));
  summary_->setToolTip(plain_tip(tip));
  device_->setText(qt(header.target.description()));
  if (workspaces_->current_name() == "start_workspace")
    workspaces_->go_to(header.tasks.size() > 1 ? "model_workspace" : "search_workspace");

  refresh();
}

void MainWindow::on_failure(const QString& message, bool while_opening) {
  const QDialog* box =
      show_error(this, while_opening ? tr("Cannot open the session") : tr("Tuning has stopped"), message);
  if (std::exchange(from_dialog_, false) && while_opening)
    connect(box, &QDialog::finished, this, &MainWindow::ask_for_new_session);
}

void MainWindow::show_warnings() {
  if (!session().has_session()) return;
  QStringList warnings{qt(warnings_text(session().state())), selection_.fate_text()};
  if (!session().refusal().isEmpty())
    warnings << tr("Your request was not served: %1.").arg(session().refusal());
  workspaces_->show_warning(warnings.join(' ').simplified());
}

void MainWindow::refresh() {
  const Phase phase = session().phase();
  const bool idle = phase == Phase::Idle;
  for (QAction* action : {new_, open_}) action->setEnabled(!session().is_tuning());
  reload_->setEnabled(idle && session().has_session());
  resume_with_->setEnabled(idle && session().has_session());
  start_->setEnabled(idle || phase == Phase::Paused);
  start_->setText(session().has_session() ? tr("Re&sume") : tr("&Start"));
  pause_->setEnabled(phase == Phase::Running && session().is_searching());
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
                   selection_.session().stop();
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
