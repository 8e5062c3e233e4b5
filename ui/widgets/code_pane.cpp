#include "ui/widgets/code_pane.h"

#include <QScrollBar>
#include <QTextBlock>
#include <QVBoxLayout>
#include <utility>

#include "engine/loops/print.h"
#include "sessions/analysis/inspection.h"
#include "ui/models/text.h"
#include "ui/widgets/layouts.h"

namespace runnel::ui {

CodePane::CodePane(const char* name, bool near_machine)
    : near_machine_(near_machine),
      listing_(with_tip(named<QComboBox>(qPrintable(QString(name) + "_listing")),
                        tr("Which form of the kernel to show. A click on a line of code selects its loop."))),
      view_(new CodeView(name)),
      gutter_(new ShareGutter(view_)),
      hottest_(button(qPrintable(QString(name) + "_hottest"), tr("Hottest"),
                      tr("Goes to the line with most samples, and then to the next hottest."),
                      [this] { go_to_next_hottest(); })) {
  listing_->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
  listing_->setMinimumContentsLength(7);
  QLineEdit* finder = view_->make_finder();
  finder->setMinimumWidth(50);
  QWidget* code = row({gutter_, view_}, view_);
  code->layout()->setSpacing(0);
  auto* layout = new QVBoxLayout(this);
  layout->setContentsMargins({});
  layout->addWidget(column({row({listing_, hottest_, nullptr, finder}), code}, code));
  show_shares();
  connect(listing_, &QComboBox::activated, this, [this] {
    is_chosen_ = true;
    load();
  });
  connect(view_, &QPlainTextEdit::cursorPositionChanged, this, [this] {
    if (const Place* place = code_.place_of(static_cast<size_t>(view_->textCursor().blockNumber())))
      emit place_chosen(*place);
  });
  connect(&jobs_, &Jobs::failed, this, [this](const QString& message) {
    show_text(message);
    if (is_chosen_ || listing_->currentIndex() <= 1) return;
    listing_->setCurrentIndex(listing_->currentIndex() - 1);
    load();
  });
}

void CodePane::show_subject(const Subject& subject) {
  if (std::exchange(device_, subject.target.kind) != subject.target.kind) {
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

void CodePane::show_message(const QString& text) {
  jobs_.drop();
  subject_.reset();
  show_text(text);
}

void CodePane::show_text(const QString& text) {
  code_ = {};
  view_->show_text(QString(text).replace(". ", ".\n"));
  show_shares();
}

void CodePane::load() {
  if (!subject_) return;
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
        view_->mark_lines(lines_to_mark());
        show_shares();
      });
}

void CodePane::show_profile(std::shared_ptr<const SampledProfile> profile) {
  if (profile == profile_) return;
  profile_ = std::move(profile);
  if (!jobs_.busy()) show_shares();
}

void CodePane::show_shares() {
  gutter_->show_shares(profile_ ? line_shares(*profile_, code_) : LineShares{});
  const std::vector<int> hottest = gutter_->shares().hottest();
  hottest_->setVisible(!hottest.empty());
  hot_lines_seen_ = 0;
  if (!hottest.empty() && view_->marked_lines().contains(hottest.front())) bring_into_view(hottest.front());
}

void CodePane::bring_into_view(int line) {
  QScrollBar* bar = view_->verticalScrollBar();
  if (line < bar->value() || line >= bar->value() + bar->pageStep())
    bar->setValue(line - bar->pageStep() / 2);
}

void CodePane::go_to_next_hottest() {
  const std::vector<int> hottest = gutter_->shares().hottest();
  const int line = hottest.at(hot_lines_seen_++ % hottest.size());
  QTextCursor cursor(view_->document()->findBlockByNumber(line));
  cursor.movePosition(QTextCursor::EndOfBlock);
  cursor.movePosition(QTextCursor::StartOfBlock, QTextCursor::KeepAnchor);
  view_->setTextCursor(cursor);
  bring_into_view(line);
}

// Marking scrolls to the lines, so the same ones are not marked again.
void CodePane::show_loop(const OutlineRow* loop, const std::string& buffer) {
  loop_ = loop != nullptr ? std::optional(*loop) : std::nullopt;
  buffer_ = buffer;
  if (const std::set<int> lines = lines_to_mark(); lines != view_->marked_lines()) view_->mark_lines(lines);
}

std::set<int> CodePane::lines_to_mark() const {
  return loop_ ? lines_of(*loop_, code_, buffer_) : std::set<int>{};
}

}  // namespace runnel::ui
