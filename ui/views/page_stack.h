#pragma once

#include <QWidget>
#include <functional>

class QLabel;
class QListWidget;
class QListWidgetItem;
class QStackedWidget;

namespace runnel::ui {

class Page;

/// The pages, and the list at the side that chooses among them. A page is made when it is first shown.
class PageStack : public QWidget {
 public:
  PageStack();

  void add_heading(const QString& title);
  /// Gives the action that shows it, which is named `name`.
  QAction* add_page(const char* name, const QKeySequence& keys, const QString& title, const QString& tip,
                    std::function<Page*()> make);
  void show_page(const QString& name);
  /// Above every page. An empty one is hidden.
  void show_warning(const QString& text);
  QString current_name() const;
  Page* current() const;

 private:
  struct Entry {
    QString name;
    QListWidgetItem* item;
    std::function<Page*()> make;
    Page* page = nullptr;
  };

  void on_chosen(const QListWidgetItem* item);

  QListWidget* list_;
  QStackedWidget* stack_;
  QLabel* warning_;
  std::vector<Entry> entries_;
};

}  // namespace runnel::ui
