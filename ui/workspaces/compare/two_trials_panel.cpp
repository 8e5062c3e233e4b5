#include <QAbstractItemView>
#include <QGridLayout>
#include <algorithm>

#include "sessions/analysis/duel.h"
#include "sessions/analysis/verdict.h"
#include "ui/models/table_model.h"
#include "ui/models/text.h"
#include "ui/widgets/layouts.h"
#include "ui/widgets/table_view.h"
#include "ui/workspaces/compare/panels.h"
#include "ui/workspaces/compare/trial_choice.h"

namespace runnel::ui {
namespace {

Cell knob_cell(const NamedSchedule& schedule, const std::string& name) {
  return schedule.knobs.contains(name) ? Cell::whole(schedule.knobs.at(name)) : Cell::figure({});
}

/// The selected trial, A, beside another, B: which is faster, and what each of their differences is worth.
class TwoTrialsPanel : public Panel {
 public:
  enum KnobColumn : uint8_t { kKnobName, kFirst, kSecond, kReverted, kSlowdown, kNote };

  TwoTrialsPanel(Selection& selection, Pairing& pairing)
      : Panel(selection, Needs::Subject),
        pairing_(pairing),
        knobs_({{tr("Knob"), false, tr("A tile size of the sketch.")},
                {"A", true, tr("Its value in A.")},
                {"B", true, tr("Its value in B.")},
                {tr("Reverted"), true,
                 tr("The time of one schedule, with this knob alone set as in the other.")},
                {tr("Slowdown"), true,
                 tr("That time over the unchanged schedule's, from the same side-by-side timing.")},
                {tr("Note"), false, tr("Whether the knob differs, and can be reverted alone.")}}) {
    basis_->setForegroundRole(QPalette::PlaceholderText);
    QWidget* judgement =
        column({make_choices(), verdict_, basis_, row({time_both_, why_, nullptr}), nullptr}, nullptr);
    QWidget* content = split("two_trials", Qt::Horizontal,
                             {{judgement, 1}, {new TableView("knob_differences", &knobs_, {kNote}), 1}});
    set_content(content);
    connect(first_choice_, &QComboBox::activated, this, [this] { choose_first(first_choice_->trial()); });
    connect(second_choice_, &QComboBox::activated, this, [this](int index) {
      const std::optional<size_t> trial = second_choice_->trial();
      pairing_.choose_rival(trial ? Pairing::Rival(*trial) : static_cast<Pairing::Role>(index));
      refresh({});
    });
  }

 private:
  /// The two trials, once both exist.
  struct Contest {
    size_t first_trial;
    size_t second_trial;
    Subject first;
    Subject second;
    bool reverts_first = true;
    std::vector<Reversion> reverted{};

    const Subject& base() const { return reverts_first ? first : second; }
    const Subject& other() const { return reverts_first ? second : first; }
  };

  QWidget* make_choices() {
    with_tip(first_choice_, tr("The selected trial, which the other workspaces show too."));
    with_tip(second_choice_, tr("The trial that A is compared with."));
    QPushButton* keep = button("keep_baseline", tr("Set base&line"),
                               tr("Keeps A as the baseline, which becomes B. Then choose another A."),
                               [this] { selection().keep_baseline(); });
    auto* holder = new QWidget;
    auto* grid = new QGridLayout(holder);
    grid->setContentsMargins({});
    grid->setColumnStretch(1, 1);
    const auto add_row = [grid](int line, std::initializer_list<QWidget*> widgets) {
      for (int place = 0; QWidget * widget : widgets) grid->addWidget(widget, line, place++);
    };
    add_row(0, {label_for(first_choice_, "&A"), first_choice_, first_time_, keep});
    add_row(1, {label_for(second_choice_, "&B"), second_choice_, second_time_, swap_});
    return holder;
  }

  void showEvent(QShowEvent* event) override {
    pairing_.show_trials();
    Panel::showEvent(event);
  }

  void refresh(Changes changes) override {
    if (changes.testAnyFlags(kTask | kRecords)) {
      first_choice_->update_trials();
      second_choice_->update_trials();
    }
    show_choices();
    const std::optional<size_t> rival = pairing_.rival_trial();
    if (changes.testFlag(kSubject) || !contest_ || contest_->second_trial != rival) {
      contest_.reset();
      if (rival) {
        contest_ = Contest{selection().trial().value(), *rival, selection().subject().value(),
                           selection().subject_of(*rival).value()};
        revert_the_faster();
      }
    }
    show_verdict();
    show_knobs();
  }

  void choose_first(std::optional<size_t> trial) {
    pairing_.show_trials();
    selection().follow_best(!trial);
    if (trial) selection().select_trial(*trial);
  }

  void swap() {
    const size_t second = contest_->second_trial;
    pairing_.choose_rival(contest_->first_trial);
    choose_first(second);
  }

  Duel duel() const {
    return duel_of(state(), {contest_->first_trial, contest_->first.named()},
                   {contest_->second_trial, contest_->second.named()});
  }

  void revert_the_faster() {
    Contest& contest = contest_.value();
    contest.reverts_first = duel().first_leads();
    if (contest.first.sketch_space().key() == contest.second.sketch_space().key())
      contest.reverted = reversions(contest.base(), contest.other().schedule);
  }

  void ask_to_time(bool with_reversions) {
    if (with_reversions) revert_the_faster();
    std::vector<NamedSchedule> schedules{contest_->base().named(), contest_->other().named()};
    for (const Reversion& reversion : contest_->reverted) {
      if (with_reversions && reversion.problem.empty() && reversion.subject.named() != schedules[1])
        schedules.push_back(reversion.subject.named());
    }
    // A new trial may become the best, and the panel must stay with the pair that was asked about.
    if (pairing_.rival() == Pairing::Rival(Pairing::Role::Best))
      pairing_.choose_rival(contest_->second_trial);
    selection().follow_best(false);
    selection().session().send({state().tasks()[selection().task().value()].name, schedules});
  }

  void show_choices() {
    if (first_choice_->view()->isVisible() || second_choice_->view()->isVisible()) return;
    if (selection().follows_best()) {
      first_choice_->setCurrentIndex(0);
    } else {
      first_choice_->show_trial(selection().trial().value());
    }
    if (const auto* role = std::get_if<Pairing::Role>(&pairing_.rival())) {
      second_choice_->setCurrentIndex(static_cast<int>(*role));
    } else {
      second_choice_->show_trial(std::get<size_t>(pairing_.rival()));
    }
  }

  void show_verdict() {
    const Duel times = contest_ ? duel() : Duel{timing_of(state(), selection().trial().value()), {}};
    for (const auto& [label, timing] :
         {std::pair(first_time_, times.first), std::pair(second_time_, times.second)}) {
      label->setText(timing ? qt(timing_text(*timing)) : "-");
      with_tip(label, timing ? qt(timing_details(*timing)) : tr("It has no time."));
    }
    const bool differ = contest_ && contest_->first.named() != contest_->second.named();
    const auto is_legal = [](const Subject& subject) {
      return subject.sketch_space().is_legal(subject.schedule.knobs);
    };
    const bool can_try = differ && is_legal(contest_->first) && is_legal(contest_->second) &&
                         selection().session().takes_requests();
    swap_->setEnabled(contest_.has_value());
    time_both_->setEnabled(can_try && !state().header().predict_only);
    why_->setEnabled(can_try && !contest_->reverted.empty());
    if (differ) {
      verdict_->setText(qt(winner_text(times)));
      basis_->setText(basis_of(times));
    } else {
      verdict_->setText(contest_ ? tr("A and B are the same schedule") : tr("There is no such trial yet"));
      basis_->setText(tr("Choose another trial to see a difference."));
    }
  }

  QString basis_of(const Duel& times) const {
    QString basis = tr("They were timed at different moments.");
    if (times.is_side_by_side) basis = tr("They were timed side by side.");
    if (state().header().predict_only) basis = tr("This session only predicts, and runs nothing.");
    if (contest_->reverted.empty()) basis += tr(" Their sketches differ, so no knob can be reverted.");
    return basis;
  }

  void show_knobs() {
    if (!contest_) return knobs_.set_rows({});
    knobs_.set_title(kReverted, contest_->reverts_first ? tr("A reverted") : tr("B reverted"));
    const NamedSchedule first = contest_->first.named();
    const NamedSchedule second = contest_->second.named();
    std::map<std::string, int64_t> all = first.knobs;
    all.insert(second.knobs.begin(), second.knobs.end());
    RowsModel::Rows differing;
    RowsModel::Rows equal;
    for (const auto& [name, value] : all) {
      std::vector<Cell> cells{Cell::text(name), knob_cell(first, name), knob_cell(second, name)};
      const bool differs = cells[kFirst].value != cells[kSecond].value;
      add_reversion(name, differs, cells);
      (differs ? differing : equal).push_back(std::move(cells));
    }
    differing.insert(differing.end(), equal.begin(), equal.end());
    knobs_.set_rows(std::move(differing));
  }

  void add_reversion(const std::string& knob, bool differs, std::vector<Cell>& cells) const {
    cells.insert(cells.end(), {Cell::figure({}), Cell::figure({}), Cell::text(differs ? "differs" : "")});
    const auto reversion = std::ranges::find(
        contest_->reverted, knob, [](const Reversion& each) { return each.subject.knobs()[each.knob].name; });
    if (reversion == contest_->reverted.end()) return;
    if (!reversion->problem.empty()) cells[kNote] = Cell::text("not legal alone", reversion->problem);
    const std::vector<std::optional<Timing>> times = side_by_side(
        state(), selection().task().value(), {contest_->base().named(), reversion->subject.named()});
    if (times.empty()) return;
    cells[kReverted] = Cell::time(times[1]);
    cells[kSlowdown] = Cell::ratio(times[1]->ms, times[0]->ms);
    if (is_tie(*times[0], *times[1])) cells[kSlowdown].instead = tr("a tie");
  }

  Pairing& pairing_;
  RowsModel knobs_;
  TrialChoice* first_choice_ = new TrialChoice("first_trial", selection(), {tr("The best trial")});
  // In the order of `Pairing::Role`.
  TrialChoice* second_choice_ = new TrialChoice(
      "rival", selection(), {tr("The default schedule"), tr("The best trial"), tr("The baseline")});
  QLabel* first_time_ = named<QLabel>("first_time");
  QLabel* second_time_ = named<QLabel>("second_time");
  QLabel* verdict_ = wrapped_label("trial_verdict", 1.4);
  QLabel* basis_ = plain_label("finding");
  QPushButton* swap_ = button("swap_trials", tr("Swa&p"), tr("Exchanges A and B."), [this] { swap(); });
  QPushButton* time_both_ = button("time_both", tr("T&ime side by side"),
                                   tr("Times the two in turns, so that both meet the same machine."),
                                   [this] { ask_to_time(false); });
  QPushButton* why_ =
      button("why", tr("&Why is it faster?"),
             tr("Reverts each differing knob of the faster schedule alone, and times them all side by side."),
             [this] { ask_to_time(true); });
  std::optional<Contest> contest_;
};

}  // namespace

Panel* two_trials_panel(Selection& selection, Pairing& pairing) {
  return new TwoTrialsPanel(selection, pairing);
}

}  // namespace runnel::ui
