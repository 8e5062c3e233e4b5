#include <QComboBox>
#include <QLineEdit>
#include <QTabWidget>
#include <algorithm>

#include "sessions/analysis/formula_sheet.h"
#include "ui/models/table_model.h"
#include "ui/models/text.h"
#include "ui/widgets/formula_view.h"
#include "ui/widgets/layouts.h"
#include "ui/widgets/plot.h"
#include "ui/widgets/size_sliders.h"
#include "ui/widgets/table_view.h"
#include "ui/workspaces/workbench/panels.h"

namespace runnel::ui {
namespace {

using Style = Series::Style;

Series series_of(const Response::Curve& curve, const std::string& name, Style style, Tone tone) {
  Series series{name, style, tone};
  for (const auto& [knob, value] : curve) series.points.emplace_back(knob, value);
  return series;
}

/// The prior, the limits and the features of the selected trial, and how each answers to the knobs.
class FormulasPanel : public Panel {
 public:
  enum Listed : uint8_t { kStrongest, kVarying, kAll };
  explicit FormulasPanel(Selection& selection)
      : Panel(selection, Needs::Subject),
        formulas_({{tr("Formula"), false, tr("The prior, a limit, or a feature that the cost model reads.")},
                   {tr("Of"), false, tr("The statement of the nest that it describes.")},
                   {tr("Value"), true, tr("In the selected trial.")},
                   {tr("Smoothed"), true, tr("As the descent sees it at its last step.")},
                   {tr("Sensitivity"), true,
                    tr("By how many percent the prediction rises if this alone rises by 1%.")}}),
        knobs_({{tr("Knob"), false, tr("Selecting one plots the formula against it.")},
                {tr("Value"), true, tr("In the selected trial.")},
                {tr("Derivative"), true, tr("Of the smoothed formula, by this knob.")}}) {
    auto* words = named<QLineEdit>("formula_filter");
    words->setPlaceholderText(tr("Search by name or statement"));
    words->setClearButtonEnabled(true);
    meaning_->setWordWrap(true);
    with_tip(smoothed_, tr("softmax and softmin round a corner, soft turns a comparison into a slope, and "
                           "blend mixes two sides by it."));
    auto* typeset = named<QTabWidget>("formula_forms");
    typeset->addTab(scrolled(exact_), tr("Exact"));
    typeset->addTab(scrolled(smoothed_), tr("Smoothed, as the descent sees it"));
    scope_->addItems({tr("That matter most"), tr("That depend on a knob"), tr("All")});
    QWidget* response = split("formulas_response", Qt::Horizontal, {{knob_table_, 1}, {plot_, 2}});
    QWidget* right =
        split("formulas_right", Qt::Vertical, {{column({meaning_, typeset}, typeset), 3}, {response, 2}});
    QWidget* panes = split("formulas_panes", Qt::Horizontal,
                           {{column({row({words, scope_}, words), table_}, table_), 2}, {right, 3}});
    set_content(column({new SizeSliders(selection), panes}, panes));
    connect(words, &QLineEdit::textChanged, this, [this](const QString& text) {
      if (scope_->currentIndex() == kStrongest) scope_->setCurrentIndex(kVarying);
      table_->filter(text);
    });
    connect(scope_, &QComboBox::currentIndexChanged, this, &FormulasPanel::list_formulas);
    connect(table_, &TableView::chosen, this, [this](size_t row) {
      chosen_ = listed_[row];
      show_formula();
    });
    connect(knob_table_, &TableView::chosen, this, [this, &selection](size_t row) {
      if (subject_ && row < subject_->knobs().size()) selection.select_knob(subject_->knobs()[row].name);
    });
    connect(&sweeper_, &Jobs::failed, meaning_, &QLabel::setText);
  }

  bool busy() const override { return Panel::busy() || sweeper_.busy(); }

 private:
  void refresh(Changes changes) override {
    if (!changes.testAnyFlags(kSubject | kModel | kSize)) {
      if (changes.testFlag(kKnob)) show_formula();
      return;
    }
    const Subject& subject = selection().subject().value();
    jobs().start([subject] { return std::make_shared<const FormulaSheet>(formula_sheet(subject)); },
                 [this, subject](std::shared_ptr<const FormulaSheet> sheet) {
                   const auto is_chosen = [&](const Quantity& quantity) {
                     return sheet_ && quantity.name == sheet_->quantities[chosen_].name &&
                            quantity.group == sheet_->quantities[chosen_].group;
                   };
                   const auto found = std::ranges::find_if(sheet->quantities, is_chosen);
                   chosen_ = found == sheet->quantities.end()
                                 ? (sheet->strongest.empty() ? 0 : sheet->strongest.front())
                                 : static_cast<size_t>(found - sheet->quantities.begin());
                   sheet_ = std::move(sheet);
                   subject_ = subject;
                   list_formulas();
                   show_formula();
                 });
  }

  void list_formulas() {
    if (!sheet_) return;
    listed_ = scope_->currentIndex() == kStrongest ? sheet_->strongest : std::vector<size_t>{};
    for (size_t q = 0; q < sheet_->quantities.size(); ++q) {
      const bool is_wanted = q == chosen_ || scope_->currentIndex() == kAll ||
                             (scope_->currentIndex() == kVarying && !sheet_->knobs[q].empty());
      if (is_wanted && std::ranges::count(listed_, q) == 0) listed_.push_back(q);
    }
    RowsModel::Rows rows;
    for (const size_t q : listed_) {
      const Quantity& quantity = sheet_->quantities[q];
      std::optional<double> sensitivity = sheet_->sensitivities[q];
      if (sensitivity) sensitivity = std::round(*sensitivity * 1e3) / 1e3 + 0.0;
      rows.push_back({Cell::text(quantity.name, quantity.name + ": " + quantity.meaning),
                      Cell::text(quantity.group), Cell::number(quantity.value, Cell::Form::Precise),
                      Cell::number(sheet_->smoothed[q], Cell::Form::Precise),
                      Cell::number(sensitivity, Cell::Form::Precise)});
    }
    formulas_.set_rows(std::move(rows));
    table_->select(std::ranges::find(listed_, chosen_) - listed_.begin());
  }

  void show_formula() {
    if (!sheet_) return;
    const Quantity& quantity = sheet_->quantities[chosen_];
    meaning_->setText(qt(quantity.name + ", of " + quantity.group + ": " + quantity.meaning));
    for (FormulaView* view : {exact_, smoothed_})
      view->show_formula(sheet_, chosen_, subject_->sketch().knob_names(), selection().knob());
    sweeper_.start(
        [formula = quantity.formula, subject = *subject_, knob = subject_->knob_named(selection().knob())] {
          return response_of(formula, subject, knob);
        },
        [this](const Response& response) { show_response(response); });
  }

  void show_response(const Response& response) {
    RowsModel::Rows rows;
    for (const Knob& knob : subject_->knobs()) {
      rows.push_back({Cell::text(knob.name, knob.meaning), Cell::whole(subject_->schedule.knobs[rows.size()]),
                      Cell::number(response.derivatives[rows.size()], Cell::Form::Precise)});
    }
    knobs_.set_rows(std::move(rows));
    const std::optional<size_t> knob = subject_->knob_named(selection().knob());
    knob_table_->select(knob);
    if (!knob) return plot_->show_chart({.note = "This sketch has no knob."});
    const Quantity& quantity = sheet_->quantities[chosen_];
    Chart chart{.series = {series_of(response.smoothed, "smoothed", Style::Line, Tone::Orange),
                           series_of(response.exact, "exact", Style::Circles, Tone::Blue),
                           {{},
                            Style::Selection,
                            Tone::Ink,
                            {{static_cast<double>(subject_->schedule.knobs[*knob]), quantity.value}}}}};
    chart.x = {selection().knob(), chart.span(&ChartPoint::x, true), ChartAxis::Scale::Doublings};
    chart.y = {quantity.name, chart.span(&ChartPoint::y, false)};
    plot_->show_chart(std::move(chart));
  }

  RowsModel formulas_;
  RowsModel knobs_;
  QComboBox* scope_ = with_tip(named<QComboBox>("formula_scope"), tr("Which formulas to list."));
  TableView* table_ = new TableView("formulas", &formulas_, {0});
  TableView* knob_table_ = new TableView("derivatives", &knobs_, {0});
  QLabel* meaning_ = plain_label("meaning");
  FormulaView* exact_ = new FormulaView("exact", false);
  FormulaView* smoothed_ = new FormulaView("smoothed", true);
  Plot* plot_ = new Plot("response");
  std::shared_ptr<const FormulaSheet> sheet_;
  std::optional<Subject> subject_;  ///< Of the sheet.
  std::vector<size_t> listed_;      ///< The sheet's quantity in each row.
  size_t chosen_ = 0;
  Jobs sweeper_;
};

}  // namespace

Panel* formulas_panel(Selection& selection) { return new FormulasPanel(selection); }

}  // namespace runnel::ui
