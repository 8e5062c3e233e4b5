#include "ui/pages/nest_page.h"

#include <QCheckBox>
#include <QComboBox>

#include "engine/codegen/codegen.h"
#include "engine/codegen/llvm/compile.h"
#include "engine/loops/print.h"
#include "ui/models/text.h"
#include "ui/widgets/code_view.h"
#include "ui/widgets/layouts.h"
#include "ui/widgets/nest_tree.h"
#include "ui/widgets/tile_picture.h"

namespace runnel::ui {
namespace {

enum Language : uint8_t { kSource, kExpression, kAssembly };

}  // namespace

NestPage::NestPage(Workbench& bench)
    : Page(bench, Needs::Subject),
      symbolic_(with_tip(named<QCheckBox>("symbolic", tr("S&ymbols")),
                         tr("Shows the sketch's nest, in which tile sizes are knobs."))),
      language_(named<QComboBox>("language")),
      tree_(new NestTree),
      tiles_(new TilePicture),
      code_(new CodeView("source")) {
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

void NestPage::load_outline() {
  jobs().start([subject = bench().subject().value(),
                symbolic = symbolic_->isChecked()] { return outline_of(subject, symbolic); },
               [this](std::vector<OutlineRow> outline) {
                 tree_->show_outline(std::move(outline), state().header().target);
                 show_selection();
               });
}

void NestPage::load_code() {
  compiler_.start(
      [subject = bench().subject().value(), language = language_->currentIndex(),
       computation = state().tasks()[bench().task().value()].computation] {
        const LoopNest nest = subject.nest();
        if (language == kExpression) return to_string(computation) + "\n" + to_string(nest);
        return language == kAssembly ? cpu_assembly({&nest, 1}, subject.target.isa())
                                     : source_of(nest, subject.target);
      },
      [this](const std::string& code) { code_->show_text(qt(code)); });
}

void NestPage::show_selection() {
  const OutlineRow* row = tree_->show_selection(bench().loop(), bench().knob());
  tiles_->show_touches(row != nullptr ? row->touches : std::vector<Touch>{},
                       capacities_of(state().header().target));
}

void NestPage::refresh(Changes changes) {
  if (changes.testFlag(kSession)) {
    const bool is_gpu = state().header().target.is_gpu();
    language_->clear();
    language_->addItems({is_gpu ? tr("CUDA C++") : tr("LLVM IR"), tr("Expression and nest")});
    if (!is_gpu) language_->addItem(tr("Assembly"));
  }
  if (changes.testFlag(kSubject)) {
    load_outline();
    load_code();
  } else if (changes.testAnyFlags(kLoop | kKnob)) {
    show_selection();
  }
}

}  // namespace runnel::ui
