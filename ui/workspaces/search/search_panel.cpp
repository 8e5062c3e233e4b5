#include "ui/workspaces/search/search_panel.h"

#include "ui/widgets/plot.h"

namespace runnel::ui {

SharedBrush::SharedBrush(Selection& selection) {
  // The panels hear of the task next, and draw everything anyway.
  connect(&selection, &Selection::changed, this, [this](Changes changes) {
    if (changes.testFlag(kTask)) brush_.clear();
  });
}

void SharedBrush::set(const TrialAxis& axis, Interval heights) {
  brush_.set(axis, heights);
  ++changes_;
  emit changed();
}

void SharedBrush::clear() {
  brush_.clear();
  ++changes_;
  emit changed();
}

SearchPanel::SearchPanel(Selection& selection, Needs needs, const SharedBrush* brush)
    : Panel(selection, needs), needs_(needs) {
  pause_.setSingleShot(true);
  connect(&pause_, &QTimer::timeout, this, &SearchPanel::flush);
  if (brush == nullptr) return;
  connect(brush, &SharedBrush::changed, this, [this] {
    held_ |= kRecords;
    flush();
  });
}

size_t SearchPanel::records_of_task() const {
  const TaskProgress& progress = selection().progress();
  return progress.trials.size() + progress.standings.size() + progress.rounds.size();
}

void SearchPanel::refresh(Changes changes) {
  constexpr size_t kTrialsForEachMillisecond = 20;
  constexpr Changes kNews = kRecords | kModel | kPhase;
  held_ |= changes;
  const bool is_idle = selection().session().phase() == SessionController::Phase::Idle;
  if (is_idle || changes.testAnyFlags(~kNews)) return flush();
  if (records_of_task() != records_seen_ && !pause_.isActive())
    pause_.start(static_cast<int>(selection().progress().trials.size() / kTrialsForEachMillisecond));
}

void SearchPanel::flush() {
  pause_.stop();
  const bool has_needs = selection().task() && (needs_ != Needs::Subject || selection().subject());
  if (!isVisible() || !has_needs || !held_) return;
  records_seen_ = records_of_task();
  redraw(std::exchange(held_, {}));
}

void SearchPanel::showEvent(QShowEvent* event) {
  Panel::showEvent(event);
  flush();
}

void SearchPanel::connect_trials(Plot* plot) {
  plot->set_describer([this](size_t position) { return describe_trial(position); });
  connect(plot, &Plot::clicked, &selection(), &Selection::select_trial);
  connect(plot, &Plot::opened, this, &SearchPanel::open_trial);
}

void SearchPanel::open_trial(size_t position) const {
  selection().select_trial(position);
  emit selection().panel_wanted("workbench_workspace");
}

}  // namespace runnel::ui
