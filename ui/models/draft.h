#pragma once

#include "sessions/analysis/subject.h"

namespace runnel::ui {

/// One task's schedule as the user changes it, with its history. Until the first change, and after `attach`,
/// it mirrors the selected trial.
class Draft {
 public:
  /// There is one once `follow` has been called.
  const Subject& subject() const { return preview_ ? *preview_ : history_.at(place_).subject; }
  bool is_attached() const { return is_attached_; }
  bool is_previewing() const { return preview_.has_value(); }
  bool can_step(int steps) const;

  void attach();
  /// Takes the selected trial's schedule, if it is attached. The user's changes stay in the history.
  void follow(const Subject& selected);
  /// For the steps of a drag, which the history leaves out.
  void preview(const Schedule& schedule);
  void commit(const Schedule& schedule);
  /// Back or forth through the history.
  void step(int steps);

  std::set<std::string> locked;  ///< The knobs that nothing moves but the user.

 private:
  struct Entry {
    Subject subject;
    bool is_users;
  };

  void push(Entry entry);

  std::vector<Entry> history_;
  size_t place_ = 0;
  std::optional<Subject> preview_;
  bool is_attached_ = true;
};

}  // namespace runnel::ui
