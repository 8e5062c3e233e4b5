#include <QComboBox>
#include <QFileInfo>

#include "sessions/analysis/session_diff.h"
#include "ui/models/recent_sessions.h"
#include "ui/models/table_model.h"
#include "ui/models/text.h"
#include "ui/widgets/layouts.h"
#include "ui/widgets/table_view.h"
#include "ui/workspaces/compare/panels.h"

namespace runnel::ui {
namespace {

struct OtherSession {
  SessionState state;
  std::shared_ptr<const SessionModel> predictor;
};

std::shared_ptr<const OtherSession> read_other_session(const std::filesystem::path& folder) {
  SessionState state = read_session(folder);
  auto predictor = std::make_shared<const SessionModel>(read_session_model(folder, state.model()));
  return std::make_shared<const OtherSession>(OtherSession{std::move(state), std::move(predictor)});
}

std::vector<Cell> time_cells(const std::string& label, const TimePair& times,
                             std::optional<double> gained_ms) {
  Cell speed = Cell::number(times.speed_up(), Cell::Form::Ratio);
  speed.instead = qt(times.speed_up_text());
  Cell gain = Cell::figure(gained_ms);
  gain.instead = qt(gained_text(gained_ms));
  return {Cell::text(label, label), Cell::time(times.first), Cell::time(times.second), speed, gain};
}

Cell winner_cell(const SessionState& state, const CallCounts& calls) {
  const std::optional<size_t> task = main_task_of(state, calls);
  return Cell::text(task ? state.best_trial(*task)->sketch : "", winners_text(state, calls));
}

QString winner_title(const SessionState& state, size_t task) {
  return qt(winners_text(state, {{task, 1}}) + ", for " + state.tasks()[task].label);
}

/// The session on show, A, beside another, B, layer by layer.
class TwoSessionsPanel : public Panel {
 public:
  TwoSessionsPanel(Selection& selection, Pairing& pairing)
      : Panel(selection, Needs::Session),
        pairing_(pairing),
        rows_({{tr("Layer"), false,
                tr("Calls that do the same work in both. Selecting one shows its two winners.")},
               {"A", true, tr("The time of all these calls in this session.")},
               {"B", true, tr("The time of all these calls in the other session.")},
               {tr("A's speed"), true, tr("B's time over A's, or a tie if the two cannot be told apart.")},
               {tr("A gains"), true, tr("B's time less A's, in one run of the model.")},
               {tr("Match"), false,
                tr("By key: the same task in both. By nodes: other tasks for the same nodes of the model.")},
               {tr("A's schedule"), false, tr("The best sketch in this session. Its tooltip has the knobs.")},
               {tr("B's schedule"), false,
                tr("The best sketch in the other session. Its tooltip has the knobs.")}}) {
    choice_->setPlaceholderText(tr("A recent session"));
    choice_->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
    choice_->setMinimumContentsLength(24);
    QPushButton* browse =
        button("other_folder", tr("F&older…"), tr("Chooses the other session by its folder."), [this] {
          ask_for_folder(this, tr("Choose the session to compare with"),
                         [this](const QString& folder) { read(folder); });
        });
    table_->set_placeholder(
        tr("A is the session that is open. Choose B, to compare the two layer by layer."));
    table_->setMinimumHeight(10 * fontMetrics().height());
    caveats_->hide();
    set_content(column(
        {row({verdict_, label_for(choice_, tr("&B is")), choice_, browse}, verdict_), caveats_, table_},
        table_));
    connect(choice_, &QComboBox::activated, this, [this] { read(choice_->currentData().toString()); });
    connect(table_, &TableView::chosen, this, &TwoSessionsPanel::choose_row);
    connect(&reader_, &Jobs::failed, this, [this](const QString& message) {
      list_sessions();
      show_error(this, tr("Cannot compare the sessions"), message);
    });
  }

  bool busy() const override { return Panel::busy() || reader_.busy(); }

 private:
  void showEvent(QShowEvent* event) override {
    Panel::showEvent(event);
    if (selection().task()) show_winners();
  }

  void refresh(Changes changes) override {
    if (changes.testFlag(kSession)) list_sessions();
    if (!other_) return;
    if (changes.testFlag(kSession)) layer_.reset();
    if (changes.testAnyFlags(kSession | kRecords)) show_diff();
    if (changes.testFlag(kTask)) select_layer_of_task();
    const bool is_followed = pairing_.shows_winners() || jobs().busy() || changes.testFlag(kSession);
    const bool has_other_winner =
        changes.testAnyFlags(kTask | kSubject) || shown_best_ != selection().progress().best;
    if (is_followed && has_other_winner) show_winners();
  }

  void list_sessions() {
    const QString own = QFileInfo(qt(selection().session().folder())).absoluteFilePath();
    choice_->clear();
    const auto add = [this](const QString& folder, const QString& workload) {
      choice_->addItem(QFileInfo(folder).fileName(), folder);
      choice_->setItemData(choice_->count() - 1, plain_tip(folder + "\n" + workload), Qt::ToolTipRole);
    };
    if (other_) add(other_folder_, qt(other_->state.header().workload.text));
    for (const RecentSession& session : recent_sessions()) {
      if (session.folder != own && session.folder != other_folder_) add(session.folder, session.workload);
    }
    choice_->setCurrentIndex(other_ ? 0 : -1);
  }

  void read(const QString& folder) {
    reader_.start([path = folder.toStdString()] { return read_other_session(path); },
                  [this, folder](std::shared_ptr<const OtherSession> other) {
                    other_ = std::move(other);
                    other_folder_ = folder;
                    if (choice_->currentData() != folder) list_sessions();
                    layer_.reset();
                    show_diff();
                    select_layer_of_task();
                    show_winners();
                  });
  }

  void show_diff() {
    diff_ = diff_sessions(state(), other_->state);
    verdict_->setText(qt(diff_.verdict()));
    QStringList caveats;
    for (const std::string& caveat : diff_.caveats) caveats << qt(caveat);
    caveats_->setText(caveats.join(' '));
    caveats_->setVisible(!caveats.isEmpty());
    RowsModel::Rows rows;
    const auto add_total = [&](const char* label, const TimePair& times) {
      rows.push_back(time_cells(label, times, times.gained_ms()));
      rows.back().resize(static_cast<size_t>(rows_.columnCount()), Cell::text(""));
    };
    if (diff_.whole_model.has_both()) add_total("The whole model", diff_.whole_model);
    add_total("The sum of all kernels", diff_.kernels);
    totals_ = rows.size();
    for (const LayerDiff& layer : diff_.layers) {
      std::vector<Cell>& cells = rows.emplace_back(
          time_cells(layer_text(state(), other_->state, layer), layer.times, layer.gained_ms()));
      cells.insert(cells.end(), {Cell::text(match_name(layer.match)), winner_cell(state(), layer.first),
                                 winner_cell(other_->state, layer.second)});
    }
    rows_.set_rows(std::move(rows));
    if (layer_ && table_->selected() == std::nullopt) table_->select(totals_ + *layer_);
  }

  void select_layer_of_task() {
    const auto has_task = [task = selection().task().value()](const LayerDiff& layer) {
      return layer.first.contains(task);
    };
    if (layer_ && has_task(diff_.layers[*layer_])) return;
    const auto found = std::ranges::find_if(diff_.layers, has_task);
    layer_.reset();
    if (found != diff_.layers.end()) layer_ = static_cast<size_t>(found - diff_.layers.begin());
    table_->select(layer_ ? std::optional(totals_ + *layer_) : std::nullopt);
  }

  void choose_row(size_t table_row) {
    if (table_row < totals_) return;
    layer_ = table_row - totals_;
    const CallCounts calls = diff_.layers[*layer_].first;
    if (!calls.empty()) selection().select_task(main_task_of(state(), calls).value_or(calls.begin()->first));
    show_winners();
  }

  /// A's is that of the selected task, and is missing until the selection has worked that task out.
  void show_winners() {
    if (!layer_) return;
    const LayerDiff& layer = diff_.layers[*layer_];
    const QString lack = tr("no schedule for this layer");
    SchedulePair::Side first{lack};
    shown_best_ = selection().progress().best;
    if (!layer.first.empty() && shown_best_)
      first = {winner_title(state(), selection().task().value()), selection().subject_of(*shown_best_)};
    const std::optional<size_t> task = main_task_of(other_->state, layer.second);
    const QString second_title = task ? winner_title(other_->state, *task) : lack;
    jobs().start(
        [other = other_, task]() -> std::optional<Subject> {
          if (!task) return {};
          return subject_of(other->state, *other->state.best_trial(*task), other->predictor);
        },
        [this, first, second_title](std::optional<Subject> second) {
          if (isVisible()) pairing_.show_winners({first, {second_title, std::move(second)}});
        });
  }

  Pairing& pairing_;
  RowsModel rows_;
  QComboBox* choice_ =
      with_tip(named<QComboBox>("other_session"), tr("The session that the open one, A, is compared with."));
  QLabel* verdict_ = wrapped_label("session_verdict", 1.4);
  QLabel* caveats_ = wrapped_label("session_caveats");
  TableView* table_ = new TableView("layer_differences", &rows_, {0});
  QString other_folder_;
  std::shared_ptr<const OtherSession> other_;
  SessionDiff diff_;
  size_t totals_ = 0;  ///< The rows above the first layer.
  std::optional<size_t> layer_;
  std::optional<size_t> shown_best_;
  Jobs reader_;
};

}  // namespace

Panel* two_sessions_panel(Selection& selection, Pairing& pairing) {
  return new TwoSessionsPanel(selection, pairing);
}

}  // namespace runnel::ui
