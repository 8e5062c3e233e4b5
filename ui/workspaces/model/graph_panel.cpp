#include <QCheckBox>
#include <QLineEdit>
#include <QShortcut>
#include <QTimer>

#include "engine/graph/labels.h"
#include "sessions/analysis/ranges.h"
#include "ui/models/text.h"
#include "ui/widgets/graph_view.h"
#include "ui/widgets/layouts.h"
#include "ui/workspaces/model/panels.h"

namespace runnel::ui {
namespace {

/// The model as its author knows it, with a way from each layer to its task. The brighter a kernel, the
/// slower it is.
class GraphPanel : public Panel {
 public:
  explicit GraphPanel(Selection& selection) : Panel(selection, Needs::Session) {
    search_->setPlaceholderText(tr("Find a node or a layer"));
    search_->setClearButtonEnabled(true);
    folds_->setChecked(true);
    QPushButton* closer =
        button("zoom_in", "+", tr("Zooms in. Ctrl and the wheel do too."), [this] { graph_->zoom_by(1.25); });
    QPushButton* further = button("zoom_out", "−", tr("Zooms out."), [this] { graph_->zoom_by(0.8); });
    QPushButton* fit = button("zoom_fit", tr("Fit"), tr("Fits the graph's width to the view."),
                              [this] { graph_->fit_width(); });
    for (QPushButton* small : {closer, further, fit}) small->setFixedWidth(2 * fontMetrics().height());
    found_->setSizePolicy(QSizePolicy::Fixed, QSizePolicy::Preferred);
    set_content(column(
        {row({search_, found_, folds_, by_method_, further, closer, fit}, search_), graph_, nodes_}, graph_));
    connect(graph_, &GraphView::call_clicked, this, &GraphPanel::choose);
    connect(graph_, &GraphView::call_activated, this,
            [&selection] { emit selection.panel_wanted("workbench_workspace"); });
    connect(folds_, &QCheckBox::toggled, graph_, &GraphView::set_folded);
    connect(by_method_, &QCheckBox::toggled, this, &GraphPanel::colour);
    connect(search_, &QLineEdit::textChanged, this, [this] { search(0); });
    connect(search_, &QLineEdit::returnPressed, this, [this] { search(call_ + 1); });
    new QShortcut(QKeySequence::Find, this, search_, [this] { search_->setFocus(Qt::ShortcutFocusReason); });
  }

 private:
  void refresh(Changes changes) override {
    if (!changes.testAnyFlags(kSession | kRecords | kTask | kSize)) return;
    // A renewal brings other kernels into a session that is on show.
    if (changes.testFlag(kSession) || graph_->figures().size() != state().tasks().size()) {
      graph_->set_session(state());
      call_ = 0;
      folds_->setChecked(true);
      search_->clear();
      by_method_->setChecked(state().header().workload.choice != nullptr);
      colour();
    }
    graph_->set_figures(task_figures(state(), nearest_timed_sizes(state().header(), selection().sizes())));
    const std::vector<KernelCall>& calls = graph_->calls();
    const auto first = std::ranges::find(calls, selection().task().value(), &KernelCall::task);
    if (calls[call_].task != selection().task() && first != calls.end()) {
      call_ = static_cast<size_t>(first - calls.begin());
      // A page that is just being shown has not been laid out yet.
      QTimer::singleShot(0, this, [this] { graph_->reveal(call_); });
    }
    show_call();
  }

  void colour() {
    std::vector<std::string> methods;
    for (const Task& task : by_method_->isChecked() ? std::span(state().tasks()) : std::span<const Task>())
      methods.push_back(arithmetic_of(task.computation));
    graph_->colour_by_methods(std::move(methods));
  }

  void show_call() {
    graph_->select(call_);
    QStringList nodes;
    for (const std::string& node : graph_->calls()[call_].nodes) nodes << qt(printable(node));
    nodes_->setText(nodes.isEmpty() ? QString() : tr("Nodes: %1").arg(nodes.join(", ")));
    nodes_->setToolTip(plain_tip(graph_->description_of(call_)));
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

  QLineEdit* search_ =
      with_tip(named<QLineEdit>("graph_search"), tr("Each word must be in a kernel's node names, module, "
                                                    "label or task. Enter goes to the next one. Ctrl+F"));
  QLabel* found_ = plain_label("matches");
  QCheckBox* folds_ =
      with_tip(named<QCheckBox>("fold", tr("Fo&ld")),
               tr("Shows each repeated block once. A click on a block's title folds or unfolds that one."));
  QCheckBox* by_method_ =
      with_tip(named<QCheckBox>("by_method", tr("Method")),
               tr("Colours each kernel by the numbers that it multiplies, and not by its time."));
  QLabel* nodes_ = plain_label("kernel_nodes");
  GraphView* graph_ = new GraphView;
  size_t call_ = 0;
};

}  // namespace

Panel* graph_panel(Selection& selection) { return new GraphPanel(selection); }

}  // namespace runnel::ui
