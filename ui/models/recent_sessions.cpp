#include "ui/models/recent_sessions.h"

#include <QFileInfo>
#include <QSettings>

#include "sessions/log/log.h"
#include "ui/models/text.h"

namespace runnel::ui {
namespace {

constexpr qsizetype kMaxRecent = 12;
/// It holds folders and workloads in turn.
constexpr const char* kRecentKey = "recent";
/// It holds a map from folders to digests.
constexpr const char* kDigestsKey = "recent_digests";

QVariantMap stored_digest(const SessionDigest& digest) {
  QVariantMap fields{{"device", digest.device},   {"result_of", digest.result_of},
                     {"trials", digest.trials},   {"damaged_lines", digest.damaged_lines},
                     {"changed", digest.changed}, {"bytes", digest.bytes}};
  if (digest.speed_up) fields.insert({{"speed_up", *digest.speed_up}, {"gain", digest.gain}});
  if (const std::optional<Timing>& result = digest.result) {
    fields.insert(
        {{"ms", result->ms}, {"predicted", result->is_predicted}, {"disturbed", result->is_disturbed}});
    if (result->interval)
      fields.insert({{"low_ms", result->interval->low}, {"high_ms", result->interval->high}});
  }
  return fields;
}

SessionDigest restored_digest(const QVariantMap& fields) {
  SessionDigest digest{.device = fields["device"].toString(),
                       .result_of = fields["result_of"].toString(),
                       .gain = fields["gain"].toString(),
                       .trials = fields["trials"].toLongLong(),
                       .damaged_lines = fields["damaged_lines"].toLongLong(),
                       .changed = fields["changed"].toDateTime(),
                       .bytes = fields["bytes"].toLongLong()};
  if (fields.contains("speed_up")) digest.speed_up = fields["speed_up"].toDouble();
  if (!fields.contains("ms")) return digest;
  digest.result = Timing{.ms = fields["ms"].toDouble(),
                         .is_predicted = fields["predicted"].toBool(),
                         .is_disturbed = fields["disturbed"].toBool()};
  if (fields.contains("low_ms"))
    digest.result->interval = ConfidenceInterval{fields["low_ms"].toDouble(), fields["high_ms"].toDouble()};
  return digest;
}

void store_recent(const QList<RecentSession>& sessions) {
  QStringList words;
  QVariantMap digests;
  for (const RecentSession& session : sessions.mid(0, kMaxRecent)) {
    words << session.folder << session.workload;
    if (session.digest) digests[session.folder] = stored_digest(*session.digest);
  }
  QSettings settings;
  settings.setValue(kRecentKey, words);
  settings.setValue(kDigestsKey, digests);
}

}  // namespace

QList<RecentSession> recent_sessions() {
  const QSettings settings;
  const QStringList words = settings.value(kRecentKey).toStringList();
  const QVariantMap digests = settings.value(kDigestsKey).toMap();
  QList<RecentSession> sessions;
  for (qsizetype at = 0; at + 1 < words.size(); at += 2) {
    sessions.append({words[at], words[at + 1]});
    if (digests.contains(words[at])) sessions.back().digest = restored_digest(digests[words[at]].toMap());
  }
  return sessions;
}

void remember_session(const RecentSession& session) {
  QList<RecentSession> sessions{{QFileInfo(session.folder).absoluteFilePath(), session.workload}};
  for (const RecentSession& earlier : recent_sessions()) {
    if (earlier.folder == sessions.front().folder) {
      sessions.front().digest = earlier.digest;
    } else {
      sessions.append(earlier);
    }
  }
  store_recent(sessions);
}

void forget_session(const QString& folder) {
  QList<RecentSession> sessions = recent_sessions();
  sessions.removeIf([&](const RecentSession& session) { return session.folder == folder; });
  store_recent(sessions);
}

void keep_digest(const RecentSession& session) {
  QList<RecentSession> sessions = recent_sessions();
  const auto known = std::ranges::find(sessions, session.folder, &RecentSession::folder);
  if (known == sessions.end()) return;
  *known = session;
  store_recent(sessions);
}

SessionDigest digest_of(const SessionState& state) {
  SessionDigest digest{.device = qt(state.header().target.description()),
                       .result = whole_model_timing(state),
                       .result_of = QObject::tr("whole model"),
                       .trials = std::ssize(state.trials()),
                       .damaged_lines = static_cast<qint64>(state.damaged_lines())};
  if (!digest.result) {
    digest.result = kernels_timing(state);
    digest.result_of =
        state.header().kernels_take_turns() ? QObject::tr("sum of kernels") : QObject::tr("best schedule");
  }
  const std::optional<Timing> before = default_kernels_timing(state), after = kernels_timing(state);
  if (before && after) {
    digest.speed_up = before->ms / after->ms;
    digest.gain = qt(gain_text(before, after));
  }
  return digest;
}

RecentSession checked_session(RecentSession session) {
  const std::filesystem::path folder = session.folder.toStdString();
  const QFileInfo log_file(qt(log_path(folder)));
  session.is_gone = !log_file.exists();
  // Taken first, so that lines which are added during the reading count as a change.
  const QDateTime changed = log_file.lastModified();
  const qint64 bytes = log_file.size();
  if (session.digest && session.digest->changed == changed && session.digest->bytes == bytes) return session;
  try {
    const SessionState state = read_session(folder);
    session.workload = qt(state.header().workload.text);
    session.digest = digest_of(state);
    session.digest->changed = changed;
    session.digest->bytes = bytes;
  } catch (const std::runtime_error& error) {
    session.digest.reset();
    session.fault = QString::fromUtf8(error.what());
  }
  return session;
}

}  // namespace runnel::ui
