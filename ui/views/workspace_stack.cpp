#include "ui/views/workspace_stack.h"

#include <QActionGroup>
#include <QHBoxLayout>
#include <QStackedWidget>
#include <QToolBar>

#include "ui/widgets/icons.h"
#include "ui/widgets/layouts.h"
#include "ui/workspaces/workspace.h"

namespace runnel::ui {

WorkspaceStack::WorkspaceStack()
    : bar_(named<QToolBar>("workspaces")),
      choices_(new QActionGroup(this)),
      stack_(new QStackedWidget),
      warning_(wrapped_label("warning")) {
  set_alarm(warning_, true);
  warning_->setFrameShape(QFrame::Box);
  warning_->setMargin(3);
  warning_->hide();
  bar_->setOrientation(Qt::Vertical);
  bar_->setToolButtonStyle(Qt::ToolButtonTextUnderIcon);
  bar_->setIconSize({24, 24});
  bar_->setAccessibleName(tr("Workspaces"));
  auto* layout = new QHBoxLayout(this);
  layout->setContentsMargins(0, 4, 6, 0);
  layout->setSpacing(4);
  layout->addWidget(bar_);
  layout->addWidget(column({warning_, stack_}, stack_), 1);
}

QAction* WorkspaceStack::add_workspace(const char* name, const QKeySequence& keys, const QString& title,
                                       const QString& tip, Workspace* workspace) {
  workspace->setObjectName(name);
  stack_->addWidget(workspace);
  auto* action = named<QAction>(name, icon_named(name), title, choices_);
  action->setCheckable(true);
  action->setShortcut(keys);
  action->setToolTip(tip + " " + keys.toString(QKeySequence::NativeText));
  bar_->addAction(action);
  bar_->widgetForAction(action)->setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Fixed);
  connect(action, &QAction::triggered, this, [this, workspace] { stack_->setCurrentWidget(workspace); });
  return action;
}

void WorkspaceStack::go_to(const QString& name) {
  for (int at = 0; at < stack_->count(); ++at) {
    auto* workspace = qobject_cast<Workspace*>(stack_->widget(at));
    if (workspace->objectName() != name && !workspace->raise_dock(name)) continue;
    choices_->actions().at(at)->trigger();
    workspace->raise_dock(name);  // Its first showing lays it out.
  }
}

void WorkspaceStack::show_warning(const QString& text) {
  warning_->setText(text);
  warning_->setVisible(!text.isEmpty());
}

QString WorkspaceStack::current_name() const { return current()->objectName(); }

Workspace* WorkspaceStack::current() const { return qobject_cast<Workspace*>(stack_->currentWidget()); }

}  // namespace runnel::ui
