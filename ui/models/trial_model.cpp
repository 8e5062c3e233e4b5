#include "ui/models/session_tables.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "ui/models/text.h"

namespace runnel::ui {
namespace {

/// Those that follow the knobs, in their order.
enum class LateColumn : uint8_t { FirstTiming, Forecast, Seconds, Status };

std::vector<TableModel::Column> trial_columns(const std::vector<std::string>& knobs) {
  const auto tr = [](const char* text) { return QObject::tr(text); };
  std::vector<TableModel::Column> columns{
      {tr("Trial"), true, tr("Its number in the session's log.")},
      {tr("Time"), true, tr("From its last race against other trials, or else from its first timing.")},
      {tr("Predicted"), true,
       tr("By the session's cost model as it is now. It is worked out for the latest trials.")},
      {tr("Sketch"), false, tr("The shape of its loop nest, whose sizes the knobs give.")},
      {tr("Origin"), false, tr("What proposed it.")}};
  for (const std::string& knob : knobs)
    columns.push_back(
        {qt(knob), true, tr("The value of this knob. A dash means that the trial's sketch lacks it.")});
  columns.insert(
      columns.end(),
      {{tr("First timing"), true, tr("The median of its samples, when it was first timed.")},
       {tr("Forecast"), true, tr("What the cost model expected before this trial, when it knew less.")},
       {tr("At s"), true, tr("The seconds of tuning before it ended.")},
       {tr("Status"), false, tr("Whether it compiled, ran and gave the right result, and if not, why.")}});
  return columns;
}

Cell status_cell(const Trial& trial) {
  constexpr qsizetype kMostLetters = 100;
  Cell cell = Cell::text(status_name(trial.result.status), trial.result.message);
  if (!trial.figure_ms())
    cell.instead = cell.value.toString() + ": " + cell.tip.simplified().left(kMostLetters);
  return cell;
}

bool trial_has_word(const Trial& trial, const QString& word) {
  const qsizetype sign = word.indexOf('=');
  const auto knob = sign > 0 ? trial.knobs.find(word.left(sign).toLower().toStdString()) : trial.knobs.end();
  if (knob != trial.knobs.end())
    return sign + 1 == word.size() || word.mid(sign + 1) == QString::number(knob->second);
  const std::string texts =
      trial.sketch + ' ' + trial.origin + ' ' + status_name(trial.result.status) + ' ' + trial.result.message;
  return word == QString::number(trial.id) || qt(texts).contains(word, Qt::CaseInsensitive) ||
         trial.knobs.contains(word.toLower().toStdString());
}

}  // namespace

TrialModel::TrialModel(const Selection& selection, const Brush& brush)
    : TableModel(trial_columns({})), selection_(selection), brush_(brush) {}

void TrialModel::catch_up(Changes changes) {
  const std::vector<size_t>& all = selection_.progress().trials;
  const bool starts_anew = changes.testAnyFlags(kSession | kTask);
  std::set<std::string> knobs;
  if (!starts_anew) knobs.insert(knobs_.begin(), knobs_.end());
  for (const size_t position : std::span(all).subspan(starts_anew ? 0 : positions_.size())) {
    for (const auto& [name, value] : selection_.state().trials()[position].knobs) knobs.insert(name);
  }
  if (starts_anew || knobs.size() != knobs_.size()) {
    beginResetModel();
    positions_ = all;
    knobs_.assign(knobs.begin(), knobs.end());
    set_columns(trial_columns(knobs_));
    raced_ms_.clear();
    if (starts_anew) predicted_ms_.clear();
    endResetModel();
  } else if (all.size() > positions_.size()) {
    beginInsertRows({}, rows(), static_cast<int>(all.size()) - 1);
    positions_.insert(positions_.end(), all.begin() + rows(), all.end());
    endInsertRows();
  }
  if (changes.testAnyFlags(kRecords | kTask)) announce_retimed_rows(starts_anew);
}

/// A race changes the times of older trials, and with them their places in a sorted view.
void TrialModel::announce_retimed_rows(bool views_know) {
  for (size_t row = 0; row < positions_.size(); ++row) {
    if (!selection_.state().was_raced(positions_[row])) continue;
    const double ms = selection_.state().standing_ms(positions_[row]).value_or(0);
    const QModelIndex cell = index(static_cast<int>(row), kTime);
    if (std::exchange(raced_ms_[row], ms) != ms && !views_know) emit dataChanged(cell, cell);
  }
}

void TrialModel::set_predictions(std::map<size_t, double> predicted_ms) {
  predicted_ms_ = std::move(predicted_ms);
  if (!predicted_ms_.empty()) {
    const auto first = static_cast<int>(row_of(predicted_ms_.begin()->first).value_or(0));
    emit dataChanged(index(first, kPredicted), index(rows() - 1, kPredicted));
  }
}

std::optional<size_t> TrialModel::row_of(size_t position) const {
  const auto found = std::ranges::lower_bound(positions_, position);
  if (found == positions_.end() || *found != position) return {};
  return found - positions_.begin();
}

const std::string* TrialModel::knob_at(int column) const {
  const int knob = column - kFirstKnob;
  return knob >= 0 && knob < std::ssize(knobs_) ? &knobs_[static_cast<size_t>(knob)] : nullptr;
}

const Trial* TrialModel::trial_at(size_t row) const {
  const std::vector<Trial>& trials = selection_.state().trials();
  return positions_[row] < trials.size() ? &trials[positions_[row]] : nullptr;
}

bool TrialModel::passes(size_t row, const QStringList& words) const {
  const Trial* trial = trial_at(row);
  return trial != nullptr && brush_.keeps(selection_.state(), positions_[row]) &&
         std::ranges::all_of(words, [trial](const QString& word) { return trial_has_word(*trial, word); });
}

QVariant TrialModel::sort_value(size_t row, int column) const {
  if (column != kTime || trial_at(row) == nullptr) return cell(row, column).value;
  return selection_.state().standing_ms(positions_[row]).value_or(HUGE_VAL);
}

Cell TrialModel::cell(size_t row, int column) const {
  if (trial_at(row) == nullptr) return {};
  const Trial& trial = *trial_at(row);
  if (const std::string* name = knob_at(column)) {
    const auto knob = trial.knobs.find(*name);
    return knob == trial.knobs.end() ? Cell::figure({}) : Cell::whole(knob->second);
  }
  switch (column) {
    case kNumber: return Cell::whole(trial.id);
    case kTime: {
      Cell time = Cell::time(timing_of(selection_.state(), positions_[row]));
      if (!trial.figure_ms()) time = {time.value, time.form, qt(trial.result.message), tr("failed")};
      return time;
    }
    case kPredicted: {
      const auto found = predicted_ms_.find(positions_[row]);
      return found == predicted_ms_.end() ? Cell::figure({}) : Cell::number(found->second, Cell::Form::Time);
    }
    case kSketch: return Cell::text(trial.sketch);
    case kOrigin: return Cell::text(trial.origin);
    default: break;
  }
  switch (static_cast<LateColumn>(column - kFirstKnob - std::ssize(knobs_))) {
    case LateColumn::FirstTiming:
      if (!trial.result.latency_ms()) return Cell::figure({});
      return Cell::time(Timing{.ms = *trial.result.latency_ms(),
                               .interval = median_interval(trial.result.samples_ms),
                               .is_disturbed = trial.result.is_disturbed});
    case LateColumn::Forecast: return Cell::number(trial.predicted_ms, Cell::Form::Time);
    case LateColumn::Seconds: return Cell::figure(trial.elapsed_s);
    default: return status_cell(trial);
  }
}

}  // namespace runnel::ui
