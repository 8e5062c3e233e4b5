// The workbench workspace of the real window, on a CPU session and on a CUDA one that only predicts.

#include <QCheckBox>
#include <QClipboard>
#include <QComboBox>
#include <QPushButton>
#include <QSpinBox>

#include "engine/backend/cuda/nvrtc.h"
#include "sessions/charts/session_charts.h"
#include "tests/gui/tuned_window.h"
#include "tests/support/testing.h"
#include "ui/models/session_tables.h"
#include "ui/models/text.h"
#include "ui/widgets/code_view.h"
#include "ui/widgets/formula_view.h"
#include "ui/widgets/graph_view.h"
#include "ui/widgets/launch_picture.h"
#include "ui/widgets/nest_tree.h"
#include "ui/widgets/tile_picture.h"

using namespace runnel;
using namespace runnel::testing;
using namespace runnel::ui;

class WorkbenchWorkspaceTest : public TunedWindow {
  Q_OBJECT

 public:
  using TunedWindow::TunedWindow;

 private:
  void paste(const std::string& text) const {
    QGuiApplication::clipboard()->setText(qt(text));
    user_.click("paste");
    user_.settle();
  }

  NamedSchedule draft() const {
    user_.click("copy");
    Subject subject = user_.selection().subject().value();
    subject.schedule = parse_schedule(QGuiApplication::clipboard()->text().toStdString(), *subject.space);
    return subject.named();
  }

 private slots:
  void initTestCase() { tune(); }
  void init() { user_.selection().select_trial(0); }

  void editor() {
    user_.go_to("editor_panel");
    const NamedSchedule start = draft();
    QCOMPARE(start.knobs, selected().knobs);
    const QString nest = user_.code("draft");
    user_.set_number(qt(tile()), 1000);
    user_.settle();
    VERIFY_CONTAINS(user_.label("verdict"), "Not legal: " + qt(tile()) + " is 1000");
    QVERIFY(!user_.find<QPushButton>("measure").isEnabled());
    user_.click("undo");
    user_.settle();
    QCOMPARE(user_.code("draft"), nest);
    QVERIFY(user_.find<CodeView>("draft").marked_lines().empty());

    paste(start.sketch + " " + tile() + "=2");
    VERIFY_CONTAINS(user_.dismiss_message(), "is missing");
    NamedSchedule edited = start;
    edited.knobs[tile()] = 1;
    edited.knobs[other_tile()] = 1;
    paste(schedule_text(edited));
    VERIFY_CONTAINS(user_.label("verdict"), "Predicted");
    QVERIFY(user_.code("draft") != nest);
    QVERIFY(!user_.find<CodeView>("draft").marked_lines().empty());
    user_.click("measure");
    user_.finish();
    const Trial measured = state().trials().back();
    QVERIFY(measured.origin == kManualOrigin && measured.knobs == edited.knobs);
    QCOMPARE(measured.result.status, cuda_ ? TrialStatus::Predicted : TrialStatus::Ok);
    VERIFY_CONTAINS(user_.label("standing"), QString("rial %1").arg(measured.id));

    user_.click(("lock_" + tile()).c_str());
    const size_t before = state().trials().size();
    user_.click("search");
    Driver::wait_for([&] { return state().trials().size() >= before + 6; });
    user_.selection().session().stop();
    user_.finish();
    for (const Trial& trial : std::span(state().trials()).subspan(before)) {
      QVERIFY(trial.origin == "nearby" && trial.knobs.at(tile()) == 1);
    }
  }
};

int main(int argc, char** argv) { return test_on_both_devices<WorkbenchWorkspaceTest>(argc, argv); }

#include "workbench_workspace_test.moc"
