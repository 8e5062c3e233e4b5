#pragma once

#include <QWidget>

#include "ui/models/selection.h"
#include "ui/widgets/dialogs.h"

class QLabel;
class QStackedLayout;

namespace runnel::ui {

/// One view of the selection. It does no work while it is hidden, and says what it waits for while it is
/// empty.
class Panel : public QWidget {
  Q_OBJECT

 public:
  /// Whether its content is still being worked out.
  virtual bool busy() const { return jobs_.busy(); }

 protected:
  enum class Needs : uint8_t { Nothing, Session, Subject };

  Panel(Selection& selection, Needs needs);

  void set_content(QWidget* content);
  /// Gets all that has changed since its last call; at first, everything.
  virtual void refresh(Changes changes) = 0;
  void showEvent(QShowEvent* event) override;

  Selection& selection() const { return selection_; }
  const SessionState& state() const { return selection_.state(); }
  /// If one of them throws, the message takes the panel's place.
  Jobs& jobs() { return jobs_; }
  /// For the roofline's chart.
  std::vector<std::optional<RooflinePoint>> roofline_points() const;
  /// For the tooltip of a trial's dot.
  QString describe_trial(size_t position) const;

 private:
  void catch_up(Changes changes);

  Selection& selection_;
  Needs needs_;
  Changes pending_ = kEverything;
  QStackedLayout* stack_;
  QLabel* message_;
  Jobs jobs_;
};

using MakePanel = Panel*(Selection&);

}  // namespace runnel::ui
