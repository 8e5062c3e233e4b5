#include "ui/widgets/figure_tile.h"

#include <QBoxLayout>

#include "ui/widgets/layouts.h"

namespace runnel::ui {

FigureTile::FigureTile(const char* name)
    : caption_(plain_label((std::string(name) + "_caption").c_str())), figure_(plain_label(name)) {
  constexpr double kFigureScale = 1.45;
  QFont large;
  large.setPointSizeF(kFigureScale * large.pointSizeF());
  figure_->setFont(large);
  caption_->setForegroundRole(QPalette::PlaceholderText);
  auto* layout = new QVBoxLayout(this);
  layout->setContentsMargins(6, 0, 6, 4);
  layout->setSpacing(0);
  layout->addWidget(caption_);
  layout->addWidget(figure_);
}

void FigureTile::show_figure(const QString& caption, const QString& figure, const QString& tip) {
  caption_->setText(caption);
  figure_->setText(figure);
  figure_->setAccessibleDescription(caption);
  set_alarm(figure_, false);
  with_tip(this, tip);
}

void FigureTile::show_alarm(const QString& caption, const QString& figure, const QString& tip) {
  show_figure(caption, figure, tip);
  set_alarm(figure_, true);
}

QWidget* figure_row(std::initializer_list<FigureTile*> tiles) {
  auto* holder = new QWidget;
  auto* layout = new QHBoxLayout(holder);
  layout->setContentsMargins({});
  layout->setSpacing(0);
  for (FigureTile* tile : tiles) layout->addWidget(tile, 1);
  return holder;
}

}  // namespace runnel::ui
