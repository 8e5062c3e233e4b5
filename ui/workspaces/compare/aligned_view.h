#pragma once

#include <QLabel>

#include "sessions/analysis/alignment.h"

namespace runnel::ui {

/// Two texts, line beside line under one scroll bar, with what differs tinted.
class AlignedView : public QWidget {
 public:
  /// Its panes are "first_NAME" and "second_NAME". A `control` goes before its own.
  explicit AlignedView(const std::string& name, QWidget* control = nullptr);

  void show_alignment(const QString& first_title, const QString& second_title, Alignment alignment);
  void show_fault(const QString& message);

 private:
  class Pane;

  /// To the start of the next stretch of rows that differ, downwards or upwards, and round the end.
  void go_to_difference(int step);

  std::vector<Likeness> rows_;
  Pane* first_;
  Pane* second_;
  QLabel* first_title_;
  QLabel* second_title_;
  QLabel* counts_;
};

}  // namespace runnel::ui
