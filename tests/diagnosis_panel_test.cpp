// The diagnosis panel of the real window, on a CPU session and on a CUDA one that only predicts.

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

class DiagnosisPanelTest : public TunedWindow {
  Q_OBJECT

 public:
  using TunedWindow::TunedWindow;

 private:
 private slots:
  void initTestCase() { tune(); }
  void init() { user_.selection().select_trial(0); }

  void diagnosis() {
    user_.go_to("diagnosis_panel");
    VERIFY_CONTAINS(user_.label("diagnosis"), cuda_ ? "It is predicted to take" : "It takes");
    double sum_ms = 0;
    for (int row = 0; row < user_.rows("time_split"); ++row)
      sum_ms += user_.cell("time_split", row, "ms").toDouble();
    QVERIFY(std::abs(sum_ms / state().standing_ms(0).value() - 1) < 0.01);
    const auto& picture = static_cast<LaunchPicture&>(user_.find<QWidget>("launch"));
    QCOMPARE(picture.isVisible(), cuda_);
    if (cuda_)
      QCOMPARE(picture.launch().block.count() %
                   (selected().knobs.at("m_thread") * selected().knobs.at("n_thread")),
               0);
  }
};

int main(int argc, char** argv) { return test_on_both_devices<DiagnosisPanelTest>(argc, argv); }

#include "diagnosis_panel_test.moc"
