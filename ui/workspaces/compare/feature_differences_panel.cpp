#include "sessions/analysis/inspection.h"
#include "ui/models/table_model.h"
#include "ui/widgets/table_view.h"
#include "ui/workspaces/compare/panels.h"

namespace runnel::ui {
namespace {

/// The quantities that both have, with other values.
RowsModel::Rows feature_rows(const Subject& first, const Subject& second) {
  std::multimap<std::pair<std::string, std::string>, double> others;
  for (const Quantity& quantity : quantities_of(second))
    others.emplace(std::pair{quantity.group, quantity.name}, quantity.value);
  RowsModel::Rows rows;
  for (const Quantity& quantity : quantities_of(first)) {
    const auto [twin, end] = others.equal_range({quantity.group, quantity.name});
    if (twin == end) continue;
    const double other = others.extract(twin).mapped();
    if (std::abs(other - quantity.value) <= 1e-9 * std::abs(other)) continue;
    rows.push_back({Cell::text(quantity.name), Cell::text(quantity.group),
                    Cell::number(quantity.value, Cell::Form::Precise),
                    Cell::number(other, Cell::Form::Precise), Cell::ratio(quantity.value, other),
                    Cell::text(quantity.meaning, quantity.meaning)});
  }
  return rows;
}

/// What the cost model sees differently in the two schedules.
class FeatureDifferencesPanel : public PairPanel {
 public:
  FeatureDifferencesPanel(Selection& selection, Pairing& pairing)
      : PairPanel(selection, pairing),
        features_({{tr("Feature that differs"), false,
                    tr("A property of a statement, which the cost model reads.")},
                   {tr("Of"), false, tr("The statement of the nest.")},
                   {"A", true, tr("Its value in A.")},
                   {"B", true, tr("Its value in B.")},
                   {tr("A over B"), true, tr("The ratio of the two.")},
                   {tr("Meaning"), false, tr("What the feature counts.")}}) {
    auto* table = new TableView("feature_differences", &features_, {features_.columnCount() - 1});
    table->set_placeholder(tr("No feature that both have differs."));
    set_content(table);
  }

 private:
  void show_pair(const SchedulePair& pair) override {
    jobs().start(
        [first = pair.first.subject, second = pair.second.subject] {
          return first && second ? feature_rows(*first, *second) : RowsModel::Rows{};
        },
        [this](RowsModel::Rows rows) { features_.set_rows(std::move(rows)); });
  }

  RowsModel features_;
};

}  // namespace

Panel* feature_differences_panel(Selection& selection, Pairing& pairing) {
  return new FeatureDifferencesPanel(selection, pairing);
}

}  // namespace runnel::ui
