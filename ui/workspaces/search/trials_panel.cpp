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
class TrialsPanel : public Panel {
 public:
  TrialsPanel(Selection& selection, QMenu* exports) : Panel(selection, Needs::Session), trials_(selection) {
    auto* words = named<QLineEdit>("trial_filter");
    words->setPlaceholderText(tr("Filter by origin, status, sketch or knob, such as: droplet m_reg=6"));
    words->setClearButtonEnabled(true);
    auto* pause = new QTimer(this);
    pause->setSingleShot(true);
    pause->setInterval(kTypingPauseMilliseconds);
    auto* export_button = with_tip(named<QPushButton>("exports", tr("Export")),
                                   tr("Writes the trials, a report or the library."));
    export_button->setMenu(exports);
    table_->set_placeholder(tr("This task has no trial yet."));
    set_content(column({row({words, export_button}, words), table_}, table_));
    connect(words, &QLineEdit::textChanged, pause, qOverload<>(&QTimer::start));
    connect(pause, &QTimer::timeout, this, [this, words] {
      table_->filter(words->text());
      refresh(kTrial);
    });
    connect(table_, &TableView::chosen, this,
            [this, &selection](size_t row) { selection.select_trial(trials_.position_at(row)); });
  }

 private:
  void refresh(Changes changes) override {
    trials_.catch_up(changes);
    if (changes.testAnyFlags(kSubject | kModel | kRecords)) predict();
    if (!changes.testFlag(kTrial)) return;
    const std::optional<size_t> trial = selection().trial();
    table_->select(trial ? trials_.row_of(*trial) : std::nullopt);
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

  TrialModel trials_;
  TableView* table_ = new TableView("trials", &trials_, {TrialModel::kSchedule});
};

}  // namespace

Panel* trials_panel(Selection& selection, QMenu* exports) { return new TrialsPanel(selection, exports); }

}  // namespace runnel::ui
