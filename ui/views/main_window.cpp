#include "ui/views/main_window.h"

#include <QActionGroup>
#include <QFileDialog>
#include <QLabel>
#include <QMenuBar>
#include <QMessageBox>
#include <QProgressBar>
#include <QPushButton>
#include <QStackedWidget>
#include <QStatusBar>
#include <QToolBar>
#include <QVBoxLayout>

#include <utility>

#include "engine/support/error.h"
#include "sessions/exports/tables.h"
#include "sessions/wording.h"
#include "ui/views/new_session_dialog.h"
#include "ui/views/session_page.h"
#include "ui/views/theme.h"

namespace runnel::ui {

using Phase = SessionController::Phase;

MainWindow::MainWindow()
    : pages_(new QStackedWidget),
      dialog_(new NewSessionDialog(this)),
      summary_(new QLabel),
      device_(new QLabel),
      progress_(new QProgressBar) {
  resize(1400, 860);
  add_commands();
  add_theme_menu();
  pages_->addWidget(make_welcome());
  pages_->addWidget(new SessionPage(session_));
  setCentralWidget(pages_);
  summary_->setObjectName("summary");
  device_->setTextFormat(Qt::PlainText);
  progress_->setRange(0, 1000);
  progress_->setFixedWidth(220);
  statusBar()->addWidget(summary_, 1);
  statusBar()->addPermanentWidget(progress_);
  statusBar()->addPermanentWidget(device_);

  connect(dialog_, &QDialog::accepted, this, &MainWindow::start_new_session);
  connect(&session_, &SessionController::phase_changed, this, &MainWindow::refresh);
  connect(&session_, &SessionController::updated, this, &MainWindow::refresh);
  connect(&session_, &SessionController::opened, this, [this] { from_dialog_ = false; });
  connect(&session_, &SessionController::failed, this, &MainWindow::on_failure);
  connect(&session_, &SessionController::finished, this, [this](Ending ending) {
    if (ending == Ending::NothingLeft) summary_->setText(summary_->text() + tr("; nothing is left to try"));
  });
  refresh();
}

// The pages refer to the session, which as a member would otherwise go first.
MainWindow::~MainWindow() { delete pages_; }

void MainWindow::add_commands() {
  QMenu* menu = menuBar()->addMenu(tr("&Session"));
  QToolBar* bar = addToolBar(tr("Commands"));
  bar->setMovable(false);
  bar->setContextMenuPolicy(Qt::PreventContextMenu);
  const auto command = [&](const char* name, const QString& text, const QKeySequence& keys,
                           const std::function<void()>& action) {
    QAction* added = menu->addAction(text, keys, this, action);
    added->setObjectName(name);
    bar->addAction(added);
    return added;
  };
  new_ = command("new", tr("&New session…"), QKeySequence::New, [this] { ask_for_new_session(); });
  open_ = command("open", tr("&Open session…"), QKeySequence::Open, [this] { ask_for_session(); });
  bar->addAction(menu->addSeparator());
  start_ = command("start", tr("&Start"), Qt::Key_F5,
                   [this] { session_.has_session() ? session_.resume() : ask_for_new_session(); });
  pause_ = command("pause", tr("&Pause"), Qt::Key_F6, [this] { session_.pause(); });
  stop_ = command("stop", tr("S&top"), Qt::SHIFT | Qt::Key_F5, [this] { session_.stop(); });
  bar->addAction(menu->addSeparator());
  export_ = command("export", tr("&Export log…"), Qt::CTRL | Qt::Key_E, [this] { ask_for_export(); });
  menu->addSeparator();
  menu->addAction(tr("&Quit"), Qt::CTRL | Qt::Key_Q, this, &QWidget::close);
}

void MainWindow::add_theme_menu() {
  QMenu* menu = menuBar()->addMenu(tr("&View"));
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

QWidget* MainWindow::make_welcome() {
  auto* page = new QWidget;
  auto* layout = new QVBoxLayout(page);
  auto* text =
      new QLabel(tr("<h1>Runnel</h1><p>Open an ONNX model or pick an example, press Start,<br>and watch its "
                    "kernels get faster on this machine.</p>"));
  text->setAlignment(Qt::AlignCenter);
  layout->addStretch(2);
  layout->addWidget(text);
  layout->addSpacing(16);
  for (QAction* action : {new_, open_}) {
    auto* button = new QPushButton(action->text());
    button->setMinimumSize(220, 34);
    connect(button, &QPushButton::clicked, action, &QAction::trigger);
    connect(action, &QAction::enabledChanged, button, &QPushButton::setEnabled);
    layout->addWidget(button, 0, Qt::AlignCenter);
  }
  layout->addStretch(3);
  return page;
}

void MainWindow::open_argument(const QString& argument) {
  if (QFileInfo(argument).isDir()) return session_.open({argument.toStdString()}, std::nullopt);
  dialog_->set_workload(argument);
  ask_for_new_session();
}

void MainWindow::ask_for_new_session() {
  dialog_->suggest_folder();
  dialog_->open();
}

void MainWindow::start_new_session() {
  from_dialog_ = true;
  try {
    session_.open(dialog_->request(), dialog_->settings());
  } catch (const InputError& error) {
    on_failure(error.what(), true);
  }
}

void MainWindow::ask_for_session() {
  auto* dialog = new QFileDialog(this, tr("Open a session's folder"));
  dialog->setAttribute(Qt::WA_DeleteOnClose);
  dialog->setFileMode(QFileDialog::Directory);
  dialog->setOption(QFileDialog::ShowDirsOnly);
  connect(dialog, &QFileDialog::fileSelected, this, &MainWindow::open_argument);
  dialog->open();
}

void MainWindow::ask_for_export() {
  auto* dialog = new QFileDialog(this, tr("Export the log"), {}, tr("JSON Lines (*.jsonl)"));
  dialog->setAttribute(Qt::WA_DeleteOnClose);
  dialog->setAcceptMode(QFileDialog::AcceptSave);
  dialog->setDefaultSuffix("jsonl");
  dialog->selectFile(QFileInfo(session_.folder()).fileName() + ".jsonl");
  connect(dialog, &QFileDialog::fileSelected, this, [this](const QString& path) {
    try {
      export_jsonl(session_.folder(), path.toStdString());
      statusBar()->showMessage(tr("The log is exported to %1").arg(path), 5000);
    } catch (const std::runtime_error& error) {
      show_error(tr("Cannot export the log"), error.what());
    }
  });
  dialog->open();
}

QMessageBox* MainWindow::show_error(const QString& title, const QString& message) {
  auto* box = new QMessageBox(QMessageBox::Critical, title, message, QMessageBox::Ok, this);
  box->setTextFormat(Qt::PlainText);
  box->setAttribute(Qt::WA_DeleteOnClose);
  box->open();
  return box;
}

void MainWindow::on_failure(const QString& message, bool while_opening) {
  const QMessageBox* box =
      show_error(while_opening ? tr("Cannot open the session") : tr("Tuning has stopped"), message);
  if (std::exchange(from_dialog_, false)) connect(box, &QDialog::finished, dialog_, &QDialog::open);
}

void MainWindow::refresh() {
  const Phase phase = session_.phase();
  const bool idle = phase == Phase::Idle;
  new_->setEnabled(idle);
  open_->setEnabled(idle);
  start_->setEnabled(idle || phase == Phase::Paused);
  start_->setText(session_.has_session() && start_->isEnabled() ? tr("Re&sume") : tr("&Start"));
  pause_->setEnabled(phase == Phase::Running);
  stop_->setEnabled(!idle && phase != Phase::Stopping);
  export_->setEnabled(session_.has_session());
  progress_->setVisible(!idle);
  progress_->setValue(
      phase == Phase::Opening ? 0 : static_cast<int>(progress_->maximum() * session_.budget_spent()));
  const std::map<Phase, QString> words{
      {Phase::Opening, tr("opening")}, {Phase::Paused, tr("paused")}, {Phase::Stopping, tr("stopping")}};
  progress_->setFormat(words.contains(phase) ? words.at(phase) : session_.time_left());
  if (!session_.has_session()) return;
  const SessionHeader& header = session_.state().header();
  pages_->setCurrentIndex(1);
  setWindowTitle(QString::fromStdString(header.workload.text));
  summary_->setText(QString::fromStdString(summary_text(session_.state())));
  summary_->setToolTip(tr("Saved in %1").arg(QString::fromStdString(session_.folder())));
  device_->setText(QString::fromStdString(header.target.description()));
}

}  // namespace runnel::ui
