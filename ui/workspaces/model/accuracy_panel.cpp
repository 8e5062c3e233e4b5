#include <fmt/format.h>

#include <QLayout>
#include <QSlider>
#include <cfloat>
#include <cmath>

#include "sessions/analysis/accuracy.h"
#include "sessions/analysis/wording.h"
#include "sessions/charts/accuracy_chart.h"
#include "ui/models/text.h"
#include "ui/widgets/layouts.h"
#include "ui/widgets/plot.h"
#include "ui/widgets/table_view.h"
#include "ui/workspaces/model/panels.h"

namespace runnel::ui {
namespace {

/// The slider counts so many notches for each factor of ten, from 0.0001 to 0.5.
constexpr double kNotchesInDecade = 40;
constexpr int kLowestNotch = -160, kHighestNotch = -12;

/// With two digits, as people would type it.
double tolerance_at(int notch) {
  return QString::number(std::pow(10, notch / kNotchesInDecade), 'g', 2).toDouble();
}

/// The length of the path that all layers' names begin with, such as "/encoder/".
size_t common_path(const Choice& choice) {
  std::string_view common = choice.layers.front().products.front();
  for (const Choice::Layer& layer : choice.layers)
    common = {common.begin(), std::ranges::mismatch(common, layer.products.front()).in1};
  return common.rfind('/') + 1;
}

/// What a tolerance buys, and which layers pay for it. The slider shows another from the stored prices.
class AccuracyPanel : public Panel {
 public:
  explicit AccuracyPanel(Selection& selection)
      : Panel(selection, Needs::Session),
        layers_({{tr("Layer"), false, tr("The products that read one input share their method.")},
                 {tr("Method"), false, tr("The tooltip has the time and the error of each method.")},
                 {tr("Time"), true, tr("Its share of the model's time, before tuning.")},
                 {tr("Error"), true, tr("Its share of the square of the model's error.")}}) {
    slider_->setRange(kLowestNotch, kHighestNotch);
    slider_->setPageStep(static_cast<int>(kNotchesInDecade / 4));
    QWidget* panes = split("accuracy_split", Qt::Horizontal, {{plot_, 1}, {table_, 1}});
    views_ = column({row({label_for(slider_, tr("Tolerance")), slider_, retune_}, slider_), outlook_, panes},
                    panes);
    views_->layout()->setContentsMargins({});
    set_content(column({summary_, views_}, views_));
    table_->sortByColumn(3, Qt::DescendingOrder);
    plot_->set_describer([this](size_t steps) { return qt(methods_text(*choice_, steps)); });
    connect(plot_, &Plot::clicked, this,
            [this](size_t steps) { show_tolerance(choice_->error_after(steps)); });
    connect(slider_, &QSlider::valueChanged, this,
            [this](int notch) { show_tolerance(tolerance_at(notch)); });
    connect(table_, &TableView::chosen, this, [this, &selection](size_t row) {
      if (const std::optional<size_t> task = task_of_layer(state().header(), choice_->layers[row]))
        selection.select_task(*task);
    });
  }

 private:
  void refresh(Changes /*changes*/) override {
    retune_->setEnabled(can_retune());
    if (choice_ && choice_ == state().header().workload.choice) return;
    choice_ = state().header().workload.choice;
    views_->setVisible(choice_ != nullptr);
    summary_->setText(
        choice_ ? qt(accuracy_text(state().header()))
                : tr("This session has no tolerance. Resume it with other settings, by Ctrl+F5, and give "
                     "a tolerance and a folder of samples under Accuracy."));
    if (!choice_) return;
    show_tolerance(choice_->tolerance);
    plot_->fit();
  }

  bool can_retune() const {
    return choice_ && tolerance_ != choice_->tolerance &&
           selection().session().phase() == SessionController::Phase::Idle;
  }

  void show_tolerance(double tolerance) {
    tolerance_ = std::clamp(tolerance, DBL_MIN, std::max(tolerance_at(kHighestNotch), choice_->tolerance));
    const QSignalBlocker quiet(slider_);
    if (tolerance_ != tolerance_at(slider_->value()))
      slider_->setValue(static_cast<int>(std::lround(kNotchesInDecade * std::log10(tolerance_))));
    const size_t steps =
        tolerance_ == choice_->tolerance ? choice_->taken : choice_->steps_within(tolerance_);
    outlook_->setText(tr("%1 is expected to give %2 times the exact model's speed, with %3.")
                          .arg(QString::number(tolerance_, 'g', 2),
                               QString::number(choice_->ms_after(0) / choice_->ms_after(steps), 'f', 2),
                               qt(methods_text(*choice_, steps))));
    outlook_->setVisible(!choice_->layers.empty());
    plot_->show_chart(accuracy_chart(*choice_, tolerance_));
    retune_->setEnabled(can_retune());
    RowsModel::Rows rows;
    const size_t path = choice_->layers.empty() ? 0 : common_path(*choice_);
    for (const auto& [layer, option, of_time, of_error] : layer_shares(*choice_, steps)) {
      std::string products = layer->label, prices;
      for (const std::string& product : layer->products) products += "\n" + product;
      for (const Choice::Option& each : layer->options)
        prices += fmt::format("{}{}: {}, error {:.2g}", prices.empty() ? "" : "\n", each.method,
                              time_text(each.ms), each.error);
      rows.push_back({Cell::text(layer->products.front().substr(path), products),
                      Cell::text(option->method, prices), Cell::number(of_time, Cell::Form::Bar),
                      Cell::number(of_error, Cell::Form::Bar)});
    }
    layers_.set_rows(std::move(rows));
  }

  void retune() {
    SessionController& session = selection().session();
    TuneSettings settings = session.last_settings().value_or(TuneSettings{});
    settings.tolerance = tolerance_;
    settings.samples = choice_->samples_folder;
    session.resume_with(settings);
  }

  std::shared_ptr<const Choice> choice_;
  double tolerance_ = 0;  ///< The one on show.
  RowsModel layers_;
  QLabel* summary_ = wrapped_label("accuracy_summary");
  QLabel* outlook_ = wrapped_label("accuracy_outlook");
  QSlider* slider_ =
      with_tip(named<QSlider>("tolerance_slider", Qt::Horizontal),
               tr("Shows what another tolerance would give, by the prices. It changes nothing."));
  QPushButton* retune_ =
      button("retune", tr("Tune for this"),
             tr("Judges this tolerance on the session's samples, and tunes on with the last settings."),
             [this] { retune(); });
  Plot* plot_ = new Plot("speed_by_error");
  TableView* table_ = new TableView("layer_methods", &layers_, {0});
  QWidget* views_;
};

}  // namespace

Panel* accuracy_panel(Selection& selection) { return new AccuracyPanel(selection); }

}  // namespace runnel::ui
