#include <QAction>
#include <QFileInfo>
#include <QHeaderView>
#include <QLayout>

#include "ui/models/table_model.h"
#include "ui/models/text.h"
#include "ui/widgets/icons.h"
#include "ui/widgets/layouts.h"
#include "ui/workspaces/start/cards.h"
#include "ui/workspaces/start/panels.h"

namespace runnel::ui {
namespace {

/// What a row of the examples opens is in this column, which is hidden.
constexpr int kArgumentColumn = 1;

RowsModel::Rows example_rows() {
  RowsModel::Rows rows;
  const auto add = [&](const QString& title, const QString& detail, const QString& workload) {
    rows.push_back({with_detail({title, Cell::Form::Text, title + "\n" + workload}, detail), {workload}});
  };
  for (const Example& example : examples())
    add(qt(example.title), qt(example.workload), qt(example.workload));
  for (const auto& [title, path] : expression_examples()) add(title, QFileInfo(path).fileName(), path);
  return rows;
}

/// The ways to a session: a new one, a recent one, an example, or an operator of one's own.
class StartPanel : public Panel {
 public:
  StartPanel(Selection& selection, QAction* new_session, QAction* open_session, PathHandler picked)
      : Panel(selection, Needs::Nothing),
        picked_(std::move(picked)),
        examples_({{tr("Example"), false, tr("A double click opens it.")},
                   {tr("Workload"), false, tr("What the command line calls it.")}}) {
    QWidget* lists =
        split("start", Qt::Horizontal, {{recent_panel(selection, picked_), 3}, {make_examples(), 1}});
    QWidget* content = column({make_heading(), make_cards(new_session, open_session), lists}, lists);
    content->layout()->setContentsMargins(16, 12, 16, 8);
    content->layout()->setSpacing(14);
    set_content(content);
  }

 private:
  void refresh(Changes /*changes*/) override {}

  static QWidget* make_heading() {
    auto* name = new QLabel("Runnel");
    QFont large;
    large.setPointSizeF(2.2 * large.pointSizeF());
    large.setBold(true);
    name->setFont(large);
    name->setContentsMargins(0, 0, 12, 0);
    QLabel* purpose = wrapped_label("purpose");
    purpose->setText(
        tr("Finds fast kernels for a network on your device, and shows why they are fast.\n"
           "You can drop an ONNX model, an expression file or a session's folder on this window."));
    purpose->setForegroundRole(QPalette::PlaceholderText);
    return row({name, purpose}, purpose);
  }

  QWidget* make_cards(QAction* new_session, QAction* open_session) {
    auto* network = new CardButton("example_network", icon_named("start"), tr("Tune ResNet-18"),
                                   tr("It needs no download"), true);
    auto* fresh =
        new CardButton("start_new", new_session->icon(), tr("New session"), tr("Tune your own model"));
    auto* open =
        new CardButton("start_open", open_session->icon(), tr("Open a session"), tr("See results, or go on"));
    auto* write =
        new CardButton("start_write", icon_named("write"), tr("Write an operator"), tr("In index notation"));
    connect(network, &QPushButton::clicked, this, [this] { picked_(kExampleNetwork); });
    connect(fresh, &QPushButton::clicked, new_session, &QAction::trigger);
    connect(open, &QPushButton::clicked, open_session, &QAction::trigger);
    connect(write, &QPushButton::clicked, this, [this] { emit selection().panel_wanted("operator_panel"); });
    connect(new_session, &QAction::enabledChanged, network, &QPushButton::setEnabled);
    connect(new_session, &QAction::enabledChanged, fresh, &QPushButton::setEnabled);
    connect(open_session, &QAction::enabledChanged, open, &QPushButton::setEnabled);
    QWidget* cards = row({network, fresh, open, write});
    cards->layout()->setSpacing(10);
    return cards;
  }

  QWidget* make_examples() {
    examples_.set_rows(example_rows());
    TableView* table = card_table("examples", &examples_, {0});
    table->hideColumn(kArgumentColumn);
    table->horizontalHeader()->hide();
    connect(table, &QTableView::activated, this, [this](const QModelIndex& index) {
      picked_(index.siblingAtColumn(kArgumentColumn).data().toString());
    });
    return titled(tr("Examples"), table);
  }

  PathHandler picked_;
  RowsModel examples_;
};

}  // namespace

Panel* start_panel(Selection& selection, QAction* new_session, QAction* open_session,
                   const PathHandler& picked) {
  return new StartPanel(selection, new_session, open_session, picked);
}

}  // namespace runnel::ui
