#pragma once

#include <QPushButton>

#include "ui/widgets/table_view.h"

/// The Start workspace's way to show a thing: a title, with a quieter line under it.
namespace runnel::ui {

class CardButton : public QPushButton {
 public:
  /// A `leading` one is filled with the accent colour.
  CardButton(const char* name, const QIcon& icon, const QString& title, QString detail, bool leading = false);

  QSize sizeHint() const override;
  QSize minimumSizeHint() const override { return {sizeHint().height() * 2, sizeHint().height()}; }

 protected:
  void paintEvent(QPaintEvent* event) override;

 private:
  QString detail_;
  bool leading_;
};

/// A table whose cells come from `with_detail`.
TableView* card_table(const char* name, TableModel* model, std::initializer_list<int> wide_columns);
/// It sorts as before.
Cell with_detail(Cell cell, const QString& detail);

}  // namespace runnel::ui
