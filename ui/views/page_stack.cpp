#include "ui/views/page_stack.h"

#include <QAction>
#include <QHBoxLayout>
#include <QListWidget>
#include <QStackedWidget>

#include "ui/pages/page.h"
#include "ui/widgets/icons.h"
#include "ui/widgets/layouts.h"

namespace runnel::ui {

PageStack::PageStack()
    : list_(named<QListWidget>("pages")), stack_(new QStackedWidget), warning_(wrapped_label("warning")) {
  set_alarm(warning_, true);
  warning_->setFrameShape(QFrame::Box);
  warning_->setMargin(3);
  warning_->hide();
  list_->setFixedWidth(fontMetrics().horizontalAdvance(tr("Convergence")) + 48);
  list_->setIconSize({16, 16});
  list_->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
  list_->setAccessibleName(tr("Pages"));
  auto* layout = new QHBoxLayout(this);
  layout->setContentsMargins(6, 4, 8, 0);
  layout->setSpacing(10);
  layout->addWidget(list_);
  layout->addWidget(column({warning_, stack_}, stack_), 1);
  connect(list_, &QListWidget::currentItemChanged, this, &PageStack::on_chosen);
}

void PageStack::add_heading(const QString& title) {
  auto* item = new QListWidgetItem(" " + title, list_);
  item->setFlags(Qt::NoItemFlags);
  item->setData(Qt::TextAlignmentRole, QVariant::fromValue(Qt::AlignLeft | Qt::AlignBottom));
  item->setSizeHint({0, 2 * fontMetrics().height() + 4});
}

QAction* PageStack::add_page(const char* name, const QKeySequence& keys, const QString& title,
                             const QString& tip, std::function<Page*()> make) {
  auto* item = new QListWidgetItem(icon_named(name), title, list_);
  item->setSizeHint({0, 2 * fontMetrics().height()});
  entries_.push_back({name, item, std::move(make)});
  auto* action = named<QAction>(name, title, this);
  action->setIcon(item->icon());
  action->setShortcut(keys);
  item->setToolTip(tip + " " + action->shortcut().toString(QKeySequence::NativeText));
  connect(action, &QAction::triggered, this, [this, item] { list_->setCurrentItem(item); });
  return action;
}

void PageStack::show_page(const QString& name) {
  const auto entry = std::ranges::find(entries_, name, &Entry::name);
  if (entry != entries_.end()) list_->setCurrentItem(entry->item);
}

void PageStack::show_warning(const QString& text) {
  warning_->setText(text);
  warning_->setVisible(!text.isEmpty());
}

QString PageStack::current_name() const {
  const auto entry = std::ranges::find(entries_, list_->currentItem(), &Entry::item);
  return entry == entries_.end() ? QString() : entry->name;
}

Page* PageStack::current() const { return qobject_cast<Page*>(stack_->currentWidget()); }

void PageStack::on_chosen(const QListWidgetItem* item) {
  const auto entry = std::ranges::find(entries_, item, &Entry::item);
  if (entry == entries_.end()) return;
  if (entry->page == nullptr) stack_->addWidget(entry->page = entry->make());
  stack_->setCurrentWidget(entry->page);
}

}  // namespace runnel::ui
