#pragma once

#include "ui/workspaces/workspace.h"

namespace runnel::ui {

// Each is in the file of its name. `picked` gets a workload, or a session's folder.
Panel* start_panel(Selection& selection, QAction* new_session, QAction* open_session,
                   const PathHandler& picked);
/// A part of the start panel.
Panel* recent_panel(Selection& selection, const PathHandler& picked);
Panel* operator_panel(Selection& selection, QAction* new_session, const PathHandler& picked);

/// The paths of the expression files that come with Runnel, by their titles.
std::map<QString, QString> expression_examples();

}  // namespace runnel::ui
