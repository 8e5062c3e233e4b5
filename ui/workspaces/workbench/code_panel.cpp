#include <QTimer>

#include "ui/models/draft_outline.h"
#include "ui/widgets/code_pane.h"
#include "ui/workspaces/workbench/panels.h"

namespace runnel::ui {
namespace {

/// The code that the draft becomes. It is compiled once the draft has rested.
class CodePanel : public Panel {
 public:
  CodePanel(Selection& selection, CodePane* pane)
      : Panel(selection, Needs::Subject), outline_(DraftOutline::of(selection)), pane_(pane) {
    constexpr int kRestMilliseconds = 200;
    set_content(pane_);
    rest_.setSingleShot(true);
    rest_.setInterval(kRestMilliseconds);
    connect(&rest_, &QTimer::timeout, this, &CodePanel::compile);
    connect(pane_, &CodePane::place_chosen, this, [this, &selection](const Place& place) {
      if (const OutlineRow* row = loop_at(outline_.rows(), place))
        selection.select_loop(row->key, row->knobs);
    });
    connect(&outline_, &DraftOutline::selection_changed, this, [this] {
      if (shows_draft()) show_loop();
    });
  }

  bool busy() const override { return rest_.isActive() || pane_->busy() || outline_.busy(); }

 private:
  bool shows_draft() const {
    return selection().subject() && selection().draft().space == space_ &&
           selection().draft().schedule == schedule_;
  }

  void refresh(Changes changes) override {
    outline_.update();
    if (shows_draft()) {
      pane_->show_profile(profile_of(state(), selection().task().value(), selection().draft()));
      show_loop();
    } else if (changes.testFlag(kDraft) || !rest_.isActive()) {
      rest_.start();
    }
  }

  void compile() {
    if (!selection().subject() || shows_draft()) return;
    const Subject& draft = selection().draft();
    space_ = draft.space;
    schedule_ = draft.schedule;
    // One of the limits is the size of the code, and the compiler cannot be interrupted.
    if (!draft.sketch_space().is_legal(schedule_.knobs) && !selection().draft_trial())
      return pane_->show_message(tr("This schedule breaks a limit, so it is not compiled."));
    pane_->show_subject(draft);
    refresh({});
  }

  void show_loop() { pane_->show_loop(outline_.selected_loop(), outline_.selected_buffer()); }

  DraftOutline& outline_;
  CodePane* pane_;
  QTimer rest_;
  // Of the code on show.
  std::shared_ptr<const SearchSpace> space_;
  Schedule schedule_;
};

}  // namespace

Panel* code_panel(Selection& selection) { return new CodePanel(selection, new CodePane("machine", true)); }
Panel* source_panel(Selection& selection) { return new CodePanel(selection, new CodePane("source", false)); }

}  // namespace runnel::ui
