#include <QCheckBox>
#include <QLineEdit>
#include <QPlainTextEdit>
#include <QShortcut>
#include <QTimer>

#include "ui/models/text.h"
#include "ui/widgets/graph_painter.h"
#include "ui/widgets/graph_view.h"
#include "ui/widgets/layouts.h"
#include "ui/workspaces/model/panels.h"

namespace runnel::ui {
namespace {

/// The model as its author knows it, with a way from each layer to its task.
class GraphPanel : public Panel {
 public:
  explicit GraphPanel(Selection& selection) : Panel(selection, Needs::Session) {
    search_->setPlaceholderText(tr("Find a node, a module or a layer; Enter goes to the next"));
    search_->setClearButtonEnabled(true);
    found_->setMinimumWidth(100);
    details_->setReadOnly(true);
    details_->setTabChangesFocus(true);

    folds_->setChecked(true);
    QPushButton* slowest = button("slowest_layer", tr("&Slowest"),
                                  tr("Goes to the layer that takes longest."), [this] { go_to_slowest(); });
    QPushButton* closer =
        button("zoom_in", "+", tr("Zooms in. Ctrl and the wheel do too."), [this] { graph_->zoom_by(1.25); });
    QPushButton* further = button("zoom_out", "−", tr("Zooms out."), [this] { graph_->zoom_by(0.8); });
    for (QPushButton* small : {closer, further}) small->setFixedWidth(34);
    QPushButton* fit = button("zoom_fit", tr("Fit"), tr("Fits the graph's width to the view."),
                              [this] { graph_->fit_width(); });
    const auto diagnose = [&selection] { emit selection.panel_wanted("diagnosis_panel"); };
    QWidget* graph = titled(tr("Kernels from the top down; the brighter, the slower"), graph_);

    QWidget* side =
        column({titled(tr("The selected kernel"), details_),
                button("diagnose", tr("&What limits it?"),
                       tr("Opens its diagnosis. A double click on a kernel does too."), diagnose)},
               nullptr);
    QWidget* panes = split("graph_panes", Qt::Horizontal, {{graph, 4}, {side, 1}});
    set_content(
        column({row({search_, found_, slowest, folds_, further, closer, fit}, search_), panes}, panes));
    connect(graph_, &GraphView::call_clicked, this, &GraphPanel::choose);
    connect(graph_, &GraphView::call_activated, this, diagnose);
    connect(folds_, &QCheckBox::toggled, graph_, &GraphView::set_folded);
    connect(search_, &QLineEdit::textChanged, this, [this] { search(0); });
    connect(search_, &QLineEdit::returnPressed, this, [this] { search(call_ + 1); });
    new QShortcut(QKeySequence::Find, this, search_, [this] { search_->setFocus(Qt::ShortcutFocusReason); });
  }

 private:
  void refresh(Changes changes) override {
    if (changes.testFlag(kSession)) {
      graph_->set_session(state());
      call_ = 0;
      folds_->setChecked(true);
      search_->clear();
    }
    const std::vector<KernelCall>& calls = graph_->calls();
    const auto first = std::ranges::find(calls, selection().task().value(), &KernelCall::task);
    if (calls[call_].task != selection().task() && first != calls.end()) {
      call_ = static_cast<size_t>(first - calls.begin());
      // A page that is just being shown has not been laid out yet.
      QTimer::singleShot(0, this, [this] { graph_->reveal(call_); });
    }
    show_call();
  }

  void show_call() {
    graph_->select(call_);
    const QString text = describe_call(state(), graph_->calls()[call_]);
    if (details_->toPlainText() != text) details_->setPlainText(text);
  }

  void choose(size_t call) {
    call_ = call;
    graph_->reveal(call);
    selection().select_task(graph_->calls()[call].task);
    show_call();
  }

  void search(size_t from) {
    const std::string words = search_->text().trimmed().toStdString();
    std::set<size_t> matches;
    for (size_t call = 0; !words.empty() && call < graph_->calls().size(); ++call) {
      if (call_matches(state().header(), graph_->calls()[call], words)) matches.insert(call);
    }
    graph_->set_matches(words.empty() ? std::nullopt : std::optional(matches));
    if (matches.empty()) return found_->setText(words.empty() ? QString() : tr("No match"));
    const auto next =
        matches.lower_bound(from) == matches.end() ? matches.begin() : matches.lower_bound(from);
    found_->setText(tr("%1 of %2").arg(std::distance(matches.begin(), next) + 1).arg(matches.size()));
    choose(*next);
  }

  void go_to_slowest() {
    const std::vector<KernelCall>& calls = graph_->calls();
    const auto slowest = std::ranges::max_element(
        calls, {}, [&](const KernelCall& call) { return state().progress(call.task).best_ms; });
    choose(static_cast<size_t>(slowest - calls.begin()));
  }

  QLineEdit* search_ =
      with_tip(named<QLineEdit>("graph_search"),
               tr("Each word must be in a kernel's node names, module, label or task. Ctrl+F"));
  QLabel* found_ = plain_label("matches");
  QCheckBox* folds_ = with_tip(named<QCheckBox>("fold", tr("Fo&ld repeated blocks")),
                               tr("A click on a block's title folds or unfolds that one."));
  QPlainTextEdit* details_ = named<QPlainTextEdit>("kernel_details");
  GraphView* graph_ = new GraphView;
  size_t call_ = 0;
};

}  // namespace

Panel* graph_panel(Selection& selection) { return new GraphPanel(selection); }

}  // namespace runnel::ui
