// The compare workspace of the real window, on a CPU session and on a CUDA one that only predicts.

#include <QComboBox>
#include <QPushButton>
#include <QScrollBar>

#include "sessions/analysis/verdict.h"
#include "tests/gui/tuned_window.h"
#include "tests/support/testing.h"
#include "ui/models/text.h"
#include "ui/widgets/code_view.h"

using namespace runnel;
using namespace runnel::testing;
using namespace runnel::ui;

class CompareWorkspaceTest : public TunedWindow {
  Q_OBJECT

 public:
  using TunedWindow::TunedWindow;

 private:
  /// Tries the default schedule with two knobs halved or doubled, and gives that trial.
  size_t try_variant() {
    const Subject start = user_.selection().subject().value();
    Subject variant = start;
    for (const std::string& name : {tile(), other_tile()}) {
      int64_t& value = variant.schedule.knobs[start.knob_named(name).value()];
      value = value > 1 ? value / 2 : 2;
    }
    return try_schedule(variant);
  }

  size_t try_schedule(const Subject& subject) {
    user_.selection().session().send({state().tasks()[0].name, {subject.named()}});
    user_.finish();
    return state().trials().size() - 1;
  }

  int lines_in(const char* view) const { return user_.find<CodeView>(view).blockCount(); }

 private slots:
  void initTestCase() { tune(); }
  void init() {
    user_.selection().follow_best(false);
    user_.selection().select_trial(0);
    user_.go_to("compare_panel");
    user_.choose("rival", "The default");
    user_.go_to("aligned_nests_panel");
  }

  void each_differing_knob_gets_its_worth() {
    QVERIFY(!user_.find<QPushButton>("why").isEnabled());
    QCOMPARE(user_.label("trial_verdict"), "A and B are the same schedule");
    const size_t variant = try_variant();
    user_.click("keep_baseline");
    user_.choose("first_trial", QString("Trial %1,").arg(state().trials()[variant].id));
    QCOMPARE(user_.selection().trial(), variant);
    QCOMPARE(user_.find<QComboBox>("rival").currentText(), "The baseline");
    const size_t before = state().trials().size();
    user_.click("why");
    user_.finish();
    QStringList explained;
    for (int row = 0; row < user_.rows("knob_differences"); ++row) {
      if (user_.cell("knob_differences", row, "Slowdown") != "-")
        explained << user_.cell("knob_differences", row, "Knob");
    }
    QCOMPARE(explained, QStringList({qt(tile()), qt(other_tile())}));
    QCOMPARE(state().trials().size(), before + 4);
    user_.go_to("feature_differences_panel");
    QVERIFY(user_.rows("feature_differences") > 0);
  }

  void one_verdict_comes_from_the_times_beside_it() {
    user_.choose("first_trial", "Trial 2,");
    const NamedSchedule first = user_.selection().subject().value().named();
    const NamedSchedule second = user_.selection().subject_of(0).value().named();
    QCOMPARE(user_.find<QPushButton>("time_both").isEnabled(), !cuda_);
    if (cuda_) {
      VERIFY_CONTAINS(user_.label("trial_verdict"), "predicted");
      VERIFY_CONTAINS(user_.label("first_time"), "predicted");
      return;
    }
    user_.click("time_both");
    user_.finish();
    VERIFY_CONTAINS(user_.label("finding"), "timed side by side");
    const std::vector<std::optional<Timing>> times = side_by_side(state(), 0, {first, second});
    const Timing a = times.at(0).value();
    const Timing b = times.at(1).value();
    QVERIFY(a.interval && b.interval);
    QCOMPARE(user_.label("first_time"), qt(timing_text(a)));
    QCOMPARE(user_.label("second_time"), qt(timing_text(b)));
    VERIFY_CONTAINS(user_.label("trial_verdict"), is_tie(a, b) ? "a tie" : a.ms < b.ms ? "A is" : "B is");
    user_.click("swap_trials");
    QCOMPARE(user_.selection().trial(), 0);
    QCOMPARE(user_.label("second_time"), qt(timing_text(a)));
  }

  void two_sessions_show_their_winners() {
    user_.go_to("two_sessions_panel");
    user_.click("other_folder");
    user_.give_path(user_.path(""));
    VERIFY_CONTAINS(user_.dismiss_message(), "is not a session");
    user_.choose("other_session", "other");
    user_.settle();
    const SessionState other = read_session(user_.path("other").toStdString());
    const int layer = user_.rows("layer_differences") - 1;
    QCOMPARE(user_.cell("layer_differences", layer, "Match"), "key");
    QCOMPARE(user_.cell("layer_differences", layer, 1), qt(timing_text(best_timing(state(), 0).value())));
    QCOMPARE(user_.cell("layer_differences", layer, 2), qt(timing_text(best_timing(other, 0).value())));
    QCOMPARE(user_.label("session_caveats").contains("only predict"), cuda_);
    const auto best_of = [](const SessionState& session) {
      return qt(schedule_text({session.best_trial(0)->sketch, session.best_trial(0)->knobs}));
    };
    VERIFY_CONTAINS(user_.label("first_nest_title"), best_of(state()));
    VERIFY_CONTAINS(user_.label("second_nest_title"), best_of(other));
    VERIFY_CONTAINS(user_.code("second_nest"), "compute ");
    user_.go_to("compare_panel");
    VERIFY_CONTAINS(user_.label("first_nest_title"), "trial 1,");
  }

  void nests_and_machine_code_align_across_sketches() {
    if (!cuda_) {  // There the product has only one sketch.
      user_.start_session("conv2d:c=16,h=8,w=8,k=16,r=3,pad=1", "conv", target(), 1);
      user_.finish();
      init();
    }
    Subject of_other_sketch = user_.selection().subject().value();
    of_other_sketch.schedule = of_other_sketch.space->stand_ins().at(0);
    const Trial other = state().trials()[try_schedule(of_other_sketch)];
    user_.choose("rival", QString("Trial %1,").arg(other.id));
    user_.settle();
    VERIFY_CONTAINS(user_.label("finding"), "sketches differ");
    VERIFY_CONTAINS(user_.label("second_nest_title"), qt(other.sketch));
    QVERIFY(user_.code("first_nest") != user_.code("second_nest"));
    QCOMPARE(lines_in("first_nest"), lines_in("second_nest"));

    user_.go_to("aligned_code_panel");
    VERIFY_CONTAINS(user_.code("first_listing").toLower(), cuda_ ? "fma" : "ret");
    QCOMPARE(lines_in("first_listing"), lines_in("second_listing"));
    user_.find<CodeView>("second_listing").verticalScrollBar()->setValue(30);
    QCOMPARE(user_.find<CodeView>("first_listing").verticalScrollBar()->value(), 30);
    auto& left = user_.find<CodeView>("first_listing");
    QTest::keyClick(&left, Qt::Key_End, Qt::ControlModifier);
    QVERIFY(left.verticalScrollBar()->value() > 30);
    QCOMPARE(user_.find<CodeView>("second_listing").verticalScrollBar()->value(),
             left.verticalScrollBar()->value());
    QTest::keyClick(&left, Qt::Key_Home, Qt::ControlModifier);
    user_.click("listing_next");
    QVERIFY(user_.find<CodeView>("first_listing").textCursor().blockNumber() > 0);
  }
};

int main(int argc, char** argv) { return test_on_both_devices<CompareWorkspaceTest>(argc, argv); }

#include "compare_workspace_test.moc"
