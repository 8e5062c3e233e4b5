#include "ui/widgets/layouts.h"

#include <QAction>
#include <QBoxLayout>
#include <QPainter>
#include <QScrollArea>
#include <QSettings>
#include <QSplitter>
#include <QToolButton>

#include "ui/widgets/icons.h"

namespace runnel::ui {
namespace {

/// Where its one line does not fit, it ends in dots, and its tooltip has all of it.
class ElidingLabel : public QLabel {
 public:
  using QLabel::QLabel;

 protected:
  void paintEvent(QPaintEvent* event) override {
    const bool fits = wordWrap() || fontMetrics().horizontalAdvance(text()) + std::max(indent(), 0) <=
                                        contentsRect().width();
    if (fits) return QLabel::paintEvent(event);
    with_tip(this, text());
    QPainter(this).drawText(contentsRect(), static_cast<int>(alignment()),
                            fontMetrics().elidedText(text(), Qt::ElideRight, contentsRect().width()));
  }
};

QWidget* box(QBoxLayout::Direction direction, std::initializer_list<QWidget*> widgets, QWidget* large) {
  auto* holder = new QWidget;
  auto* layout = new QBoxLayout(direction, holder);
  layout->setContentsMargins({});
  for (QWidget* widget : widgets) {
    if (widget == nullptr) {
      layout->addStretch(1);
    } else {
      layout->addWidget(widget, widget == large ? 1 : 0);
    }
  }
  return holder;
}

}  // namespace

QLabel* plain_label(const char* name, const QString& text) {
  auto* label = named<ElidingLabel>(name, text);
  label->setTextFormat(Qt::PlainText);
  label->setTextInteractionFlags(Qt::TextSelectableByMouse);
  label->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
  return label;
}

QLabel* wrapped_label(const char* name, double font_scale) {
  QLabel* label = plain_label(name);
  label->setWordWrap(true);
  QFont font;
  font.setPointSizeF(font_scale * font.pointSizeF());
  label->setFont(font);
  return label;
}

QLabel* label_for(QWidget* buddy, const QString& text) {
  auto* label = new QLabel(text);
  label->setBuddy(buddy);
  return label;
}

QPushButton* button(const char* name, const QString& text, const QString& tip, std::function<void()> action) {
  auto* made = with_tip(named<QPushButton>(name, text), tip);
  made->setAutoDefault(false);
  QObject::connect(made, &QPushButton::clicked, made, std::move(action));
  return made;
}

QAction* add_command(QWidget& holder, const char* name, const QString& text, const QKeySequence& keys,
                     const QString& tip, const std::function<void()>& action) {
  QAction* added = holder.addAction(icon_named(name), text, keys, &holder, action);
  added->setObjectName(name);
  return with_tip(added, tip + " " + keys.toString(QKeySequence::NativeText));
}

QWidget* tool_for(QAction* action, bool has_text) {
  auto* tool = new QToolButton;
  tool->setDefaultAction(action);
  tool->setAutoRaise(true);
  tool->setToolButtonStyle(has_text ? Qt::ToolButtonTextBesideIcon : Qt::ToolButtonIconOnly);
  return tool;
}

// The themes keep their red in this role, so the label follows a change of theme.
void set_alarm(QLabel* label, bool alarm) {
  label->setForegroundRole(alarm ? QPalette::LinkVisited : QPalette::WindowText);
}

QWidget* row(std::initializer_list<QWidget*> widgets, QWidget* wide) {
  return box(QBoxLayout::LeftToRight, widgets, wide);
}
QWidget* column(std::initializer_list<QWidget*> widgets, QWidget* tall) {
  return box(QBoxLayout::TopToBottom, widgets, tall);
}

QWidget* titled(const QString& title, QWidget* content, QWidget* controls) {
  QLabel* heading = plain_label("title", title);
  QFont bold;
  bold.setBold(true);
  heading->setFont(bold);
  content->setAccessibleName(title);
  QWidget* pane =
      column({controls == nullptr ? heading : row({heading, controls}, heading), content}, content);
  pane->layout()->setSpacing(4);
  return pane;
}

QWidget* scrolled(QWidget* content) {
  auto* area = new QScrollArea;
  area->setWidget(content);
  area->setWidgetResizable(true);
  area->setBackgroundRole(QPalette::Base);
  return area;
}

QWidget* split(const char* name, Qt::Orientation orientation,
               std::initializer_list<std::pair<QWidget*, int>> panes) {
  constexpr int kBeyondAnyScreen = 1000;
  auto* splitter = named<QSplitter>(name, orientation);
  QList<int> sizes;
  for (const auto& [pane, share] : panes) {
    splitter->addWidget(pane);
    sizes.append(share * kBeyondAnyScreen);
  }
  splitter->setSizes(sizes);
  splitter->setHandleWidth(10);
  const QString key = QString("layout/") + name;
  splitter->restoreState(QSettings().value(key).toByteArray());
  QObject::connect(splitter, &QSplitter::splitterMoved, splitter,
                   [splitter, key] { QSettings().setValue(key, splitter->saveState()); });
  return splitter;
}

}  // namespace runnel::ui
