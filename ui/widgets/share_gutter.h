#pragma once

#include "sessions/analysis/time_shares.h"
#include "ui/widgets/code_view.h"

namespace runnel::ui {

/// Stands at the left of a code view, and shows each line's share of the samples. It hides while there are
/// none.
class ShareGutter : public QWidget {
 public:
  explicit ShareGutter(CodeView* view);

  void show_shares(LineShares shares);
  const LineShares& shares() const { return lines_; }

 protected:
  void paintEvent(QPaintEvent* event) override;

 private:
  CodeView* view_;
  LineShares lines_;
  double largest_ = 0;
};

}  // namespace runnel::ui
