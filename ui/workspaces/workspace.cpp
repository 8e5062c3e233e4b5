#include "ui/workspaces/workspace.h"

#include <QDockWidget>
#include <QLayout>
#include <QSettings>
#include <QTabBar>
#include <ranges>

#include "ui/widgets/layouts.h"

namespace runnel::ui {
namespace {

/// A lone tab, so that it lines up with those of its neighbours.
QWidget* heading_for(const QString& title) {
  auto* tab = new QTabBar;
  tab->addTab(title);
  tab->setFocusPolicy(Qt::NoFocus);
  return row({tab, nullptr});
}

}  // namespace

Workspace::Workspace(Qt::Orientation order, std::vector<Lane> lanes, QWidget* head)
    : order_(order), lanes_(std::move(lanes)) {
  setWindowFlags(Qt::Widget);
  setContextMenuPolicy(Qt::PreventContextMenu);
  setDockOptions(AllowNestedDocks | AllowTabbedDocks);
  setTabPosition(Qt::AllDockWidgetAreas, QTabWidget::North);
  setDocumentMode(true);
  if (head != nullptr) setMenuWidget(head);
  for (const Lane& lane : lanes_) {
    for (const Tabs& place : lane.places) {
      for (const Dock& dock : place.docks) {
        auto* holder = named<QDockWidget>(dock.name, dock.title, this);
        holder->setWidget(dock.content);
        dock.content->setAccessibleName(dock.title);
        // A dock behind another's tab still counts as visible, and its panel would go on working.
        connect(holder, &QDockWidget::visibilityChanged, dock.content, &QWidget::setVisible);
        // Otherwise the hidden panel would hold all of its tabs to the size of a title bar.
        QSizePolicy policy(QSizePolicy::Expanding, QSizePolicy::Expanding);
        policy.setRetainSizeWhenHidden(true);
        dock.content->setSizePolicy(policy);
      }
    }
  }
}

Workspace::~Workspace() {
  if (is_laid_out_) QSettings().setValue(settings_key(), saveState());
}

QDockWidget* Workspace::dock_of(const Dock& dock) const { return findChild<QDockWidget*>(dock.name); }

void Workspace::showEvent(QShowEvent* event) {
  QMainWindow::showEvent(event);
  if (std::exchange(is_laid_out_, true)) return;
  reset_layout();
  restoreState(QSettings().value(settings_key()).toByteArray());
  set_movable(can_move_);
}

void Workspace::set_movable(bool can_move) {
  can_move_ = can_move;
  for (QDockWidget* dock : findChildren<QDockWidget*>()) {
    QWidget* bar = nullptr;
    if (!can_move && !dock->isFloating())
      bar = tabifiedDockWidgets(dock).isEmpty() ? heading_for(dock->windowTitle()) : column({}, nullptr);
    const std::unique_ptr<QWidget> old(dock->titleBarWidget());
    dock->setTitleBarWidget(bar);
    dock->setFeatures(bar == nullptr ? QDockWidget::DockWidgetMovable | QDockWidget::DockWidgetFloatable
                                     : QDockWidget::NoDockWidgetFeatures);
  }
}

void Workspace::reset_layout() {
  const auto front_of = [this](const Tabs& place) { return dock_of(place.docks.front()); };
  const auto line_up = [this](const QList<QDockWidget*>& docks, Qt::Orientation way) {
    for (qsizetype at = 1; at < docks.size(); ++at) splitDockWidget(docks[at - 1], docks[at], way);
  };
  const Qt::Orientation across = order_ == Qt::Horizontal ? Qt::Vertical : Qt::Horizontal;
  for (QDockWidget* dock : findChildren<QDockWidget*>()) {
    dock->setFloating(false);
    removeDockWidget(dock);
  }

  QList<QDockWidget*> firsts;
  for (const Lane& lane : lanes_) firsts << front_of(lane.places.front());
  addDockWidget(Qt::TopDockWidgetArea, firsts.front());
  line_up(firsts, order_);
  std::vector<QList<QDockWidget*>> fronts;
  for (const Lane& lane : lanes_) {
    QList<QDockWidget*>& own = fronts.emplace_back();
    for (const Tabs& place : lane.places) own << front_of(place);
    line_up(own, across);
    for (const Tabs& place : lane.places) {
      for (const Dock& dock : place.docks | std::views::drop(1))
        tabifyDockWidget(front_of(place), dock_of(dock));
      for (const Dock& dock : place.docks) dock_of(dock)->show();
      front_of(place)->raise();
    }
  }
  set_movable(can_move_);

  // Sizes hold only for docks that have been laid out.
  layout()->activate();
  const auto share_out = [this](const QList<QDockWidget*>& docks, const auto& parts, Qt::Orientation way) {
    int all = 0;
    for (const auto& part : parts) all += part.share;
    QList<int> sizes;
    for (const auto& part : parts) sizes << part.share * (way == Qt::Horizontal ? width() : height()) / all;
    resizeDocks(docks, sizes, way);
    layout()->activate();
  };
  share_out(firsts, lanes_, order_);
  for (size_t lane = 0; lane < lanes_.size(); ++lane) share_out(fronts[lane], lanes_[lane].places, across);
}

bool Workspace::raise_dock(const QString& name) {
  auto* dock = findChild<QDockWidget*>(name);
  if (dock != nullptr) dock->raise();
  return dock != nullptr;
}

bool Workspace::busy() const { return std::ranges::any_of(findChildren<Panel*>(), &Panel::busy); }

}  // namespace runnel::ui
