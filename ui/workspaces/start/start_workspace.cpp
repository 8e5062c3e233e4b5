#include "ui/workspaces/start/panels.h"

namespace runnel::ui {

Workspace* start_workspace(Selection& selection, QAction* new_session, QAction* open_session,
                           const PathHandler& picked) {
  return new Workspace(Qt::Horizontal, {}, start_panel(selection, new_session, open_session, picked));
}

}  // namespace runnel::ui
