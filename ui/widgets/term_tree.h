#pragma once

#include <QTreeWidget>

#include "sessions/analysis/prediction_tree.h"

namespace runnel::ui {

/// A prediction's terms, with their figures. Rows are made as they are opened, since terms are shared and
/// the whole tree would have millions.
class TermTree : public QTreeWidget {
  Q_OBJECT

 public:
  enum Column : uint8_t { kTerm, kValue, kChange, kWeight };

  TermTree();

  /// What was open and selected in the last tree stays so, as far as this one has the same names.
  /// `before` has the values that changes are counted from, or none.
  void show_terms(std::shared_ptr<const PredictionTree> tree, TermFigures figures,
                  std::vector<double> before);
  /// The selected row of the prediction's tree.
  std::optional<size_t> current_term() const;
  /// Its value, and what that was before if it has changed.
  QString figures_text(size_t row) const;

 signals:
  /// The user has selected it.
  void term_chosen(size_t row);

 protected:
  void keyPressEvent(QKeyEvent* event) override;
  void resizeEvent(QResizeEvent* event) override;

 private:
  class Item;

  /// Rows are given by the names from a root down to them.
  void rebuild(const QList<QStringList>& open, const QStringList& selected);
  void fill(QTreeWidgetItem* item);
  void open_item(QTreeWidgetItem* item);
  /// `way` starts with the item's own row. Opens all of them, and selects the last.
  void open_way(QTreeWidgetItem* item, std::span<const size_t> way);
  /// The value over what it was before, if it has changed.
  std::optional<double> change_of(size_t row) const;

  std::shared_ptr<const PredictionTree> tree_;
  TermFigures figures_;
  std::vector<double> before_;
  bool quiet_ = false;
};

}  // namespace runnel::ui
