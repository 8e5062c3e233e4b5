#pragma once

#include <QWidget>

#include "ui/models/workbench.h"
#include "ui/widgets/dialogs.h"

class QLabel;
class QStackedLayout;

namespace runnel::ui {

/// A view of the workbench. It does no work while it is hidden, and says what it waits for while it is empty.
class Page : public QWidget {
  Q_OBJECT

 public:
  /// Whether its content is still being worked out.
  virtual bool busy() const { return jobs_.busy(); }

 protected:
  enum class Needs : uint8_t { Nothing, Session, Subject };

  Page(Workbench& bench, Needs needs);

  void set_content(QWidget* content);
  /// Gets all that has changed since its last call; at first, everything.
  virtual void refresh(Changes changes) = 0;
  void showEvent(QShowEvent* event) override;

  Workbench& bench() const { return bench_; }
  const SessionState& state() const { return bench_.state(); }
  /// If one of them throws, the message takes the page's place.
  Jobs& jobs() { return jobs_; }
  /// For the roofline's chart.
  std::vector<std::optional<RooflinePoint>> roofline_points() const;
  /// For the tooltip of a trial's dot.
  QString describe_trial(size_t position) const;

 private:
  void catch_up(Changes changes);

  Workbench& bench_;
  Needs needs_;
  Changes pending_ = kEverything;
  QStackedLayout* stack_;
  QLabel* message_;
  Jobs jobs_;
};

// Each is in the file of its name.
using MakePage = Page*(Workbench&);
MakePage overview_page, graph_page, sizes_page, diagnosis_page, convergence_page, landscape_page, nest_page,
    formulas_page, editor_page, compare_page;
Page* trials_page(Workbench& bench, QMenu* exports);
/// `picked` gets a workload, or a session's folder.
Page* start_page(Workbench& bench, QAction* new_session, QAction* open_session, const PathHandler& picked);

}  // namespace runnel::ui
