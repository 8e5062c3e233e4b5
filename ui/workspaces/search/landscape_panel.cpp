#include <QComboBox>
#include <QSlider>

#include "sessions/analysis/descent_round.h"
#include "sessions/analysis/importance.h"
#include "sessions/charts/landscape_chart.h"
#include "ui/models/text.h"
#include "ui/widgets/layouts.h"
#include "ui/widgets/plot.h"
#include "ui/workspaces/search/panels.h"

namespace runnel::ui {
namespace {

/// One round's descent through the selected trial's sketch, over the predicted landscape of two knobs.
class LandscapePanel : public SearchPanel {
 public:
  LandscapePanel(Selection& selection, const SharedBrush& brush)
      : SearchPanel(selection, Needs::Subject, &brush), brush_(brush.get()) {
    for (QComboBox* choice : {across_, up_, round_}) choice->setSizeAdjustPolicy(QComboBox::AdjustToContents);
    caption_->setForegroundRole(QPalette::PlaceholderText);
    step_->setPageStep(1);
    step_->setMinimumWidth(50);
    set_content(column({row({across_, up_, round_, step_}, step_), plot_, caption_}, plot_));
    connect_trials(plot_);
    connect(across_, &QComboBox::activated, this,
            [this] { take_choice(*across_, knobs_.first, knobs_.second); });
    connect(up_, &QComboBox::activated, this, [this] { take_choice(*up_, knobs_.second, knobs_.first); });
    connect(round_, &QComboBox::activated, this, &LandscapePanel::follow_rounds);
    connect(step_, &QSlider::valueChanged, this, &LandscapePanel::draw_step);
    connect(&walker_, &Jobs::failed, caption_, &QLabel::setText);
  }

  bool busy() const override { return SearchPanel::busy() || walker_.busy(); }

 private:
  struct Survey {
    KnobPlane plane;
    Landscape land;
  };
  struct Walk {
    size_t round;
    Descent descent;
    std::vector<KeptStep> steps{};
  };

  const Subject& subject() const { return selection().subject().value(); }

  void redraw(Changes changes) override {
    const bool is_other_sketch = changes.testFlag(kTask) || subject().sketch_space().key() != sketch_key_;
    if (is_other_sketch) start_sketch();
    const bool has_other_knob = !changes.testFlag(kTask) && changes.testFlag(kKnob) && take_selected_knob();
    // The choice is made again as the evidence grows, but so seldom that the picture stays put.
    const bool has_outgrown_choice =
        !is_users_choice_ && selection().progress().trials.size() >= 2 * weighed_trials_;
    if (has_outgrown_choice) knobs_ = {};
    if (is_other_sketch || has_other_knob || has_outgrown_choice || changes.testAnyFlags(kSubject | kModel)) {
      survey();
    } else if (changes.testFlag(kRecords)) {
      draw_trials();
    }
    if (is_other_sketch || changes.testFlag(kRecords)) follow_rounds();
  }

  void start_sketch() {
    sketch_key_ = subject().sketch_space().key();
    is_users_choice_ =
        is_users_choice_ && subject().knob_named(knobs_.first) && subject().knob_named(knobs_.second);
    weighed_trials_ = 0;
    survey_.reset();
    walk_.reset();
    walker_.drop();
    wanted_round_.reset();
    round_->clear();
    for (QComboBox* choice : {across_, up_}) {
      choice->clear();
      for (const Knob& knob : subject().knobs()) {
        choice->addItem(qt(knob.name));
        choice->setItemData(choice->count() - 1, plain_tip(qt(knob.meaning)), Qt::ToolTipRole);
      }
    }
    caption_->clear();
    plot_->show_chart({.note = subject().knobs().size() < 2 ? "This sketch has fewer than two knobs."
                                                            : "Working out the landscape…"});
  }

  /// A knob that is selected elsewhere goes across. False if nothing changes.
  bool take_selected_knob() {
    const std::string& knob = selection().knob();
    if (knobs_.second.empty() || knob == knobs_.first || knob == knobs_.second || !subject().knob_named(knob))
      return false;
    knobs_.first = knob;
    is_users_choice_ = true;
    return true;
  }

  void take_choice(const QComboBox& box, std::string& own, std::string& other) {
    if (other.empty()) return;
    const std::string chosen = box.currentText().toStdString();
    if (chosen == other) other = own;
    own = chosen;
    is_users_choice_ = true;
    survey();
    selection().select_knob(chosen);
  }

  /// Without `knobs_`, it takes the two that matter most.
  void survey() {
    if (subject().knobs().size() < 2) return jobs().drop();
    KnobSamples measured;
    if (knobs_.first.empty()) {
      measured = measured_samples(state(), task(), subject().sketch());
      weighed_trials_ = selection().progress().trials.size();
    }
    jobs().start(
        [subject = subject(), knobs = knobs_, measured = std::move(measured)] {
          std::pair names = knobs;
          if (names.first.empty()) {
            const Importance importance = importance_of(subject, measured);
            names = {importance.shares[0].knob, importance.shares[1].knob};
          }
          const size_t across = subject.knob_named(names.first).value(),
                       up = subject.knob_named(names.second).value();
          return Survey{{subject.sketch().name, subject.knobs()[across], subject.knobs()[up]},
                        landscape_of(subject, across, up)};
        },
        [this](Survey found) {
          knobs_ = {found.plane.across.name, found.plane.up.name};
          across_->setCurrentText(qt(knobs_.first));
          up_->setCurrentText(qt(knobs_.second));
          survey_ = std::move(found);
          draw_trials();
        });
  }

  /// Lists the rounds, and shows the chosen one. The first entry stands for whichever is the newest.
  void follow_rounds() {
    const std::map<size_t, const Descent*> descents =
        descents_through(selection().progress(), subject().sketch());
    if (round_->count() == 0) round_->addItem(tr("Newest round"));
    for (const auto& [round, descent] : descents) {
      const QVariant number = QVariant::fromValue(round);
      if (descent->is_logged && round_->findData(number) < 0)
        round_->insertItem(1, tr("Round %1").arg(round + 1), number);
    }
    round_->setEnabled(!descents.empty());
    step_->setEnabled(!descents.empty());
    if (descents.empty()) return;
    const auto chosen = round_->currentIndex() > 0 ? descents.find(round_->currentData().value<size_t>())
                                                   : std::prev(descents.end());
    if (chosen == descents.end() || std::exchange(wanted_round_, chosen->first) == chosen->first) return;
    walker_.start([subject = subject(), round = chosen->first,
                   descent = *chosen->second] { return Walk{round, descent, steps_of(subject, descent)}; },
                  [this](Walk walk) {
                    const bool was_at_end = !walk_ || step_->value() == step_->maximum();
                    const QSignalBlocker still(step_);
                    step_->setRange(0, static_cast<int>(walk.steps.size()) - 1);
                    if (was_at_end) step_->setValue(step_->maximum());
                    walk_ = std::move(walk);
                    draw_step();
                  });
  }

  void draw_trials() {
    if (!survey_) return;
    trials_ = landscape_chart(survey_->land, survey_->plane, state(), task(), brush_);
    draw_step();
  }

  void draw_step() {
    if (!survey_) return;
    Chart chart = trials_;
    if (walk_) add_descent(chart, survey_->plane, walk_->descent, static_cast<size_t>(step_->value()));
    const std::optional<size_t> trial = selection().trial();
    if (const std::optional<ChartPoint> point =
            trial ? survey_->plane.point_of(state().trials()[*trial]) : std::nullopt)
      chart.series.push_back({{}, Series::Style::Selection, Tone::Ink, {*point}});
    plot_->show_chart(std::move(chart));
    caption_->setText(describe_step());
  }

  QString describe_step() const {
    if (!walk_)
      return tr("No descent has gone through %1. Greyer is predicted slower.").arg(qt(survey_->plane.sketch));
    const KeptStep& step = walk_->steps.at(static_cast<size_t>(step_->value()));
    return tr("Round %1, step %2: %3 seeds, predicted at %4 to %5. Greyer is predicted slower.")
        .arg(QString::number(walk_->round + 1), QString::number(step.number),
             QString::number(walk_->descent.paths.size()), qt(time_text(step.cost_ms.low)),
             qt(time_text(step.cost_ms.high)));
  }

  const Brush& brush_;
  QComboBox* across_ =
      with_tip(named<QComboBox>("knob_across"),
               tr("The knob along the horizontal axis. At first it is the most important one."));
  QComboBox* up_ =
      with_tip(named<QComboBox>("knob_up"),
               tr("The knob along the vertical axis. The greys hold all others as in the selected trial, "
                  "while the seeds and the trials move those too."));
  QComboBox* round_ = with_tip(named<QComboBox>("round"),
                               tr("The round whose descent is shown. The newest follows the tuning."));
  QSlider* step_ = with_tip(named<QSlider>("step", Qt::Horizontal), tr("Steps through the round's descent."));
  QLabel* caption_ = plain_label("descent_caption");
  Plot* plot_ = new Plot("landscape");

  std::string sketch_key_;
  std::pair<std::string, std::string> knobs_;  ///< Across and up. Empty while they are being chosen.
  bool is_users_choice_ = false;
  size_t weighed_trials_ = 0;  ///< How many the task had when they were last chosen by importance.
  std::optional<Survey> survey_;
  Chart trials_;                        ///< The picture without the descent and the selection.
  std::optional<size_t> wanted_round_;  ///< On show, or being worked out.
  std::optional<Walk> walk_;
  Jobs walker_;
};

}  // namespace

Panel* landscape_panel(Selection& selection, SharedBrush& brush) {
  return new LandscapePanel(selection, brush);
}

}  // namespace runnel::ui
