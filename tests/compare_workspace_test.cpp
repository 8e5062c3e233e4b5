// The compare workspace of the real window, on a CPU session and on a CUDA one that only predicts.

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

class CompareWorkspaceTest : public TunedWindow {
  Q_OBJECT

 public:
  using TunedWindow::TunedWindow;

 private:
 private slots:
  void initTestCase() { tune(); }
  void init() { user_.selection().select_trial(0); }

  void compare() {
    user_.go_to("compare_panel");
    QVERIFY(!user_.find<QPushButton>("why").isEnabled());
    const auto manual = std::ranges::find(state().trials(), kManualOrigin, &Trial::origin);
    QVERIFY(manual != state().trials().end());
    user_.click("pin");
    user_.selection().select_trial(static_cast<size_t>(manual - state().trials().begin()));
    user_.settle();
    QVERIFY(user_.code("first_nest") != user_.code("second_nest") && user_.rows("feature_differences") > 0);
    const size_t before = state().trials().size();
    user_.click("why");
    user_.finish();
    VERIFY_CONTAINS(user_.label("finding"), cuda_ ? "By prediction" : "Side by side");
    QStringList explained;
    for (int row = 0; row < user_.rows("knob_differences"); ++row) {
      if (user_.cell("knob_differences", row, "Slowdown") != "-")
        explained << user_.cell("knob_differences", row, "Knob");
    }
    QCOMPARE(explained, QStringList({qt(tile()), qt(other_tile())}));
    QCOMPARE(state().trials().size(), before + 4);
  }
};

int main(int argc, char** argv) { return test_on_both_devices<CompareWorkspaceTest>(argc, argv); }

#include "compare_workspace_test.moc"
