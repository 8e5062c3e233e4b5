#include <QHeaderView>
#include <QLineEdit>

#include "engine/search/ranking.h"
#include "sessions/log/resolution.h"
#include "ui/models/session_tables.h"
#include "ui/widgets/layouts.h"
#include "ui/widgets/table_view.h"
#include "ui/workspaces/search/panels.h"

namespace runnel::ui {
namespace {

/// Filtering a long table takes a while, so it waits for a pause in the typing.
constexpr int kTypingPauseMilliseconds = 200;

/// The selected task's trials as a table.
class TrialsPanel : public SearchPanel {
 public:
  TrialsPanel(Selection& selection, SharedBrush& brush, QMenu* exports)
      : SearchPanel(selection, Needs::Session, &brush), brush_(brush), trials_(selection, brush.get()) {
    words_->setPlaceholderText(tr("Filter by origin, status, sketch or knob, such as: droplet m_reg=6"));
    words_->setClearButtonEnabled(true);
    auto* pause = new QTimer(this);
    pause->setSingleShot(true);
    pause->setInterval(kTypingPauseMilliseconds);
    auto* export_button = with_tip(named<QPushButton>("exports", tr("Export")),
                                   tr("Writes the trials, a report or the library."));
    export_button->setMenu(exports);
    table_->horizontalHeader()->setStretchLastSection(true);
    table_->setHorizontalScrollMode(QAbstractItemView::ScrollPerPixel);
    table_->set_placeholder(tr("This task has no trial yet."));
    set_content(column({row({words_, count_, unbrush_, export_button}, words_), table_}, table_));
    connect(words_, &QLineEdit::textChanged, pause, qOverload<>(&QTimer::start));
    connect(pause, &QTimer::timeout, this, [this] {
      table_->filter(words_->text());
      redraw(kTrial);
    });
    connect(table_, &TableView::chosen, this,
            [this, &selection](size_t row) { selection.select_trial(trials_.position_at(row)); });
    connect(table_, &TableView::opened, this, [this](size_t row) { open_trial(trials_.position_at(row)); });
    connect(table_->horizontalHeader(), &QHeaderView::sectionClicked, this, &TrialsPanel::select_knob_at);
    connect(table_, &TableView::clicked, this,
            [this](const QModelIndex& cell) { select_knob_at(cell.column()); });
  }

 private:
  void redraw(Changes changes) override {
    trials_.catch_up(changes);
    if (std::exchange(brush_changes_, brush_.changes()) != brush_.changes()) table_->filter(words_->text());
    // Another trial of the task changes no prediction.
    const bool has_subject = selection().subject().has_value();
    if (std::exchange(had_subject_, has_subject) != has_subject ||
        changes.testAnyFlags(kTask | kModel | kRecords))
      predict();
    unbrush_->setVisible(!brush_.get().empty());
    const int shown = table_->model()->rowCount(), all = trials_.rowCount();
    count_->setText(shown == all ? tr("%1 trials").arg(all) : tr("%1 of %2 trials").arg(shown).arg(all));
    if (!changes.testFlag(kTrial) && table_->selected()) return;
    const std::optional<size_t> trial = selection().trial();
    table_->select(trial ? trials_.row_of(*trial) : std::nullopt);
  }

  void select_knob_at(int column) {
    if (const std::string* knob = trials_.knob_at(column)) selection().select_knob(*knob);
  }

  void predict() {
    constexpr size_t kMaxPredicted = 1000;
    if (!selection().subject()) return;
    const std::vector<size_t>& positions = selection().progress().trials;
    std::map<size_t, Trial> trials;
    for (const size_t position : std::span(positions).last(std::min(positions.size(), kMaxPredicted)))
      trials[position] = state().trials()[position];
    jobs().start(
        [trials = std::move(trials), subject = *selection().subject()] {
          std::vector<Schedule> schedules;
          std::map<size_t, double> predicted_ms;
          for (const auto& [position, trial] : trials) {
            const std::optional<Schedule> schedule = namesake_of(trial, *subject.space);
            if (!schedule) continue;
            schedules.push_back(*schedule);
            predicted_ms[position] = 0;
          }
          const std::vector<double> costs = predict_schedules(*subject.space, subject.model(), schedules);
          auto cost = costs.begin();
          for (auto& [position, ms] : predicted_ms) ms = std::exp(*cost++);
          return predicted_ms;
        },
        [this](std::map<size_t, double> predicted_ms) { trials_.set_predictions(std::move(predicted_ms)); });
  }

  SharedBrush& brush_;
  TrialModel trials_;
  QLineEdit* words_ =
      with_tip(named<QLineEdit>("trial_filter"), tr("Keeps the trials that have every word."));
  QLabel* count_ = named<QLabel>("trial_count");
  QPushButton* unbrush_ =
      button("unbrush", tr("Clear the brush"),
             tr("The parallel coordinates single these trials out. This shows all again."),
             [this] { brush_.clear(); });
  TableView* table_ = new TableView("trials", &trials_, {});
  size_t brush_changes_ = 0;  ///< When the table was last filtered.
  bool had_subject_ = false;
};

}  // namespace

Panel* trials_panel(Selection& selection, SharedBrush& brush, QMenu* exports) {
  return new TrialsPanel(selection, brush, exports);
}

}  // namespace runnel::ui
