#include "ui/models/graph_routes.h"

#include <algorithm>
#include <cmath>
#include <ranges>

namespace runnel::ui {
namespace {

// In lines of text.
constexpr double kFirstLane = 0.9, kLaneGap = 0.5, kBelowRow = 0.4, kAboveRow = 0.7;
// In shares of a box's height or width. An edge leaves lower than one enters, so the two can share a lane.
constexpr double kSideExit = 0.7, kSideEntry = 0.3, kBesideTitle = 0.9, kGapPort = 0.8;

class ArrowRouter {
 public:
  ArrowRouter(const std::vector<GraphLayout::Box>& boxes, double line) : boxes_(boxes), line_(line) {
    for (const GraphLayout::Box& box : boxes) {
      rows_.resize(box.row + 1);
      rows_[box.row] |= box.rect;
    }
  }

  GraphLayout::Arrow route(size_t from, size_t to) {
    const GraphLayout::Box &source = boxes_[from], &target = boxes_[to];
    if (target.row == source.row + 1) return {from, to, straight_path(source.rect, target.rect)};
    const bool goes_back = target.row <= source.row;
    const int side = goes_back ? -1 : 1;
    QList<QPointF> path = way_to_side(source, side, true);
    const QList<QPointF> way_in = way_to_side(target, side, false);
    const auto [top, bottom] = std::minmax({path.back().y(), way_in.back().y()});
    const double lane =
        side * take_lane({from, side, top, bottom, widest_reach(source.row, target.row, side)});
    path << QPointF(lane, path.back().y()) << QPointF(lane, way_in.back().y());
    for (const QPointF& point : std::views::reverse(way_in)) path << point;
    return {from, to, path, goes_back};
  }

 private:
  struct Lane {
    size_t source;
    int side;
    double top, bottom;
    double reach;  ///< From the middle of the graph, which is at 0.
  };

  static QList<QPointF> straight_path(const QRectF& from, const QRectF& to) {
    const double shift = to.center().x() - from.center().x();
    // Between boxes in one column it stays clear of a frame's title.
    const double start = std::abs(shift) < 1 ? from.left() + kBesideTitle * from.width()
                                             : from.center().x() + std::copysign(from.width() / 4, shift);
    const double end = std::abs(shift) < 1 ? start : to.center().x() - std::copysign(to.width() / 4, shift);
    return {{start, from.bottom()}, {end, to.top()}};
  }

  static double reach_of(const QRectF& rect, int side) { return side > 0 ? rect.right() : -rect.left(); }

  double widest_reach(size_t one_row, size_t other_row, int side) const {
    double reach = 0;
    for (size_t row = std::min(one_row, other_row); row <= std::max(one_row, other_row); ++row)
      reach = std::max(reach, reach_of(rows_[row], side));
    return reach + kFirstLane * line_;
  }

  /// From the box's edge to a point from which the way to that side is free.
  QList<QPointF> way_to_side(const GraphLayout::Box& box, int side, bool leaves) const {
    const QRectF& rect = box.rect;
    if (reach_of(rect, side) + 1 > reach_of(rows_[box.row], side))
      return {QPointF(side * reach_of(rect, side),
                      rect.top() + (leaves ? kSideExit : kSideEntry) * rect.height())};
    const double x = rect.center().x() + side * kGapPort * rect.width() / 2;
    if (leaves) return {{x, rect.bottom()}, {x, rect.bottom() + kBelowRow * line_}};
    return {{x, rect.top()}, {x, rect.top() - kAboveRow * line_}};
  }

  /// Moves the lane outwards until it is free, and gives its reach.
  double take_lane(Lane wanted) {
    const double gap = kLaneGap * line_;
    std::set<double> busy;
    for (const Lane& other : lanes_) {
      const bool overlaps = other.top <= wanted.bottom && wanted.top <= other.bottom;
      if (overlaps && other.side == wanted.side && other.source != wanted.source) busy.insert(other.reach);
    }
    for (const double reach : busy) {
      if (std::abs(reach - wanted.reach) < gap - 1) wanted.reach = reach + gap;
    }
    return lanes_.emplace_back(wanted).reach;
  }

  const std::vector<GraphLayout::Box>& boxes_;
  double line_;
  std::vector<QRectF> rows_;
  std::vector<Lane> lanes_;
};

}  // namespace

std::vector<GraphLayout::Arrow> route_arrows(const std::vector<GraphLayout::Box>& boxes,
                                             const std::set<std::pair<size_t, size_t>>& edges, double line) {
  // Short edges get the inner lanes, so that the long ones go around them.
  std::vector<std::pair<size_t, size_t>> shortest_first(edges.begin(), edges.end());
  std::ranges::stable_sort(shortest_first, {}, [&](const std::pair<size_t, size_t>& edge) {
    return std::abs(boxes[edge.second].rect.top() - boxes[edge.first].rect.top());
  });
  ArrowRouter router(boxes, line);
  std::vector<GraphLayout::Arrow> arrows;
  arrows.reserve(edges.size());
  for (const auto& [from, to] : shortest_first) arrows.push_back(router.route(from, to));
  return arrows;
}

}  // namespace runnel::ui
