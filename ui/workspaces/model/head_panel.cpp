#include <QDir>
#include <QHBoxLayout>
#include <QLineEdit>
#include <QSettings>

#include "sessions/analysis/model_figures.h"
#include "sessions/analysis/ranges.h"
#include "ui/models/text.h"
#include "ui/widgets/figure_tile.h"
#include "ui/widgets/layouts.h"
#include "ui/workspaces/model/panels.h"

namespace runnel::ui {
namespace {

/// A figure with a remark below it, whose label has "_remark" after the figure's name.
class HeadFigure : public QWidget {
 public:
  HeadFigure(const char* name, QString caption)
      : caption_(std::move(caption)),
        tile_(new FigureTile(name)),
        remark_(plain_label((std::string(name) + "_remark").c_str())) {
    const QMargins margins = tile_->layout()->contentsMargins();
    tile_->layout()->setContentsMargins(margins.left(), 0, margins.right(), 0);
    tile_->layout()->addWidget(remark_);
    auto* layout = new QHBoxLayout(this);
    layout->setContentsMargins({});
    layout->addWidget(tile_);
  }

  void set_caption(const QString& caption) { caption_ = caption; }

  void show_figure(const QString& figure, const QString& remark, const QString& tip, bool is_alarm = false) {
    tile_->show_figure(caption_, figure, tip);
    remark_->setText(remark);
    remark_->setForegroundRole(QPalette::PlaceholderText);
    if (is_alarm) set_alarm(remark_, true);
  }

  /// An estimate or a disturbed time says so in the remark, where there is room.
  void show_time(const std::optional<Timing>& time, const QString& remark, const QString& tip) {
    if (!time) return show_figure("-", remark, tip);
    const QString figure = qt(timing_text(Timing{time->ms, time->interval}));
    const QString details = tip + " " + qt(timing_details(*time));
    if (time->is_predicted) return show_figure(figure, tr("predicted, not measured"), details);
    show_figure(figure, time->is_disturbed ? tr("disturbed") : remark, details, time->is_disturbed);
  }

 private:
  QString caption_;
  FigureTile* tile_;
  QLabel* remark_;
};

/// Whether the model is faster than what the user runs today.
class HeadPanel : public Panel {
 public:
  explicit HeadPanel(Selection& selection) : Panel(selection, Needs::Session) {
    python_->setText(QSettings().value("python", "python3").toString());
    python_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
    QWidget* controls =
        column({compare_, row({label_for(python_, tr("P&ython")), python_}, python_)}, nullptr);
    controls->layout()->setSpacing(3);
    auto* content = new QWidget;
    auto* layout = new QHBoxLayout(content);
    layout->setContentsMargins(4, 4, 8, 6);
    for (HeadFigure* figure : {whole_, peer_, ratio_, kernels_, speed_up_}) layout->addWidget(figure, 1);
    layout->addWidget(controls);
    set_content(content);
  }

 private:
  void refresh(Changes changes) override {
    compare_->setEnabled(selection().session().can_compare());
    if (!changes.testAnyFlags(kSession | kRecords | kSize)) return;
    const SizeValues timed = nearest_timed_sizes(state().header(), selection().sizes());
    const ModelFigures figures = model_figures(state(), timed);
    const QString at_sizes = timed.empty() ? QString() : tr("at %1").arg(qt(sizes_text(timed)));
    const QString untimed = state().header().predict_only ? tr("nothing is run") : tr("not timed yet");
    const bool is_outdated = !state().model_timings().empty() && !state().model_timings().back().is_current;
    const QString remark = is_outdated ? tr("with earlier schedules") : at_sizes;
    whole_->show_time(figures.whole, figures.whole ? remark : untimed,
                      tr("One run of the model in Runnel, timed in one piece. A comparison times it, and so "
                         "does the end of a tuning run. ") +
                          qt(confirmation_text(state())));
    show_race(figures.race, untimed);
    show_kernels(figures, at_sizes);
  }

  void show_race(const std::optional<PeerRace>& race, const QString& untimed) {
    if (!race) {
      const QString tip = state().header().predict_only
                              ? tr("This session runs nothing, so it cannot be compared with ONNX Runtime.")
                              : tr("Compare with ONNX Runtime races the whole model in both.");
      peer_->show_figure("-", untimed, tip);
      ratio_->show_figure("-", {}, tip);
      return;
    }
    const QString story = qt(race_text(*race, state().header().target));
    const Timing theirs = measured_timing(race->peer_ms, race->peer_interval_ms);
    const bool is_elsewhere = state().header().target.has_own_memory() && race->provider.starts_with("CPU");
    peer_->show_time(theirs, is_elsewhere ? tr("on the CPU") : qt(race->peer), story);
    const QString remark = state().comparison()->trials < state().trials().size()
                               ? tr("before the last trials")
                               : tr("the outputs agree");
    ratio_->show_figure(qt(contest_text(measured_timing(race->latency_ms, race->interval_ms), theirs)),
                        outputs_agree(*race) ? remark : tr("the outputs DIFFER"), story,
                        !outputs_agree(*race));
  }

  void show_kernels(const ModelFigures& figures, const QString& at_sizes) {
    const bool is_predicted = state().header().predict_only;
    kernels_->set_caption(state().header().kernels_take_turns() ? tr("Sum of the kernels")
                                                                : tr("Best kernel"));
    const QString remark = at_sizes.isEmpty() ? tr("each timed alone") : at_sizes;
    kernels_->show_time(figures.kernels, figures.kernels ? remark : tr("some have no time yet"),
                        tr("Each layer's best schedule, times its calls."));
    const QString tip =
        tr("The sum of the kernels with the schedules that run when nothing is tuned, over "
           "their sum with the best ones.");
    if (!figures.kernels || !figures.untuned) return speed_up_->show_figure("-", {}, tip);
    const QString before = qt(time_text(figures.untuned->ms));
    speed_up_->show_figure(qt(contest_text(*figures.kernels, *figures.untuned)),
                           (is_predicted ? tr("predicted, from %1") : tr("which takes %1")).arg(before), tip);
  }

  void compare() {
    const QString python = python_->text().trimmed();
    QSettings().setValue("python", python);
    selection().session().compare(python.startsWith("~/") ? QDir::homePath() + python.mid(1) : python);
  }

  HeadFigure* whole_ = new HeadFigure("whole_model", tr("Whole model"));
  HeadFigure* peer_ = new HeadFigure("peer", tr("ONNX Runtime"));
  HeadFigure* ratio_ = new HeadFigure("peer_ratio", tr("Against it"));
  HeadFigure* kernels_ = new HeadFigure("kernel_sum", {});
  HeadFigure* speed_up_ = new HeadFigure("speed_up", tr("Against the default"));
  QLineEdit* python_ =
      with_tip(named<QLineEdit>("python"),
               tr("The Python program that has ONNX Runtime, such as the one of your virtual environment."));
  QPushButton* compare_ = button(
      "race_peer", tr("&Compare with ONNX Runtime"),
      tr("Times the whole model in both, in turns, and then each layer. It also compares their outputs. "
         "Tuning stops first."),
      [this] { compare(); });
};

}  // namespace

Panel* head_panel(Selection& selection) { return new HeadPanel(selection); }

}  // namespace runnel::ui
