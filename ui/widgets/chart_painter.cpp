#include "ui/widgets/chart_painter.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "ui/widgets/theme.h"

namespace runnel::ui {
namespace {

using Style = Series::Style;

// In pixels.
constexpr double kPad = 6;
constexpr double kTickLength = 4;
constexpr double kTickGapAcross = 70;
constexpr double kTickGapUp = 36;
constexpr double kLegendIcon = 20;
constexpr double kColourBar = 18;
/// Beyond this, dots that would cover each other are left out, and edges are not smoothed.
constexpr int kMaxExactPoints = 3000;

/// Adding 0 turns -0 into 0.
QString tick_text(double value) { return QString::number(value + 0, 'g', 6); }

bool is_line(Style style) {
  return style == Style::Line || style == Style::Dashes || style == Style::Steps || style == Style::Path;
}

void draw_mark(QPainter& painter, Style style, QPointF at) {
  const auto cross = [&](double reach) {
    painter.drawLine(at + QPointF(-reach, -reach), at + QPointF(reach, reach));
    painter.drawLine(at + QPointF(-reach, reach), at + QPointF(reach, -reach));
  };
  switch (style) {
    case Style::Squares: return painter.drawRect(QRectF(at - QPointF(3, 3), QSizeF(6, 6)));
    case Style::Diamonds:
      return painter.drawPolygon(QPolygonF({{-4, 0}, {0, -4}, {4, 0}, {0, 4}}).translated(at));
    case Style::Triangles:
      return painter.drawPolygon(QPolygonF({{-3.5, 2.6}, {0, -3.4}, {3.5, 2.6}}).translated(at));
    case Style::Crosses: return cross(3.5);
    case Style::Specks: return cross(2);
    case Style::Rings: return painter.drawEllipse(at, 4.5, 4.5);
    case Style::Selection: return painter.drawEllipse(at, 8, 8);
    default: return painter.drawEllipse(at, 3, 3);
  }
}

void draw_series(QPainter& painter, Style style, const QColor& colour, const QPolygonF& pixels) {
  const bool is_thick = style == Style::Line || style == Style::Steps || style == Style::Selection;
  const double width = is_thick ? 2 : style == Style::Crosses || style == Style::Rings ? 1.4 : 1;
  const bool is_filled = style == Style::Circles || style == Style::Squares || style == Style::Diamonds;
  const Qt::PenStyle stroke = style == Style::Circles  ? Qt::NoPen
                              : style == Style::Dashes ? Qt::DashLine
                                                       : Qt::SolidLine;
  painter.setPen(QPen(colour, width, stroke));
  painter.setBrush(is_filled ? QBrush(with_alpha(colour, 190)) : QBrush());
  const bool is_exact = pixels.size() <= kMaxExactPoints;
  painter.setRenderHint(QPainter::Antialiasing, is_exact);
  if (is_line(style)) {
    QPolygonF line;
    for (const QPointF& pixel : pixels) {
      if (!is_exact && !line.isEmpty() && (pixel - line.back()).manhattanLength() < 1) continue;
      if (style == Style::Steps && !line.isEmpty()) line.append(QPointF(pixel.x(), line.back().y()));
      line.append(pixel);
    }
    return painter.drawPolyline(line);
  }
  std::unordered_set<int64_t> covered;
  for (const QPointF& pixel : pixels) {
    if (is_exact ||
        covered.insert(std::llround(pixel.x() / 3) * INT32_MAX + std::llround(pixel.y() / 3)).second)
      draw_mark(painter, style, pixel);
  }
}

QImage image_of(const HeatMap& heat) {
  QImage image(static_cast<int>(heat.values.columns()), static_cast<int>(heat.values.rows()),
               QImage::Format_ARGB32);
  for (size_t cell = 0; cell < heat.shaded.size(); ++cell) {
    const size_t row = cell / heat.values.columns(), column = cell % heat.values.columns();
    const double share = (heat.values(row, column) - heat.range.low) / (heat.range.high - heat.range.low);
    image.setPixelColor(
        static_cast<int>(column), image.height() - 1 - static_cast<int>(row),
        with_alpha(heat_colour(share < 1 ? std::max(share, 0.0) : 1), heat.shaded[cell] ? 90 : 255));
  }
  return image;
}

}  // namespace

ChartPainter::ChartPainter(const Chart& chart, Interval across, Interval up, const QWidget& widget)
    : chart_(chart),
      size_(widget.size()),
      font_(widget.font()),
      metrics_(font_),
      palette_(widget.palette()),
      x_{across, chart.x.scale, 0, 0},
      y_{up, chart.y.scale, size_.height() - 2 * metrics_.height() - 2 * kPad - kTickLength,
         lay_out_legend() + 2 * kPad} {
  const double beside_ticks = metrics_.height() + 3 * kPad + kTickLength;
  x_.from = widest_tick(y_) + beside_ticks;
  x_.to = size_.width() - 2 * kPad -
          (chart.heat ? kColourBar + widest_tick(colour_ruler()) + beside_ticks : kPad);
}

// The legend has rows of its own, where it hides no dot. This gives their height.
double ChartPainter::lay_out_legend() {
  const double height = metrics_.height() + 2;
  QPointF next(3 * kPad, kPad);
  for (const Series& series : chart_.series) {
    if (series.name.isEmpty() || series.points.empty()) continue;
    const double width = kLegendIcon + kPad + metrics_.horizontalAdvance(series.name) + 3 * kPad;
    if (!legend_.empty() && next.x() + width > size_.width()) next = {3 * kPad, next.y() + height};
    legend_.push_back({&series, {next, QSizeF(width, height)}});
    next.rx() += width;
  }
  return legend_.empty() ? 0 : next.y() + height;
}

double ChartPainter::widest_tick(const Ruler& upright) const {
  double widest = 0;
  for (const double value : upright.ticks(kTickGapUp))
    widest = std::max(widest, metrics_.horizontalAdvance(tick_text(value)));
  return widest;
}

Ruler ChartPainter::colour_ruler() const {
  return {chart_.heat.value().range, ChartAxis::Scale::Linear, y_.from, y_.to};
}

void ChartPainter::paint(QPainter& painter) const {
  painter.setFont(font_);
  painter.fillRect(QRectF({}, size_), palette_.base());
  paint_axes(painter);
  if (chart_.heat) paint_colour_scale(painter, *chart_.heat);
  paint_legend(painter);
  painter.setClipRect(area());
  if (const std::optional<HeatMap>& heat = chart_.heat) {
    // The ends of a side are the middles of its outer cells.
    const QRectF middles(pixel_of({heat->across.low, heat->up.high}),
                         pixel_of({heat->across.high, heat->up.low}));
    const QImage image = image_of(*heat);
    const double dx = middles.width() / std::max(image.width() - 1, 1) / 2;
    const double dy = middles.height() / std::max(image.height() - 1, 1) / 2;
    painter.setRenderHint(QPainter::SmoothPixmapTransform);
    painter.drawImage(middles.adjusted(-dx, -dy, dx, dy), image);
  }
  const QRectF near = area().adjusted(-2 * kPad, -2 * kPad, 2 * kPad, 2 * kPad);
  for (const Series& series : chart_.series) {
    QPolygonF pixels;
    for (const QPointF& point : series.points) {
      const QPointF pixel = pixel_of(point);
      if (std::isfinite(pixel.x() + pixel.y()) && (is_line(series.style) || near.contains(pixel)))
        pixels.append(pixel);
    }
    draw_series(painter, series.style, colour_of(series.tone, palette_), pixels);
  }
  painter.setPen(palette_.placeholderText().color());
  painter.drawText(area(), Qt::AlignCenter | Qt::TextWordWrap, chart_.note);
}

void ChartPainter::paint_legend(QPainter& painter) const {
  // White paths need a backing to show in a light legend.
  if (chart_.heat && !legend_.empty())
    painter.fillRect(QRectF(0, 0, size_.width(), legend_.back().box.bottom() + kPad), QColor(0x3a3f47));
  for (const auto& [series, box] : legend_) {
    const QPointF middle(box.left() + kLegendIcon / 2, box.center().y()), half(kLegendIcon / 2, 0);
    draw_series(
        painter, series->style, colour_of(series->tone, palette_),
        is_line(series->style) ? QPolygonF({middle - half, middle + half}) : QPolygonF(QList{middle}));
    painter.setPen(chart_.heat ? Qt::white : palette_.text().color());
    painter.drawText(box.adjusted(kLegendIcon + kPad, 0, 0, 0), Qt::AlignVCenter, series->name);
  }
}

void ChartPainter::paint_axes(QPainter& painter) const {
  const QColor faint = colour_of(Tone::Faint, palette_);
  const double height = metrics_.height();
  const auto tick = [&](double value, QLineF grid, QPointF outward, QRectF label, Qt::Alignment alignment) {
    painter.setPen(with_alpha(faint, 50));
    painter.drawLine(grid);
    painter.setPen(faint);
    painter.drawLine(grid.p1(), grid.p1() + kTickLength * outward);
    painter.setPen(palette_.text().color());
    if (chart_.note.isEmpty())
      painter.drawText(label, static_cast<int>(alignment) | Qt::TextDontClip, tick_text(value));
  };
  for (const double value : x_.ticks(kTickGapAcross)) {
    const double x = std::round(x_.pixel_of(value));
    tick(value, {x, y_.from, x, y_.to}, {0, 1}, {x - 1, y_.from + kTickLength, 2, height}, Qt::AlignCenter);
  }
  for (const double value : y_.ticks(kTickGapUp)) {
    const double y = std::round(y_.pixel_of(value));
    tick(value, {x_.from, y, x_.to, y}, {-1, 0},
         {0, y - height / 2, x_.from - kTickLength - kPad / 2, height}, Qt::AlignRight | Qt::AlignVCenter);
  }
  painter.setPen(faint);
  painter.drawPolyline(QPolygonF({area().topLeft(), area().bottomLeft(), area().bottomRight()}));
  painter.setPen(palette_.text().color());
  painter.drawText(QRectF(x_.from, size_.height() - height - kPad, area().width(), height),
                   Qt::AlignCenter | Qt::TextDontClip, chart_.x.label);
  paint_upright(painter, chart_.y.label, kPad + height / 2, -90);
}

void ChartPainter::paint_colour_scale(QPainter& painter, const HeatMap& heat) const {
  constexpr int kStops = 8;
  const QRectF bar(x_.to + 2 * kPad, y_.to, kColourBar, area().height());
  QLinearGradient colours(bar.bottomLeft(), bar.topLeft());
  for (int stop = 0; stop <= kStops; ++stop)
    colours.setColorAt(1.0 * stop / kStops, heat_colour(1.0 * stop / kStops));
  painter.fillRect(bar, colours);
  const Ruler ruler = colour_ruler();
  painter.setPen(palette_.text().color());
  for (const double value : ruler.ticks(kTickGapUp)) {
    const QPointF start(bar.right(), std::round(ruler.pixel_of(value)));
    painter.drawLine(start, start + QPointF(kTickLength, 0));
    painter.drawText(QRectF(start + QPointF(kTickLength + kPad / 2, -1), QSizeF(1, 2)),
                     Qt::AlignVCenter | Qt::TextDontClip, tick_text(value));
  }
  paint_upright(painter, heat.label, size_.width() - kPad - metrics_.height() / 2, 90);
}

void ChartPainter::paint_upright(QPainter& painter, const QString& text, double x, double degrees) const {
  painter.save();
  painter.translate(x, area().center().y());
  painter.rotate(degrees);
  painter.drawText(QRectF(-1, -1, 2, 2), Qt::AlignCenter | Qt::TextDontClip, text);
  painter.restore();
}

}  // namespace runnel::ui
