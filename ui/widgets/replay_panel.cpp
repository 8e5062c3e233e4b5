#include "ui/widgets/replay_panel.h"

#include <QVBoxLayout>

#include "ui/models/text.h"
#include "ui/widgets/layouts.h"
#include "ui/widgets/table_view.h"

namespace runnel::ui {
namespace {

constexpr int kFrameMilliseconds = 350;

/// Where a round's trials start and end among the task's. The last round may still be going on.
std::span<const size_t> trials_of_round(const TaskProgress& progress, size_t round) {
  const size_t first = round == 0 ? 0 : progress.rounds[round - 1].trials;
  const size_t end = round < progress.rounds.size() ? progress.rounds[round].trials : progress.trials.size();
  return std::span(progress.trials).subspan(first, end - first);
}

bool is_of(const Descent& descent, const Sketch& sketch) {
  return descent.sketch == sketch.name && descent.names == sketch.knob_names() && !descent.paths.empty();
}

}  // namespace

ReplayPanel::ReplayPanel(Selection& selection)
    : selection_(selection),
      round_(with_tip(named<QSpinBox>("round"),
                      tr("Counts the rounds in which a descent went through this sketch."))),
      seed_(
          with_tip(named<QSpinBox>("seed_number"),
                   tr("A round walks from several schedules at once, and the log keeps every second walk."))),
      step_(with_tip(named<QSlider>("step", Qt::Horizontal),
                     tr("The steps of the walk, then their rounding, and then the trial."))),
      play_(button("replay", tr("Replay"), tr("Plays this seed from its start."),
                   [this] {
                     step_->setValue(0);
                     player_.start(kFrameMilliseconds);
                   })),
      story_(wrapped_label("story")),
      plot_(new Plot("descent_cost")),
      knobs_({{tr("Knob"), false, tr("A tile size of the sketch.")},
              {tr("Real"), true, tr("The descent treats it as a real number.")},
              {tr("Rounded"), true, tr("The nearest size that splits its axis evenly.")},
              {tr("Trial"), true,
               tr("In the round's trial that is nearest to the seed's best rounded point.")}}) {
  story_->setAlignment(Qt::AlignTop);
  story_->setMinimumHeight(4 * fontMetrics().lineSpacing());
  step_->setPageStep(1);
  QWidget* panes =
      split("replay_panes", Qt::Vertical, {{new TableView("replay_knobs", &knobs_, {0}), 6}, {plot_, 5}});
  auto* layout = new QVBoxLayout(this);
  layout->setContentsMargins({});
  layout->addWidget(column(
      {row({label_for(round_, tr("&Round")), round_, label_for(seed_, tr("Se&ed")), seed_, nullptr, play_}),
       step_, story_, panes},
      panes));
  for (QSpinBox* box : {round_, seed_}) connect(box, &QSpinBox::valueChanged, this, &ReplayPanel::load_seed);
  connect(step_, &QSlider::valueChanged, this, &ReplayPanel::show_frame);
  connect(&player_, &QTimer::timeout, this, [this] {
    step_->triggerAction(QSlider::SliderSingleStepAdd);
    if (step_->value() == step_->maximum()) player_.stop();
  });
  connect(&jobs_, &Jobs::failed, story_, &QLabel::setText);
}

void ReplayPanel::list_descents() {
  rounds_.clear();
  for (const auto& [round, each] : selection_.progress().descents) {
    if (is_of(each, selection_.subject().value().sketch())) rounds_.push_back(round);
  }
  const QSignalBlocker quiet(round_);
  round_->setRange(1, std::max(static_cast<int>(rounds_.size()), 1));
  for (QWidget* control : std::initializer_list<QWidget*>{round_, seed_, step_, play_})
    control->setEnabled(!rounds_.empty());
}

const Descent* ReplayPanel::descent() const {
  if (rounds_.empty() || !selection_.subject()) return nullptr;
  const auto [first, end] =
      selection_.progress().descents.equal_range(rounds_[static_cast<size_t>(round_->value() - 1)]);
  const auto found = std::find_if(
      first, end, [&](const auto& entry) { return is_of(entry.second, selection_.subject()->sketch()); });
  return found == end ? nullptr : &found->second;
}

void ReplayPanel::catch_up() {
  const bool had_none = rounds_.empty();
  list_descents();
  had_none && !rounds_.empty() ? follow_selection() : show_frame();
}

void ReplayPanel::follow_selection() {
  list_descents();
  const size_t position = selection_.trial().value();
  const auto earlier = std::ranges::count_if(rounds_, [&](size_t round) {
    const std::span<const size_t> trials = trials_of_round(selection_.progress(), round);
    return !trials.empty() && trials.front() <= position;
  });
  const QSignalBlocker quiet_round(round_), quiet_seed(seed_);
  round_->setValue(static_cast<int>(earlier));
  double least = HUGE_VAL;
  for (size_t seed = 0; descent() != nullptr && seed < descent()->paths.size(); ++seed) {
    for (const std::vector<double>& point : descent()->paths[seed]) {
      const double distance = distance_between(*descent(), point, selection_.state().trials()[position]);
      if (distance >= least) continue;
      least = distance;
      seed_->setRange(1, static_cast<int>(descent()->paths.size()));
      seed_->setValue(static_cast<int>(seed) + 1);
    }
  }
  load_seed();
}

void ReplayPanel::load_seed() {
  player_.stop();
  steps_.clear();
  jobs_.drop();
  const Descent* chosen = descent();
  if (chosen == nullptr) return show_frame();
  const QSignalBlocker quiet(seed_);
  seed_->setRange(1, static_cast<int>(chosen->paths.size()));
  jobs_.start([subject = selection_.subject().value(), own = *chosen,
               seed = static_cast<size_t>(seed_->value() - 1)] { return replay_seed(subject, own, seed); },
              [this](std::vector<ReplayStep> steps) {
                steps_ = std::move(steps);
                const QSignalBlocker still(step_);
                step_->setRange(0, static_cast<int>(steps_.size()) + 1);
                step_->setValue(step_->maximum());
                show_frame();
              });
}

std::optional<size_t> ReplayPanel::nearest_trial(const KnobValues& knobs) const {
  std::optional<size_t> nearest;
  double least = HUGE_VAL;
  for (const size_t position :
       trials_of_round(selection_.progress(), rounds_[static_cast<size_t>(round_->value() - 1)])) {
    const double distance =
        distance_between(*descent(), {knobs.begin(), knobs.end()}, selection_.state().trials()[position]);
    if (distance < std::exchange(least, std::min(least, distance))) nearest = position;
  }
  return nearest;
}

void ReplayPanel::show_frame() {
  frame_ = {};
  RowsModel::Rows rows;
  if (descent() != nullptr && !steps_.empty() && descent()->names.size() == steps_.front().knobs.size()) {
    const auto place = static_cast<size_t>(step_->value());
    frame_.steps.assign(steps_.begin(),
                        steps_.begin() + static_cast<ptrdiff_t>(std::min(place + 1, steps_.size())));
    frame_.rounded =
        place < steps_.size()
            ? steps_[place]
            : std::ranges::min(
                  steps_, {}, [](const ReplayStep& step) { return step.rounded_ms.value_or(HUGE_VAL); });
    if (place > steps_.size()) frame_.trial = nearest_trial(frame_.rounded->rounded);
    for (const Knob& knob : selection_.subject()->knobs()) {
      rows.push_back({Cell::text(knob.name, knob.meaning), Cell::figure(frame_.rounded->knobs[rows.size()]),
                      Cell::whole(frame_.rounded->rounded[rows.size()]),
                      frame_.trial
                          ? Cell::whole(selection_.state().trials()[*frame_.trial].knobs.at(knob.name))
                          : Cell::figure({})});
    }
  }
  knobs_.set_rows(std::move(rows));
  story_->setText(describe_frame());
  const auto on_show =
      frame_.rounded ? std::ranges::find(steps_, frame_.rounded->number, &ReplayStep::number) - steps_.begin()
                     : 0;
  plot_->show_chart(replay_chart(steps_, static_cast<size_t>(on_show) + 1));
  emit moved();
}

QString ReplayPanel::describe_frame() const {
  if (!frame_.rounded)
    return rounds_.empty() ? tr("The log has no descent through this sketch yet.") : QString();
  const ReplayStep& step = *frame_.rounded;
  const QString whole =
      step.rounded_ms ? tr("is predicted at %1 ms").arg(figure_string(step.rounded_ms)) : tr("is not legal");
  if (std::cmp_less(step_->value(), steps_.size())) {
    QStringList penalties;
    for (const auto& [limit, size] : step.penalties)
      penalties << tr("%1 for %2").arg(QString::number(size, 'g', 2), qt(limit));
    return tr("Step %1: the smoothed cost is %2 ms, with %3. Rounded, this point %4.")
        .arg(QString::number(step.number), figure_string(step.cost_ms),
             penalties.isEmpty() ? tr("no penalty") : tr("a penalty of ") + penalties.join(", "), whole);
  }
  QString rounding = tr("Every point on the way is rounded. The best is that of step %1, which %2.")
                         .arg(QString::number(step.number), whole);
  if (step_->value() < step_->maximum()) return rounding;
  if (!frame_.trial) return rounding + tr(" The round tried nothing of this sketch.");
  const bool is_same = distance_between(*descent(), {step.rounded.begin(), step.rounded.end()},
                                        selection_.state().trials()[*frame_.trial]) == 0;
  return rounding + (is_same ? tr(" It became %1.") : tr(" The nearest that the round tried is %1."))
                        .arg(trial_text(selection_.state(), *frame_.trial));
}

}  // namespace runnel::ui
