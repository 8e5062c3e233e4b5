#include "ui/workspaces/compare/pairing.h"

#include "ui/models/text.h"

namespace runnel::ui {

Pairing::Pairing(Selection& selection) : selection_(selection) {
  connect(&selection, &Selection::changed, this, &Pairing::follow_selection);
}

void Pairing::follow_selection(Changes changes) {
  if (!selection_.task()) return;
  if (changes.testFlag(kSession)) winners_.reset();
  if (changes.testFlag(kBaseline) && selection_.baseline()) {
    rival_ = Role::Baseline;
  } else if (changes.testFlag(kTask) && rival_ != Rival(Role::Best)) {
    rival_ = Role::Default;
  }
  const std::optional<size_t> before = std::exchange(rival_trial_, find_rival());
  const bool has_other_trials = changes.testAnyFlags(kSubject | kSize) || before != rival_trial_;
  if (has_other_trials && !winners_) ++edition_;
}

std::optional<size_t> Pairing::find_rival() const {
  if (const size_t* position = std::get_if<size_t>(&rival_)) return *position;
  switch (std::get<Role>(rival_)) {
    case Role::Default: return selection_.progress().default_trial;
    case Role::Best: return selection_.progress().best;
    default: return selection_.baseline();
  }
}

SchedulePair Pairing::pair() const {
  if (winners_) return *winners_;
  const auto side_of = [this](std::optional<size_t> position) -> SchedulePair::Side {
    if (!position) return {tr("no trial")};
    const Trial& trial = selection_.state().trials()[*position];
    return {tr("trial %1, %2").arg(trial.id).arg(qt(schedule_text({trial.sketch, trial.knobs}))),
            selection_.subject_of(*position)};
  };
  return {side_of(selection_.trial()), side_of(rival_trial_)};
}

void Pairing::choose_rival(Rival rival) {
  rival_ = rival;
  rival_trial_ = find_rival();
  winners_.reset();
  announce();
}

void Pairing::show_trials() {
  if (std::exchange(winners_, std::nullopt)) announce();
}

void Pairing::show_winners(SchedulePair winners) {
  winners_ = std::move(winners);
  announce();
}

void Pairing::announce() {
  ++edition_;
  emit changed();
}

PairPanel::PairPanel(Selection& selection, Pairing& pairing)
    : Panel(selection, Needs::Session), pairing_(pairing) {
  connect(&pairing, &Pairing::changed, this, &PairPanel::follow_pairing);
}

void PairPanel::refresh(Changes changes) {
  if (changes.testFlag(kTask)) shown_edition_ = 0;  // That has dropped its job.
  follow_pairing();
}

void PairPanel::showEvent(QShowEvent* event) {
  Panel::showEvent(event);
  follow_pairing();
}

void PairPanel::follow_pairing() {
  if (!isVisible() || !selection().task() || shown_edition_ == pairing_.edition()) return;
  shown_edition_ = pairing_.edition();
  show_pair(pairing_.pair());
}

}  // namespace runnel::ui
