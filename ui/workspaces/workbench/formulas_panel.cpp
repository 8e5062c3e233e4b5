#include <QCheckBox>
#include <QLayout>

#include "engine/search/descent.h"
#include "ui/models/text.h"
#include "ui/widgets/formula_view.h"
#include "ui/widgets/layouts.h"
#include "ui/widgets/term_tree.h"
#include "ui/workspaces/workbench/panels.h"

namespace runnel::ui {
namespace {

/// The draft's predicted time as a tree of named terms, and the selected term's formula as on paper.
class FormulasPanel : public Panel {
 public:
  explicit FormulasPanel(Selection& selection) : Panel(selection, Needs::Subject) {
    QWidget* paper = scrolled(equation_);
    paper->setMinimumHeight(2 * fontMetrics().height());
    QWidget* below = column({paper, row({figures_, smoothed_}, figures_)}, paper);
    figures_->setIndent(6);
    below->layout()->setSpacing(2);
    set_content(split("formulas_split", Qt::Vertical, {{terms_, 2}, {below, 1}}));
    connect(terms_, &TermTree::term_chosen, this, &FormulasPanel::choose);
    connect(smoothed_, &QCheckBox::toggled, this, &FormulasPanel::show_selected);
  }

 private:
  using SharedTree = std::shared_ptr<const PredictionTree>;

  void refresh(Changes changes) override {
    if (changes.testAnyFlags(kSubject | kModel | kSize)) trial_values_.reset();
    if (!changes.testAnyFlags(kSubject | kDraft | kModel | kSize)) {
      if (changes.testFlag(kKnob)) show_selected();
      return;
    }
    const Subject& draft = selection().draft();
    if (tree_ && tree_->is_of(draft)) return show_figures();
    // A drag must not start the same job over and over. A change of task has dropped it.
    if (jobs().busy() && wanted_ == &draft.sketch_space() && !changes.testFlag(kTask)) return;
    wanted_ = &draft.sketch_space();
    jobs().start(
        [draft] {
          draft.sketch_space().model_tape();  // It is made on first use, which must not be the window's.
          return std::make_shared<const PredictionTree>(draft);
        },
        [this](SharedTree tree) {
          if (!selection().subject() || !tree->is_of(selection().draft())) return;
          tree_ = std::move(tree);
          trial_values_.reset();
          show_figures();
        });
  }

  void show_figures() {
    const Subject& trial = selection().subject().value();
    if (!trial_values_) trial_values_ = tree_->is_of(trial) ? tree_->values(trial) : std::vector<double>{};
    shown_ = selection().draft();
    terms_->show_terms(tree_, tree_->figures(*shown_), *trial_values_);
    show_selected();
  }

  void show_selected() {
    const std::optional<size_t> selected = terms_->current_term();
    if (!selected) return;
    const TermRow& row = (*tree_)[*selected];
    Equation equation{.name = tree_->name_of(*selected),
                      .names = tree_->names_in(*selected),
                      .note = row.note,
                      .knobs = shown_->sketch().knob_names(),
                      .selected_knob = selection().knob(),
                      .smoothed = smoothed_->isChecked()};
    if (row.kind == TermRow::Kind::Formula) equation.formula = row.term.formula;
    equation_->show_equation(std::move(equation));

    QString figures = terms_->figures_text(*selected);
    if (smoothed_->isChecked()) {
      const double value = tree_->values(*shown_, DescentSettings{}.last_sharpness)[*selected];
      figures = tr("%1; smoothed, %2").arg(figures, qt(value_text(value, row.term.unit)));
    }
    figures_->setText(row.kind == TermRow::Kind::Group ? QString() : figures);
  }

  void choose(size_t chosen) {
    show_selected();
    if (!selection().subject() || !tree_->is_of(selection().draft())) return;
    const TermRow& row = (*tree_)[chosen];
    if (row.kind == TermRow::Kind::Knob) {
      selection().select_knob(row.term.name);
    } else if (const OutlineRow* loop = tree_->loop_of(chosen)) {
      selection().select_loop(loop->key, loop->knobs);
    }
  }

  TermTree* terms_ = new TermTree;
  FormulaView* equation_ = new FormulaView("equation");
  QLabel* figures_ = plain_label("term_figures");
  QCheckBox* smoothed_ = with_tip(
      named<QCheckBox>("smoothed", tr("Smoothed")),
      tr("Shows the formula as a descent sees it at its last step. softmax and softmin round a corner, "
         "soft turns a comparison into a slope, and blend mixes two sides by it."));
  SharedTree tree_;
  const SketchSpace* wanted_ = nullptr;  ///< The latest job's, which keeps it alive while it runs.
  std::optional<Subject> shown_;         ///< What the figures are of.
  /// Empty if the selected trial is of another sketch.
  std::optional<std::vector<double>> trial_values_;
};

}  // namespace

Panel* formulas_panel(Selection& selection) { return new FormulasPanel(selection); }

}  // namespace runnel::ui
