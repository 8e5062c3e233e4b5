#pragma once

#include <QWidget>

#include "sessions/analysis/knob_curves.h"

class QLabel;
class QSpinBox;
class QToolButton;

namespace runnel::ui {

class KnobSlider;

/// A row for each knob of one sketch: its slider, a field for any number, its lock and its sweep. It belongs
/// in a scroll area. What it is shown sends no signal.
class KnobList : public QWidget {
  Q_OBJECT

 public:
  explicit KnobList(const std::vector<Knob>& knobs);

  void show_values(const KnobValues& values);
  /// Moves only the handles, which may then lie between stops.
  void show_positions(const std::vector<double>& values);
  /// All share one scale of times, so that their slopes compare.
  void show_curves(std::vector<KnobCurve> curves, const std::vector<std::vector<KnobMark>>& marks,
                   double own_ms);
  void show_state(const std::string& selected, const std::set<std::string>& locked, bool can_sweep);

 signals:
  void grabbed(size_t knob);
  void moved(size_t knob, int64_t value);
  void released();
  void typed(size_t knob, int64_t value);
  void lock_toggled(size_t knob, bool is_locked);
  void sweep_wanted(size_t knob);

 protected:
  void keyPressEvent(QKeyEvent* event) override;

 private:
  struct Row {
    std::string name;
    QLabel* label;
    QSpinBox* field;
    KnobSlider* slider;
    QToolButton* lock;
    QToolButton* sweep;
  };

  QWidget* add_row(const Knob& knob);

  std::vector<Row> rows_;
};

}  // namespace runnel::ui
