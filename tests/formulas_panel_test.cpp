// The formulas panel of the real window, on a CPU session and on a CUDA one that only predicts.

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

class FormulasPanelTest : public TunedWindow {
  Q_OBJECT

 public:
  using TunedWindow::TunedWindow;

 private:
 private slots:
  void initTestCase() { tune(); }
  void init() { user_.selection().select_trial(0); }

  void formulas() {
    user_.go_to("formulas_panel");
    QVERIFY(user_.rows("formulas") <= 12 && user_.cell("formulas", 0, "Sensitivity").toDouble() != 0);
    user_.type("formula_filter", "accumulators y.update");
    QCOMPARE(user_.rows("formulas"), 1);
    user_.click_row("formulas", 0);
    user_.settle();
    VERIFY_CONTAINS(static_cast<FormulaView&>(user_.find<QWidget>("exact")).plain_text(), qt(tile()));
    const int row = static_cast<int>(user_.selection().subject()->knob_named(tile()).value());
    user_.click_row("derivatives", row);
    user_.settle();
    // The accumulators are in proportion to each side of the register tile.
    const double each =
        user_.cell("formulas", 0, "Value").toDouble() / static_cast<double>(selected().knobs.at(tile()));
    QCOMPARE(user_.cell("derivatives", row, 2).toDouble(), each);
    for (const char* curve : {"exact", "smoothed"}) {
      const ChartPoint end = user_.series("response", curve).points.back();
      QCOMPARE(end.y, each * end.x);
    }
  }
};

int main(int argc, char** argv) { return test_on_both_devices<FormulasPanelTest>(argc, argv); }

#include "formulas_panel_test.moc"
