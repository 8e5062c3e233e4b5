#pragma once

#include <QTreeWidget>

#include "sessions/analysis/outline.h"

namespace runnel::ui {

/// A loop nest as a collapsible tree, with each loop's kind as a badge, and its footprint.
class NestTree : public QTreeWidget {
  Q_OBJECT

 public:
  enum ColumnId : uint8_t { kText, kKind, kExtent, kFootprint, kFits };

  NestTree();

  /// Rows that were collapsed stay so.
  void show_outline(std::vector<OutlineRow> outline, const Target& target);
  /// Selects the loop with that key, or else one of the knob, and sets all of the knob's loops in bold.
  /// Without a key it is the hot loop. Gives the selected loop, if there is one.
  const OutlineRow* show_selection(const std::string& key, const std::string& knob);
  /// The innermost loop around a place, or null.
  const OutlineRow* loop_at(const Place& place) const;

 signals:
  void loop_chosen(const runnel::OutlineRow& row);

 private:
  void add_row(QTreeWidgetItem* parent, const OutlineRow& row, const Target& target);

  std::vector<OutlineRow> outline_;
  std::vector<std::pair<QTreeWidgetItem*, const OutlineRow*>> items_;
  bool quiet_ = false;
};

}  // namespace runnel::ui
