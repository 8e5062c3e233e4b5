#include <QAction>
#include <QDir>
#include <QLayout>
#include <QMenu>
#include <QShortcut>
#include <QTabWidget>

#include "sessions/analysis/operator_preview.h"
#include "ui/models/table_model.h"
#include "ui/models/text.h"
#include "ui/widgets/icons.h"
#include "ui/widgets/layouts.h"
#include "ui/widgets/table_view.h"
#include "ui/workspaces/start/operator_text.h"
#include "ui/workspaces/start/panels.h"

namespace runnel::ui {
namespace {

constexpr int kCheckPauseMilliseconds = 250;
constexpr const char* kFirstOperator = R"(# A dense layer with a ReLU. Change it, or choose an example.
size M = 128, N = 512, K = 256
input x[M, K]
const w[N, K], bias[N]

y[i, j] = relu(sum(k; x[i, k] * w[j, k]) + bias[j])
)";

/// Operators in the expression language, each in a tab of its own, and what the one in front comes to.
class OperatorPanel : public Panel {
 public:
  OperatorPanel(Selection& selection, QAction* new_session, PathHandler picked)
      : Panel(selection, Needs::Nothing),
        picked_(std::move(picked)),
        operands_({{tr("Name"), false, tr("A tensor that the operator reads or gives.")},
                   {tr("Role"), false, tr("Kernels may repack a const, and each run brings its inputs.")},
                   {tr("Type"), false, tr("Of its elements.")},
                   {tr("Shape"), false, tr("Its sizes.")}}),
        kernels_({{tr("Task"), false, tr("A kernel that is tuned. Its tooltip has what it computes.")},
                  {tr("Calls"), true, tr("How often one run calls it.")},
                  {tr("MFLOP"), true, tr("Millions of operations in one call.")},
                  {tr("Data"), true, tr("The size of its operands and its result.")}}) {
    tabs_->setTabsClosable(true);
    tabs_->setDocumentMode(true);
    QWidget* results =
        column({titled(tr("Operands"), new TableView("operator_operands", &operands_, {3})),
                titled(tr("Tasks on this CPU"), new TableView("operator_tasks", &kernels_, {0}))},
               nullptr);
    QWidget* panes = split("operator", Qt::Horizontal, {{column({tabs_, status_}, tabs_), 5}, {results, 3}});
    QWidget* content = column({make_commands(), panes}, panes);
    content->layout()->setContentsMargins(4, 6, 4, 4);
    set_content(content);
    pause_.setSingleShot(true);
    pause_.setInterval(kCheckPauseMilliseconds);
    connect(&pause_, &QTimer::timeout, this, [this] { check(); });
    connect(&checker_, &Jobs::failed, this,
            [this](const QString& message) { show_preview({message.toStdString()}); });
    connect(new_session, &QAction::enabledChanged, tune_, &QPushButton::setEnabled);
    for (OperatorText* kept : OperatorText::restore()) add_tab(kept);
    if (tabs_->count() == 0) add_tab(new OperatorText("operator.rnl", kFirstOperator));
    connect(tabs_, &QTabWidget::currentChanged, this, [this] { check(); });
    connect(tabs_, &QTabWidget::tabCloseRequested, this, [this](int tab) { ask_to_close(text_at(tab)); });
  }

  // The tabs outlive the members that their signals would reach.
  ~OperatorPanel() override { tabs_->disconnect(this); }

  bool busy() const override { return pause_.isActive() || checker_.busy(); }

 private:
  void refresh(Changes /*changes*/) override {}

  void showEvent(QShowEvent* event) override {
    Panel::showEvent(event);
    check();
  }

  QWidget* make_commands() {
    QPushButton* fresh = button("operator_new", tr("&New"), tr("Opens an empty tab."),
                                [this] { open_tab(new OperatorText("operator.rnl", {})); });
    QPushButton* open =
        button("operator_open", tr("&Open…"), tr("Opens an expression file in a new tab."), [this] {
          ask_to_open(this, tr("Open an operator"), tr("Expression files (*.rnl)"),
                      [this](const QString& path) { open_file(path, false); });
        });
    QPushButton* save_as = button("operator_save_as", tr("Save &as…"), tr("Writes the text to another file."),
                                  [this] { ask_where_to_save({}); });
    QPushButton* write =
        button("operator_save", tr("Save"), tr("Writes the text to its file. Ctrl+S"), [this] { save({}); });
    auto* samples = with_tip(named<QPushButton>("operator_examples", tr("&Examples")),
                             tr("Opens a copy of an example in a new tab."));
    samples->setMenu(new QMenu(samples));
    for (const auto& [title, path] : expression_examples())
      samples->menu()->addAction(title, this, [this, file = path] { open_file(file, true); });
    fresh->setIcon(icon_named("new"));
    open->setIcon(icon_named("open"));
    tune_->setIcon(icon_named("start"));
    const auto add_keys = [this](const QKeySequence& keys, const std::function<void()>& action) {
      new QShortcut(keys, this, this, action, Qt::WidgetWithChildrenShortcut);
    };
    add_keys(QKeySequence::Save, [write] { write->click(); });
    add_keys(Qt::CTRL | Qt::Key_Return, [this] { tune_->click(); });
    add_keys(Qt::CTRL | Qt::Key_W, [this] { ask_to_close(current()); });
    add_keys(Qt::Key_F8, [this] { current()->go_to_fault(); });
    return row({fresh, open, samples, write, save_as, nullptr, tune_});
  }

  OperatorText* text_at(int tab) const { return static_cast<OperatorText*>(tabs_->widget(tab)); }
  OperatorText* current() const { return text_at(tabs_->currentIndex()); }

  void add_tab(OperatorText* editor) {
    tabs_->addTab(editor, {});
    name_tab(editor);
    connect(editor, &QPlainTextEdit::modificationChanged, tabs_, [this, editor] { name_tab(editor); });
    connect(editor, &QPlainTextEdit::textChanged, &pause_, [this] {
      checker_.drop();
      if (isVisible()) pause_.start();
    });
  }

  void open_tab(OperatorText* editor) {
    add_tab(editor);
    tabs_->setCurrentWidget(editor);
    editor->setFocus();
  }

  void name_tab(OperatorText* editor) {
    const int tab = tabs_->indexOf(editor);
    tabs_->setTabText(tab, QString(editor->name()).replace('&', "&&") + (editor->is_unsaved() ? " •" : ""));
    tabs_->setTabToolTip(tab,
                         plain_tip(editor->path().isEmpty() ? tr("It has no file yet.") : editor->path()));
  }

  void open_file(const QString& path, bool as_copy) {
    try {
      open_tab(as_copy ? new OperatorText(QFileInfo(path).fileName(), OperatorText::read(path))
                       : OperatorText::open(path));
    } catch (const std::runtime_error& error) {
      show_error(this, tr("Cannot open the operator"), QString::fromUtf8(error.what()));
    }
  }

  void ask_to_close(OperatorText* editor) {
    const auto close_tab = [this, editor] {
      editor->discard();
      if (tabs_->count() == 1) add_tab(new OperatorText("operator.rnl", {}));
      delete editor;
    };
    if (!editor->is_unsaved()) return close_tab();
    ask_to_confirm(this, tr("Discard the text?"),
                   tr("What you typed in %1 is not saved.").arg(editor->name()), tr("Discard it"), close_tab);
  }

  /// `saved` gets the file's path, once that holds the text.
  void save(const PathHandler& saved) {
    OperatorText* editor = current();
    editor->owns_file() ? save_to(editor, editor->path(), saved) : ask_where_to_save(saved);
  }

  void ask_where_to_save(const PathHandler& saved) {
    OperatorText* editor = current();
    ask_to_save(this, tr("Save the operator"),
                editor->path().isEmpty() ? QDir::home().filePath(editor->name()) : editor->path(),
                [this, editor, saved](const QString& path) { save_to(editor, path, saved); });
  }

  void save_to(OperatorText* editor, const QString& path, const PathHandler& saved) {
    try {
      const bool is_there = path == editor->path() && editor->owns_file() && !editor->is_unsaved();
      if (!is_there) editor->save(path);
    } catch (const std::runtime_error& error) {
      show_error(this, tr("Cannot save the operator"), QString::fromUtf8(error.what()));
      return;
    }
    name_tab(editor);
    if (saved) saved(editor->path());
  }

  void tune() {
    check([this](const OperatorPreview& preview) {
      // With the user's own sizes, a fault of the stand-ins may be none.
      if (!preview.fault.empty() && preview.stand_ins.empty()) return current()->go_to_fault();
      save(picked_);
    });
  }

  void check(const std::function<void(const OperatorPreview&)>& then = {}) {
    pause_.stop();
    for (int tab = 0; tab < tabs_->count(); ++tab) text_at(tab)->keep();
    checker_.start([source = current()->toPlainText().toStdString()] { return preview_operator(source); },
                   [this, then](const OperatorPreview& preview) {
                     show_preview(preview);
                     if (then) then(preview);
                   });
  }

  void show_preview(const OperatorPreview& preview) {
    current()->mark_fault(preview.fault_at);
    RowsModel::Rows operands;
    for (const auto& [name, role, type, shape] : preview.operands)
      operands.push_back({Cell::text(name), Cell::text(role), Cell::text(type), Cell::text(shape, shape)});
    operands_.set_rows(std::move(operands));
    RowsModel::Rows kernels;
    for (const Task& task : preview.tasks) {
      kernels.push_back({Cell::text(task.label, task.label + "\n" + to_string(task.computation)),
                         Cell::whole(task.count), Cell::figure(task.flops / 1e6),
                         Cell::number(static_cast<double>(task.bytes()), Cell::Form::Bytes)});
    }
    kernels_.set_rows(std::move(kernels));

    QString status = preview.fault.empty() ? tr("Ready to tune.") : qt(preview.fault);
    if (preview.fault_at)
      status.prepend(tr("Line %1, column %2: ").arg(preview.fault_at->line).arg(preview.fault_at->column));
    for (const auto& [name, size] : preview.stand_ins)
      status += tr("\n%1 is taken as %2, until Tune asks for it.").arg(qt(name), qt(to_string(size)));
    set_alarm(status_, !preview.fault.empty());
    status_->setText(parts_of_message(status).summary);
  }

  PathHandler picked_;
  RowsModel operands_;
  RowsModel kernels_;
  QTabWidget* tabs_ = named<QTabWidget>("operator_tabs");
  QLabel* status_ = wrapped_label("operator_status");
  QPushButton* tune_ =
      button("operator_tune", tr("T&une…"), tr("Saves the text, and starts a session for it. Ctrl+Enter"),
             [this] { tune(); });
  QTimer pause_;
  Jobs checker_;
};

}  // namespace

Panel* operator_panel(Selection& selection, QAction* new_session, const PathHandler& picked) {
  return new OperatorPanel(selection, new_session, picked);
}

}  // namespace runnel::ui
