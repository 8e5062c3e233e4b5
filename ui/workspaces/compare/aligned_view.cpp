#include "ui/workspaces/compare/aligned_view.h"

#include <QGridLayout>
#include <QPainter>
#include <QScrollBar>
#include <QTextBlock>

#include "ui/models/text.h"
#include "ui/widgets/code_view.h"
#include "ui/widgets/layouts.h"
#include "ui/widgets/theme.h"

namespace runnel::ui {

class AlignedView::Pane : public CodeView {
 public:
  /// `alone` marks the rows that only this side has.
  Pane(const std::string& name, const std::vector<Likeness>& rows, Likeness alone, Tone tone)
      : CodeView(name.c_str()), rows_(rows), alone_(alone), tone_(tone) {
    // With a bar under one pane only, the two would end at different rows.
    setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOn);
  }

  void follow(Pane& other) {
    other_ = &other;
    // A scroll bar sends no signal when it is the cursor that moves it.
    connect(&other, &QPlainTextEdit::updateRequest, this, [this] {
      const int top = other_->verticalScrollBar()->value();
      if (std::exchange(top_of_other_, top) != top) verticalScrollBar()->setValue(top);
    });
    connect(other.horizontalScrollBar(), &QScrollBar::actionTriggered, this,
            [this] { horizontalScrollBar()->setValue(other_->horizontalScrollBar()->sliderPosition()); });
  }

 private:
  void paint_behind(QPainter& painter, const QTextBlock& block, const QRectF& line) const override {
    const auto number = static_cast<size_t>(block.blockNumber());
    if (number >= rows_.size() || rows_[number] == Likeness::Same) return;
    const Likeness likeness = rows_[number];
    const QColor tint = colour_of(tone_, palette());
    if (likeness == alone_) return painter.fillRect(line, with_alpha(tint, 48));
    if (likeness != Likeness::Alike && likeness != Likeness::Changed)
      return painter.fillRect(line, QBrush(with_alpha(palette().text().color(), 40), Qt::BDiagPattern));
    if (likeness == Likeness::Changed) painter.fillRect(line, with_alpha(tint, 22));
    const std::string text = block.text().toStdString();
    const std::string other = other_->document()->findBlockByNumber(block.blockNumber()).text().toStdString();
    const auto x_of = [&](size_t bytes) {
      const auto letters = static_cast<int>(qt(text.substr(0, bytes)).size());
      return contentOffset().x() + block.layout()->lineAt(0).cursorToX(letters);
    };
    for (const Stretch& word : differing_words(text, other)) {
      const QRectF place(QPointF(x_of(word.start), line.top()),
                         QPointF(x_of(word.start + word.length), line.bottom()));
      painter.fillRect(place, with_alpha(tint, 56));
    }
  }

  const std::vector<Likeness>& rows_;
  Likeness alone_;
  Tone tone_;
  const Pane* other_ = nullptr;
  int top_of_other_ = 0;
};

AlignedView::AlignedView(const std::string& name, QWidget* control)
    : first_(new Pane("first_" + name, rows_, Likeness::OnlyFirst, Tone::Orange)),
      second_(new Pane("second_" + name, rows_, Likeness::OnlySecond, Tone::Sky)),
      first_title_(plain_label(("first_" + name + "_title").c_str())),
      second_title_(plain_label(("second_" + name + "_title").c_str())),
      counts_(plain_label((name + "_counts").c_str())) {
  first_->follow(*second_);
  second_->follow(*first_);
  first_->setVerticalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
  first_->setAccessibleName("A");
  second_->setAccessibleName("B");
  with_tip(counts_, tr("Lines that are alike differ only in registers, labels and numbers."));
  QPushButton* previous =
      button((name + "_previous").c_str(), tr("Previous"), tr("Goes to the difference before. Shift+F8"),
             [this] { go_to_difference(-1); });
  QPushButton* next = button((name + "_next").c_str(), tr("Next"), tr("Goes to the next difference. F8"),
                             [this] { go_to_difference(1); });
  previous->setShortcut(Qt::SHIFT | Qt::Key_F8);
  next->setShortcut(Qt::Key_F8);

  auto* grid = new QGridLayout(this);
  grid->setContentsMargins({});
  grid->setSpacing(4);
  grid->addWidget(row({first_title_, first_->make_finder()}, first_title_), 0, 0);
  grid->addWidget(row({second_title_, second_->make_finder()}, second_title_), 0, 1);
  grid->addWidget(first_, 1, 0);
  grid->addWidget(second_, 1, 1);
  grid->addWidget(control == nullptr ? row({counts_, previous, next}, counts_)
                                     : row({control, counts_, previous, next}, counts_),
                  2, 0, 1, 2);
  grid->setColumnStretch(0, 1);
  grid->setColumnStretch(1, 1);
}

void AlignedView::show_alignment(const QString& first_title, const QString& second_title,
                                 Alignment alignment) {
  rows_ = std::move(alignment.rows);
  first_title_->setText("A: " + first_title);
  second_title_->setText("B: " + second_title);
  const int top = second_->verticalScrollBar()->value();
  first_->show_text(qt(alignment.first));
  second_->show_text(qt(alignment.second));
  for (Pane* pane : {first_, second_}) pane->verticalScrollBar()->setValue(top);
  const auto count = [this](Likeness likeness) {
    return QString::number(std::ranges::count(rows_, likeness));
  };
  set_alarm(counts_, false);
  counts_->setText(tr("Lines: %1 the same, %2 alike, %3 changed, %4 only in A, %5 only in B")
                       .arg(count(Likeness::Same), count(Likeness::Alike), count(Likeness::Changed),
                            count(Likeness::OnlyFirst), count(Likeness::OnlySecond)));
}

void AlignedView::show_fault(const QString& message) {
  show_alignment({}, {}, {});
  set_alarm(counts_, true);
  counts_->setText(message.simplified());
}

void AlignedView::go_to_difference(int step) {
  const auto rows = static_cast<int>(rows_.size());
  const auto likeness_at = [this](int line) {
    return line < 0 ? Likeness::Same : rows_[static_cast<size_t>(line)];
  };
  // In assembly nearly every line has other registers, so those count only where nothing else differs.
  const Likeness least = std::ranges::any_of(rows_, [](Likeness each) { return each > Likeness::Alike; })
                             ? Likeness::Changed
                             : Likeness::Alike;
  int line = second_->textCursor().blockNumber();
  for (int left = rows; left > 0; --left) {
    line = (line + step + rows) % rows;
    if (likeness_at(line) < least || likeness_at(line - 1) >= least) continue;
    for (Pane* pane : {first_, second_})
      pane->setTextCursor(QTextCursor(pane->document()->findBlockByNumber(line)));
    return second_->verticalScrollBar()->setValue(line - 1);
  }
}

}  // namespace runnel::ui
