#pragma once

#include <QDateTime>
#include <QList>
#include <QString>

#include "sessions/analysis/timing.h"

namespace runnel::ui {

/// What a list says of a session.
struct SessionDigest {
  QString device;
  std::optional<Timing> result{};
  QString result_of{};               ///< What took that time, such as "whole model".
  std::optional<double> speed_up{};  ///< Of the kernels, over their default schedules.
  QString gain{};                    ///< The same as `gain_text` words it.
  qint64 trials = 0;
  qint64 damaged_lines = 0;
  // Of the log, when it was read.
  QDateTime changed{};
  qint64 bytes = 0;
};

struct RecentSession {
  QString folder;
  QString workload;
  std::optional<SessionDigest> digest{};  ///< It may be out of date.
  QString fault{};                        ///< Why it cannot be read, once `checked_session` has tried.
  bool is_gone = false;
};

/// From the user's settings, the latest first. It looks at no folder.
QList<RecentSession> recent_sessions();
void remember_session(const RecentSession& session);
void forget_session(const QString& folder);

SessionDigest digest_of(const SessionState& state);
/// With its digest up to date, or with a fault. It reads the log only if that has changed, and may run on any
/// thread.
RecentSession checked_session(RecentSession session);
/// Stores the digest of a session that is among the recent ones.
void keep_digest(const RecentSession& session);

}  // namespace runnel::ui
