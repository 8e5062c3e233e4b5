#include <QComboBox>
#include <QDir>

#include "engine/support/error.h"
#include "sessions/charts/chart_edits.h"
#include "sessions/charts/session_charts.h"
#include "ui/models/text.h"
#include "ui/widgets/dialogs.h"
#include "ui/widgets/layouts.h"
#include "ui/widgets/plot.h"
#include "ui/workspaces/search/panels.h"

namespace runnel::ui {
namespace {

/// How one task's search goes.
class ConvergencePanel : public SearchPanel {
 public:
  ConvergencePanel(Selection& selection, const SharedBrush& brush)
      : SearchPanel(selection, Needs::Session, &brush), brush_(brush.get()) {
    across_->addItems({tr("by trial"), tr("by time")});
    up_->addItems({tr("Time"), tr("GFLOP/s")});
    QPushButton* overlay =
        button("overlay", tr("Overlay…"),
               tr("Adds the best-so-far line of another session that has this task."), [this] {
                 ask_for_folder(this, tr("Overlay a session"),
                                [this](const QString& folder) { add_overlay(folder); });
               });
    set_content(column({row({up_, across_, nullptr, overlay, clear_}), plot_}, plot_));
    for (const QComboBox* choice : {across_, up_})
      connect(choice, &QComboBox::currentIndexChanged, this, [this] { redraw(kRecords); });
    connect_trials(plot_);
    connect(&reader_, &Jobs::failed, this,
            [this](const QString& message) { show_error(this, tr("Cannot overlay the session"), message); });
  }

  bool busy() const override { return SearchPanel::busy() || reader_.busy(); }

 private:
  void redraw(Changes changes) override {
    if (!changes.testAnyFlags(kRecords | kTask | kTrial)) return;
    if (changes.testFlag(kSession)) overlays_.clear();
    clear_->setEnabled(!overlays_.empty());
    if (changes.testAnyFlags(kRecords | kTask)) read_trials();
    Chart chart = trials_;
    ring_dot(chart, selection().trial());
    plot_->show_chart(std::move(chart));
    if (changes.testFlag(kTask)) plot_->fit();
  }

  void read_trials() {
    trials_ = convergence_chart(state(), task(), std::nullopt,
                                {across_->currentIndex() == 1, up_->currentIndex() == 1, overlays_});
    if (!brush_.empty())
      dim_others(trials_, [this](size_t position) { return brush_.keeps(state(), position); });
  }

  void add_overlay(const QString& folder) {
    reader_.start(
        [path = folder.toStdString(), tasks = state().tasks()] {
          auto other = std::make_shared<const SessionState>(read_session(path));
          const auto key = &Task::key;
          if (std::ranges::find_first_of(tasks, other->tasks(), {}, key, key) == tasks.end()) {
            throw InputError("'" + path + "' has none of this session's tasks");
          }
          return other;
        },
        [this, folder](const std::shared_ptr<const SessionState>& other) {
          const SessionHeader& header = other->header();
          const bool elsewhere = header.target.description() != state().header().target.description();
          const QString caveat = header.predict_only ? tr(" (predicted)")
                                 : elsewhere         ? tr(" (other device)")
                                                     : QString();
          overlays_.push_back({(QDir(folder).dirName() + caveat).toStdString(), other});
          redraw(kRecords);
        });
  }

  const Brush& brush_;
  QComboBox* across_ = with_tip(named<QComboBox>("across"), tr("What the horizontal axis counts."));
  QComboBox* up_ =
      with_tip(named<QComboBox>("up"),
               tr("The time of one call, or the operations that the layer stands for in a second."));
  QPushButton* clear_ =
      button("clear_overlays", tr("Clear"), tr("Takes the other sessions' lines away."), [this] {
        overlays_.clear();
        redraw(kRecords);
      });
  Plot* plot_ = new Plot("convergence");

  Chart trials_;  ///< Without the selection.
  std::vector<Overlay> overlays_;
  Jobs reader_;
};

}  // namespace

Panel* convergence_panel(Selection& selection, SharedBrush& brush) {
  return new ConvergencePanel(selection, brush);
}

}  // namespace runnel::ui
