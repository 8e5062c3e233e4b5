#include "ui/workspaces/panel.h"

#include <QStackedLayout>

#include "ui/models/text.h"
#include "ui/widgets/layouts.h"

namespace runnel::ui {

Panel::Panel(Selection& selection, Needs needs)
    : selection_(selection), needs_(needs), stack_(new QStackedLayout(this)), message_(plain_label("empty")) {
  message_->setAlignment(Qt::AlignCenter);
  message_->setWordWrap(true);
  message_->setForegroundRole(QPalette::PlaceholderText);
  stack_->addWidget(message_);
  connect(&selection, &Selection::changed, this, &Panel::catch_up);
  connect(&jobs_, &Jobs::failed, this, [this](const QString& message) {
    message_->setText(message);
    stack_->setCurrentWidget(message_);
  });
}

void Panel::set_content(QWidget* content) { stack_->addWidget(content); }

void Panel::showEvent(QShowEvent* event) {
  catch_up({});
  QWidget::showEvent(event);
}

void Panel::catch_up(Changes changes) {
  pending_ |= changes;
  if (changes.testFlag(kTask)) jobs_.drop();
  if (!isVisible()) return;
  const QString lack = needs_ != Needs::Nothing && !selection_.task()
                           ? tr("No session is open. Start one with Ctrl+N, or open one with Ctrl+O.")
                       : needs_ == Needs::Subject && !selection_.subject() ? selection_.why_no_subject()
                                                                           : QString();
  if (!lack.isEmpty()) {
    message_->setText(lack);
    stack_->setCurrentWidget(message_);
  } else if (pending_ != 0) {
    stack_->setCurrentIndex(1);
    refresh(std::exchange(pending_, {}));
  }
}

std::vector<std::optional<RooflinePoint>> Panel::roofline_points() const {
  std::vector<std::optional<RooflinePoint>> points(state().tasks().size());
  for (size_t task = 0; task < points.size(); ++task) points[task] = selection_.roofline_point(task);
  return points;
}

QString Panel::describe_trial(size_t position) const {
  const Trial& trial = state().trials().at(position);
  return trial_text(state(), position) + "\n" + qt(schedule_text({trial.sketch, trial.knobs}));
}

}  // namespace runnel::ui
