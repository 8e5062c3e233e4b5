#include <QComboBox>
#include <QDir>

#include "engine/support/error.h"
#include "sessions/charts/session_charts.h"
#include "ui/models/text.h"
#include "ui/widgets/dialogs.h"
#include "ui/widgets/layouts.h"
#include "ui/widgets/plot.h"
#include "ui/workspaces/search/panels.h"

namespace runnel::ui {
namespace {

/// How one task's search goes, and how well the model foresees it.
class ConvergencePanel : public Panel {
 public:
  explicit ConvergencePanel(Selection& selection) : Panel(selection, Needs::Session) {
    across_->addItems({tr("by trial"), tr("by time")});
    up_->addItems({tr("Latency"), tr("GFLOP/s")});
    QPushButton* overlay =
        button("overlay", tr("Overlay a session…"),
               tr("Adds the best-so-far line of another session that has this task."), [this] {
                 ask_for_folder(this, tr("Overlay a session"),
                                [this](const QString& folder) { add_overlay(folder); });
               });
    QWidget* side = titled(tr("How well the model foresaw them"), accuracy_);
    set_content(split(
        "convergence_panes", Qt::Horizontal,
        {{titled(tr("Each trial's first timing"), convergence_, row({up_, across_, overlay, clear_})), 2},
         {side, 1}}));
    for (const QComboBox* choice : {across_, up_})
      connect(choice, &QComboBox::currentIndexChanged, this, &ConvergencePanel::draw_convergence);
    for (Plot* plot : {convergence_, accuracy_}) {
      plot->set_describer([this](size_t position) { return describe_trial(position); });
      connect(plot, &Plot::clicked, &selection, &Selection::select_trial);
    }

    connect(&reader_, &Jobs::failed, this,
            [this](const QString& message) { show_error(this, tr("Cannot overlay the session"), message); });
  }

  bool busy() const override { return reader_.busy(); }

 private:
  void refresh(Changes changes) override {
    if (!changes.testAnyFlags(kRecords | kTask | kTrial)) return;
    if (changes.testFlag(kSession)) overlays_.clear();
    draw_convergence();
    accuracy_->show_chart(accuracy_chart(state(), selection().task().value(), selection().trial()));

    if (!changes.testFlag(kTask)) return;
    for (Plot* plot : {convergence_, accuracy_}) plot->fit();
  }

  void draw_convergence() {
    clear_->setEnabled(!overlays_.empty());
    convergence_->show_chart(
        convergence_chart(state(), selection().task().value(), selection().trial(),
                          {across_->currentIndex() == 1, up_->currentIndex() == 1, overlays_}));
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
          draw_convergence();
        });
  }

  QComboBox* across_ = with_tip(named<QComboBox>("across"), tr("What the horizontal axis counts."));
  QComboBox* up_ =
      with_tip(named<QComboBox>("up"),
               tr("The time of one call, or the operations that the layer stands for in a second."));
  QPushButton* clear_ =
      button("clear_overlays", tr("Clear"), tr("Takes the other sessions' lines away."), [this] {
        overlays_.clear();
        draw_convergence();
      });
  Plot* convergence_ = new Plot("convergence");
  Plot* accuracy_ = new Plot("accuracy");

  std::vector<Overlay> overlays_;
  Jobs reader_;
};

}  // namespace

Panel* convergence_panel(Selection& selection) { return new ConvergencePanel(selection); }

}  // namespace runnel::ui
