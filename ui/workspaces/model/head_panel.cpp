#include <QDir>
#include <QHBoxLayout>
#include <QLineEdit>
#include <QSettings>

#include "sessions/analysis/model_figures.h"
#include "sessions/analysis/ranges.h"
#include "ui/models/text.h"
#include "ui/widgets/layouts.h"
#include "ui/workspaces/model/panels.h"

namespace runnel::ui {
namespace {

/// A large figure between its title and a remark. Their labels are NAME, NAME_title and NAME_remark.
class HeadFigure : public QWidget {
 public:
  HeadFigure(const std::string& name, const QString& title)
      : title_(plain_label((name + "_title").c_str(), title)),
        figure_(plain_label(name.c_str())),
        remark_(plain_label((name + "_remark").c_str())) {
    QFont large = font();
    large.setPointSizeF(1.4 * large.pointSizeF());
    large.setBold(true);
    figure_->setFont(large);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins({});
    layout->setSpacing(0);
    for (QLabel* label : {title_, figure_, remark_}) layout->addWidget(label);
  }

  void set_title(const QString& title) { title_->setText(title); }

  void show_figure(const QString& figure, const QString& remark, const QString& tip, bool is_alarm = false) {
    figure_->setText(figure);
    remark_->setText(remark);
    remark_->setForegroundRole(QPalette::PlaceholderText);
    if (is_alarm) set_alarm(remark_, true);
    setToolTip(plain_tip(tip));
  }

  /// An estimate says so below the figure, where there is room.
  void show_time(const std::optional<Timing>& time, const QString& remark, const QString& tip) {
    if (!time) return show_figure("-", remark, tip);
    const QString details = tip + "\n" + qt(timing_details(*time));
    if (time->is_predicted)
      return show_figure(qt(time_text(time->ms)), tr("predicted, not measured"), details);
    Timing steady = *time;
    steady.is_disturbed = false;
    show_figure(qt(timing_text(steady)), time->is_disturbed ? tr("disturbed") : remark, details,
                time->is_disturbed);
  }

 private:
  QLabel *title_, *figure_, *remark_;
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
    layout->setContentsMargins(10, 4, 8, 6);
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
    whole_->show_time(figures.whole, figures.whole ? at_sizes : untimed,
                      tr("One run of the model in Runnel, timed in one piece. A comparison times it, and so "
                         "does the end of a tuning run.\n") +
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
    const bool is_elsewhere = state().header().target.has_own_memory() && race->provider.starts_with("CPU");
    peer_->show_time(peer_timing(*race), is_elsewhere ? tr("on the CPU") : qt(race->peer), story);
    const bool is_current = state().comparison()->trials >= state().trials().size();
    const QString remark =
        is_current ? tr("the outputs agree") : tr("before trial %1").arg(state().comparison()->trials + 1);
    ratio_->show_figure(qt(contest_text(own_timing(*race), peer_timing(*race))),
                        outputs_agree(*race) ? remark : tr("the outputs DIFFER"), story,
                        !outputs_agree(*race));
  }

  void show_kernels(const ModelFigures& figures, const QString& at_sizes) {
    const bool is_predicted = state().header().predict_only;
    kernels_->set_title(state().header().kernels_take_turns() ? tr("Sum of the kernels") : tr("Best kernel"));
    const QString remark = at_sizes.isEmpty() ? tr("each timed alone") : at_sizes;
    kernels_->show_time(figures.kernels, figures.kernels ? remark : tr("some have no time yet"),
                        tr("Each layer's best schedule, times its calls."));
    const QString tip =
        tr("The sum of the kernels with the schedules that run when nothing is tuned, over "
           "their sum with the best ones.");
    if (!figures.kernels || !figures.default_ms) return speed_up_->show_figure("-", {}, tip);
    const QString before = qt(time_text(figures.default_ms));
    speed_up_->show_figure(qt(contest_text(*figures.kernels, Timing{*figures.default_ms})),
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
