#include "ui/widgets/chart_cursor.h"

#include <utility>

#include "ui/widgets/theme.h"

namespace runnel::ui {

ChartCursor::ChartCursor(QCustomPlot& canvas)
    : canvas_(canvas),
      level_(new QCPItemStraightLine(&canvas)),
      upright_(new QCPItemStraightLine(&canvas)),
      box_(new QCPItemRect(&canvas)),
      readout_(new QCPItemText(&canvas)) {
  for (QCPAbstractItem* item : std::initializer_list<QCPAbstractItem*>{level_, upright_, box_, readout_}) {
    item->setLayer("overlay");
    item->setVisible(false);
    item->setAntialiased(false);
    for (QCPItemPosition* position : item->positions()) position->setType(QCPItemPosition::ptAbsolute);
  }
  readout_->setObjectName("readout");
  readout_->setClipToAxisRect(false);
  readout_->setTextAlignment(Qt::AlignLeft);
  readout_->setPadding({5, 2, 5, 2});
}

void ChartCursor::move_to(QPointF pixel, const QString& readout) {
  pixel_ = pixel;
  level_->point1->setCoords(pixel);
  level_->point2->setCoords(pixel + QPointF(1, 0));
  upright_->point1->setCoords(pixel);
  upright_->point2->setCoords(pixel + QPointF(0, 1));
  box_->topLeft->setCoords(corner_.value_or(pixel));
  box_->bottomRight->setCoords(pixel);

  // The readout keeps to the half of the plot that the cursor is not in.
  const QRect area = canvas_.axisRect()->rect().adjusted(4, 4, -4, -4);
  const bool is_on_top = pixel.y() > area.center().y();
  readout_->position->setCoords(is_on_top ? area.topLeft() : area.bottomLeft());
  readout_->setPositionAlignment(Qt::AlignLeft | (is_on_top ? Qt::AlignTop : Qt::AlignBottom));
  readout_->setText(readout);
  repaint();
}

void ChartCursor::hide() {
  corner_.reset();
  if (std::exchange(pixel_, std::nullopt)) repaint();
}

QRectF ChartCursor::take_box() {
  const QPointF corner = std::exchange(corner_, std::nullopt).value();
  repaint();
  return QRectF(corner, pixel_.value_or(corner)).normalized();
}

void ChartCursor::repaint() {
  const QPalette& palette = canvas_.palette();
  const QColor faint = with_alpha(colour_of(Tone::Faint, palette), 130);
  for (QCPItemStraightLine* line : {level_, upright_}) {
    line->setPen(faint);
    line->setVisible(pixel_.has_value());
  }
  box_->setPen(colour_of(Tone::Blue, palette));
  box_->setBrush(with_alpha(colour_of(Tone::Blue, palette), 40));
  box_->setVisible(pixel_ && corner_);
  readout_->setFont(canvas_.font());
  readout_->setColor(palette.text().color());
  readout_->setPen(faint);
  readout_->setBrush(with_alpha(palette.base().color(), 230));
  readout_->setVisible(pixel_.has_value());
  readout_->layer()->replot();
}

}  // namespace runnel::ui
