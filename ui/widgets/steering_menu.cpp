#include "ui/widgets/steering_menu.h"

#include "ui/widgets/layouts.h"

namespace runnel::ui {

constexpr int kRoundsForOneLayer = 4;

SteeringMenu::SteeringMenu(Selection& selection, QWidget* window)
    : QMenu(tr("&Layer"), window), selection_(selection) {
  tune_now_ = add_command(*this, "tune_now", tr("&Tune now"), Qt::Key_F7,
                          tr("Gives this layer the next four rounds of the search."),
                          [this] { send({.task = {}, .rounds = kRoundsForOneLayer}); });
  leave_out_ = add_command(*this, "leave_out", tr("&Leave out"), Qt::CTRL | Qt::Key_L,
                           tr("Tuning passes this layer over, and it keeps its best schedule."),
                           [this] { send({.task = {}, .leaves_out = !selection_.progress().is_left_out}); });
  pin_ = add_command(
      *this, "pin", tr("&Pin"), Qt::CTRL | Qt::Key_P,
      tr("Makes the selected trial the layer's schedule in every run and export, whatever the timings say."),
      [this] {
        const size_t trial = selection_.trial().value();
        const bool is_pinned = selection_.progress().is_pinned && selection_.progress().best == trial;
        send({.task = {}, .pins = is_pinned ? 0 : selection_.state().trials()[trial].id});
      });
  addSeparator();
  extend_ = add_command(*this, "extend", tr("&Extend the budget"), Qt::SHIFT | Qt::Key_F7,
                        tr("Gives the running search its budget once more."),
                        [this] { selection_.session().extend(); });
  extend_->setIconText(tr("Extend"));
  for (QAction* toggle : {leave_out_, pin_}) toggle->setCheckable(true);
  connect(&selection, &Selection::changed, this, &SteeringMenu::refresh);
  refresh();
}

QWidget* SteeringMenu::make_buttons() const {
  return row(
      {tool_for(tune_now_, true), tool_for(leave_out_, true), tool_for(pin_, true), tool_for(extend_, true)});
}

// A button shows what the log says, and so changes once the request is served.
void SteeringMenu::send(ManualRequest request) {
  request.task = selection_.state().tasks()[selection_.task().value()].name;
  selection_.session().send(request);
  refresh();
}

void SteeringMenu::refresh() {
  const SessionController& session = selection_.session();
  extend_->setEnabled(session.can_extend());
  const bool can_steer = selection_.task() && session.takes_requests();
  for (QAction* action : {tune_now_, leave_out_, pin_}) action->setEnabled(can_steer);
  if (!selection_.task()) return;
  const TaskProgress& progress = selection_.progress();
  const std::optional<size_t> trial = selection_.trial();
  leave_out_->setChecked(progress.is_left_out);
  pin_->setChecked(progress.is_pinned && progress.best == trial);
  // A draft that no trial has timed is not what a pin would keep.
  const bool is_on_show =
      !selection_.subject() || selection_.draft().schedule == selection_.subject()->schedule;
  if (!trial || !selection_.state().standing_ms(*trial) || !is_on_show) pin_->setEnabled(false);
  if (progress.is_pinned || session.phase() == SessionController::Phase::Paused) tune_now_->setEnabled(false);
}

}  // namespace runnel::ui
