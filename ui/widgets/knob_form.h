#pragma once

#include <QWidget>

#include "sessions/analysis/subject.h"

class QCheckBox;
class QSpinBox;

namespace runnel::ui {

/// A field and a lock for each knob of a sketch. The arrows step through the sizes that split the axis
/// evenly, and any other number can be typed.
class KnobForm : public QWidget {
  Q_OBJECT

 public:
  KnobForm();

  /// The locks stay while the sketch does. It sends no signal.
  void show_subject(const Subject& subject);
  std::set<std::string> locked() const;

 signals:
  void edited(size_t knob, int64_t value);

 private:
  void rebuild();

  std::optional<Subject> subject_;
  QWidget* grid_ = nullptr;
  std::vector<QSpinBox*> fields_;
  std::vector<QCheckBox*> locks_;
};

}  // namespace runnel::ui
