#pragma once

#include <QList>
#include <QRectF>
#include <set>

#include "sessions/analysis/model_graph.h"

namespace runnel::ui {

/// Where a model's kernels lie on the page. It runs from the top down, and kernels that do not depend on each
/// other lie side by side.
struct GraphLayout {
  struct Box {
    size_t call;
    QRectF rect;
    size_t times = 1;  ///< More if it stands for the repetitions of a folded block.
    size_t row = 0;    ///< Counts from the top of the whole graph.
  };
  /// It runs between and beside the boxes, and never across one.
  struct Arrow {
    size_t from, to;  ///< Boxes.
    QList<QPointF> path{};
    bool goes_back = false;  ///< It leads to the next repetition of a folded block.

    QRectF bounds() const;
  };
  struct Frame {
    size_t block;
    QRectF rect;
    bool is_folded;
  };

  std::vector<Box> boxes;
  std::vector<size_t> box_of_call;
  std::vector<Arrow> arrows;  ///< One for each pair of boxes of which one reads the other.
  std::vector<Frame> frames;
  QRectF bounds;
};

/// `unfolded` has positions in `blocks`. `line` is the height of a line of text.
GraphLayout lay_out(const std::vector<KernelCall>& calls, const std::vector<RepeatedBlock>& blocks,
                    const std::set<size_t>& unfolded, double line);

}  // namespace runnel::ui
