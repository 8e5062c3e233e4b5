#include "ui/models/draft_outline.h"
#include "ui/models/text.h"
#include "ui/widgets/layouts.h"
#include "ui/widgets/theme.h"
#include "ui/widgets/tile_picture.h"
#include "ui/workspaces/workbench/panels.h"

namespace runnel::ui {
namespace {

/// What the draft's selected loop touches of each buffer.
class TilesPanel : public Panel {
 public:
  explicit TilesPanel(Selection& selection)
      : Panel(selection, Needs::Subject), outline_(DraftOutline::of(selection)) {
    QWidget* picture = scrolled(tiles_);
    picture->setMinimumHeight(60);
    set_content(column({loop_, picture}, picture));
    loop_->setFont(code_font());
    connect(tiles_, &TilePicture::buffer_chosen, &outline_, &DraftOutline::select_buffer);
    connect(&outline_, &DraftOutline::selection_changed, this, &TilesPanel::show_loop);
  }

  bool busy() const override { return outline_.busy(); }

 private:
  void refresh(Changes /*changes*/) override { outline_.update(); }

  void show_loop() {
    const OutlineRow* loop = outline_.selected_loop();
    loop_->setText(loop != nullptr ? qt(loop->headline()) : QString());
    tiles_->show_touches(loop != nullptr ? loop->touches : std::vector<Touch>{},
                         state().header().target.caches(), outline_.selected_buffer());
  }

  DraftOutline& outline_;
  QLabel* loop_ = plain_label("tiles_loop");
  TilePicture* tiles_ = new TilePicture;
};

}  // namespace

Panel* tiles_panel(Selection& selection) { return new TilesPanel(selection); }

}  // namespace runnel::ui
