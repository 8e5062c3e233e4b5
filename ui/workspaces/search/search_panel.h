#pragma once

#include <QTimer>

#include "sessions/charts/brush.h"
#include "ui/workspaces/panel.h"

namespace runnel::ui {

class Plot;

/// The brush that the workspace's panels share. Another task starts without one.
class SharedBrush : public QObject {
  Q_OBJECT

 public:
  explicit SharedBrush(Selection& selection);

  const Brush& get() const { return brush_; }
  /// How often the user has changed it.
  size_t changes() const { return changes_; }
  void set(const TrialAxis& axis, Interval heights);
  void clear();

 signals:
  void changed();

 private:
  Brush brush_;
  size_t changes_ = 0;
};

/// A view of the selected task's trials. Each repaint takes a core from the kernel that is being timed. So
/// while tuning goes on, it waits until that task has news, and the more trials it has, the longer.
class SearchPanel : public Panel {
 public:
  bool busy() const override { return Panel::busy() || pause_.isActive(); }

 protected:
  /// A change of `brush`, if there is one, counts as `kRecords`, and does not wait.
  SearchPanel(Selection& selection, Needs needs, const SharedBrush* brush = nullptr);

  /// Takes the place of `refresh`.
  virtual void redraw(Changes changes) = 0;
  void showEvent(QShowEvent* event) override;

  size_t task() const { return selection().task().value(); }
  /// The ids of its points are trials, which a click selects and a double click opens.
  void connect_trials(Plot* plot);
  void open_trial(size_t position) const;

 private:
  void refresh(Changes changes) final;
  void flush();
  size_t records_of_task() const;

  Needs needs_;
  Changes held_;
  size_t records_seen_ = 0;
  QTimer pause_;
};

}  // namespace runnel::ui
