#include "sessions/tuning/background.h"

#include <utility>

namespace runnel {

BackgroundSession::BackgroundSession(SessionRequest request, std::optional<TuneSettings> settings)
    : thread_([this, request = std::move(request), settings = std::move(settings)] {
        try {
          post(Finished{run(request, settings)});
        } catch (const Interrupted&) {
          post(Finished{});
        } catch (const std::exception& error) {
          post(Finished{.error = error.what()});
        }
      }) {}

Ending BackgroundSession::run(const SessionRequest& request, const std::optional<TuneSettings>& settings) {
  if (!settings) {
    read(request.folder);
    return Ending::Stopped;
  }
  Session session(request, *settings, [this] { return control_.stopped(); });
  post(Opened{session.state()});
  if (!session.opening_notice().empty()) post(Notice{0, session.opening_notice()});
  const Ending ending = session.tune(*settings, control_, [this](const Record& record) { post(record); });
  const std::string failures = failed_tasks_text(session.state());
  if (ending != Ending::Stopped && settings->searches() && !failures.empty()) throw SystemError(failures);
  return ending;
}

void BackgroundSession::read(const std::filesystem::path& folder) {
  if (!is_being_tuned(folder)) return post(Opened{read_session(folder)});
  LogFollower follower(folder);
  post(Opened{follower.state(), true});
  for (bool goes_on = true; goes_on && !control_.stopped();) {
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
    goes_on = is_being_tuned(folder);
    for (Record& record : follower.read_on()) post(std::move(record));
  }
}

void BackgroundSession::post(Event event) {
  const std::scoped_lock lock(mutex_);
  events_.push_back(std::move(event));
}

std::vector<BackgroundSession::Event> BackgroundSession::take_events() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(events_, {});
}

}  // namespace runnel
