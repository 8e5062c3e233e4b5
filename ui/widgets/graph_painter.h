#pragma once

#include <QPainter>
#include <QPalette>

#include "sessions/analysis/model_figures.h"
#include "ui/models/graph_layout.h"

namespace runnel::ui {

/// Draws a laid-out graph, in the layout's own coordinates.
struct GraphPainter {
  QPainter& painter;
  QPalette palette;
  const SessionState& state;
  const std::vector<TaskFigures>& figures;
  const std::vector<KernelCall>& calls;
  const std::vector<RepeatedBlock>& blocks;
  const GraphLayout& layout;
  size_t selected;
  const std::optional<std::set<size_t>>& matches;
  const std::vector<std::string>& methods;  ///< By task, if they are to colour the boxes.

  void paint_graph(const QRectF& exposed) const;
  /// Only the boxes, for a map.
  void paint_outline() const;

 private:
  double slowest_ms() const;
  QColor fill_of(const GraphLayout::Box& box, double slowest) const;
  void paint_frame(const GraphLayout::Frame& frame) const;
  void paint_arrow(const GraphLayout::Arrow& arrow) const;
  void paint_box(const GraphLayout::Box& box, double slowest) const;
};

/// All that is known of a call, on several lines.
QString describe_call(const SessionState& state, const KernelCall& call, const TaskFigures& figures);

}  // namespace runnel::ui
