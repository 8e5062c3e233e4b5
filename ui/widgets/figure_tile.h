#pragma once

#include <QWidget>

class QLabel;

namespace runnel::ui {

/// One large figure under a small caption. The labels are named `name` and `name` with "_caption".
class FigureTile : public QWidget {
 public:
  explicit FigureTile(const char* name);

  void show_figure(const QString& caption, const QString& figure, const QString& tip);
  /// The same, in the colour of a warning.
  void show_alarm(const QString& caption, const QString& figure, const QString& tip);

 private:
  QLabel* caption_;
  QLabel* figure_;
};

/// Side by side, in equal widths.
QWidget* figure_row(std::initializer_list<FigureTile*> tiles);

}  // namespace runnel::ui
