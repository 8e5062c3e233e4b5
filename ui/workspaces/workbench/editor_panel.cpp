#include <QClipboard>
#include <QComboBox>
#include <QGuiApplication>

#include "engine/support/error.h"
#include "sessions/analysis/verdict.h"
#include "ui/models/table_model.h"
#include "ui/models/text.h"
#include "ui/widgets/code_view.h"
#include "ui/widgets/dialogs.h"
#include "ui/widgets/knob_form.h"
#include "ui/widgets/layouts.h"
#include "ui/widgets/table_view.h"
#include "ui/workspaces/workbench/panels.h"

namespace runnel::ui {
namespace {

/// A draft schedule that the user edits, measures and searches from. It starts as the selected trial's. Once
/// edited, it yields only to a trial that the user selects.
class EditorPanel : public Panel {
 public:
  explicit EditorPanel(Selection& selection)
      : Panel(selection, Needs::Subject),
        limits_({{tr("Limit"), false, tr("A bound that a legal schedule keeps.")},
                 {tr("Used"), true, tr("By the draft.")},
                 {tr("Allowed"), true, tr("By the device, or for a short compile time.")},
                 {tr("Share used"), true, tr("Above 100%, the draft is not legal.")}}) {
    sketch_->setSizeAdjustPolicy(QComboBox::AdjustToContents);

    auto* table = new TableView("limits", &limits_, {0});
    table->set_placeholder(tr("The limits show while every knob is in range."));
    QWidget* knobs = scrolled(form_);
    QWidget* nest = titled(tr("The draft's loops; changed lines are tinted"), loops_, loops_->make_finder());
    QWidget* left =
        split("editor_left", Qt::Vertical, {{titled(tr("Knobs"), knobs, sketch_), 5}, {table, 2}});
    QWidget* panes =
        split("editor_panes", Qt::Horizontal, {{left, 4}, {column({verdict_, standing_, nest}, nest), 5}});
    set_content(column({make_commands(), panes}, panes));
    connect(sketch_, &QComboBox::activated, this, &EditorPanel::choose_sketch);
    connect(form_, &KnobForm::edited, this, [this, &selection](size_t knob, int64_t value) {
      Schedule schedule = draft_->schedule;
      schedule.knobs[knob] = value;
      edit(schedule);
      selection.select_knob(draft_->knobs()[knob].name);
    });
  }

 private:
  QWidget* make_commands() {
    const auto command = [](const char* name, const QString& text, const QKeySequence& keys,
                            const QString& tip, std::function<void()> action) {
      QPushButton* made =
          button(name, text, tip + " " + keys.toString(QKeySequence::NativeText), std::move(action));
      made->setShortcut(keys);
      return made;
    };
    measure_ = command("measure", tr("Measure"), Qt::CTRL | Qt::Key_M,
                       tr("Compiles the draft and adds it to the log as a trial."), [this] { send(false); });
    search_ = command("search", tr("Search from here"), Qt::CTRL | Qt::SHIFT | Qt::Key_M,
                      tr("Runs three rounds of descent from the draft, without moving the locked knobs."),
                      [this] { send(true); });
    undo_ = command("undo", tr("Undo"), QKeySequence::Undo, tr("Goes back to the draft before."),
                    [this] { step_history(-1); });
    redo_ = command("redo", tr("Redo"), QKeySequence::Redo, tr("Takes an undo back."),
                    [this] { step_history(1); });
    return row(
        {measure_, search_, nullptr, undo_, redo_,
         command("reset", tr("Reset"), Qt::CTRL | Qt::SHIFT | Qt::Key_R,
                 tr("Goes back to the selected trial's schedule."),
                 [this] { edit(selected_ = selection().subject()->schedule); }),
         command("copy", tr("Copy"), Qt::CTRL | Qt::SHIFT | Qt::Key_C,
                 tr("Copies the draft as one line of text."),
                 [this] { QGuiApplication::clipboard()->setText(qt(schedule_text(draft_->named()))); }),
         command("paste", tr("Paste"), Qt::CTRL | Qt::SHIFT | Qt::Key_V,
                 tr("Takes a schedule from such a line."), [this] { paste(); })});
  }

  void refresh(Changes changes) override {
    if (changes.testFlag(kSubject)) take_selection(changes.testFlag(kTask));
    if (changes.testFlag(kModel) && draft_->predictor != selection().subject()->predictor) {
      draft_->predictor = selection().subject()->predictor;
      selected_verdict_.reset();
      show_draft();
    }
    if (changes.testFlag(kSession))
      measure_->setText(state().header().predict_only ? tr("Compile and log") : tr("Measure"));
    // A new text drops a button's shortcut.
    measure_->setShortcut(Qt::CTRL | Qt::Key_M);
    if (changes.testAnyFlags(kRecords | kPhase)) show_standing();
  }

  void take_selection(bool new_task) {
    const Subject& subject = selection().subject().value();
    // A trial of a stored sketch brings a space of its own.
    const bool new_space = new_task || draft_->space != subject.space;
    if (new_space) {
      draft_ = subject;
      selected_verdict_.reset();
      sketch_->clear();
      for (size_t s = 0; s < subject.space->sketch_count(); ++s)
        sketch_->addItem(qt((*subject.space)[s].sketch().name));
    }
    const bool untouched = history_.size() == 1;
    if (new_space || untouched) history_.clear();
    if (!history_.empty() && selection().follows_best()) return;
    edit(selected_ = subject.schedule);
  }

  void edit(const Schedule& schedule) {
    if (!history_.empty() && schedule == draft_->schedule) return;
    history_.resize(history_.empty() ? 0 : place_ + 1);
    place_ = history_.size();
    history_.push_back(schedule);
    show_draft();
  }

  void step_history(int steps) {
    place_ = static_cast<size_t>(
        std::clamp<ptrdiff_t>(static_cast<ptrdiff_t>(place_) + steps, 0, std::ssize(history_) - 1));
    show_draft();
  }

  void choose_sketch(int sketch) {
    if (static_cast<size_t>(sketch) == draft_->schedule.sketch) return;
    const SketchSpace& space = (*draft_->space)[static_cast<size_t>(sketch)];
    edit(draft_->space->fitted(static_cast<size_t>(sketch), draft_->named().knobs)
             .value_or(
                 Schedule{static_cast<size_t>(sketch), space.repair(preferred_knobs(space.sketch().knobs))}));
  }

  void paste() {
    try {
      edit(parse_schedule(QGuiApplication::clipboard()->text().toStdString(), *draft_->space));
    } catch (const InputError& error) {
      show_error(this, tr("Cannot paste the schedule"), error.what());
    }
  }

  void send(bool searches) {
    selection().session().send(
        {state().tasks()[selection().task().value()].name, {draft_->named()}, searches, form_->locked()});
    standing_->setText(selection().session().phase() == SessionController::Phase::Running
                           ? tr("It is tried after the current round.")
                           : tr("Trying it…"));
  }

  void show_draft() {
    draft_->schedule = history_[place_];
    sketch_->setCurrentIndex(static_cast<int>(draft_->schedule.sketch));
    form_->show_subject(*draft_);
    undo_->setEnabled(place_ > 0);
    redo_->setEnabled(place_ + 1 < history_.size());
    legal_ = draft_->sketch_space().is_legal(draft_->schedule.knobs);
    show_standing();
    Subject before = *draft_;
    before.schedule = selected_;
    if (selected_verdict_ && !(selected_verdict_->first == selected_)) selected_verdict_.reset();
    jobs().start(
        [draft = *draft_, before, known = selected_verdict_] {
          return std::pair{verdict_on(draft), known ? known->second : verdict_on(before)};
        },
        [this, before](const std::pair<Verdict, Verdict>& verdicts) {
          const auto& [own, other] = verdicts;
          selected_verdict_.emplace(before.schedule, other);
          show_verdict(own);
          loops_->mark_lines_not_in(qt(other.loops));
          if (!own.problems.empty() || draft_->schedule == selected_) return;
          verdict_->setText(verdict_->text() +
                            tr(": %1 the speed of the trial that it started from")
                                .arg(qt(speed_up_text(other.predicted_ms, own.predicted_ms))));
        });
  }

  void show_verdict(const Verdict& verdict) {
    QStringList problems;
    for (const std::string& problem : verdict.problems) problems << qt(problem);
    set_alarm(verdict_, !problems.isEmpty());
    verdict_->setText(problems.isEmpty()
                          ? tr("Predicted %1 ms by %2")
                                .arg(figure_string(verdict.predicted_ms), qt(draft_->predictor->name))
                          : tr("Not legal: ") + problems.join("; "));
    RowsModel::Rows rows;
    rows.reserve(verdict.limits.size());
    for (const Verdict::Limit& limit : verdict.limits) {
      rows.push_back({Cell::text(limit.name), Cell::number(limit.used, Cell::Form::Whole),
                      Cell::number(limit.allowed, Cell::Form::Whole),
                      Cell::ratio(limit.used, limit.allowed, Cell::Form::Bar)});
    }
    limits_.set_rows(std::move(rows));
    loops_->setPlaceholderText(tr("There is no loop nest while a knob is out of range."));
    loops_->show_text(qt(verdict.loops));
  }

  void show_standing() {
    const SessionController& session = selection().session();
    for (QPushButton* sender : {measure_, search_}) sender->setEnabled(legal_ && session.takes_requests());
    // A schedule may be in the log several times, and the toolbar shows the figure of the selected one.
    const Trial& selected = state().trials()[selection().trial().value()];
    const Trial* trial = draft_->was_timed_in(selected)
                             ? &selected
                             : latest_trial_of(state(), selection().task().value(), draft_->named());
    const QString own = trial == nullptr || !draft_->was_timed_in(*trial)
                            ? tr("Not in the log.")
                            : trial_text(state(), static_cast<size_t>(trial - state().trials().data())) + ".";
    standing_->setText(own + tr(" The task's best is %1 ms%2.")
                                 .arg(figure_string(selection().progress().best_ms),
                                      state().header().predict_only ? tr(", predicted") : QString()));
  }

  RowsModel limits_;
  QComboBox* sketch_ =
      with_tip(named<QComboBox>("sketch"), tr("The loop structure whose tile sizes are the knobs."));
  KnobForm* form_ = new KnobForm;
  QLabel* verdict_ = wrapped_label("verdict", 1.2);
  QLabel* standing_ = wrapped_label("standing");
  CodeView* loops_ = new CodeView("draft");
  QPushButton* undo_ = nullptr;
  QPushButton* redo_ = nullptr;
  QPushButton* measure_ = nullptr;
  QPushButton* search_ = nullptr;
  std::optional<Subject> draft_;
  Schedule selected_;  ///< The schedule that the draft was last taken from.
  std::optional<std::pair<Schedule, Verdict>> selected_verdict_;  ///< Kept from one edit to the next.
  std::vector<Schedule> history_;
  size_t place_ = 0;
  bool legal_ = false;
};

}  // namespace

Panel* editor_panel(Selection& selection) { return new EditorPanel(selection); }

}  // namespace runnel::ui
