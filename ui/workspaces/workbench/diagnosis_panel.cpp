#include <QVBoxLayout>

#include "sessions/analysis/advice.h"
#include "sessions/analysis/model_graph.h"
#include "sessions/analysis/verdict.h"
#include "sessions/charts/session_charts.h"
#include "ui/models/text.h"
#include "ui/widgets/launch_picture.h"
#include "ui/widgets/layouts.h"
#include "ui/widgets/plot.h"
#include "ui/widgets/table_view.h"
#include "ui/workspaces/workbench/panels.h"

namespace runnel::ui {
namespace {

/// What limits the selected trial, and a way to try each remedy.
class DiagnosisPanel : public Panel {
 public:
  explicit DiagnosisPanel(Selection& selection) : Panel(selection, Needs::Subject) {
    layers_->setForegroundRole(QPalette::PlaceholderText);
    auto* cards = new QWidget;
    cards_layout_ = new QVBoxLayout(cards);
    cards_layout_->setSpacing(14);
    cards_layout_->addStretch();
    QWidget* side = split(
        "diagnosis_side", Qt::Vertical,
        {{titled(tr("The time, in the prior's proportions"), new TableView("time_split", &split_, {0})), 1},
         {roofline_pane_, 1}});
    QWidget* panes =
        split("diagnosis_panes", Qt::Horizontal,
              {{titled(tr("Findings, the most promising first"), scrolled(cards)), 2}, {side, 1}});
    set_content(column({verdict_, layers_, outcome_row_, panes, launch_}, panes));
    outcome_row_->hide();
    roofline_->set_describer([this](size_t task) { return qt(state().tasks().at(task).label); });
    connect(roofline_, &Plot::clicked, &selection, &Selection::select_task);
  }

 private:
  struct Card {
    QWidget* whole;
    QLabel* title;
    QLabel* text;
    QPushButton* action;
  };

  void refresh(Changes changes) override {
    if (changes.testFlag(kSubject)) {
      tried_.clear();
      advice_.reset();
      show_layers();
    }
    if (changes.testFlag(kTask)) {
      verdict_->setText(tr("Working out the diagnosis…"));
      for (const Card& card : cards_) card.whole->hide();
    }
    const std::pair progress{selection().progress().trials.size(), selection().progress().standings.size()};
    if (changes.testAnyFlags(kSubject | kModel) || progress != progress_) {
      progress_ = progress;
      jobs().start([subject = selection().subject().value(),
                    evidence = evidence_for(
                        state(), selection().trial().value())] { return advise(subject, evidence); },
                   [this](Advice advice) {
                     advice_ = std::move(advice);
                     show_advice();
                   });
    }
    const bool is_gpu = has_gpu_launch(selection().subject().value());
    launch_->setVisible(is_gpu);
    roofline_pane_->setVisible(!is_gpu);
    if (changes.testAnyFlags(kRecords | kTask))
      roofline_->show_chart(roofline_chart(state(), roofline_points(), selection().task().value()));
    show_outcome();
  }

  void show_layers() {
    constexpr qsizetype kMaxNamed = 3;
    const Task& task = state().tasks()[selection().task().value()];
    QStringList names;
    for (const std::string& name : layers_of(state().header(), selection().task().value())) names << qt(name);
    QString text = tr("%1 is the task %2").arg(qt(task.label), qt(task.name));
    if (!names.isEmpty()) text += tr(", which runs %1").arg(names.mid(0, kMaxNamed).join(", "));
    layers_->setText(text +
                     (names.size() > kMaxNamed ? tr(" and %1 more.").arg(names.size() - kMaxNamed) : "."));
  }

  void add_card() {
    const size_t number = cards_.size();
    Card card{nullptr, wrapped_label("cause"), wrapped_label(qPrintable(QString("finding_%1").arg(number))),
              button(qPrintable(QString("try_%1").arg(number)), tr("Try it"),
                     tr("Compiles and checks that schedule, and times it side by side with this one."),
                     [this, number] { try_remedy(number); })};
    QFont bold;
    bold.setBold(true);
    card.title->setFont(bold);
    QWidget* words = column({card.title, card.text}, nullptr);
    words->layout()->setSpacing(2);
    card.whole = row({words, card.action}, words);
    cards_layout_->insertWidget(static_cast<int>(number), card.whole);
    cards_.push_back(card);
  }

  void show_advice() {
    verdict_->setText(qt(advice_->verdict));
    const std::vector<Finding>& findings = advice_->findings;
    while (cards_.size() < findings.size()) add_card();
    for (size_t f = 0; f < cards_.size(); ++f) {
      cards_[f].whole->setVisible(f < findings.size());
      if (f >= findings.size()) continue;
      const Finding& finding = findings[f];
      cards_[f].title->setText(
          tr("%1. %2: %3% of the time")
              .arg(QString::number(f + 1), qt(finding.cause), QString::number(100 * finding.share, 'f', 0)));
      cards_[f].text->setText(qt(finding.text + (finding.remedy ? "\n" + finding.remedy->text : "")));
      cards_[f].action->setVisible(finding.remedy.has_value());
    }
    RowsModel::Rows rows;
    for (const Finding& part : advice_->split) {
      rows.push_back({Cell::text(part.cause, part.text), Cell::number(part.share, Cell::Form::Bar),
                      Cell::figure(part.share * advice_->latency_ms)});
    }
    split_.set_rows(std::move(rows));
    if (advice_->launch) launch_->show_launch(*advice_->launch);
    show_outcome();
  }

  // The selection stays, so that the outcome is told of the schedule that the advice was for.
  void try_remedy(size_t finding) {
    tried_ = {selection().subject()->named(), advice_.value().findings.at(finding).remedy.value().schedule};
    selection().follow_best(false);
    selection().session().send({state().tasks()[selection().task().value()].name, tried_});
    show_outcome();
  }

  void show_outcome() {
    for (const Card& card : cards_)
      card.action->setEnabled(advice_ && selection().session().takes_requests());
    outcome_row_->setVisible(!tried_.empty());
    if (tried_.empty()) return;
    const std::vector<std::optional<double>> figures =
        side_by_side(state(), selection().task().value(), tried_);
    const Trial* trial = latest_trial_of(state(), selection().task().value(), tried_.back());
    tried_position_ =
        trial != nullptr ? std::optional<size_t>(trial - state().trials().data()) : std::nullopt;
    select_->setEnabled(trial != nullptr);
    if (figures.empty()) {
      const bool has_failed = trial != nullptr && !trial->figure_ms();
      return outcome_->setText(has_failed                          ? trial_text(state(), *tried_position_)
                               : selection().session().is_tuning() ? tr("Trying it…")
                                                                   : tr("It was not tried."));
    }
    outcome_->setText(tr("%1, the advice takes %2 ms in place of %3 ms, which is %4 the speed.%5")
                          .arg(state().header().predict_only ? tr("By prediction") : tr("Side by side"),
                               figure_string(figures[1]), figure_string(figures[0]),
                               qt(speed_up_text(figures[0], figures[1])),
                               tried_position_ == selection().progress().best
                                   ? tr(" It is now the task's best.")
                                   : QString()));
  }

  RowsModel split_{
      {{tr("Cause"), false,
        tr("Each has the time that the prior would lose without it. A row's tooltip says how it arises.")},
       {tr("Share of time"), true, tr("By the prior, which is a model and not a measurement.")},
       {tr("ms"), true, tr("That share of the trial's time.")}}};
  QLabel* verdict_ = wrapped_label("diagnosis", 1.25);
  QLabel* layers_ = wrapped_label("layers");
  QLabel* outcome_ = wrapped_label("outcome", 1.1);
  QPushButton* select_ = button("select_tried", tr("&Go on from it"),
                                tr("Selects the trial that was just made, and diagnoses that."),
                                [this] { selection().select_trial(tried_position_.value()); });
  QWidget* outcome_row_ = row({outcome_, select_}, outcome_);
  Plot* roofline_ = new Plot("task_roofline");
  QWidget* roofline_pane_ = titled(tr("Roofline of the tasks' best"), roofline_);
  LaunchPicture* launch_ = new LaunchPicture;
  QVBoxLayout* cards_layout_ = nullptr;
  std::vector<Card> cards_;
  std::optional<Advice> advice_;
  std::pair<size_t, size_t> progress_;  ///< The task's trials and standings when the advice was asked for.
  std::vector<NamedSchedule> tried_;    ///< The selected schedule and a remedy, once one is tried.
  std::optional<size_t> tried_position_;
};

}  // namespace

Panel* diagnosis_panel(Selection& selection) { return new DiagnosisPanel(selection); }

}  // namespace runnel::ui
