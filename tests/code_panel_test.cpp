// The code panel of the real window, on a CPU session and on a CUDA one that only predicts.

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

class CodePanelTest : public TunedWindow {
  Q_OBJECT

 public:
  using TunedWindow::TunedWindow;

 private:
 private slots:
  void initTestCase() { tune(); }
  void init() { user_.selection().select_trial(0); }

  void loop_nest() {
    if (cuda_) user_.selection().select_trial(0);  // The GPU's sketches differ in their knobs.
    user_.go_to("nest_panel");
    auto& tree = user_.find<NestTree>();
    const auto with = [&](const QString& text, int column) {
      return tree.findItems(text, Qt::MatchContains | Qt::MatchRecursive, column);
    };
    QVERIFY(!with(cuda_ ? "threads" : "vector", NestTree::kKind).empty());
    QVERIFY(with(qt(tile()), NestTree::kText).empty());
    VERIFY_CONTAINS(user_.code("source"), cuda_ ? "__global__" : "define");
    user_.click("symbolic");
    user_.settle();
    tree.setCurrentItem(with("< " + qt(tile()), NestTree::kText).at(0));
    QCOMPARE(user_.selection().knob(), tile());
    QCOMPARE(tree.currentItem()->text(NestTree::kExtent).toInt(), selected().knobs.at(tile()));
    tree.setCurrentItem(tree.topLevelItem(0)->child(0));
    const std::vector<Touch>& touches = static_cast<TilePicture&>(user_.find<QWidget>("tiles")).touches();
    QCOMPARE(std::ranges::find(touches, Scope::Output, &Touch::scope)->bytes, 60 * 90 * 4);
    if (cuda_) return;
    user_.choose("source_listing", "After each pass");
    user_.settle();
    VERIFY_CONTAINS(user_.code("source"), "-- specialize: ");
    VERIFY_CONTAINS(user_.code("machine"), ".globl");
  }
};

int main(int argc, char** argv) { return test_on_both_devices<CodePanelTest>(argc, argv); }

#include "code_panel_test.moc"
