#pragma once

#include <QComboBox>
#include <QPushButton>

#include "ui/models/jobs.h"
#include "ui/widgets/share_gutter.h"

namespace runnel::ui {

/// One listing of a schedule's code, whose lines are linked to the loops that they came from. With a
/// profile, a gutter has their shares of the time.
class CodePane : public QWidget {
  Q_OBJECT

 public:
  /// A pane that is `near_machine` opens on the back end's last listing that works here, and another on its
  /// first.
  CodePane(const char* name, bool near_machine);

  void show_subject(const Subject& subject);
  /// In the place of the code.
  void show_message(const QString& text);
  /// It must be of the subject's loops, or null.
  void show_profile(std::shared_ptr<const SampledProfile> profile);
  /// Tints the loop's lines; with a `buffer`, only those that touch it.
  void show_loop(const OutlineRow* loop, const std::string& buffer);
  bool busy() const { return jobs_.busy(); }

 signals:
  /// The user has moved to a line of this place.
  void place_chosen(const runnel::Place& place);

 private:
  void load();
  void show_text(const QString& text);
  std::set<int> lines_to_mark() const;
  void bring_into_view(int line);
  void show_shares();
  void go_to_next_hottest();

  bool near_machine_;
  bool is_chosen_ = false;  ///< Whether the user has picked the listing.
  QComboBox* listing_;
  CodeView* view_;
  ShareGutter* gutter_;
  QPushButton* hottest_;
  size_t hot_lines_seen_ = 0;
  std::optional<DeviceKind> device_;  ///< Whose listings are on offer.
  std::optional<Subject> subject_;
  std::shared_ptr<const SampledProfile> profile_;
  Code code_;
  std::optional<OutlineRow> loop_;
  std::string buffer_;
  Jobs jobs_;
};

}  // namespace runnel::ui
