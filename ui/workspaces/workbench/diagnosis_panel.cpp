#include <QGridLayout>

#include "sessions/analysis/advice.h"
#include "ui/models/text.h"
#include "ui/widgets/layouts.h"
#include "ui/widgets/table_view.h"
#include "ui/workspaces/workbench/panels.h"

namespace runnel::ui {
namespace {

/// What limits the draft, and a way to try each remedy.
class DiagnosisPanel : public Panel {
 public:
  explicit DiagnosisPanel(Selection& selection) : Panel(selection, Needs::Subject) {
    constexpr int kFewestLines = 7;
    table_->setMinimumHeight(kFewestLines * fontMetrics().height());
    table_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Ignored);
    table_->set_placeholder(tr("Working out the causes…"));
    QWidget* content = column({figures(), table_, row({explanation_, try_}, explanation_)}, table_);
    content->layout()->setContentsMargins(6, 4, 6, 4);
    content->layout()->setSpacing(4);
    set_content(scrolled(content));
    connect(table_, &TableView::chosen, this, [this](size_t row) {
      chosen_cause_ = advice_.value().split.at(row).cause;
      show_choice();
    });
    connect(table_, &TableView::activated, try_, &QPushButton::click);
  }

 private:
  /// A remedy that has become the draft.
  struct Attempt {
    NamedSchedule schedule;
    Timing before;
  };

  QWidget* figures() {
    auto* holder = new QWidget;
    auto* grid = new QGridLayout(holder);
    grid->setContentsMargins({});
    grid->setVerticalSpacing(1);
    const auto add = [&](const QString& name, const QString& tip, QLabel* value, int line, int place,
                         int span) {
      QLabel* key = with_tip(label_for(value, name), tip);
      key->setForegroundRole(QPalette::PlaceholderText);
      value->setAccessibleName(name);
      grid->addWidget(key, line, place);
      grid->addWidget(value, line, place + 1, 1, span);
    };
    add(tr("Time"), tr("Measured, with its interval, or else the cost model's estimate."), time_, 0, 0, 1);
    add(tr("Rate"), tr("Of the operations that the layer stands for, however few the kernel does."), rate_, 0,
        2, 1);
    add(tr("Roof"), tr("How near the kernel comes to the best rate that the device has shown."), roof_, 1, 0,
        3);
    add(tr("Next"), tr("What more tuning could do, or what a remedy has done."), outlook_, 2, 0, 3);
    grid->setColumnStretch(1, 3);
    grid->setColumnStretch(3, 2);
    return holder;
  }

  void refresh(Changes changes) override {
    const Subject& draft = selection().draft();
    if (changes.testFlag(kTask) || (attempt_ && attempt_->schedule != draft.named())) attempt_.reset();
    if (changes.testFlag(kTask)) clear();
    const TaskProgress& progress = selection().progress();
    const size_t trial = selection().draft_trial().value_or(selection().trial().value());
    const std::array grounds{trial, progress.trials.size(), progress.standings.size()};
    const bool has_new_grounds = std::exchange(grounds_, grounds) != grounds;
    if (changes.testAnyFlags(kSubject | kDraft)) is_stale_ = true;
    if (has_new_grounds || changes.testAnyFlags(kTask | kSubject | kDraft | kModel | kSize)) {
      jobs().start([draft, evidence = evidence_for(state(), trial)] { return advise(draft, evidence); },
                   [this](Advice advice) {
                     advice_ = std::move(advice);
                     is_stale_ = false;
                     show_figures();
                     show_causes();
                   });
    }
    show_choice();
  }

  void clear() {
    advice_.reset();
    chosen_cause_.clear();
    causes_.set_rows({});
    for (QLabel* label : {time_, rate_, roof_, outlook_}) label->clear();
  }

  void show_figures() {
    const Timing& timing = advice_->timing;
    const Bound& bound = advice_->bound;
    time_->setText(qt(timing_text(timing)));
    with_tip(time_, qt(timing_details(timing)));
    set_alarm(time_, timing.is_disturbed);
    const Task& task = state().tasks()[selection().task().value()];
    rate_->setText(tr("%1 GFLOP/s").arg(figure_string(gflops(task, timing.ms))));
    roof_->setText(tr("%1, which allows %2")
                       .arg(qt(roofline_text(RooflinePoint{{}, bound, timing.ms})), qt(time_text(bound.ms))));
    with_tip(roof_, qt(advice_->verdict));
    const bool has_outcome = attempt_ && attempt_->before.is_predicted == timing.is_predicted;
    outlook_->setText(
        has_outcome ? tr("The remedy is %1, against %2 before.")
                          .arg(qt(contest_text(timing, attempt_->before)), qt(timing_text(attempt_->before)))
                    : qt(advice_->outlook));
    with_tip(outlook_, outlook_->text());
  }

  void show_causes() {
    constexpr double kLeastShownShare = 0.005;
    std::vector<Finding>& parts = advice_->split;
    std::erase_if(parts, [](const Finding& part) { return part.share < kLeastShownShare; });
    RowsModel::Rows rows;
    for (const auto& [cause, share, text, remedy] : parts) {
      rows.push_back(
          {Cell::text(cause, text), Cell::number(share, Cell::Form::Bar),
           remedy ? Cell::text(remedy->change, remedy->text) : Cell::text(""),
           Cell::number(remedy ? std::optional(remedy->relief) : std::nullopt, Cell::Form::Percent)});
    }
    causes_.set_rows(std::move(rows));
    auto chosen = std::ranges::find(parts, chosen_cause_, &Finding::cause);
    if (chosen == parts.end() && !advice_->findings.empty())
      chosen = std::ranges::find(parts, advice_->findings.front().cause, &Finding::cause);
    table_->select(chosen == parts.end() ? std::nullopt : std::optional<size_t>(chosen - parts.begin()));
    show_choice();
  }

  const Finding* chosen_finding() const {
    const std::optional<size_t> row = table_->selected();
    return advice_ && row ? &advice_->split.at(*row) : nullptr;
  }

  void show_choice() {
    const Finding* finding = chosen_finding();
    const bool has_remedy = finding != nullptr && finding->remedy;
    try_->setEnabled(has_remedy && !is_stale_);
    if (finding == nullptr) return explanation_->clear();
    explanation_->setText(qt(has_remedy ? finding->remedy->text : finding->text));
  }

  void try_remedy() {
    const NamedSchedule named = chosen_finding()->remedy.value().schedule;
    attempt_ = {named, advice_->timing};
    chosen_cause_.clear();
    table_->setFocus();
    selection().commit_draft(selection().draft().space->find(named.sketch, named.knobs).value());
  }

  RowsModel causes_{
      {{tr("Cause"), false, tr("Each has the time that the prior would lose without it.")},
       {tr("Est. share"), true, tr("Of the kernel's time. It is the prior's estimate, and no measurement.")},
       {tr("Remedy"), false, tr("The move of a knob that should shrink this cause. Enter tries it.")},
       {tr("Est. gain"), true,
        tr("The share of the kernel's time that the remedy should take from this cause.")}}};
  TableView* table_ = new TableView("causes", &causes_, {2});
  QLabel* time_ = plain_label("diagnosis_time");
  QLabel* rate_ = plain_label("diagnosis_rate");
  QLabel* roof_ = plain_label("diagnosis_roof");
  QLabel* outlook_ = plain_label("diagnosis_outlook");
  QLabel* explanation_ = wrapped_label("cause_text", 0.92);
  QPushButton* try_ = button("try_remedy", tr("Try it"),
                             tr("Moves the knobs to the selected remedy, and times that. Undo goes back."),
                             [this] { try_remedy(); });
  std::optional<Advice> advice_;
  bool is_stale_ = true;  ///< The advice is for an earlier draft.
  /// The trial, and the task's counts of trials and standings, when the advice was asked for.
  std::array<size_t, 3> grounds_{};
  std::string chosen_cause_;
  std::optional<Attempt> attempt_;
};

}  // namespace

Panel* diagnosis_panel(Selection& selection) { return new DiagnosisPanel(selection); }

}  // namespace runnel::ui
