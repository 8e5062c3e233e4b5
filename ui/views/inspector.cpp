#include "ui/views/inspector.h"

#include <QCheckBox>
#include <QLabel>
#include <QLineEdit>
#include <QSplitter>
#include <QTabWidget>
#include <QVBoxLayout>

#include "sessions/wording.h"
#include "ui/views/code_view.h"
#include "ui/views/table_view.h"

namespace runnel::ui {
namespace {

QWidget* stacked(QWidget* top, QWidget* rest) {
  auto* page = new QWidget;
  auto* layout = new QVBoxLayout(page);
  layout->setContentsMargins(4, 4, 4, 4);
  layout->addWidget(top);
  layout->addWidget(rest, 1);
  return page;
}

std::string outcome_text(const Trial& trial) {
  if (trial.result.status == TrialStatus::Predicted) {
    return figure_text(trial.predicted_ms) + " ms predicted, never run. " + trial.result.message;
  }
  if (!trial.result.latency_ms()) return status_name(trial.result.status) + ": " + trial.result.message;
  return figure_text(trial.result.latency_ms()) + " ms measured, " + figure_text(trial.predicted_ms) +
         " ms predicted";
}

}  // namespace

Inspector::Inspector(QWidget* parent)
    : QWidget(parent),
      heading_(new QLabel),
      symbolic_(new QCheckBox(tr("Show tile sizes as &symbols"))),
      loops_(new CodeView("loops")),
      explanation_(new CodeView("explanation")),
      source_(new CodeView("source")) {
  jobs_.setMaxThreadCount(1);
  heading_->setObjectName("heading");
  heading_->setWordWrap(true);
  heading_->setTextFormat(Qt::RichText);
  heading_->setTextInteractionFlags(Qt::TextSelectableByMouse);
  auto* tabs = new QTabWidget;
  tabs->setObjectName("pages");
  tabs->addTab(make_loops_page(), tr("Schedule"));
  tabs->addTab(make_formulas_page(), tr("Formulas"));
  tabs->addTab(source_, tr("Source"));
  auto* layout = new QVBoxLayout(this);
  layout->setContentsMargins(4, 4, 0, 0);
  layout->addWidget(heading_);
  layout->addWidget(tabs, 1);
  clear();
}

QWidget* Inspector::make_loops_page() {
  symbolic_->setObjectName("symbolic");
  connect(symbolic_, &QCheckBox::toggled, this, &Inspector::display_loops);
  auto* page = new QSplitter(Qt::Vertical);
  page->addWidget(new TableView("knobs", &knobs_, KnobModel::kMeaning));
  page->addWidget(stacked(symbolic_, loops_));
  page->setSizes({260, 500});
  return page;
}

QWidget* Inspector::make_formulas_page() {
  auto* table = new TableView("formulas", &formulas_, FormulaModel::kFormula);
  table->setTextElideMode(Qt::ElideRight);
  auto* search = new QLineEdit;
  search->setObjectName("search");
  search->setPlaceholderText(tr("Filter by statement, feature or knob"));
  search->setClearButtonEnabled(true);
  explanation_->setPlaceholderText(tr("Select a row to see its whole formula."));
  explanation_->setLineWrapMode(QPlainTextEdit::WidgetWidth);
  connect(search, &QLineEdit::textChanged, table, &TableView::filter);
  connect(table, &TableView::selection_changed, this, [this, table] {
    const std::optional<size_t> row = table->selected();
    explanation_->setPlainText(row ? formulas_.explanation(*row) : QString());
  });
  auto* page = new QSplitter(Qt::Vertical);
  page->addWidget(stacked(search, table));
  page->addWidget(explanation_);
  page->setSizes({500, 200});
  return page;
}

void Inspector::clear() {
  ++latest_job_;
  heading_->setText(tr("No trial is selected."));
  display(nullptr);
}

void Inspector::show_trial(const Task& task, const Target& target, const Trial& trial, const QString& title) {
  const QString heading =
      QString("<b>%1</b><br>%2")
          .arg(title.toHtmlEscaped(), QString::fromStdString(outcome_text(trial)).toHtmlEscaped());
  jobs_.clear();
  jobs_.start([this, job = ++latest_job_, task, target, trial, heading] {
    std::shared_ptr<const Inspection> inspection;
    QString problem;
    try {
      inspection = std::make_shared<Inspection>(inspect(task, target, trial));
    } catch (const std::exception& error) {
      problem = "<br>" + QString(error.what()).toHtmlEscaped();
    }
    QMetaObject::invokeMethod(this, [this, job, inspection, text = heading + problem] {
      if (job != latest_job_) return;
      heading_->setText(text);
      display(inspection);
    });
  });
}

void Inspector::display(const std::shared_ptr<const Inspection>& inspection) {
  inspection_ = inspection;
  knobs_.set_inspection(inspection);
  formulas_.set_inspection(inspection);
  explanation_->clear();
  source_->show_text(inspection ? QString::fromStdString(inspection->source) : QString());
  display_loops();
}

void Inspector::display_loops() {
  if (!inspection_) return loops_->clear();
  const std::string& loops = symbolic_->isChecked() ? inspection_->symbolic_loops : inspection_->loops;
  loops_->show_text(QString::fromStdString(inspection_->expression + "\n" + loops));
}

}  // namespace runnel::ui
