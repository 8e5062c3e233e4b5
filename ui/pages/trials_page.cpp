#include "ui/pages/trials_page.h"

#include <QLineEdit>

#include "ui/widgets/layouts.h"
#include "ui/widgets/table_view.h"

namespace runnel::ui {

/// Filtering a long table takes a while, so it waits for a pause in the typing.
constexpr int kTypingPauseMilliseconds = 200;

TrialsPage::TrialsPage(Workbench& bench, QMenu* exports)
    : Page(bench, Needs::Session),
      trials_(bench),
      table_(new TableView("trials", &trials_, TrialModel::kSchedule)) {
  auto* words = named<QLineEdit>("trial_filter");
  words->setPlaceholderText(tr("Filter by origin, status, sketch or knob, such as: droplet m_reg=6"));
  words->setClearButtonEnabled(true);
  auto* pause = new QTimer(this);
  pause->setSingleShot(true);
  pause->setInterval(kTypingPauseMilliseconds);
  auto* export_button = named<QPushButton>("exports", tr("Export"));
  export_button->setMenu(exports);
  table_->set_placeholder(tr("This task has no trial yet."));
  set_content(column({row({words, export_button}, words), table_}, table_));

  connect(words, &QLineEdit::textChanged, pause, qOverload<>(&QTimer::start));
  connect(pause, &QTimer::timeout, this, [this, words] {
    table_->filter(words->text());
    refresh(kTrial);
  });
  connect(table_, &TableView::chosen, this,
          [this, &bench](size_t row) { bench.select_trial(trials_.position_at(row)); });
}

void TrialsPage::refresh(Changes changes) {
  trials_.catch_up(changes);
  if (!changes.testFlag(kTrial)) return;
  const std::optional<size_t> trial = bench().trial();
  table_->select(trial ? trials_.row_of(*trial) : std::nullopt);
}

}  // namespace runnel::ui
