#include "ui/workspaces/compare/panels.h"

namespace runnel::ui {

Workspace* compare_workspace(Selection& selection) {
  return new Workspace(
      Qt::Horizontal,
      {{1, {{1, {{"compare_panel", Workspace::tr("Two trials"), compare_panel(selection)}}}}}});
}

}  // namespace runnel::ui
