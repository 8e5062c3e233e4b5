#include "ui/models/draft.h"

#include <utility>

namespace runnel::ui {

bool Draft::can_step(int steps) const {
  const ptrdiff_t place = static_cast<ptrdiff_t>(place_) + steps;
  return place >= 0 && place < std::ssize(history_);
}

void Draft::attach() {
  is_attached_ = true;
  preview_.reset();
}

void Draft::push(Entry entry) {
  if (!history_.empty())
    history_.erase(history_.begin() + static_cast<ptrdiff_t>(place_) + 1, history_.end());
  place_ = history_.size();
  history_.push_back(std::move(entry));
}

void Draft::follow(const Subject& selected) {
  if (!is_attached_) return;
  if (history_.empty() || history_[place_].is_users) return push({selected, false});
  history_[place_].subject = selected;
}

void Draft::preview(const Schedule& schedule) {
  Subject changed = subject();
  changed.schedule = schedule;
  changed.why_adapted.clear();
  preview_ = std::move(changed);
  is_attached_ = false;
}

void Draft::commit(const Schedule& schedule) {
  preview(schedule);
  Subject changed = std::exchange(preview_, std::nullopt).value();
  if (changed.schedule != subject().schedule) push({std::move(changed), true});
}

void Draft::step(int steps) {
  if (!can_step(steps)) return;
  place_ = static_cast<size_t>(static_cast<ptrdiff_t>(place_) + steps);
  preview_.reset();
  is_attached_ = false;
}

}  // namespace runnel::ui
