#include "ui/views/selection_bar.h"

#include <QAbstractItemView>
#include <QCheckBox>
#include <QComboBox>
#include <QHBoxLayout>

#include "ui/models/text.h"
#include "ui/widgets/layouts.h"
#include "ui/widgets/size_sliders.h"

namespace runnel::ui {

SelectionBar::SelectionBar(Selection& selection)
    : selection_(selection),
      task_(with_tip(named<QComboBox>("task"), tr("The kernel that the panels show."))),
      trial_(plain_label("heading")),
      follow_(with_tip(named<QCheckBox>("follow", tr("&Follow the best")),
                       tr("Keeps the task's best trial selected while the search goes on."))) {
  task_->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
  task_->setMinimumContentsLength(20);
  task_->setMaximumWidth(460);
  task_->setMaxVisibleItems(30);
  auto* layout = new QHBoxLayout(this);
  layout->setContentsMargins(12, 0, 8, 0);
  layout->addWidget(label_for(task_, tr("&Task")));
  layout->addWidget(task_, 3);
  layout->addSpacing(8);
  layout->addWidget(trial_, 2);
  layout->addWidget(new SizeSliders(selection));
  layout->addWidget(follow_);
  connect(task_, &QComboBox::activated, this,
          [this](int task) { selection_.select_task(static_cast<size_t>(task)); });
  connect(follow_, &QCheckBox::clicked, &selection, &Selection::follow_best);
  connect(&selection, &Selection::changed, this, &SelectionBar::refresh);
  setEnabled(false);
}

void SelectionBar::refresh(Changes changes) {
  if (!changes.testAnyFlags(kTrial | kSubject | kRecords | kDraft)) return;
  setEnabled(true);
  if (changes.testFlag(kSession)) {
    task_->clear();
    for (const Task& task : selection_.state().tasks()) {
      task_->addItem(qt(task.label));
      task_->setItemData(task_->count() - 1, plain_tip(qt(task.label + "\n" + task.name)), Qt::ToolTipRole);
    }
    task_->view()->setMinimumWidth(task_->view()->sizeHintForColumn(0) + 30);
  }
  task_->setCurrentIndex(static_cast<int>(selection_.task().value()));
  follow_->setChecked(selection_.follows_best());
  const QString outcome =
      selection_.trial() ? trial_text(selection_.state(), *selection_.trial()) : tr("No trial yet");
  trial_->setText(outcome);
  trial_->setToolTip(plain_tip(outcome));
}

}  // namespace runnel::ui
