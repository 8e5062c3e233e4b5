#include "ui/workspaces/workbench/panels.h"

namespace runnel::ui {

Workspace* workbench_workspace(Selection& selection) {
  return new Workspace(Qt::Horizontal,
                       {{2, {{1, {{"editor_panel", Workspace::tr("Knobs"), editor_panel(selection)}}}}},
                        {3,
                         {{1,
                           {{"nest_panel", Workspace::tr("Loops"), nest_panel(selection)},
                            {"formulas_panel", Workspace::tr("Formulas"), formulas_panel(selection)},
                            {"diagnosis_panel", Workspace::tr("Diagnosis"), diagnosis_panel(selection)}}},
                          {1, {{"tiles_panel", Workspace::tr("Tiles"), tiles_panel(selection)}}}}},
                        {2,
                         {{1, {{"code_panel", Workspace::tr("Code"), code_panel(selection)}}},
                          {1, {{"source_panel", Workspace::tr("Source"), source_panel(selection)}}}}}});
}

}  // namespace runnel::ui
