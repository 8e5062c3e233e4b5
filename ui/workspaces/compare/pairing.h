#pragma once

#include <variant>

#include "ui/workspaces/panel.h"

namespace runnel::ui {

/// Two schedules to show beside each other. A side without one says why in its title.
struct SchedulePair {
  struct Side {
    QString title;
    std::optional<Subject> subject{};
  };
  Side first;
  Side second;
};

/// What the Compare workspace sets side by side: the selected trial, A, and its rival, B; or the winners of a
/// layer in two sessions.
class Pairing : public QObject {
  Q_OBJECT

 public:
  enum class Role : uint8_t { Default, Best, Baseline };
  /// Whichever trial has a role, or the one at a position.
  using Rival = std::variant<Role, size_t>;

  /// It must be made before the panels, so that it hears of the selection's changes first.
  explicit Pairing(Selection& selection);

  const Rival& rival() const { return rival_; }
  std::optional<size_t> rival_trial() const { return rival_trial_; }
  bool shows_winners() const { return winners_.has_value(); }
  SchedulePair pair() const;
  /// It rises whenever the pair may be another.
  size_t edition() const { return edition_; }

  void choose_rival(Rival rival);
  void show_trials();
  void show_winners(SchedulePair winners);

 signals:
  /// Not for what follows from a change of the selection.
  void changed();

 private:
  void follow_selection(Changes changes);
  std::optional<size_t> find_rival() const;
  void announce();

  Selection& selection_;
  Rival rival_ = Role::Default;
  std::optional<size_t> rival_trial_;
  std::optional<SchedulePair> winners_;
  size_t edition_ = 1;
};

/// A panel that shows the pair.
class PairPanel : public Panel {
 protected:
  PairPanel(Selection& selection, Pairing& pairing);

  virtual void show_pair(const SchedulePair& pair) = 0;
  void refresh(Changes changes) override;
  void showEvent(QShowEvent* event) override;

 private:
  void follow_pairing();

  Pairing& pairing_;
  size_t shown_edition_ = 0;
};

}  // namespace runnel::ui
