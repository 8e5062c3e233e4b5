#include "ui/models/graph_layout.h"

#include "ui/models/graph_routes.h"

namespace runnel::ui {
namespace {

constexpr size_t kMaxInRow = 3;
// In lines of text.
constexpr double kBoxWidth = 20, kBoxHeight = 3.5, kRowGap = 1.7, kColumnGap = 1, kFrameMargin = 1.5,
                 kFrameTitle = 2;

/// Places the calls from `first` to `end` below `top`, each in the first free row under its inputs. Gives the
/// rectangle around them.
QRectF place_calls(const std::vector<KernelCall>& calls, size_t first, size_t end, double top, double line,
                   GraphLayout& layout) {
  std::vector<std::vector<size_t>> rows;
  std::map<size_t, size_t> row_of;
  for (size_t call = first; call < end; ++call) {
    // A call that reads only the model's inputs stays near its readers.
    size_t row = calls[call].inputs.empty() && !rows.empty() ? rows.size() - 1 : 0;
    for (const size_t input : calls[call].inputs)
      row = std::max(row, input < first ? 0 : row_of.at(input) + 1);
    while (row < rows.size() && rows[row].size() == kMaxInRow) ++row;
    rows.resize(std::max(rows.size(), row + 1));
    rows[row_of[call] = row].push_back(call);
  }
  QRectF all;
  for (const std::vector<size_t>& row : rows) {
    const size_t number = layout.boxes.empty() ? 0 : layout.boxes.back().row + 1;
    double left = -line * (static_cast<double>(row.size()) * (kBoxWidth + kColumnGap) - kColumnGap) / 2;
    for (const size_t call : row) {
      layout.box_of_call[call] = layout.boxes.size();
      layout.boxes.push_back({call, {left, top, line * kBoxWidth, line * kBoxHeight}, 1, number});
      all |= layout.boxes.back().rect;
      left += line * (kBoxWidth + kColumnGap);
    }
    top += line * (kBoxHeight + kRowGap);
  }
  return all;
}

}  // namespace

QRectF GraphLayout::Arrow::bounds() const {
  QRectF all;
  for (const QPointF& point : path) all |= QRectF(point, QSizeF(1, 1));
  return all;
}

GraphLayout lay_out(const std::vector<KernelCall>& calls, const std::vector<RepeatedBlock>& blocks,
                    const std::set<size_t>& unfolded, double line) {
  GraphLayout layout;
  layout.box_of_call.resize(calls.size());
  const auto next_top = [&] { return layout.bounds.bottom() + line * kRowGap; };
  size_t placed = 0;
  for (size_t b = 0; b < blocks.size(); ++b) {
    const RepeatedBlock& block = blocks[b];
    layout.bounds |= place_calls(calls, placed, block.first, next_top(), line, layout);
    const bool is_folded = !unfolded.contains(b);
    const size_t end = is_folded ? block.first + block.length : block.end();
    const QRectF inside = place_calls(calls, block.first, end, next_top() + line * kFrameTitle, line, layout);
    layout.frames.push_back(
        {b, inside.adjusted(-line * kFrameMargin, -line * kFrameTitle, line * kFrameMargin, line / 2),
         is_folded});
    layout.bounds |= layout.frames.back().rect;
    for (size_t call = end; call < block.end(); ++call)
      ++layout.boxes[layout.box_of_call[call] = layout.box_of_call[call - block.length]].times;
    placed = block.end();
  }
  layout.bounds |= place_calls(calls, placed, calls.size(), next_top(), line, layout);
  std::set<std::pair<size_t, size_t>> edges;
  for (size_t call = 0; call < calls.size(); ++call) {
    for (const size_t input : calls[call].inputs)
      edges.emplace(layout.box_of_call[input], layout.box_of_call[call]);
  }
  layout.arrows = route_arrows(layout.boxes, edges, line);
  for (const GraphLayout::Arrow& arrow : layout.arrows) layout.bounds |= arrow.bounds();
  layout.bounds += QMarginsF(line, line, line, line) / 2;
  return layout;
}

}  // namespace runnel::ui
