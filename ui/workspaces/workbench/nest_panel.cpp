#include <QCheckBox>

#include "ui/models/text.h"
#include "ui/widgets/code_pane.h"
#include "ui/widgets/layouts.h"
#include "ui/widgets/nest_tree.h"
#include "ui/widgets/size_sliders.h"
#include "ui/widgets/tile_picture.h"
#include "ui/workspaces/workbench/panels.h"

namespace runnel::ui {
namespace {

/// The selected trial's loops, what they touch, and the code that they become. A selection in one pane shows
/// in all.
class NestPanel : public Panel {
 public:
  explicit NestPanel(Selection& selection) : Panel(selection, Needs::Subject) {
    knob_->setSizeAdjustPolicy(QComboBox::AdjustToContents);
    QWidget* left = split(
        "nest_left", Qt::Vertical,
        {{titled(tr("Loops"), tree_, row({label_for(knob_, tr("&Knob")), knob_, symbolic_})), 5},
         {titled(tr("Tiles: the whole loop in blue, one iteration framed in orange"), scrolled(tiles_)), 3}});
    QWidget* panes =
        split("nest_panes", Qt::Horizontal,
              {{left, 3}, {split("nest_code", Qt::Vertical, {{panes_[0], 1}, {panes_[1], 1}}), 2}});
    set_content(column({new SizeSliders(selection), panes}, panes));
    connect(symbolic_, &QCheckBox::toggled, this, &NestPanel::load_outline);
    connect(tree_, &NestTree::loop_chosen, this,
            [&selection](const OutlineRow& row) { selection.select_loop(row.key, row.knobs); });
    connect(knob_, &QComboBox::textActivated, this, [&selection](const QString& name) {
      selection.select_loop("of the knob", {name.toStdString()});
    });
    connect(tiles_, &TilePicture::buffer_chosen, this, &NestPanel::show_selection);
    for (CodePane* pane : panes_) {
      connect(pane, &CodePane::place_chosen, this, [this, &selection](const Place& place) {
        if (const OutlineRow* row = tree_->loop_at(place)) selection.select_loop(row->key, row->knobs);
      });
    }
  }

  bool busy() const override { return Panel::busy() || std::ranges::any_of(panes_, &CodePane::busy); }

 private:
  void refresh(Changes changes) override {
    if (changes.testFlag(kSubject)) {
      knob_->clear();
      for (const Knob& knob : selection().subject()->knobs()) knob_->addItem(qt(knob.name));
      load_outline();
      for (CodePane* pane : panes_) pane->show_subject(selection().subject().value());
    } else if (changes.testFlag(kSize)) {
      load_outline();
    } else if (changes.testAnyFlags(kLoop | kKnob)) {
      show_selection();
    }
  }

  void load_outline() {
    jobs().start([subject = selection().subject().value(),
                  symbolic = symbolic_->isChecked()] { return outline_of(subject, symbolic); },
                 [this](std::vector<OutlineRow> outline) {
                   tree_->show_outline(std::move(outline), state().header().target);
                   show_selection();
                 });
  }

  void show_selection() {
    knob_->setCurrentText(qt(selection().knob()));
    const OutlineRow* row = tree_->show_selection(selection().loop(), selection().knob());
    tiles_->show_touches(row != nullptr ? row->touches : std::vector<Touch>{},
                         state().header().target.caches());
    for (CodePane* pane : panes_)
      pane->show_loop(row != nullptr ? std::optional(*row) : std::nullopt, tiles_->chosen_buffer());
  }

  QCheckBox* symbolic_ = with_tip(named<QCheckBox>("symbolic", tr("S&ymbols")),
                                  tr("Shows the sketch's nest, in which tile sizes are knobs."));
  QComboBox* knob_ = with_tip(named<QComboBox>("nest_knob"),
                              tr("Selects the loop that this knob sizes, and tints its code."));
  NestTree* tree_ = new NestTree;
  TilePicture* tiles_ = new TilePicture;
  std::array<CodePane*, 2> panes_{new CodePane("source", false), new CodePane("machine", true)};
};

}  // namespace

Panel* nest_panel(Selection& selection) { return new NestPanel(selection); }

}  // namespace runnel::ui
