#include "ui/models/draft_outline.h"

#include <algorithm>

namespace runnel::ui {

DraftOutline& DraftOutline::of(Selection& selection) {
  auto* known = selection.findChild<DraftOutline*>();
  return known != nullptr ? *known : *new DraftOutline(selection);
}

DraftOutline::DraftOutline(Selection& selection) : QObject(&selection), selection_(selection) {
  connect(&selection, &Selection::changed, this, [this](Changes changes) {
    if (!changes.testAnyFlags(kLoop | kKnob)) return;
    knob_leads_ = !changes.testFlag(kLoop);
    emit selection_changed();
  });
  connect(&jobs_, &Jobs::failed, this, [this](const QString& message) { show_rows({}, message); });
}

// `Jobs` would drop a result once a later job waits, and a long drag would then show nothing.
void DraftOutline::update() {
  if (jobs_.busy() || !selection_.subject()) return;
  const Subject& draft = selection_.draft();
  const Source wanted{draft.space, draft.schedule, draft.sizes, is_symbolic_,
                      profile_of(selection_.state(), selection_.task().value(), draft)};
  if (wanted == shown_) return;
  started_ = wanted;
  jobs_.start(
      [draft, wanted] {
        std::vector<OutlineRow> rows = outline_of(draft, wanted.is_symbolic);
        if (wanted.profile) add_samples(rows, *wanted.profile);
        rows.push_back(row_outside(rows, wanted.profile.get()));
        return rows;
      },
      [this](std::vector<OutlineRow> rows) { show_rows(std::move(rows), {}); });
}

void DraftOutline::show_rows(std::vector<OutlineRow> rows, const QString& fault) {
  rows_ = std::move(rows);
  fault_ = fault;
  shown_ = started_;
  update();
  emit rows_changed();
  emit selection_changed();
}

const OutlineRow* DraftOutline::selected_loop() const {
  return chosen_loop(rows_, selection_.loop(), selection_.knob(), knob_leads_);
}

std::string DraftOutline::selected_buffer() const {
  const OutlineRow* loop = selected_loop();
  return loop != nullptr && std::ranges::count(loop->touches, buffer_, &Touch::buffer) > 0 ? buffer_ : "";
}

void DraftOutline::select_buffer(const std::string& name) {
  buffer_ = name;
  emit selection_changed();
}

void DraftOutline::set_symbolic(bool is_symbolic) {
  is_symbolic_ = is_symbolic;
  update();
}

}  // namespace runnel::ui
