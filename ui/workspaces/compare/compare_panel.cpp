#include <QComboBox>
#include <algorithm>

#include "engine/loops/print.h"
#include "sessions/analysis/inspection.h"
#include "sessions/analysis/verdict.h"
#include "ui/models/table_model.h"
#include "ui/models/text.h"
#include "ui/widgets/code_view.h"
#include "ui/widgets/layouts.h"
#include "ui/widgets/table_view.h"
#include "ui/workspaces/compare/panels.h"

namespace runnel::ui {
namespace {

enum Rival : uint8_t { kDefaultRival, kBestRival, kPinnedRival };

struct Differences {
  std::string first_nest;
  std::string second_nest;
  std::vector<Quantity> first;
  std::vector<Quantity> second;
};

/// The quantities that both have, with other values.
RowsModel::Rows feature_rows(const Differences& differences) {
  std::multimap<std::pair<std::string, std::string>, double> others;
  for (const Quantity& quantity : differences.second)
    others.emplace(std::pair{quantity.group, quantity.name}, quantity.value);
  RowsModel::Rows rows;
  for (const Quantity& quantity : differences.first) {
    const auto [twin, end] = others.equal_range({quantity.group, quantity.name});
    if (twin == end) continue;
    const double other = others.extract(twin).mapped();
    if (std::abs(other - quantity.value) <= 1e-9 * std::abs(other)) continue;
    rows.push_back({Cell::text(quantity.name, quantity.name + ": " + quantity.meaning),
                    Cell::text(quantity.group), Cell::number(quantity.value, Cell::Form::Precise),
                    Cell::number(other, Cell::Form::Precise), Cell::ratio(quantity.value, other)});
  }
  return rows;
}

Cell knob_cell(const NamedSchedule& schedule, const std::string& name) {
  return schedule.knobs.contains(name) ? Cell::whole(schedule.knobs.at(name)) : Cell::figure({});
}

/// The selected trial, A, beside another, B, and what each of their differences is worth.
class ComparePanel : public Panel {
 public:
  enum KnobColumn : uint8_t { kKnobName, kFirst, kSecond, kReverted, kSlowdown, kNote };
  explicit ComparePanel(Selection& selection)
      : Panel(selection, Needs::Subject),
        knobs_(
            {{tr("Knob"), false, tr("A tile size of the sketch.")},
             {"A", true, tr("In the selected trial.")},
             {"B", true, tr("In its rival.")},
             {tr("Reverted ms"), true, tr("The faster schedule, with this knob alone set as in the slower.")},
             {tr("Slowdown"), true,
              tr("That time over the faster schedule's, from the same side-by-side timing.")},
             {tr("Note"), false, tr("Whether the knob differs, and can be reverted alone.")}}),
        features_({{tr("Feature that differs"), false,
                    tr("A property of a statement, which the cost model reads.")},
                   {tr("Of"), false, tr("The statement of the nest.")},
                   {"A", true, tr("In the selected trial.")},
                   {"B", true, tr("In its rival.")},
                   {tr("A over B"), true, tr("The ratio of the two.")}}) {
    rival_choice_->addItems({tr("the default schedule"), tr("the best trial"), tr("the pinned trial")});
    QPushButton* pin = button("pin", tr("&Pin A"), tr("Keeps the selected trial as B. Then select another."),
                              [&selection] { selection.pin_trial(); });
    auto* feature_table = new TableView("feature_differences", &features_, {0});
    feature_table->set_placeholder(tr("No feature that both have differs."));
    QWidget* tables = split("compare_tables", Qt::Horizontal,
                            {{new TableView("knob_differences", &knobs_, {kNote}), 1}, {feature_table, 1}});
    QWidget* nests = split("compare_nests", Qt::Horizontal,
                           {{titled("A", first_nest_, first_nest_->make_finder()), 1},
                            {titled("B", second_nest_, second_nest_->make_finder()), 1}});
    QWidget* panes = split("compare_panes", Qt::Vertical, {{tables, 1}, {nests, 1}});
    set_content(
        column({row({heading_, label_for(rival_choice_, tr("&B is")), rival_choice_, pin, why_}, heading_),
                finding_, panes},
               panes));
    connect(rival_choice_, &QComboBox::activated, this, [this] {
      holds_rival_ = false;
      compare();
    });
  }

 private:
  void refresh(Changes changes) override {
    if (changes.testAnyFlags(kPin | kSubject)) holds_rival_ = false;
    if (changes.testFlag(kPin))
      rival_choice_->setCurrentIndex(selection().pinned() ? kPinnedRival : kDefaultRival);
    if (changes.testFlag(kSubject) || rival() != rival_) {
      compare();
    } else if (changes.testAnyFlags(kRecords | kPhase)) {
      show_knobs();
    }
  }

  // A probe may become the best, and the table must stay with the pair that it explains.
  void ask_why() {
    holds_rival_ = true;
    selection().follow_best(false);
    selection().session().send({state().tasks()[selection().task().value()].name, experiment()});
    finding_->setText(tr("Trying them…"));
  }

  std::optional<size_t> rival() const {
    if (holds_rival_) return rival_;
    switch (rival_choice_->currentIndex()) {
      case kDefaultRival: return selection().progress().default_trial;
      case kBestRival: return selection().progress().best;
      default: return selection().pinned();
    }
  }

  void compare() {
    rival_ = rival();
    first_ = selection().subject();
    second_ = rival_ ? selection().subject_of(*rival_) : std::nullopt;
    const size_t first = selection().trial().value();
    const size_t second = second_ ? rival_.value() : first;

    if (!second_) second_ = first_;
    // A race says more than a single timing.
    const std::optional<size_t> best = selection().progress().best;
    first_is_faster_ =
        selection().trial() == best || (rival_ != best && state().standing_ms(first).value_or(HUGE_VAL) <=
                                                              state().standing_ms(second).value_or(HUGE_VAL));
    reversions_.clear();
    if (first_->sketch_space().key() == second_->sketch_space().key()) {
      reversions_ =
          first_is_faster_ ? reversions(*first_, second_->schedule) : reversions(*second_, first_->schedule);
    }
    show_knobs();
    jobs().start(
        [a = *first_, b = *second_] {
          return Differences{to_string(a.nest()), to_string(b.nest()), quantities_of(a), quantities_of(b)};
        },
        [this](const Differences& differences) {
          features_.set_rows(feature_rows(differences));
          first_nest_->show_text(qt(differences.first_nest));
          first_nest_->mark_lines_not_in(qt(differences.second_nest));
          second_nest_->show_text(qt(differences.second_nest));
          second_nest_->mark_lines_not_in(qt(differences.first_nest));
        });
  }

  /// The faster, the slower, and the legal reversions.
  std::vector<NamedSchedule> experiment() const {
    std::vector<NamedSchedule> schedules{first_->named(), second_->named()};
    if (!first_is_faster_) std::swap(schedules[0], schedules[1]);
    for (const Reversion& reversion : reversions_) {
      if (reversion.problem.empty() && reversion.subject.named() != schedules[1])
        schedules.push_back(reversion.subject.named());
    }
    return schedules;
  }

  void show_knobs() {
    heading_->setText(tr("A is %1. B is %2.")
                          .arg(trial_text(state(), selection().trial().value()),
                               rival_ ? trial_text(state(), *rival_) : tr("no trial")));
    const std::vector<NamedSchedule> schedules = experiment();
    const std::vector<std::optional<double>> figures =
        side_by_side(state(), selection().task().value(), schedules);
    const bool predicted = state().header().predict_only;
    knobs_.set_title(kReverted, predicted ? tr("Reverted, predicted ms") : tr("Reverted ms"));
    std::map<std::string, int64_t> all = schedules[0].knobs;
    all.insert(schedules[1].knobs.begin(), schedules[1].knobs.end());
    RowsModel::Rows rows;
    for (const auto& entry : all) {
      const std::string& name = entry.first;
      const auto reversion = std::ranges::find(
          reversions_, name, [&](const Reversion& each) { return first_->knobs()[each.knob].name; });
      const bool differs = reversion != reversions_.end();
      const auto place = differs
                             ? std::ranges::find(schedules, reversion->subject.named()) - schedules.begin()
                             : std::ssize(schedules);
      const std::optional<double> figure =
          place < std::ssize(figures) ? figures[static_cast<size_t>(place)] : std::nullopt;
      const std::string problem = differs ? reversion->problem : "";
      const char* note = !differs ? "" : problem.empty() ? "differs" : "not legal alone";
      rows.push_back({Cell::text(name), knob_cell(first_->named(), name), knob_cell(second_->named(), name),
                      Cell::figure(figure), Cell::ratio(figure, figure ? figures[0] : figure),
                      Cell::text(note, problem)});
    }
    knobs_.set_rows(std::move(rows));
    const bool same = schedules[0] == schedules[1];
    const auto is_legal = [](const Subject& subject) {
      return subject.sketch_space().is_legal(subject.schedule.knobs);
    };
    why_->setEnabled(!same && is_legal(*first_) && is_legal(*second_) &&
                     selection().session().takes_requests());
    QString finding =
        same ? tr("Select another trial, or choose another B, to see a difference.")
        : figures.empty()
            ? tr("%1 looks faster. They have not been tried side by side.").arg(first_is_faster_ ? "A" : "B")
            : tr("%1, A takes %2 ms and B %3 ms.")
                  .arg(predicted ? tr("By prediction") : tr("Side by side"),
                       figure_string(figures[first_is_faster_ ? 0 : 1]),
                       figure_string(figures[first_is_faster_ ? 1 : 0]));
    if (schedules[0].sketch != schedules[1].sketch) {
      finding += tr(" Their sketches differ, %1 and %2, so no knob can be reverted alone.")
                     .arg(qt(first_->sketch().name), qt(second_->sketch().name));
    }
    finding_->setText(finding);
  }

  RowsModel knobs_;
  RowsModel features_;
  QComboBox* rival_choice_ =
      with_tip(named<QComboBox>("rival"), tr("The trial that the selected one is compared with."));
  QPushButton* why_ =
      button("why", tr("&Why is it faster?"),
             tr("Reverts each differing knob of the faster schedule alone, and times them all side by side."),
             [this] { ask_why(); });
  QLabel* heading_ = wrapped_label("pair");
  QLabel* finding_ = wrapped_label("finding");
  CodeView* first_nest_ = new CodeView("first_nest");
  CodeView* second_nest_ = new CodeView("second_nest");
  std::optional<size_t> rival_;
  std::optional<Subject> first_;
  std::optional<Subject> second_;
  bool first_is_faster_ = true;
  bool holds_rival_ = false;
  std::vector<Reversion> reversions_;  ///< Of the faster one.
};

}  // namespace

Panel* compare_panel(Selection& selection) { return new ComparePanel(selection); }

}  // namespace runnel::ui
