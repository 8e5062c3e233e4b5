#include <QDir>
#include <QLineEdit>
#include <QSettings>

#include "sessions/analysis/model_graph.h"
#include "sessions/charts/session_charts.h"
#include "ui/models/session_tables.h"
#include "ui/models/text.h"
#include "ui/widgets/layouts.h"
#include "ui/widgets/plot.h"
#include "ui/widgets/table_view.h"
#include "ui/workspaces/model/panels.h"

namespace runnel::ui {
namespace {

/// The whole workload: how fast it is, against what, and which task to look at.
class OverviewPanel : public Panel {
 public:
  explicit OverviewPanel(Selection& selection) : Panel(selection, Needs::Session) {
    python_->setText(QSettings().value("python", "python3").toString());
    python_->setFixedWidth(130);
    QWidget* pictures = split("overview_charts", Qt::Horizontal,
                              {{titled(tr("The sum of all kernels"), total_), 1},
                               {titled(tr("Roofline: each task under the device's limits"), roofline_), 1}});
    QWidget* panes = split("overview", Qt::Vertical, {{pictures, 1}, {table_, 1}});
    set_content(column({headline_, row({peer_, label_for(python_, tr("P&ython")), python_, compare_}, peer_),
                        row({slowest_, diagnose_}, slowest_), panes},
                       panes));
    roofline_->set_describer([this](size_t task) {
      return qt(state().tasks().at(task).label + "\n" +
                roofline_text(this->selection().roofline_point(task)));
    });
    connect(roofline_, &Plot::clicked, &selection, &Selection::select_task);
    connect(table_, &TableView::chosen, &selection, &Selection::select_task);
    connect(table_, &TableView::activated, &selection,
            [&selection] { emit selection.panel_wanted("diagnosis_panel"); });
  }

 private:
  // On a small screen the labels get the room of the names, which their tooltips have too.
  void resizeEvent(QResizeEvent* event) override {
    constexpr int kLettersForNames = 210;
    table_->setColumnHidden(TaskModel::kName, width() < kLettersForNames * fontMetrics().averageCharWidth());
    Panel::resizeEvent(event);
  }

  void refresh(Changes changes) override {
    if (changes.testAnyFlags(kSession | kRecords)) {
      tasks_.show(selection());
      total_->show_chart(total_chart(state()));
    }
    if (changes.testAnyFlags(kRecords | kTask))
      roofline_->show_chart(roofline_chart(state(), roofline_points(), selection().task().value()));
    if (changes.testFlag(kSession)) total_->fit();
    table_->select(selection().task());
    QString figures = qt(totals_text(state()));
    if (figures.isEmpty()) figures = tr("Not every task has a figure yet");
    figures[0] = figures[0].toUpper();
    const SessionController& session = selection().session();
    headline_->setText(
        session.phase() == SessionController::Phase::Idle ? figures : figures + "; " + session.activity());
    const QString race =
        state().comparison() ? qt(comparison_text(state()))
        : state().header().predict_only
            ? tr("This session runs nothing, so it cannot be compared with ONNX Runtime.")
            : tr("Is it faster than what you run today? Race the whole model against ONNX Runtime.");
    peer_->setText((qt(confirmation_text(state())) + " " + race).trimmed());
    compare_->setEnabled(session.can_compare());
    show_slowest();
  }

  void show_slowest() {
    const std::optional<size_t> slowest = slowest_task(state());
    const std::optional<double> total = state().total_ms(&TaskProgress::best_ms);
    diagnose_->setEnabled(slowest && total);
    if (!slowest || !total) return slowest_->clear();
    const Task& task = state().tasks()[*slowest];
    slowest_->setText(
        tr("The largest share of the time, %1%, goes to %2, which runs %3.")
            .arg(QString::number(100 * task.count * state().progress(*slowest).best_ms.value() / *total, 'f',
                                 0),
                 qt(task.label),
                 task.count == 1   ? tr("once")
                 : task.count == 2 ? tr("twice")
                                   : tr("%1 times").arg(task.count)));
  }

  void compare() {
    const QString python = python_->text().trimmed();
    QSettings().setValue("python", python);
    selection().session().compare(python.startsWith("~/") ? QDir::homePath() + python.mid(1) : python);
  }

  void diagnose() {
    selection().select_task(slowest_task(state()).value());
    emit selection().panel_wanted("diagnosis_panel");
  }

  TaskModel tasks_;
  QLabel* headline_ = wrapped_label("headline", 1.4);
  QLabel* peer_ = wrapped_label("peer");
  QLabel* slowest_ = wrapped_label("slowest");
  QLineEdit* python_ =
      with_tip(named<QLineEdit>("python"),
               tr("The Python program that has ONNX Runtime, such as the one of your virtual environment."));
  QPushButton* compare_ =
      button("race_peer", tr("&Compare with ONNX Runtime"),
             tr("Times the whole model in both, in turns, and compares their outputs. Tuning stops first."),
             [this] { compare(); });
  QPushButton* diagnose_ = button("diagnose_slowest", tr("&What limits it?"),
                                  tr("Opens the diagnosis of that task."), [this] { diagnose(); });
  TableView* table_ = new TableView("tasks", &tasks_, {TaskModel::kLabel, TaskModel::kName});
  Plot* total_ = new Plot("total");
  Plot* roofline_ = new Plot("roofline");
};

}  // namespace

Panel* overview_panel(Selection& selection) { return new OverviewPanel(selection); }

}  // namespace runnel::ui
