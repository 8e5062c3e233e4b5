#pragma once

#include "sessions/analysis/time_shares.h"
#include "ui/models/selection.h"

namespace runnel::ui {

/// The draft's loops with their shares of the time, worked out once for all the panels that show them.
class DraftOutline : public QObject {
  Q_OBJECT

 public:
  /// The selection has one, and owns it.
  static DraftOutline& of(Selection& selection);

  /// For a panel on show, while there is a draft. If the rows are out of date, new ones follow with
  /// `rows_changed`. During a drag it skips to the latest draft whenever it has delivered one.
  void update();
  bool busy() const { return jobs_.busy(); }

  const std::vector<OutlineRow>& rows() const { return rows_; }
  /// The one that the rows show, or null.
  const SampledProfile* profile() const { return shown_.profile.get(); }
  /// Why there are no rows, if that is a fault.
  const QString& fault() const { return fault_; }
  /// Null while there is none.
  const OutlineRow* selected_loop() const;
  /// Of those that the selected loop touches, the one whose code is wanted. Empty for all of them.
  std::string selected_buffer() const;

  void select_buffer(const std::string& name);
  /// Whether the rows are those of the sketch, in which tile sizes are knobs.
  void set_symbolic(bool is_symbolic);

 signals:
  void rows_changed();
  /// Also follows each `rows_changed`.
  void selection_changed();

 private:
  /// All that the rows depend on.
  struct Source {
    std::shared_ptr<const SearchSpace> space;
    Schedule schedule;
    SizeValues sizes;
    bool is_symbolic = false;
    std::shared_ptr<const SampledProfile> profile;

    bool operator==(const Source&) const = default;
  };

  explicit DraftOutline(Selection& selection);
  void show_rows(std::vector<OutlineRow> rows, const QString& fault);

  Selection& selection_;
  std::vector<OutlineRow> rows_;
  QString fault_;
  Source shown_;
  Source started_;
  bool is_symbolic_ = false;
  bool knob_leads_ = false;  ///< Whether a knob was selected later than a loop.
  std::string buffer_;
  Jobs jobs_;
};

}  // namespace runnel::ui
