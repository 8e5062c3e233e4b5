#include <QAction>
#include <QClipboard>
#include <QGuiApplication>
#include <QLayout>

#include "engine/support/error.h"
#include "sessions/analysis/timing.h"
#include "ui/models/text.h"
#include "ui/widgets/figure_tile.h"
#include "ui/widgets/layouts.h"
#include "ui/workspaces/workbench/panels.h"

namespace runnel::ui {
namespace {

/// The head of the Workbench: the draft's times, and the commands that take it as a whole.
class DraftPanel : public Panel {
 public:
  DraftPanel(Selection& selection, QAction* pin) : Panel(selection, Needs::Subject) {
    measure_ = add_command(*this, "measure", tr("Measure"), Qt::CTRL | Qt::Key_M,
                           tr("Times the draft once more, as a new trial."),
                           [&selection] { selection.measure_draft(); });
    undo_ = add_command(*this, "undo", tr("Undo"), QKeySequence::Undo, tr("Goes back to the draft before."),
                        [&selection] { selection.step_draft(-1); });
    redo_ = add_command(*this, "redo", tr("Redo"), QKeySequence::Redo, tr("Takes an undo back."),
                        [&selection] { selection.step_draft(1); });
    QAction* best =
        add_command(*this, "reset", tr("Best"), Qt::CTRL | Qt::SHIFT | Qt::Key_R,
                    tr("Goes to the task's best schedule."), [&selection] { selection.follow_best(true); });
    QAction* copy =
        add_command(*this, "copy", tr("Copy"), Qt::CTRL | Qt::SHIFT | Qt::Key_C,
                    tr("Copies the draft as one line of text."), [&selection] {
                      QGuiApplication::clipboard()->setText(qt(schedule_text(selection.draft().named())));
                    });
    QAction* paste =
        add_command(*this, "paste", tr("Paste"), Qt::CTRL | Qt::SHIFT | Qt::Key_V,
                    tr("Takes a schedule, or some knobs, from such a line."), [this] { paste_schedule(); });
    QWidget* tools = row({tool_for(measure_, true), tool_for(pin, true), tool_for(undo_), tool_for(redo_),
                          tool_for(best), tool_for(copy), tool_for(paste)});
    tools->layout()->setSpacing(2);
    QWidget* figures = figure_row({measured_, predicted_, against_});
    set_content(row({figures, tools}, figures));
    setSizePolicy(QSizePolicy::Preferred, QSizePolicy::Fixed);
  }

 private:
  void refresh(Changes /*changes*/) override {
    const Verdict& verdict = selection().verdict();
    undo_->setEnabled(selection().can_step_draft(-1));
    redo_->setEnabled(selection().can_step_draft(1));
    measure_->setEnabled(verdict.problems.empty() && selection().session().takes_requests());
    measure_->setText(state().header().predict_only ? tr("Compile") : tr("Measure"));
    predicted_->show_figure(tr("The model's estimate"), qt(time_text(verdict.predicted_ms)),
                            tr("Predicted by %1.").arg(qt(selection().draft().predictor->name)));
    const std::optional<size_t> trial = selection().draft_trial();
    const std::optional<Timing> timing = trial ? timing_of(state(), *trial) : std::nullopt;
    show_measured(verdict, trial, timing);
    show_standing(trial, timing);
  }

  void show_measured(const Verdict& verdict, std::optional<size_t> trial,
                     const std::optional<Timing>& timing) {
    if (!verdict.problems.empty()) {
      const QString problem = qt(verdict.problems.front());
      return measured_->show_alarm(problem, tr("Not legal"), problem);
    }
    if (!trial) {
      const bool is_under_way = selection().session().has_open_requests() && !selection().is_previewing();
      return measured_->show_figure(tr("Measured"), is_under_way ? tr("timing…") : tr("not yet"),
                                    tr("A schedule is timed when you let go of its knob."));
    }
    const Trial& own = state().trials()[*trial];
    if (!timing) {
      return measured_->show_alarm(tr("Trial %1").arg(own.id),
                                   qt(status_name(own.result.status)).replace('_', ' '),
                                   qt(own.result.message));
    }
    if (timing->is_predicted) {
      return measured_->show_figure(tr("Trial %1").arg(own.id), tr("compiled, not run"),
                                    tr("This session only predicts. ") + qt(own.result.message));
    }
    measured_->show_figure(tr("Measured in trial %1").arg(own.id), qt(timing_text(*timing)),
                           qt(timing_details(*timing)));
  }

  void show_standing(std::optional<size_t> trial, const std::optional<Timing>& timing) {
    const TaskProgress& progress = selection().progress();
    if (!progress.best)
      return against_->show_figure(tr("Against the best"), "-", tr("No trial has passed yet."));
    const Timing best = timing_of(state(), *progress.best).value();
    const QString caption = (progress.is_pinned ? tr("Against the pinned, %1") : tr("Against the best, %1"))
                                .arg(qt(time_text(best.ms)));
    const QString tip = trial_text(state(), *progress.best);
    if (trial == progress.best)
      return against_->show_figure(caption, progress.is_pinned ? tr("it is pinned") : tr("it is the best"),
                                   tip);
    against_->show_figure(caption, timing ? qt(contest_text(*timing, best)) : "-", tip);
  }

  void paste_schedule() {
    try {
      Subject pasted = selection().draft();
      pasted.schedule =
          parse_schedule(QGuiApplication::clipboard()->text().toStdString(), *pasted.space, pasted.schedule);
      if (!knobs_in_range(pasted.knobs(), pasted.schedule.knobs))
        throw InputError(verdict_on(pasted).problems.at(0));
      selection().commit_draft(pasted.schedule);
    } catch (const InputError& error) {
      show_error(this, tr("Cannot paste the schedule"), error.what());
    }
  }

  FigureTile* measured_ = new FigureTile("measured");
  FigureTile* predicted_ = new FigureTile("predicted");
  FigureTile* against_ = new FigureTile("against_best");
  QAction* measure_ = nullptr;
  QAction* undo_ = nullptr;
  QAction* redo_ = nullptr;
};

}  // namespace

Panel* draft_panel(Selection& selection, QAction* pin) { return new DraftPanel(selection, pin); }

}  // namespace runnel::ui
