#include <QCheckBox>
#include <QComboBox>

#include "engine/backend/backend.h"
#include "engine/loops/print.h"
#include "sessions/analysis/inspection.h"
#include "ui/models/text.h"
#include "ui/pages/page.h"
#include "ui/widgets/code_view.h"
#include "ui/widgets/layouts.h"
#include "ui/widgets/nest_tree.h"
#include "ui/widgets/tile_picture.h"

namespace runnel::ui {
namespace {

/// The selected trial's loops, what they touch, and the code that they become.
class NestPage : public Page {
 public:
  explicit NestPage(Workbench& bench) : Page(bench, Needs::Subject) {
    language_->setSizeAdjustPolicy(QComboBox::AdjustToContents);
    QWidget* left = split(
        "nest_left", Qt::Vertical,
        {{titled(tr("Loops"), tree_, symbolic_), 5},
         {titled(tr("Tiles: the whole loop in blue, one iteration framed in orange"), scrolled(tiles_)), 3}});
    set_content(split("nest_panes", Qt::Horizontal, {{left, 5}, {titled(tr("Code"), code_, language_), 3}}));
    connect(symbolic_, &QCheckBox::toggled, this, &NestPage::load_outline);
    connect(language_, &QComboBox::activated, this, &NestPage::load_code);
    connect(tree_, &NestTree::loop_chosen, this,
            [&bench](const OutlineRow& row) { bench.select_loop(row.key, row.knobs); });
    connect(&compiler_, &Jobs::failed, code_, &CodeView::show_text);
  }

  bool busy() const override { return Page::busy() || compiler_.busy(); }

 private:
  void refresh(Changes changes) override {
    if (changes.testFlag(kSession)) {
      language_->clear();
      for (const Backend::Listing& listing : backend_of(state().header().target).listings)
        language_->addItem(listing.title);
      language_->addItems({tr("Expression and nest"), tr("After each pass")});
    }
    if (changes.testFlag(kSubject)) {
      load_outline();
      load_code();
    } else if (changes.testAnyFlags(kLoop | kKnob)) {
      show_selection();
    }
  }

  void load_outline() {
    jobs().start([subject = bench().subject().value(),
                  symbolic = symbolic_->isChecked()] { return outline_of(subject, symbolic); },
                 [this](std::vector<OutlineRow> outline) {
                   tree_->show_outline(std::move(outline), state().header().target);
                   show_selection();
                 });
  }

  void load_code() {
    compiler_.start(
        [subject = bench().subject().value(), chosen = static_cast<size_t>(language_->currentIndex())] {
          // The back end's listings come first, and then the two that every target has.
          const size_t listings = backend_of(subject.target).listings.size();
          if (chosen < listings) return source_of(subject.nest(), subject.target, chosen);
          if (chosen == listings)
            return to_string(subject.space->computation()) + "\n" + to_string(subject.nest());
          return passes_text(trace_passes(subject));
        },
        [this](const std::string& code) { code_->show_text(qt(code)); });
  }

  void show_selection() {
    const OutlineRow* row = tree_->show_selection(bench().loop(), bench().knob());
    tiles_->show_touches(row != nullptr ? row->touches : std::vector<Touch>{},
                         state().header().target.caches());
  }

  QCheckBox* symbolic_ = with_tip(named<QCheckBox>("symbolic", tr("S&ymbols")),
                                  tr("Shows the sketch's nest, in which tile sizes are knobs."));
  QComboBox* language_ = named<QComboBox>("language");
  NestTree* tree_ = new NestTree;
  TilePicture* tiles_ = new TilePicture;
  CodeView* code_ = new CodeView("source");
  Jobs compiler_;
};

}  // namespace

Page* nest_page(Workbench& bench) { return new NestPage(bench); }

}  // namespace runnel::ui
