#include <QApplication>
#include <QComboBox>
#include <QScopedValueRollback>
#include <QScrollArea>

#include "sessions/analysis/verdict.h"
#include "ui/models/text.h"
#include "ui/widgets/icons.h"
#include "ui/widgets/knob_list.h"
#include "ui/widgets/layouts.h"
#include "ui/widgets/theme.h"
#include "ui/workspaces/workbench/panels.h"

namespace runnel::ui {
namespace {

constexpr int kMillisecondsForDescentStep = 30;

/// The draft's knobs, which the user drags, sweeps, or leaves to a descent.
class KnobsPanel : public Panel {
 public:
  explicit KnobsPanel(Selection& selection) : Panel(selection, Needs::Subject) {
    sketch_->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
    sketch_->setAccessibleName(tr("Sketch"));
    descend_->setIcon(icon_named("descend"));
    descend_->setShortcut(Qt::CTRL | Qt::Key_D);
    area_->setWidgetResizable(true);
    area_->setBackgroundRole(QPalette::Base);
    area_->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    note_->hide();
    legend_->setTextFormat(Qt::RichText);
    show_legend();
    set_content(column({row({sketch_, descend_}, sketch_), area_, note_, legend_}, area_));
    connect(sketch_, &QComboBox::activated, this, &KnobsPanel::choose_sketch);
    connect(&pace_, &QTimer::timeout, this, &KnobsPanel::take_step);
    connect(&walker_, &Jobs::failed, this, &KnobsPanel::tell);
    connect(qApp, &QApplication::focusChanged, this, [this](QWidget* /*before*/, QWidget* now) {
      if (now != nullptr && area_->isAncestorOf(now)) area_->ensureWidgetVisible(now, 0, 0);
    });
    // A hidden panel hears of changes only later, and a descent must not go on in another task's draft.
    connect(&selection, &Selection::changed, this, [this](Changes changes) {
      if (changes.testFlag(kDraft) && !is_moving_draft_) interrupt();
    });
  }

  bool busy() const override { return Panel::busy() || walker_.busy() || pace_.isActive(); }

 private:
  void changeEvent(QEvent* event) override {
    if (event->type() == QEvent::PaletteChange) show_legend();
    Panel::changeEvent(event);
  }

  void show_legend() {
    const auto entry = [this](const QString& sign, Tone tone, const QString& text) {
      return QString("<span style='color:%1'>%2</span>&nbsp;%3")
          .arg(colour_of(tone, palette()).name(), sign, text);
    };
    legend_->setText(
        "<small>" +
        QStringList{entry("━", Tone::Blue, tr("predicted")), entry("●", Tone::Orange, tr("measured")),
                    entry("➜", Tone::Green, tr("downhill")), entry("▨", Tone::Red, tr("illegal"))}
            .join(" &nbsp; ") +
        "</small>");
  }

  void refresh(Changes changes) override {
    const Subject& draft = selection().draft();
    if (changes.testFlag(kDraft)) {
      if (draft.space != shown_space_ || draft.schedule.sketch != shown_sketch_) rebuild(draft);
      list_->show_values(draft.schedule.knobs);
    }
    if (changes.testAnyFlags(kDraft | kModel | kRecords)) load_curves();
    const SessionController& session = selection().session();
    list_->show_state(selection().knob(), selection().locked_knobs(),
                      session.takes_requests() && session.phase() != SessionController::Phase::Paused);
  }

  void rebuild(const Subject& draft) {
    shown_space_ = draft.space;
    shown_sketch_ = draft.schedule.sketch;
    sketch_->clear();
    for (size_t s = 0; s < draft.space->sketch_count(); ++s)
      sketch_->addItem(qt((*draft.space)[s].sketch().name));
    sketch_->setCurrentIndex(static_cast<int>(shown_sketch_));
    // Losing the focus would end an edit of the old sketch's knobs.
    if (list_ != nullptr) list_->disconnect(this);
    // It may be in the midst of sending a signal.
    if (QWidget* old = area_->takeWidget()) old->deleteLater();
    area_->setWidget(list_ = new KnobList(draft.knobs()));
    connect(list_, &KnobList::grabbed, this, &KnobsPanel::grab_knob);
    connect(list_, &KnobList::moved, this, &KnobsPanel::move_knob);
    connect(list_, &KnobList::released, this, [this] {
      if (grabbed_ && selection().is_previewing()) selection().commit_draft(selection().draft().schedule);
      grabbed_.reset();
    });
    connect(list_, &KnobList::typed, this, &KnobsPanel::type_knob);
    connect(list_, &KnobList::sweep_wanted, this, &KnobsPanel::sweep);
    connect(list_, &KnobList::lock_toggled, this, [this](size_t knob, bool is_locked) {
      selection().lock_knob(selection().draft().knobs()[knob].name, is_locked);
      load_curves();
    });
  }

  void load_curves() {
    jobs().start(
        [draft = selection().draft(), locked = selection().locked_knobs()] {
          return std::pair(knob_curves(draft, locked), draft.predicted_ms());
        },
        [this](std::pair<std::vector<KnobCurve>, double> found) {
          const Subject& draft = selection().draft();
          if (draft.space != shown_space_ || draft.schedule.sketch != shown_sketch_) return;
          const auto marks = knob_marks(state(), selection().task().value(), draft, found.first);
          list_->show_curves(std::move(found.first), marks, found.second);
        });
  }

  void tell(const QString& text) {
    note_->setText(text);
    note_->setVisible(!text.isEmpty());
  }

  void interrupt() {
    pace_.stop();
    walker_.drop();
    grabbed_.reset();
    tell({});
  }

  void preview(const KnobValues& knobs) {
    if (knobs == selection().draft().schedule.knobs) return;
    const QScopedValueRollback own(is_moving_draft_, true);
    selection().preview_draft({shown_sketch_, knobs});
  }

  void grab_knob(size_t knob) {
    interrupt();
    selection().follow_best(false);
    grabbed_ = selection().draft();
    selection().select_knob(grabbed_->knobs()[knob].name);
    selection().session().expect_request(state().tasks()[selection().task().value()].name);
  }

  // From where the drag began, so that a knob that had to shrink on the way grows back.
  void move_knob(size_t knob, int64_t value) {
    if (!grabbed_) grab_knob(knob);
    if (const std::optional<KnobValues> knobs = with_knob(*grabbed_, knob, value, selection().locked_knobs()))
      preview(*knobs);
  }

  void type_knob(size_t knob, int64_t value) {
    Subject wanted = selection().draft();
    selection().select_knob(wanted.knobs()[knob].name);
    if (const std::optional<KnobValues> knobs = with_knob(wanted, knob, value, selection().locked_knobs()))
      return selection().commit_draft({shown_sketch_, *knobs});
    list_->show_values(wanted.schedule.knobs);
    wanted.schedule.knobs[knob] = value;
    tell(qt(verdict_on(wanted).problems.at(0)) + ".");
  }

  void choose_sketch(int index) {
    const auto sketch = static_cast<size_t>(index);
    if (sketch == shown_sketch_) return;
    const Subject& draft = selection().draft();
    const SketchSpace& space = (*draft.space)[sketch];
    selection().commit_draft(
        draft.space->fitted(sketch, draft.named().knobs)
            .value_or(Schedule{sketch, space.repair(preferred_knobs(space.sketch().knobs))}));
  }

  void sweep(size_t knob) {
    const Subject& draft = selection().draft();
    selection().select_knob(draft.knobs()[knob].name);
    const std::vector<NamedSchedule> schedules =
        sweep_of(draft, knob_curves(draft, selection().locked_knobs())[knob]);
    if (schedules.empty())
      return tell(tr("No value of %1 is legal with these other knobs.").arg(qt(draft.knobs()[knob].name)));
    // A faster trial of the sweep would otherwise take the draft along.
    selection().follow_best(false);
    selection().session().send(
        {.task = state().tasks()[selection().task().value()].name, .schedules = schedules, .is_sweep = true});
  }

  void descend() {
    interrupt();
    selection().follow_best(false);
    selection().session().expect_request(state().tasks()[selection().task().value()].name);
    start_ = selection().draft().schedule.knobs;
    walker_.start([draft = selection().draft(),
                   locked = selection().locked_knobs()] { return descend_from(draft, locked); },
                  [this](Walk walk) {
                    walk_ = std::move(walk);
                    step_ = 0;
                    pace_.start(kMillisecondsForDescentStep);
                  });
  }

  void take_step() {
    if (step_ < walk_.steps.size()) {
      const Walk::Step& step = walk_.steps[step_++];
      preview(step.rounded);
      return list_->show_positions(step.knobs);
    }
    pace_.stop();
    selection().commit_draft({shown_sketch_, walk_.end});
    if (walk_.end == start_) tell(tr("The cost model expects nothing faster near this schedule."));
  }

  QComboBox* sketch_ = with_tip(named<QComboBox>("sketch"),
                                tr("The sketch: the loop structure whose tile sizes are the knobs."));
  QPushButton* descend_ = button("descend", tr("Descend"),
                                 tr("Runs gradient descent from the draft, without moving the locked knobs, "
                                    "and times where it ends. Ctrl+D"),
                                 [this] { descend(); });
  QScrollArea* area_ = new QScrollArea;
  KnobList* list_ = nullptr;
  QLabel* legend_ =
      with_tip(wrapped_label("knob_legend"),
               tr("All sliders share one logarithmic scale of time. A ring is the fastest trial with "
                  "that value and any other knobs."));
  QLabel* note_ = wrapped_label("knob_note");
  std::shared_ptr<const SearchSpace> shown_space_;
  size_t shown_sketch_ = 0;
  std::optional<Subject> grabbed_;  ///< The draft when a drag began.
  bool is_moving_draft_ = false;
  Jobs walker_;
  QTimer pace_;
  KnobValues start_;
  Walk walk_;
  size_t step_ = 0;
};

}  // namespace

Panel* knobs_panel(Selection& selection) { return new KnobsPanel(selection); }

}  // namespace runnel::ui
