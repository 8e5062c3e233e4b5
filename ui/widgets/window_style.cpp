#include "ui/widgets/window_style.h"

#include <QPainter>
#include <QStyleOption>

#include "ui/widgets/theme.h"

namespace runnel::ui {
namespace {

constexpr double kCornerRadius = 4;

/// The text's colour, faded, suits any background.
QColor faded_ink(const QStyleOption& option, int alpha) {
  return with_alpha(option.palette.color(QPalette::Active, QPalette::Text), alpha);
}

QColor hairline(const QStyleOption& option) { return faded_ink(option, 45); }

void draw_rounded(QPainter& painter, const QRectF& rect, const QPen& pen, const QBrush& brush) {
  painter.save();
  painter.setRenderHint(QPainter::Antialiasing);
  painter.setPen(pen);
  painter.setBrush(brush);
  painter.drawRoundedRect(rect.adjusted(0.5, 0.5, -0.5, -0.5), kCornerRadius, kCornerRadius);
  painter.restore();
}

void draw_button(const QStyleOption& option, QPainter& painter) {
  const QColor accent = option.palette.highlight().color();
  const bool is_enabled = option.state.testFlag(QStyle::State_Enabled);
  const bool has_keyboard =
      option.state.testFlags(QStyle::State_HasFocus | QStyle::State_KeyboardFocusChange);
  const bool is_down = option.state.testAnyFlags(QStyle::State_On | QStyle::State_Sunken);
  const bool is_bare = option.state.testFlag(QStyle::State_AutoRaise);
  if (!is_bare && is_enabled) draw_rounded(painter, option.rect, Qt::NoPen, option.palette.base());
  QColor tint = Qt::transparent;
  if (is_enabled && option.state.testFlag(QStyle::State_MouseOver)) tint = faded_ink(option, 20);
  if (is_down) tint = with_alpha(accent, 60);
  const QColor edge = is_bare ? QColor(Qt::transparent) : hairline(option);
  draw_rounded(painter, option.rect, has_keyboard ? accent : edge, tint);
}

// An ascending column points up. Qt calls that SortDown.
void draw_sort_arrow(const QStyleOptionHeader& header, QPainter& painter) {
  const double way = header.sortIndicator == QStyleOptionHeader::SortDown ? -1 : 1;
  painter.save();
  painter.setRenderHint(QPainter::Antialiasing);
  painter.setPen(Qt::NoPen);
  painter.setBrush(header.palette.text());
  painter.drawPolygon(
      QPolygonF{{-4, -2 * way}, {4, -2 * way}, {0, 2.5 * way}}.translated(QRectF(header.rect).center()));
  painter.restore();
}

void draw_outline(QPainter& painter, const QRect& rect, const QColor& colour) {
  painter.save();
  painter.setPen(colour);
  painter.setBrush(Qt::NoBrush);
  painter.drawRect(rect.adjusted(0, 0, -1, -1));
  painter.restore();
}

void draw_underline(QPainter& painter, const QRect& rect, int thickness, const QColor& colour) {
  painter.fillRect(rect.left(), rect.bottom() + 1 - thickness, rect.width(), thickness, colour);
}

}  // namespace

void WindowStyle::drawPrimitive(PrimitiveElement element, const QStyleOption* option, QPainter* painter,
                                const QWidget* widget) const {
  const auto* header = qstyleoption_cast<const QStyleOptionHeader*>(option);
  if (element == PE_IndicatorHeaderArrow && header != nullptr) return draw_sort_arrow(*header, *painter);
  switch (element) {
    case PE_PanelButtonCommand:
    case PE_PanelButtonTool: return draw_button(*option, *painter);
    case PE_Frame:
    case PE_FrameTabWidget: return draw_outline(*painter, option->rect, hairline(*option));
    case PE_FrameTabBarBase:
    case PE_IndicatorDockWidgetResizeHandle: return;
    default: QProxyStyle::drawPrimitive(element, option, painter, widget);
  }
  // Fusion's own edge is lost on a dark background.
  if (element == PE_IndicatorCheckBox)
    draw_outline(*painter, option->rect, option->palette.placeholderText().color());
}

void WindowStyle::drawControl(ControlElement element, const QStyleOption* option, QPainter* painter,
                              const QWidget* widget) const {
  switch (element) {
    case CE_TabBarTabShape:
      if (option->state.testFlag(State_MouseOver)) painter->fillRect(option->rect, faded_ink(*option, 14));
      if (option->state.testFlag(State_Selected))
        draw_underline(*painter, option->rect, 2, option->palette.highlight().color());
      return;
    case CE_HeaderSection:
    case CE_HeaderEmptyArea:
      painter->fillRect(option->rect, option->palette.base());
      return draw_underline(*painter, option->rect, 1, hairline(*option));
    case CE_ToolBar:
    case CE_Splitter:
    case CE_MenuBarEmptyArea: return;
    default: QProxyStyle::drawControl(element, option, painter, widget);
  }
}

void WindowStyle::drawComplexControl(ComplexControl control, const QStyleOptionComplex* option,
                                     QPainter* painter, const QWidget* widget) const {
  if (control != CC_ScrollBar) return QProxyStyle::drawComplexControl(control, option, painter, widget);
  const bool is_in_use = option->state.testAnyFlags(State_MouseOver | State_Sunken);
  painter->fillRect(option->rect, option->palette.base());
  draw_rounded(*painter, subControlRect(control, option, SC_ScrollBarSlider, widget).adjusted(1, 1, -1, -1),
               Qt::NoPen, faded_ink(*option, is_in_use ? 130 : 70));
}

int WindowStyle::pixelMetric(PixelMetric metric, const QStyleOption* option, const QWidget* widget) const {
  switch (metric) {
    case PM_ScrollBarExtent: return 10;
    case PM_DockWidgetSeparatorExtent: return 8;
    default: return QProxyStyle::pixelMetric(metric, option, widget);
  }
}

}  // namespace runnel::ui
