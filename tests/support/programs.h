#pragma once

#include <QJsonDocument>
#include <QJsonObject>
#include <QProcess>

#include "engine/support/files.h"
#include "tests/support/testing.h"

/// Running the built programs as a user would.
namespace runnel::testing {

constexpr int kPatienceMs = 300000;

struct Outcome {
  int status;
  QString output;
  QString errors;

  QJsonObject json() const { return QJsonDocument::fromJson(output.toUtf8()).object(); }
};

inline QString program(const char* name) { return QString::fromStdString(beside_executable(name)); }

inline Outcome finish(QProcess& process) {
  ensure(process.waitForFinished(kPatienceMs) && process.exitStatus() == QProcess::NormalExit,
         "the program hung or crashed");
  return {process.exitCode(), process.readAllStandardOutput(), process.readAllStandardError()};
}

inline Outcome run_in(const QString& folder, const QString& command, const QStringList& arguments) {
  QProcess process;
  process.setWorkingDirectory(folder);
  process.start(command, arguments);
  return finish(process);
}

inline Outcome run_program(const char* name, const QStringList& arguments) {
  return run_in({}, program(name), arguments);
}

inline Outcome runnel_with(const QStringList& arguments) { return run_program("runnel", arguments); }

}  // namespace runnel::testing
