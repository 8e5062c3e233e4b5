// The formulas panel of the real window, on a CPU session and on a CUDA one that only predicts.

#include <QClipboard>

#include "engine/search/descent.h"
#include "tests/gui/tuned_window.h"
#include "tests/support/testing.h"
#include "ui/models/text.h"
#include "ui/widgets/formula_view.h"
#include "ui/widgets/term_tree.h"

using namespace runnel;
using namespace runnel::testing;
using namespace runnel::ui;

class FormulasPanelTest : public TunedWindow {
  Q_OBJECT

 public:
  using TunedWindow::TunedWindow;

 private:
  TermTree& terms() const { return user_.find<TermTree>("terms"); }
  const Equation& equation() const {
    return static_cast<FormulaView&>(user_.find<QWidget>("equation")).equation();
  }

  /// Opens the rows whose names start so, from a root down, and selects the last.
  QTreeWidgetItem& open(const QStringList& names) const {
    QTreeWidgetItem* item = terms().invisibleRootItem();
    for (const QString& name : names) {
      int child = 0;
      while (child < item->childCount() && !item->child(child)->text(TermTree::kTerm).startsWith(name))
        ++child;
      ensure(child < item->childCount(), "no such term: " + name.toStdString());
      item = item->child(child);
      item->setExpanded(true);
    }
    terms().setCurrentItem(item);
    user_.settle();
    return *item;
  }
  static QStringList way_to_sums() {
    return {"predicted time", "learned correction", "features in y.update", "accumulators",
            "independent sums"};
  }

 private slots:
  void initTestCase() { tune(); }
  void init() {
    user_.selection().select_trial(0);
    user_.go_to("formulas_panel");
  }

  void it_opens_on_the_statement_that_takes_longest() {
    const double predicted = user_.selection().draft().predicted_ms();
    QCOMPARE(terms().topLevelItem(0)->text(TermTree::kValue), qt(time_text(predicted)));
    VERIFY_CONTAINS(terms().currentItem()->text(TermTree::kTerm), "time in ");
    QVERIFY(terms().currentItem()->text(TermTree::kWeight).endsWith('%'));
    QCOMPARE(qt(equation().name), terms().currentItem()->text(TermTree::kTerm));
  }

  void a_term_marks_its_loop_and_a_leaf_selects_its_knob() {
    user_.selection().select_loop({}, {});
    open(way_to_sums());
    VERIFY_CONTAINS(qt(user_.selection().loop()), " k");
    for (const std::string& knob : {std::string(cuda_ ? "n_virtual" : "n_reg"), tile()}) {
      const QTreeWidgetItem& leaf = open(way_to_sums() << qt(knob));
      QCOMPARE(user_.selection().knob(), knob);
      QCOMPARE(leaf.text(TermTree::kValue).toLongLong(), selected().knobs.at(knob));
    }
  }

  void another_schedule_keeps_what_is_open() {
    const QTreeWidgetItem* leaf = &open(way_to_sums() << qt(tile()));
    const Trial first = selected();
    const std::vector<Trial>& trials = state().trials();
    const auto other = std::ranges::find_if(trials, [&](const Trial& trial) {
      return trial.sketch == first.sketch && trial.knobs.at(tile()) != first.knobs.at(tile());
    });
    QVERIFY(other != trials.end());
    user_.selection().select_trial(static_cast<size_t>(other - trials.begin()));
    user_.settle();
    QCOMPARE(terms().currentItem(), leaf);
    QCOMPARE(leaf->text(TermTree::kValue).toLongLong(), other->knobs.at(tile()));
    QCOMPARE(leaf->text(TermTree::kChange), "");
  }

  void a_changed_draft_shows_what_rose_and_what_it_breaks() {
    const Subject trial = user_.selection().draft();
    Subject draft = trial;
    std::mt19937_64 random(0);
    while (draft.sketch_space().is_legal(draft.schedule.knobs))
      draft.schedule.knobs = random_knobs(draft.knobs(), random);
    const auto tree = std::make_shared<const PredictionTree>(trial);
    const TermFigures figures = tree->figures(draft);
    const std::vector<size_t>& rows = (*tree)[tree->roots().back()].children;
    const auto broken = static_cast<int>(std::ranges::find(rows, *figures.broken.begin()) - rows.begin());

    TermTree view;
    view.show_terms(tree, figures, tree->values(trial));
    view.topLevelItem(1)->setExpanded(true);
    const QTreeWidgetItem& limit = *view.topLevelItem(1)->child(broken);
    QVERIFY(limit.data(TermTree::kTerm, Qt::ForegroundRole).isValid());
    VERIFY_CONTAINS(limit.text(TermTree::kChange), "▲");
    view.show_terms(tree, tree->figures(trial), figures.values);
    QVERIFY(!limit.data(TermTree::kTerm, Qt::ForegroundRole).isValid());
    VERIFY_CONTAINS(limit.text(TermTree::kChange), "▼");
  }

  void the_keyboard_opens_the_weightiest_way_and_copies_a_row() {
    const QTreeWidgetItem& prior = open({"predicted time", "prior"});
    QTest::keySequence(&terms(), QKeySequence::Copy);
    const QStringList cells = QApplication::clipboard()->text().split('\t');
    QCOMPARE(cells.size(), 5);
    VERIFY_CONTAINS(cells[1], "time in y.update");
    QCOMPARE(cells[2], prior.text(TermTree::kValue));
    QTest::keyClick(&terms(), Qt::Key_Asterisk);
    int depth = 0;
    for (const QTreeWidgetItem* item = terms().currentItem(); item != &prior; item = item->parent()) ++depth;
    QVERIFY(depth > 2);
  }

  void the_smoothed_form_has_the_value_that_a_descent_sees() {
    open({"predicted time"});
    user_.click("smoothed");
    const Subject& draft = user_.selection().draft();
    const double cost = draft.smoothed_costs(draft.point(), DescentSettings{}.last_sharpness).front();
    QVERIFY(equation().smoothed);
    VERIFY_CONTAINS(user_.label("term_figures"), "smoothed, " + qt(time_text(std::exp(cost))));
    user_.click("smoothed");
  }
};

int main(int argc, char** argv) { return test_on_both_devices<FormulasPanelTest>(argc, argv); }

#include "formulas_panel_test.moc"
