#pragma once

#include <QLabel>
#include <QPushButton>
#include <functional>

/// Short ways to put pages together. Tests and the stored layout find widgets by their names.
namespace runnel::ui {

template <class Widget, class... Arguments>
Widget* named(const char* name, Arguments&&... arguments) {
  auto* widget = new Widget(std::forward<Arguments>(arguments)...);
  widget->setObjectName(name);
  return widget;
}

template <class Widget>
Widget* with_tip(Widget* widget, const QString& tip) {
  widget->setToolTip("<p>" + tip.toHtmlEscaped() + "</p>");
  return widget;
}

/// It never takes its text for HTML, and never widens the window.
QLabel* plain_label(const char* name, const QString& text = {});
/// The same, on as many lines as it takes.
QLabel* wrapped_label(const char* name, double font_scale = 1);
QLabel* label_for(QWidget* buddy, const QString& text);
QPushButton* button(const char* name, const QString& text, const QString& tip, std::function<void()> action);
/// An entry of a menu, with the icon of its name, and its keys in its tooltip.
QAction* add_command(QWidget& holder, const char* name, const QString& text, const QKeySequence& keys,
                     const QString& tip, const std::function<void()>& action);
/// A flat button that does what the action does.
QWidget* tool_for(QAction* action, bool has_text = false);
/// Colours a label's text as a warning, or not.
void set_alarm(QLabel* label, bool alarm);

/// Side by side. A null stands for free space; without one, `wide` takes it.
QWidget* row(std::initializer_list<QWidget*> widgets, QWidget* wide = nullptr);
/// One above the other, with the free space going to `tall`.
QWidget* column(std::initializer_list<QWidget*> widgets, QWidget* tall);
/// Under a heading, which may have controls beside it.
QWidget* titled(const QString& title, QWidget* content, QWidget* controls = nullptr);
QWidget* scrolled(QWidget* content);
/// Panes with their shares of the space. Where the user drags the handles is remembered.
QWidget* split(const char* name, Qt::Orientation orientation,
               std::initializer_list<std::pair<QWidget*, int>> panes);

}  // namespace runnel::ui
