#pragma once

#include <QLabel>
#include <QPushButton>
#include <QSlider>
#include <QSpinBox>
#include <QTimer>

#include "sessions/charts/landscape_chart.h"
#include "ui/models/selection.h"
#include "ui/models/table_model.h"
#include "ui/widgets/plot.h"

namespace runnel::ui {

/// Replays one seed of one round of the selected trial's sketch: its steps, then their rounding, and then the
/// trial.
class ReplayPanel : public QWidget {
  Q_OBJECT

 public:
  explicit ReplayPanel(Selection& selection);

  /// Goes to the round of the selected trial, and to the seed that came nearest to it.
  void follow_selection();
  /// Takes in new rounds, and keeps its place.
  void catch_up();
  const ReplayFrame& frame() const { return frame_; }
  bool busy() const { return jobs_.busy(); }

 signals:
  void moved();

 private:
  void list_descents();
  const Descent* descent() const;
  void load_seed();
  std::optional<size_t> nearest_trial(const KnobValues& knobs) const;
  void show_frame();
  QString describe_frame() const;

  Selection& selection_;
  QSpinBox* round_;
  QSpinBox* seed_;
  QSlider* step_;
  QPushButton* play_;
  QLabel* story_;
  Plot* plot_;
  RowsModel knobs_;
  std::vector<size_t> rounds_;  ///< The task's rounds that have a descent of the sketch.
  std::vector<ReplayStep> steps_;
  ReplayFrame frame_;
  QTimer player_;
  Jobs jobs_;
};

}  // namespace runnel::ui
