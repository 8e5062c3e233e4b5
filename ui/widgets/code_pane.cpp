#include "ui/widgets/code_pane.h"

#include <QVBoxLayout>

#include "engine/loops/print.h"
#include "sessions/analysis/inspection.h"
#include "ui/models/text.h"
#include "ui/widgets/layouts.h"

namespace runnel::ui {

CodePane::CodePane(const char* name, bool near_machine)
    : near_machine_(near_machine),
      listing_(with_tip(named<QComboBox>(qPrintable(QString(name) + "_listing")),
                        tr("Which form of the kernel to show. A click on a line of code selects its loop."))),
      view_(new CodeView(name)) {
  listing_->setSizeAdjustPolicy(QComboBox::AdjustToContents);
  auto* layout = new QVBoxLayout(this);
  layout->setContentsMargins({});
  layout->addWidget(column({row({listing_, nullptr, view_->make_finder()}), view_}, view_));
  connect(listing_, &QComboBox::activated, this, [this] {
    is_chosen_ = true;
    load();
  });
  connect(view_, &QPlainTextEdit::cursorPositionChanged, this, [this] {
    if (const Place* place = code_.place_of(static_cast<size_t>(view_->textCursor().blockNumber())))
      emit place_chosen(*place);
  });
  connect(&jobs_, &Jobs::failed, this, [this](const QString& message) {
    code_ = {};
    view_->show_text(QString(message).replace(". ", ".\n"));
    if (is_chosen_ || listing_->currentIndex() <= 1) return;
    listing_->setCurrentIndex(listing_->currentIndex() - 1);
    load();
  });
}

void CodePane::show_subject(const Subject& subject) {
  if (!subject_ || subject_->target.kind != subject.target.kind) {
    listing_->clear();
    for (const Backend::Listing& listing : backend_of(subject.target).listings)
      listing_->addItem(listing.title);
    listing_->setCurrentIndex(near_machine_ ? listing_->count() - 1 : 0);
    listing_->addItems({tr("Expression and nest"), tr("After each pass")});
    is_chosen_ = false;
  }
  subject_ = subject;
  load();
}

void CodePane::load() {
  jobs_.start(
      [subject = subject_.value(), chosen = static_cast<size_t>(listing_->currentIndex())] {
        // The back end's listings come first, and then the two that every target has.
        const size_t listings = backend_of(subject.target).listings.size();
        if (chosen < listings) return code_of(subject.nest(), subject.target, chosen);
        if (chosen == listings)
          return Code{to_string(subject.space->computation()) + "\n" + to_string(subject.nest())};
        return Code{passes_text(trace_passes(subject))};
      },
      [this](Code code) {
        code_ = {};  // A new text moves the cursor, which is no choice of the user's.
        view_->show_text(qt(code.text));
        code_ = std::move(code);
        mark();
      });
}

void CodePane::show_loop(std::optional<OutlineRow> loop, const std::string& buffer) {
  loop_ = std::move(loop);
  buffer_ = buffer;
  mark();
}

void CodePane::mark() { view_->mark_lines(loop_ ? lines_of(*loop_, code_, buffer_) : std::set<int>{}); }

}  // namespace runnel::ui
