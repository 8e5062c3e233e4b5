// The diagnosis panel of the real window, on a CPU session and on a CUDA one that only predicts.

#include <QPushButton>

#include "sessions/analysis/advice.h"
#include "tests/gui/tuned_window.h"
#include "tests/support/testing.h"
#include "ui/models/text.h"
#include "ui/widgets/launch_picture.h"

using namespace runnel;
using namespace runnel::testing;
using namespace runnel::ui;

class DiagnosisPanelTest : public TunedWindow {
  Q_OBJECT

 public:
  using TunedWindow::TunedWindow;

 private:
  const Subject& draft() const { return user_.selection().draft(); }

  /// The default schedule with a register tile of one, which no trial has timed.
  void spoil_draft() {
    Schedule spoiled = draft().schedule;
    for (const std::string& knob : {tile(), other_tile()})
      spoiled.knobs[draft().knob_named(knob).value()] = 1;
    user_.selection().commit_draft(spoiled);
    Driver::wait_for([&] { return user_.selection().draft_trial().has_value(); });
    user_.finish();
  }

 private slots:
  void initTestCase() { tune(); }
  void init() {
    user_.selection().select_trial(0);
    user_.go_to("diagnosis_panel");
  }

  void its_figures_are_those_of_every_other_page() {
    const Timing timing = timing_of(state(), 0).value();
    QCOMPARE(user_.label("diagnosis_time"), qt(timing_text(timing)));
    QCOMPARE(user_.label("diagnosis_time").contains("predicted"), cuda_);
    QCOMPARE(user_.label("diagnosis_rate"),
             figure_string(gflops(state().tasks()[0], timing.ms)) + " GFLOP/s");
    double percent = 0;
    for (int row = 0; row < user_.rows("causes"); ++row)
      percent += user_.cell("causes", row, "Est. share").chopped(1).toDouble();
    QVERIFY2(std::abs(percent - 100) < 4, qPrintable(QString::number(percent)));

    user_.selection().follow_best(true);
    user_.settle();
    VERIFY_CONTAINS(user_.label("diagnosis_roof"), qt(roofline_text(user_.selection().roofline_point(0))));
  }

  void a_draft_that_no_trial_has_timed_shows_an_estimate() {
    Schedule changed = draft().schedule;
    changed.knobs[draft().knob_named(other_tile()).value()] = 1;
    changed.knobs[draft().knob_named(tile()).value()] = 1;
    user_.selection().preview_draft(changed);
    user_.settle();
    if (user_.selection().draft_trial()) QSKIP("The search has timed it.");
    QCOMPARE(user_.label("diagnosis_time"), qt(time_text(draft().predicted_ms())) + " predicted");
  }

  void a_remedy_becomes_the_draft_and_is_timed() {
    spoil_draft();
    const NamedSchedule spoiled = draft().named();
    const QString change =
        user_.cell("causes", static_cast<int>(user_.find<TableView>("causes").selected().value()), "Remedy");
    const std::string knob = change.section(' ', 0, 0).toStdString();
    VERIFY_CONTAINS(user_.label("cause_text"), "predicted to save");
    user_.click("try_remedy");
    QVERIFY(draft().named() != spoiled);
    QCOMPARE(draft().named().knobs.at(knob), change.section(' ', -1).toLongLong());
    Driver::wait_for([&] { return user_.selection().draft_trial().has_value(); });
    user_.finish();
    VERIFY_CONTAINS(user_.label("diagnosis_outlook"), "The remedy is ");
  }

  void a_gpu_kernel_has_a_launch() {
    user_.go_to("launch_panel");
    const auto& picture = static_cast<LaunchPicture&>(user_.find<QWidget>("launch"));
    QCOMPARE(picture.isVisible(), cuda_);
    if (!cuda_) return;
    QCOMPARE(
        picture.launch().block.count() % (selected().knobs.at("m_thread") * selected().knobs.at("n_thread")),
        0);
    VERIFY_CONTAINS(user_.cell("launch_figures", 0, 1),
                    QString("%1%, limited by").arg(100 * picture.launch().occupancy, 0, 'f', 0));
  }
};

int main(int argc, char** argv) { return test_on_both_devices<DiagnosisPanelTest>(argc, argv); }

#include "diagnosis_panel_test.moc"
