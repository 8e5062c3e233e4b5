#pragma once

#include "ui/workspaces/workspace.h"

namespace runnel::ui {

/// `picked` gets a workload, or a session's folder.
Panel* start_panel(Selection& selection, QAction* new_session, QAction* open_session,
                   const PathHandler& picked);

}  // namespace runnel::ui
