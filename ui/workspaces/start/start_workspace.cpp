#include <QDir>

#include "ui/models/text.h"
#include "ui/workspaces/start/panels.h"

namespace runnel::ui {

std::map<QString, QString> expression_examples() {
  std::map<QString, QString> paths;
  for (const QFileInfo& file : QDir(qt(beside_executable("examples"))).entryInfoList({"*.rnl"})) {
    QString title = file.baseName().replace('_', ' ');
    paths[title.replace(0, 1, title.left(1).toUpper())] = file.filePath();
  }
  return paths;
}

Workspace* start_workspace(Selection& selection, QAction* new_session, QAction* open_session,
                           const PathHandler& picked) {
  const Workspace::Tabs pages{
      1,
      {{"start_panel", Workspace::tr("Welcome"), start_panel(selection, new_session, open_session, picked)},
       {"operator_panel", Workspace::tr("Write an operator"),
        operator_panel(selection, new_session, picked)}}};
  return new Workspace(Qt::Horizontal, {{1, {pages}}});
}

}  // namespace runnel::ui
