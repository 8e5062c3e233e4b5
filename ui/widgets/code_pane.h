#pragma once

#include <QComboBox>

#include "sessions/analysis/outline.h"
#include "ui/models/jobs.h"
#include "ui/widgets/code_view.h"

namespace runnel::ui {

/// One listing of a schedule's code, whose lines are linked to the loops that they came from.
class CodePane : public QWidget {
  Q_OBJECT

 public:
  /// A pane that is `near_machine` opens on the back end's last listing that works here, and another on its
  /// first.
  CodePane(const char* name, bool near_machine);

  void show_subject(const Subject& subject);
  /// Tints the loop's lines; with a `buffer`, only those that touch it.
  void show_loop(std::optional<OutlineRow> loop, const std::string& buffer);
  bool busy() const { return jobs_.busy(); }

 signals:
  /// The user has moved to a line of this place.
  void place_chosen(const runnel::Place& place);

 private:
  void load();
  void mark();

  bool near_machine_;
  bool is_chosen_ = false;  ///< Whether the user has picked the listing.
  QComboBox* listing_;
  CodeView* view_;
  std::optional<Subject> subject_;
  Code code_;
  std::optional<OutlineRow> loop_;
  std::string buffer_;
  Jobs jobs_;
};

}  // namespace runnel::ui
