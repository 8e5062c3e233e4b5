#include <QCheckBox>

#include "sessions/tuning/kernel_profile.h"
#include "ui/models/draft_outline.h"
#include "ui/models/text.h"
#include "ui/widgets/layouts.h"
#include "ui/widgets/nest_tree.h"
#include "ui/workspaces/workbench/panels.h"

namespace runnel::ui {
namespace {

/// The draft's loops, and where its time goes.
class NestPanel : public Panel {
 public:
  explicit NestPanel(Selection& selection)
      : Panel(selection, Needs::Subject), outline_(DraftOutline::of(selection)) {
    set_content(column({row({profile_, sampling_, symbolic_}, sampling_), tree_, counters_}, tree_));
    counters_->setForegroundRole(QPalette::PlaceholderText);
    tree_->setColumnHidden(NestTree::kExtent, true);
    connect(symbolic_, &QCheckBox::toggled, this, [this](bool is_symbolic) {
      tree_->setColumnHidden(NestTree::kExtent, !is_symbolic);
      outline_.set_symbolic(is_symbolic);
    });
    connect(tree_, &NestTree::loop_chosen, this,
            [&selection](const OutlineRow& row) { selection.select_loop(row.key, row.knobs); });
    connect(&outline_, &DraftOutline::rows_changed, this, [this] {
      tree_->show_outline(outline_.rows(), state().header().target);
      show_profile();
    });
    connect(&outline_, &DraftOutline::selection_changed, this, [this, &selection] {
      const OutlineRow* loop = outline_.selected_loop();
      tree_->show_selection(loop != nullptr ? loop->key : "", selection.knob());
    });
  }

  bool busy() const override { return outline_.busy(); }

 private:
  void refresh(Changes /*changes*/) override {
    outline_.update();
    const Subject& draft = selection().draft();
    const bool can_sample = why_no_profile(state().header()).empty();
    tree_->setColumnHidden(NestTree::kMeasured, !can_sample);
    profile_->setVisible(can_sample);
    profile_->setEnabled(selection().session().takes_requests() &&
                         draft.sketch_space().is_legal(draft.schedule.knobs));
    show_profile();
  }

  void show_profile() {
    const SampledProfile* profile = outline_.profile();
    QString summary = qt(why_no_profile(state().header()));
    if (summary.isEmpty()) summary = profile != nullptr ? qt(sampling_text(*profile)) : tr("Not sampled yet");
    sampling_->setText(outline_.fault().isEmpty() ? summary : outline_.fault());
    set_alarm(sampling_, !outline_.fault().isEmpty() || (profile != nullptr && profile->is_disturbed()));
    counters_->setText(profile != nullptr ? qt(counters_text(profile->counts)) : QString());
    counters_->setVisible(profile != nullptr);
  }

  void ask_for_profile() {
    ManualRequest request;
    request.task = state().tasks()[selection().task().value()].name;
    request.schedules = {selection().draft().named()};
    request.profiles = true;
    selection().session().send(request);
  }

  DraftOutline& outline_;
  QPushButton* profile_ =
      button("profile", tr("Profile"),
             tr("Runs this schedule for a moment, and measures which loops and instructions take its time."),
             [this] { ask_for_profile(); });
  QLabel* sampling_ = plain_label("sampling");
  QCheckBox* symbolic_ = with_tip(named<QCheckBox>("symbolic", tr("S&ymbols")),
                                  tr("Shows the sketch's nest, in which tile sizes are knobs."));
  NestTree* tree_ = new NestTree;
  QLabel* counters_ = plain_label("counters");
};

}  // namespace

Panel* nest_panel(Selection& selection) { return new NestPanel(selection); }

}  // namespace runnel::ui
