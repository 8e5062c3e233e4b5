#pragma once

#include <QDir>
#include <QProcess>
#include <QUuid>

#include "tests/support/testing.h"

namespace runnel::testing {

/// Marks a process through its environment, so that all its descendants can be found, even as orphans.
class Family {
 public:
  void adopt(QProcess& process) const {
    QProcessEnvironment environment = QProcessEnvironment::systemEnvironment();
    environment.insert("RUNNEL_TEST_FAMILY", mark_);
    process.setProcessEnvironment(environment);
  }

  /// The command lines of those that live.
  QStringList members() const {
    const auto content = [](const QString& path) {
      QFile file(path);
      return file.open(QFile::ReadOnly) ? file.readAll() : QByteArray();
    };
    QStringList found;
    for (const QString& id : QDir("/proc").entryList({"[0-9]*"}, QDir::Dirs)) {
      if (content("/proc/" + id + "/environ").contains(mark_.toUtf8())) {
        found << content("/proc/" + id + "/cmdline").replace('\0', ' ');
      }
    }
    return found;
  }

 private:
  QString mark_ = QUuid::createUuid().toString();
};

/// A shell script in `folder` that takes a tool's place in PATH while the object lives.
class FakeTool {
 public:
  FakeTool(const QTemporaryDir& folder, const QString& name, const QString& script) {
    QDir(folder.path()).mkpath("tools");
    QFile file(folder.filePath("tools/" + name));
    ensure(file.open(QFile::WriteOnly), "cannot write a script");
    file.write(("#!/bin/sh\nPATH='" + path_ + "'\n" + script + "\n").toUtf8());
    file.setPermissions(QFile::ReadOwner | QFile::WriteOwner | QFile::ExeOwner);
    qputenv("PATH", folder.filePath("tools").toUtf8() + ":" + path_);
  }
  FakeTool(const FakeTool&) = delete;
  FakeTool& operator=(const FakeTool&) = delete;
  ~FakeTool() { qputenv("PATH", path_); }

 private:
  QByteArray path_ = qgetenv("PATH");
};

}  // namespace runnel::testing
