#include "ui/models/text.h"

#include <QObject>

namespace runnel::ui {

QString outcome_text(const Trial& trial) {
  const Measurement& result = trial.result;
  if (result.status == TrialStatus::Predicted) {
    return QObject::tr("%1 ms predicted, never run").arg(figure_string(trial.predicted_ms));
  }
  if (!result.latency_ms()) return qt(status_name(result.status) + ": " + result.message).simplified();
  return QObject::tr("%1 ms measured").arg(figure_string(result.latency_ms()));
}

}  // namespace runnel::ui
