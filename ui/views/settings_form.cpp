#include "ui/views/settings_form.h"

#include <QCheckBox>
#include <QComboBox>
#include <QDir>
#include <QFormLayout>
#include <QLineEdit>
#include <QPlainTextEdit>
#include <QSpinBox>

#include "engine/search/policy.h"
#include "ui/models/text.h"
#include "ui/widgets/layouts.h"

namespace runnel::ui {

std::string typed_path(const QString& text) {
  const QString bare = text.trimmed();
  return (bare.startsWith("~/") ? QDir::homePath() + bare.mid(1) : bare).toStdString();
}

SettingsForm::SettingsForm() {
  const QString none = tr("No limit");
  form_ = add_tab(tr("Budget"));
  add_number("seconds", tr("Seconds"), none, tr("The run ends with whichever budget is spent first."),
             [](TuneSettings& s, int value) { s.seconds = value; });
  add_number("trial_budget", tr("Trials"), none, tr("A trial compiles, checks and times one schedule."),
             [](TuneSettings& s, int value) { s.trials = value; });
  add_number("task_seconds", tr("Seconds for each task"), none, tr("A task then retires."),
             [](TuneSettings& s, int value) { s.task_seconds = value; });
  add_number("task_trials", tr("Trials for each task"), none, tr("A task then retires."),
             [](TuneSettings& s, int value) { s.task_trials = value; });
  add_number("early_stop", tr("Retire a task after"), tr("Never"), tr("This many trials without a gain."),
             [](TuneSettings& s, int value) { s.early_stop = value; });
  add_number("session_early_stop", tr("End the run after"), tr("Never"),
             tr("This many trials without a gain for the whole workload."),
             [](TuneSettings& s, int value) { s.session_early_stop = value; });
  findChild<QSpinBox*>("seconds")->setValue(static_cast<int>(kDefaultSeconds));
  add_search_tab();
  form_ = add_tab(tr("Timing"));
  add_number("number", tr("Runs in a sample"), tr("Adaptive"), tr("A sample is the mean of its runs."),
             [](TuneSettings& s, int value) { s.number = value; });
  add_number("repeat", tr("Samples"), tr("Adaptive"), tr("A trial's figure is the median of its samples."),
             [](TuneSettings& s, int value) { s.repeat = value; });
  add_number("timeout", tr("Timeout, seconds"), tr("By the task's size"), tr("For one run of one candidate."),
             [](TuneSettings& s, int value) { s.timeout_s = value; });
  add_number("build_timeout", tr("Build timeout, seconds"), tr("Two minutes"),
             tr("For compiling and linking one candidate."),
             [](TuneSettings& s, int value) { s.build_timeout_s = value; });
  add_workers_tab();
}

void SettingsForm::add_workers_tab() {
  form_ = add_tab(tr("Workers"));
  auto* commands = with_tip(named<QPlainTextEdit>("workers"),
                            tr("Each command starts a runnel-worker. Several of one kind share the trials."));
  commands->setPlaceholderText(tr("To time on other machines, one command a line:\nssh HOST runnel-worker"));
  commands->setTabChangesFocus(true);
  form_->addRow(tr("Commands"), commands);
  connect(commands, &QPlainTextEdit::textChanged, this, &SettingsForm::edited);
  readers_.emplace_back([commands](TuneSettings& settings) {
    for (const QString& line : commands->toPlainText().split('\n')) {
      if (!line.trimmed().isEmpty()) settings.workers.push_back(line.trimmed().toStdString());
    }
  });
  add_number("launch_timeout", tr("Seconds to wait"), tr("Two minutes"),
             tr("For a worker to start, or to come back once all are lost."),
             [](TuneSettings& s, int value) { s.launch_timeout_s = value; });
}

void SettingsForm::add_search_tab() {
  form_ = add_tab(tr("Search"));
  auto* policy = with_tip(named<QComboBox>("policy"), tr("What proposes the schedules to try."));
  for (const std::string& name : policy_names()) policy->addItem(qt(name));
  auto* model = with_tip(named<QComboBox>("cost_model"),
                         tr("What predicts a schedule's time. xgboost gives no gradient."));
  model->addItems({"neural", "analytic", "xgboost"});
  auto* refine = with_tip(named<QCheckBox>("refine", tr("Refine with Droplet")),
                          tr("Coordinate descent on measured time, from each task's best."));
  refine->setChecked(true);
  form_->addRow(tr("Policy"), policy);
  form_->addRow(tr("Cost model"), model);
  form_->addRow(QString(), refine);
  for (const QComboBox* choice : {policy, model})
    connect(choice, &QComboBox::currentIndexChanged, this, &SettingsForm::edited);
  connect(refine, &QCheckBox::toggled, this, &SettingsForm::edited);
  readers_.emplace_back([=](TuneSettings& settings) {
    settings.search = policy->currentText().toStdString();
    settings.cost_model = static_cast<CostModelKind>(model->currentIndex());
    settings.refine = refine->isChecked();
  });
  add_number("seed", tr("Seed"), "0", tr("Another seed proposes other schedules."),
             [](TuneSettings& s, int value) { s.seed = static_cast<uint64_t>(value); });
  add_path("from", tr("Learn from"), tr("The folder of a session that seeds the model"),
           [](TuneSettings& s, const std::string& path) { s.from = {path}; });
  add_path("weights", tr("Weights"), tr("A file from runnel model train"),
           [](TuneSettings& s, const std::string& path) { s.weights = path; });
}

QFormLayout* SettingsForm::add_tab(const QString& title) {
  auto* tab = new QWidget;
  addTab(tab, title);
  return new QFormLayout(tab);
}

void SettingsForm::add_number(const char* name, const QString& label, const QString& unset,
                              const QString& tip, std::function<void(TuneSettings&, int)> set) {
  auto* field = with_tip(named<QSpinBox>(name), tip);
  field->setRange(0, 99'999'999);
  field->setSpecialValueText(unset);
  form_->addRow(label, field);
  connect(field, &QSpinBox::valueChanged, this, &SettingsForm::edited);
  readers_.emplace_back([field, set = std::move(set)](TuneSettings& settings) {
    if (field->value() > 0) set(settings, field->value());
  });
}

void SettingsForm::add_path(const char* name, const QString& label, const QString& tip,
                            std::function<void(TuneSettings&, const std::string&)> set) {
  auto* field = named<QLineEdit>(name);
  field->setPlaceholderText(tip);
  form_->addRow(label, field);
  connect(field, &QLineEdit::textChanged, this, &SettingsForm::edited);
  readers_.emplace_back([field, set = std::move(set)](TuneSettings& settings) {
    if (const std::string path = typed_path(field->text()); !path.empty()) set(settings, path);
  });
}

TuneSettings SettingsForm::settings() const {
  TuneSettings settings;
  for (const auto& read : readers_) read(settings);
  return settings;
}

}  // namespace runnel::ui
