#include "ui/charts/session_charts.h"
#include "ui/models/session_tables.h"
#include "ui/models/text.h"
#include "ui/pages/page.h"
#include "ui/widgets/graph_view.h"
#include "ui/widgets/layouts.h"
#include "ui/widgets/plot.h"
#include "ui/widgets/table_view.h"

namespace runnel::ui {
namespace {

/// The whole workload: its graph, its tasks, and its latency over time.
class OverviewPage : public Page {
 public:
  explicit OverviewPage(Workbench& bench) : Page(bench, Needs::Session) {
    QFont large;
    large.setPointSizeF(1.4 * font().pointSizeF());
    headline_->setFont(large);
    QWidget* pictures =
        split("overview_pictures", Qt::Horizontal,
              {{titled(tr("Kernels in running order; the brighter, the slower"), scrolled(graph_)), 3},
               {titled(tr("The whole workload"), total_), 2}});
    QWidget* panes = split("overview", Qt::Vertical, {{pictures, 1}, {table_, 1}});
    set_content(column({headline_, panes}, panes));
    connect(table_, &TableView::chosen, &bench, &Workbench::select_task);
    connect(graph_, &GraphView::task_clicked, &bench, &Workbench::select_task);
  }

 private:
  void refresh(Changes changes) override {
    if (changes.testAnyFlags(kSession | kRecords)) {
      tasks_.show(state());
      total_->show_chart(total_chart(state()));
    }
    if (changes.testFlag(kSession)) total_->fit();
    table_->select(bench().task());
    graph_->show_session(state(), bench().task().value());
    const std::optional<double> before = state().total_ms(&TaskProgress::default_ms);
    const std::optional<double> after = state().total_ms(&TaskProgress::best_ms);
    const QString figures =
        !before || !after
            ? tr("Not every task has a figure yet")
            : tr("%1 ms%2, %3 the speed of the default schedules")
                  .arg(figure_string(after), state().header().predict_only ? tr(" predicted") : QString(),
                       qt(speed_up_text(before, after)));
    const SessionController& session = bench().session();
    headline_->setText(
        session.phase() == SessionController::Phase::Idle ? figures : figures + "; " + session.activity());
  }

  TaskModel tasks_;
  QLabel* headline_ = plain_label("headline");
  TableView* table_ = new TableView("tasks", &tasks_, TaskModel::kName);
  GraphView* graph_ = new GraphView;
  Plot* total_ = new Plot("total");
};

}  // namespace

Page* overview_page(Workbench& bench) { return new OverviewPage(bench); }

}  // namespace runnel::ui
