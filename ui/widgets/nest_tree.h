#pragma once

#include <QTreeWidget>

#include "sessions/analysis/outline.h"

namespace runnel::ui {

/// A loop nest as a collapsible tree, with each loop's kind as a badge, its footprint, and its share of the
/// time as bars. A narrow one leaves out the footprint.
class NestTree : public QTreeWidget {
  Q_OBJECT

 public:
  enum ColumnId : uint8_t { kText, kExtent, kFootprint, kMeasured, kEstimated };

  NestTree();

  /// It changes only the cells that differ. Rows that were collapsed stay so.
  void show_outline(std::vector<OutlineRow> outline, const Target& target);
  /// Selects the loop with that key, and sets all of the knob's loops in bold. It scrolls only if that is
  /// another loop than before.
  void show_selection(const std::string& key, const std::string& knob);

 signals:
  void loop_chosen(const runnel::OutlineRow& row);

 protected:
  void resizeEvent(QResizeEvent* event) override;

 private:
  void fill(QTreeWidgetItem* parent, const std::vector<OutlineRow>& rows, const Target& target);

  std::vector<OutlineRow> outline_;
  std::vector<std::pair<QTreeWidgetItem*, const OutlineRow*>> items_;
  std::string selected_;  ///< A key.
  bool quiet_ = false;
};

}  // namespace runnel::ui
