#pragma once

#include <QTemporaryDir>

#include "engine/support/error.h"
#include "ui/views/main_window.h"
#include "ui/widgets/plot.h"
#include "ui/widgets/table_view.h"

namespace runnel::testing {

inline constexpr std::array kWorkspaces{"start_workspace", "model_workspace", "search_workspace",
                                        "workbench_workspace", "compare_workspace"};

/// Works a real main window as a user would. The user's settings stay out of it.
class Driver {
 public:
  Driver();

  /// Closes the window without asking, and shows a new one.
  void restart();
  ui::MainWindow& window() const { return *window_; }
  ui::Selection& selection() const { return window_->selection(); }
  const SessionState& state() const { return selection().state(); }
  ui::SessionController::Phase phase() const { return window_->session().phase(); }
  QString path(const QString& name) const { return scratch_.filePath(name); }

  /// Throws if there is no such widget.
  template <class Widget>
  Widget& find(const QString& name = {}) const {
    auto* widget = window_->findChild<Widget*>(name);
    ensure(widget != nullptr, "no such widget: " + name.toStdString());
    return *widget;
  }
  QString label(const char* name) const;
  QString code(const char* name) const;
  QString cell(const char* table, int row, int column) const;
  /// In the first column whose title starts so.
  QString cell(const char* table, int row, const QString& title) const;
  int rows(const char* table) const { return find<ui::TableView>(table).model()->rowCount(); }
  /// Empty if the plot has no such series.
  Series series(const char* plot, const QString& name) const;

  /// Runs the event loop until `done`. Throws if that takes minutes.
  static void wait_for(const std::function<bool()>& done,
                       std::source_location where = std::source_location::current());
  /// Waits until the workspace on show is complete.
  void settle() const;
  /// The same for the panels that follow each step of a drag. The code waits until the draft has come to
  /// rest.
  void settle_drag() const;
  /// Also waits for the run to end.
  void finish() const;

  void trigger(const char* action) const;
  /// To a workspace or a panel.
  void go_to(const char* name) const;
  void click(const char* button) const;
  void click_point(const char* plot, ChartPoint point) const;
  void click_row(const char* table, int row) const;
  /// Presses a knob's slider at its handle and moves it to `value`. `release` lets go.
  void drag(const std::string& knob, int64_t value) const;
  void release(const std::string& knob) const;
  void type(const char* field, const QString& text) const;
  void set_number(const QString& field, int64_t value) const;
  /// Moves through a combo box with the keyboard.
  void choose(const char* box, const QString& start_of_text) const;
  /// Answers the file dialog that is open.
  void give_path(const QString& chosen) const;
  /// Waits for a message box, closes it, and gives its text.
  QString dismiss_message() const;

  /// Through the dialog. `target` is how its entry starts. Without `trials` the run goes on until it is
  /// stopped.
  void start_session(const QString& workload, const QString& folder, const QString& target,
                     int trials = 0) const;

 private:
  QTemporaryDir scratch_;
  std::unique_ptr<ui::MainWindow> window_;
};

}  // namespace runnel::testing
