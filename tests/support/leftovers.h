#pragma once

#include <QDir>
#include <QProcess>
#include <QUuid>
#include <csignal>

#include "tests/support/testing.h"

namespace runnel::testing {

/// Marks a process through its environment, so that all its descendants can be found, even as orphans.
class Family {
 public:
  /// What this process starts belongs to the family while the object lives.
  struct Membership {
    explicit Membership(const Family& family) { qputenv(kVariable, family.mark_.toUtf8()); }
    Membership(const Membership&) = delete;
    Membership& operator=(const Membership&) = delete;
    ~Membership() { qunsetenv(kVariable); }
  };

  void adopt(QProcess& process) const {
    QProcessEnvironment environment = QProcessEnvironment::systemEnvironment();
    environment.insert(kVariable, mark_);
    process.setProcessEnvironment(environment);
  }

  /// The command lines of those that live.
  QStringList members() const { return commands_by_id().values(); }

  /// Whether there was a member with that in its command line.
  bool signal_one(const QString& program, int signal) const {
    const QMap<int, QString> commands = commands_by_id();
    for (auto member = commands.begin(); member != commands.end(); ++member) {
      if (member.value().contains(program)) return kill(member.key(), signal) == 0;
    }
    return false;
  }

 private:
  static constexpr const char* kVariable = "RUNNEL_TEST_FAMILY";

  QMap<int, QString> commands_by_id() const {
    const auto content = [](const QString& path) {
      QFile file(path);
      return file.open(QFile::ReadOnly) ? file.readAll() : QByteArray();
    };
    QMap<int, QString> found;
    for (const QString& id : QDir("/proc").entryList({"[0-9]*"}, QDir::Dirs)) {
      if (content("/proc/" + id + "/environ").contains(mark_.toUtf8()))
        found[id.toInt()] = content("/proc/" + id + "/cmdline").replace('\0', ' ');
    }
    return found;
  }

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
