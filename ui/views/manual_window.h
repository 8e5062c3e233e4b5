#pragma once

#include <QDialog>
#include <QTextBrowser>

namespace runnel::ui {

/// Shows the manual, which travels inside the program.
class ManualWindow : public QDialog {
 public:
  explicit ManualWindow(QWidget* parent);

  /// `page` is a path such as "docs/gui.md".
  void show_page(const QString& page);

 private:
  QTextBrowser* browser_;
};

}  // namespace runnel::ui
