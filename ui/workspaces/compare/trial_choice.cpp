#include "ui/workspaces/compare/trial_choice.h"

#include <QListView>
#include <QStyledItemDelegate>

#include "sessions/analysis/timing.h"
#include "ui/models/text.h"

namespace runnel::ui {
namespace {

constexpr int kOwnTimeRole = Qt::UserRole;

/// Only the open list has the trials' own times. Beside a verdict from other timings they would contradict
/// it.
class TimedEntryPainter : public QStyledItemDelegate {
 public:
  using QStyledItemDelegate::QStyledItemDelegate;

 protected:
  void initStyleOption(QStyleOptionViewItem* option, const QModelIndex& index) const override {
    QStyledItemDelegate::initStyleOption(option, index);
    option->text.prepend(index.data(kOwnTimeRole).toString());
  }
};

}  // namespace

int TrialChoice::Entries::rowCount(const QModelIndex& parent) const {
  return parent.isValid() ? 0 : static_cast<int>(names.size() + std::ssize(positions));
}

QVariant TrialChoice::Entries::data(const QModelIndex& index, int role) const {
  if (!index.isValid() || (role != Qt::DisplayRole && role != kOwnTimeRole)) return {};
  if (index.row() < names.size()) return role == Qt::DisplayRole ? names[index.row()] : QString();
  const SessionState& state = selection_.state();
  const size_t position = positions[static_cast<size_t>(index.row() - names.size())];
  // While its panel is hidden, the list may still be that of another session.
  if (position >= state.trials().size()) return {};
  const Trial& trial = state.trials()[position];
  if (role == Qt::DisplayRole)
    return tr("Trial %1, %2, %3").arg(QString::number(trial.id), qt(trial.origin), qt(trial.sketch));
  const std::optional<Timing> timing = timing_of(state, position);
  return qt((timing ? timing_text(*timing) : status_name(trial.result.status)) + "   ");
}

void TrialChoice::Entries::read_trials() {
  std::multimap<double, size_t> by_time;
  for (const size_t position : selection_.progress().trials)
    by_time.emplace(selection_.state().standing_ms(position).value_or(HUGE_VAL), position);
  beginResetModel();
  positions.clear();
  for (const auto& [ms, position] : by_time) positions.push_back(position);
  endResetModel();
}

TrialChoice::TrialChoice(const char* name, const Selection& selection, const QStringList& entries)
    : entries_(selection, entries) {
  setObjectName(name);
  auto* list = new QListView;
  list->setUniformItemSizes(true);
  setView(list);
  setModel(&entries_);
  setItemDelegate(new TimedEntryPainter(this));
  setSizeAdjustPolicy(AdjustToMinimumContentsLengthWithIcon);
  setMinimumContentsLength(12);
}

void TrialChoice::update_trials() {
  if (!view()->isVisible()) entries_.read_trials();
}

void TrialChoice::show_trial(size_t position) {
  const auto found = std::ranges::find(entries_.positions, position);
  setCurrentIndex(static_cast<int>(entries_.names.size() + (found - entries_.positions.begin())));
}

std::optional<size_t> TrialChoice::trial() const {
  if (currentIndex() < entries_.names.size()) return {};
  return entries_.positions[static_cast<size_t>(currentIndex() - entries_.names.size())];
}

}  // namespace runnel::ui
