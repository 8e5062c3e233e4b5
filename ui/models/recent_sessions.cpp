#include "ui/models/recent_sessions.h"

#include <QFileInfo>
#include <QSettings>

#include "sessions/log/log.h"

namespace runnel::ui {
namespace {

constexpr qsizetype kMaxRecent = 12;

/// Folders and workloads in turn.
QStringList stored() { return QSettings().value("recent").toStringList(); }

}  // namespace

QList<RecentSession> recent_sessions() {
  const QStringList words = stored();
  QList<RecentSession> sessions;
  for (qsizetype at = 0; at + 1 < words.size(); at += 2) {
    if (is_session(words[at].toStdString())) sessions.append({words[at], words[at + 1]});
  }
  return sessions;
}

void remember_session(const RecentSession& session) {
  QStringList words{QFileInfo(session.folder).absoluteFilePath(), session.workload};
  const QStringList earlier = stored();
  for (qsizetype at = 0; at + 1 < earlier.size() && words.size() < 2 * kMaxRecent; at += 2) {
    if (earlier[at] != words.front()) words << earlier[at] << earlier[at + 1];
  }
  QSettings().setValue("recent", words);
}

}  // namespace runnel::ui
