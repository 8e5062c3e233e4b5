#include "ui/models/text.h"

#include <QObject>

namespace runnel::ui {

QString trial_text(const SessionState& state, size_t position) {
  const Trial& trial = state.trials().at(position);
  return QObject::tr("Trial %1, %2: %3")
      .arg(QString::number(trial.id), qt(trial.origin), qt(outcome_text(state, position)))
      .simplified();
}

}  // namespace runnel::ui
