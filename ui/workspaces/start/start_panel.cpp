#include <QAction>
#include <QDir>
#include <QLayout>

#include "ui/models/recent_sessions.h"
#include "ui/models/table_model.h"
#include "ui/models/text.h"
#include "ui/widgets/icons.h"
#include "ui/widgets/layouts.h"
#include "ui/widgets/table_view.h"
#include "ui/workspaces/start/panels.h"

namespace runnel::ui {
namespace {

/// What a row opens is in this column.
constexpr int kArgumentColumn = 1;
constexpr int kArgumentRole = TableModel::kSortRole;

RowsModel::Rows example_rows() {
  RowsModel::Rows rows;
  for (const Example& example : examples())
    rows.push_back({Cell::text(example.title), Cell::text(example.workload, example.workload)});
  for (const QFileInfo& file : QDir(qt(beside_executable("examples"))).entryInfoList({"*.rnl"})) {
    rows.push_back({{QObject::tr("Expression: ") + file.baseName().replace('_', ' ')},
                    {file.filePath(), Cell::Form::Text, file.filePath()}});
  }
  return rows;
}

QPushButton* button_for(QAction* action) {
  QPushButton* made =
      button("", action->text().remove('&'), action->toolTip(), [action] { action->trigger(); });
  made->setIcon(action->icon());
  made->setMinimumSize(170, 34);
  made->setEnabled(action->isEnabled());
  QObject::connect(action, &QAction::enabledChanged, made, &QPushButton::setEnabled);
  return made;
}

/// The examples, the recent sessions, and the way to a new one.
class StartPanel : public Panel {
 public:
  StartPanel(Selection& selection, QAction* new_session, QAction* open_session, PathHandler picked)
      : Panel(selection, Needs::Nothing),
        picked_(std::move(picked)),
        examples_({{tr("Example"), false, tr("A double click opens it.")},
                   {tr("Workload"), false, tr("What the command line calls it.")}}),
        recent_({{tr("Workload"), false, tr("What the session tunes. A double click opens it.")},
                 {tr("Folder"), false, tr("Where its trials are saved.")}}) {
    examples_.set_rows(example_rows());
    auto* welcome =
        new QLabel(tr("<h1>Runnel</h1><p>Watch a network's kernels get faster on this machine.<br>Start with "
                      "ResNet-18, which needs no download, or drop an ONNX model, an expression file or a "
                      "session's folder on this window.</p>"));
    welcome->setAlignment(Qt::AlignCenter);
    QPushButton* network =
        button("example_network", tr("Tune ResNet-18"), tr("A whole network, with made-up weights."),
               [this] { picked_(kExampleNetwork); });
    network->setIcon(icon_named("start"));
    network->setMinimumSize(170, 34);
    network->setEnabled(new_session->isEnabled());
    connect(new_session, &QAction::enabledChanged, network, &QPushButton::setEnabled);
    QWidget* lists = split("start", Qt::Horizontal,
                           {{titled(tr("Examples"), list_of("examples", examples_)), 2},
                            {titled(tr("Recent sessions"), list_of("recent", recent_)), 1}});
    QWidget* content = column(
        {welcome, row({nullptr, network, button_for(new_session), button_for(open_session), nullptr}), lists},
        lists);
    content->layout()->setContentsMargins(24, 36, 24, 16);
    content->layout()->setSpacing(24);
    set_content(content);
  }

 private:
  void refresh(Changes changes) override {
    if (!changes.testFlag(kPhase)) return;
    RowsModel::Rows rows;
    for (const RecentSession& session : recent_sessions()) {
      const QString workload =
          session.workload.contains('/') ? session.workload.section('/', -2) : session.workload;
      rows.push_back({{workload.left(36), Cell::Form::Text, session.workload},
                      {session.folder, Cell::Form::Text, session.folder}});
    }
    recent_.set_rows(std::move(rows));
  }

  QWidget* list_of(const char* name, RowsModel& model) {
    auto* table = new TableView(name, &model, {kArgumentColumn});
    table->set_placeholder(tr("The sessions that you start or open are listed here."));
    table->setTextElideMode(Qt::ElideMiddle);
    connect(table, &QTableView::activated, this, [this](const QModelIndex& index) {
      picked_(index.siblingAtColumn(kArgumentColumn).data(kArgumentRole).toString());
    });
    return table;
  }

  PathHandler picked_;
  RowsModel examples_;
  RowsModel recent_;
};

}  // namespace

Panel* start_panel(Selection& selection, QAction* new_session, QAction* open_session,
                   const PathHandler& picked) {
  return new StartPanel(selection, new_session, open_session, picked);
}

}  // namespace runnel::ui
