#pragma once

#include <QList>
#include <QString>

namespace runnel::ui {

struct RecentSession {
  QString folder;
  QString workload;
};

/// From the user's settings, the latest first. Those whose folders are gone are left out.
QList<RecentSession> recent_sessions();
void remember_session(const RecentSession& session);

}  // namespace runnel::ui
