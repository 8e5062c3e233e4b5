#pragma once

#include <QAbstractListModel>
#include <QComboBox>

#include "ui/models/selection.h"

namespace runnel::ui {

/// Offers some named entries, and then the selected task's trials, the fastest first.
class TrialChoice : public QComboBox {
 public:
  TrialChoice(const char* name, const Selection& selection, const QStringList& entries);

  /// Lists the trials anew, unless the user is looking through them.
  void update_trials();
  void show_trial(size_t position);
  /// Nothing for a named entry.
  std::optional<size_t> trial() const;

 private:
  /// A task may have thousands of trials, so their texts are made as they are seen.
  class Entries : public QAbstractListModel {
   public:
    Entries(const Selection& selection, QStringList named_entries)
        : names(std::move(named_entries)), selection_(selection) {}

    int rowCount(const QModelIndex& parent) const override;
    QVariant data(const QModelIndex& index, int role) const override;
    void read_trials();

    QStringList names;
    std::vector<size_t> positions;

   private:
    const Selection& selection_;
  };

  Entries entries_;
};

}  // namespace runnel::ui
