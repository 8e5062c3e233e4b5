#include <QAction>
#include <QDir>
#include <QLocale>

#include "ui/models/recent_sessions.h"
#include "ui/models/text.h"
#include "ui/widgets/layouts.h"
#include "ui/workspaces/start/cards.h"
#include "ui/workspaces/start/panels.h"

namespace runnel::ui {
namespace {

Cell text_card(const QString& title, const QString& detail, const QString& tip) {
  return with_detail({title, Cell::Form::Text, tip}, detail);
}

std::vector<Cell> digest_cells(const SessionDigest& digest) {
  const QLocale locale;
  // A description ends in two facts, after a name that may have commas of its own.
  const Cell device =
      text_card(digest.device.section(", ", 0, -3), digest.device.section(", ", -2), digest.device);
  const bool is_predicted = digest.result && digest.result->is_predicted;
  Cell date = Cell::whole(digest.changed.toMSecsSinceEpoch());
  date.instead = digest.changed.date().toString(Qt::ISODate);
  Cell gain = Cell::number(digest.speed_up, Cell::Form::Ratio);
  gain.instead = digest.gain;
  return {device, with_detail(Cell::time(digest.result), digest.result ? digest.result_of : QString()),
          with_detail(gain, is_predicted ? QObject::tr("predicted") : QString()),
          with_detail(Cell::whole(digest.trials),
                      digest.damaged_lines > 0 ? QObject::tr("log damaged") : QString()),
          with_detail(date, locale.toString(digest.changed.time(), "HH:mm"))};
}

/// The sessions that the user has started or opened, with their results.
class RecentPanel : public Panel {
 public:
  RecentPanel(Selection& selection, PathHandler picked)
      : Panel(selection, Needs::Nothing),
        picked_(std::move(picked)),
        rows_({{tr("Workload"), false,
                tr("What the session tunes, and its folder. A double click opens it, and Delete takes it off "
                   "the list.")},
               {tr("Device"), false, tr("What its kernels are made for.")},
               {tr("Result"), true,
                tr("The whole model's time if that was measured, and otherwise that of the best kernels.")},
               {tr("Speed-up"), true, tr("Of its best kernels, over their default schedules.")},
               {tr("Trials"), true, tr("How many schedules it has tried.")},
               {tr("Date"), true, tr("When its log last changed.")}}) {
    table_->set_placeholder(tr("The sessions that you start or open are listed here."));
    auto* remove = named<QAction>("forget_session", tr("Remove from the list"), table_);
    remove->setShortcut(QKeySequence::Delete);
    remove->setShortcutContext(Qt::WidgetShortcut);
    table_->addAction(remove);
    table_->setContextMenuPolicy(Qt::ActionsContextMenu);
    set_content(titled(tr("Recent sessions"), table_));
    connect(remove, &QAction::triggered, this, [this] {
      if (const std::optional<size_t> line = table_->selected()) forget_session(session_at(*line).folder);
      read_list();
    });
    connect(table_, &QTableView::activated, this, [this] {
      const std::optional<size_t> line = table_->selected();
      if (!line) return;
      const RecentSession session = session_at(*line);
      if (session.fault.isEmpty()) return picked_(session.folder);
      show_error(this, tr("Cannot open the session"), session.fault);
    });
  }

  bool busy() const override { return reader_.busy(); }

 private:
  const RecentSession& session_at(size_t line) const { return sessions_.at(static_cast<qsizetype>(line)); }

  void showEvent(QShowEvent* event) override {
    read_list();
    Panel::showEvent(event);
  }

  void refresh(Changes changes) override {
    if (changes.testAnyFlags(kSession | kPhase)) {
      read_list();
    } else if (changes.testFlag(kRecords)) {
      show_rows();
    }
  }

  void read_list() {
    sessions_ = recent_sessions();
    reader_.drop();
    check_from(0);
  }

  /// Its log grows all the time, and the window has all of it already.
  bool is_growing(const RecentSession& session) const {
    const SessionController& own = selection().session();
    return own.has_session() && own.phase() != SessionController::Phase::Idle &&
           QFileInfo(qt(own.folder())).absoluteFilePath() == session.folder;
  }

  /// One at a time, so that each shows as soon as it is read.
  void check_from(qsizetype line) {
    show_rows();
    while (line < sessions_.size() && is_growing(sessions_[line])) ++line;
    if (line >= sessions_.size()) return;
    reader_.start([session = sessions_[line]] { return checked_session(session); },
                  [this, line](const RecentSession& session) {
                    sessions_[line] = session;
                    keep_digest(session);
                    check_from(line + 1);
                  });
  }

  void show_rows() {
    RowsModel::Rows rows;
    for (RecentSession session : sessions_) {
      if (is_growing(session)) {
        session.digest = digest_of(state());
        session.digest->changed = QFileInfo(qt(log_path(selection().session().folder()))).lastModified();
      }
      rows.push_back(cells_of(session));
    }
    rows_.set_rows(std::move(rows));
  }

  std::vector<Cell> cells_of(const RecentSession& session) const {
    // Exporters call every file model.onnx, so its folder says more.
    const QString workload = session.workload.section('/', -2);
    std::vector<Cell> cells{
        text_card(workload, QDir(session.folder).dirName(), session.workload + "\n" + session.folder)};
    if (session.digest) {
      std::ranges::move(digest_cells(*session.digest), std::back_inserter(cells));
    } else if (session.fault.isEmpty()) {
      cells.push_back(text_card(tr("Reading…"), {}, {}));
    } else if (session.is_gone) {
      cells.push_back(text_card(tr("Gone"), tr("It was moved or deleted"), session.fault));
    } else {
      cells.push_back(text_card(tr("Damaged"), tr("Its log cannot be read"), session.fault));
    }
    cells.resize(static_cast<size_t>(rows_.columnCount()), Cell::figure({}));
    return cells;
  }

  PathHandler picked_;
  RowsModel rows_;
  TableView* table_ = card_table("recent", &rows_, {0, 1});
  QList<RecentSession> sessions_;
  Jobs reader_;
};

}  // namespace

Panel* recent_panel(Selection& selection, const PathHandler& picked) {
  return new RecentPanel(selection, picked);
}

}  // namespace runnel::ui
