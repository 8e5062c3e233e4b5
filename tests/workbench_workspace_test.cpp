// The Workbench's knobs and its draft, on a CPU session and on a CUDA one that only predicts.

#include <QClipboard>
#include <QSpinBox>
#include <ranges>

#include "sessions/analysis/timing.h"
#include "tests/gui/tuned_window.h"
#include "tests/support/testing.h"
#include "ui/models/text.h"
#include "ui/widgets/knob_slider.h"

using namespace runnel;
using namespace runnel::testing;
using namespace runnel::ui;

class WorkbenchWorkspaceTest : public TunedWindow {
  Q_OBJECT

 public:
  using TunedWindow::TunedWindow;

 private:
  const Subject& draft() const { return user_.selection().draft(); }
  int64_t value_of(const std::string& knob) const { return draft().named().knobs.at(knob); }
  KnobSlider& slider() const { return user_.find<KnobSlider>(qt("slider_" + tile())); }

  void paste(const std::string& text) const {
    QGuiApplication::clipboard()->setText(qt(text));
    user_.trigger("paste");
  }

  /// Of the slider's stops that no trial has timed, the last that is legal.
  KnobCurve::Stop fresh_stop() const {
    for (const KnobCurve::Stop& stop : slider().curve().stops | std::views::reverse) {
      Subject there = draft();
      there.schedule.knobs = stop.knobs;
      if (stop.is_legal && latest_trial_of(state(), 0, there.named()) == nullptr) return stop;
    }
    throw std::runtime_error("the knob has no such stop");
  }

 private slots:
  void initTestCase() { tune(); }
  void init() {
    user_.selection().select_trial(0);
    user_.go_to("knobs_panel");
  }

  void a_drag_moves_the_draft_and_its_release_times_it() {
    const Schedule start = draft().schedule;
    const size_t before = state().trials().size();
    const KnobCurve::Stop stop = fresh_stop();
    user_.drag(tile(), stop.value);
    user_.finish();
    QCOMPARE(draft().schedule.knobs, stop.knobs);
    QCOMPARE(user_.find<QSpinBox>(qt(tile())).value(), stop.value);
    QCOMPARE(user_.label("predicted"), qt(time_text(stop.predicted_ms)));
    QCOMPARE(user_.label("measured"), "not yet");
    QCOMPARE(state().trials().size(), before);

    user_.release(tile());
    user_.finish();
    QCOMPARE(state().trials().size(), before + 1);
    QCOMPARE(user_.selection().trial(), before);
    QVERIFY(selected().origin == kManualOrigin && draft().was_timed_in(selected()));
    QCOMPARE(user_.label("measured"),
             cuda_ ? "compiled, not run" : qt(timing_text(*timing_of(state(), before))));

    user_.trigger("undo");
    QVERIFY(draft().schedule == start);
    user_.trigger("redo");
    QCOMPARE(draft().schedule.knobs, stop.knobs);
    user_.trigger("measure");
    user_.finish();
    QCOMPARE(user_.selection().trial(), before + 1);
  }

  void the_keys_move_a_knob_by_its_stops() {
    QTest::keyClick(&slider(), Qt::Key_Home);
    user_.finish();
    QCOMPARE(value_of(tile()), 1);
    QTest::keyClick(&slider(), Qt::Key_Right);
    user_.finish();
    QCOMPARE(value_of(tile()), slider().curve().stops.at(1).value);
    QVERIFY(user_.selection().draft_trial().has_value());
  }

  void an_illegal_schedule_is_shown_and_not_timed() {
    const size_t before = state().trials().size();
    user_.drag(tile(), slider().curve().stops.back().value);
    user_.settle();
    const std::string second = cuda_ ? "n_virtual" : other_tile();
    // The first knob is still held, so no legal schedule on the way is timed.
    user_.drag(second, user_.find<KnobSlider>(qt("slider_" + second)).curve().stops.back().value);
    user_.release(second);
    user_.release(tile());
    user_.finish();
    QCOMPARE(user_.label("measured"), "Not legal");
    VERIFY_CONTAINS(user_.label("measured_caption"), "and the limit is");
    QVERIFY(!user_.find<QAction>("measure").isEnabled() && !user_.find<QAction>("pin").isEnabled());
    QCOMPARE(state().trials().size(), before);
  }

  void a_typed_or_pasted_value_is_checked() {
    const int64_t start = value_of(tile());
    user_.set_number(qt(tile()), 1000);
    VERIFY_CONTAINS(user_.label("knob_note"), qt(tile()) + " is 1000");
    QCOMPARE(user_.find<QSpinBox>(qt(tile())).value(), start);
    paste(tile() + "=1000");
    VERIFY_CONTAINS(user_.dismiss_message(), qt(tile()) + " is 1000");
    QCOMPARE(value_of(tile()), start);
    paste(tile() + "=1");
    user_.finish();
    user_.trigger("copy");
    QCOMPARE(QGuiApplication::clipboard()->text(), qt(schedule_text({selected().sketch, selected().knobs})));
    QCOMPARE(selected().knobs.at(tile()), 1);
  }

  void a_descent_moves_all_but_the_locked_knobs_and_is_timed() {
    paste(tile() + "=1 " + other_tile() + "=1");
    user_.finish();
    const double start_ms = draft().predicted_ms();
    user_.click(("lock_" + other_tile()).c_str());
    std::set<KnobValues> seen;
    QObject watcher;
    connect(&user_.selection(), &Selection::changed, &watcher, [&] { seen.insert(draft().schedule.knobs); });
    user_.click("descend");
    user_.finish();
    QVERIFY(draft().predicted_ms() < 0.9 * start_ms);
    QVERIFY(seen.size() > 2);
    for (const KnobValues& knobs : seen) QCOMPARE(knobs[draft().knob_named(other_tile()).value()], 1);
    QVERIFY(draft().was_timed_in(selected()));
    user_.click(("lock_" + other_tile()).c_str());
    user_.trigger("undo");
    QCOMPARE(value_of(tile()), 1);
  }

  void a_sweep_times_each_legal_stop() {
    const size_t before = state().trials().size();
    const Schedule start = draft().schedule;
    std::set<int64_t> legal, timed;
    for (const KnobCurve::Stop& stop : slider().curve().stops) {
      if (stop.is_legal) legal.insert(stop.value);
    }
    user_.click(("sweep_" + tile()).c_str());
    user_.finish();
    for (const Trial& trial : std::span(state().trials()).subspan(before))
      timed.insert(trial.knobs.at(tile()));
    QVERIFY(legal.size() > 2 && timed == legal && draft().schedule == start);
  }

  void a_pin_holds_until_it_is_taken_away() {
    const size_t best = state().progress(0).best.value();
    paste(tile() + "=1 " + other_tile() + "=1");
    user_.finish();
    const size_t slow = user_.selection().trial().value();
    QVERIFY(slow != best);
    user_.trigger("pin");
    user_.finish();
    QCOMPARE(user_.label("against_best"), "it is pinned");
    QCOMPARE(read_session(user_.path("own").toStdString()).progress(0).best, slow);
    user_.trigger("pin");
    user_.finish();
    QCOMPARE(state().progress(0).best, best);
  }

  void a_draft_survives_a_change_of_task() {
    user_.start_session(qt(model_folder("dcgan_dynamo") / "model.onnx"), "model", target(), 6);
    user_.finish();
    user_.selection().select_task(1);
    user_.go_to("knobs_panel");
    const NamedSchedule start = draft().named();
    const std::string knob =
        std::ranges::max_element(start.knobs, {}, [](const auto& each) { return each.second; })->first;
    user_.set_number(qt(knob), 1);
    user_.click(("lock_" + knob).c_str());
    user_.finish();
    const NamedSchedule changed = draft().named();
    QVERIFY(changed != start);
    user_.selection().select_task(0);
    user_.settle();
    QVERIFY(user_.selection().locked_knobs().empty());
    user_.selection().select_task(1);
    user_.settle();
    QVERIFY(draft().named() == changed && user_.selection().locked_knobs().contains(knob));
    user_.trigger("undo");
    QVERIFY(draft().named() == start);
  }
};

int main(int argc, char** argv) { return test_on_both_devices<WorkbenchWorkspaceTest>(argc, argv); }

#include "workbench_workspace_test.moc"
