#pragma once

#include "engine/io/workload.h"
#include "engine/search/descent.h"
#include "sessions/log/state.h"
#include "sessions/tuning/control.h"
#include "sessions/tuning/devices.h"

#include <variant>

namespace runnel {

/// One run of tuning. It ends with whichever budget runs out first. `all_settings` says what the fields mean.
struct TuneSettings {
  std::optional<double> seconds{};
  std::optional<int> trials{};
  std::optional<int> early_stop{};
  uint64_t seed = 0;
  std::string search = "gradient";
  std::string cost_model = "neural";
  std::optional<int> number{};
  std::optional<int> repeat{};
  std::optional<double> timeout_s{};
  bool refine = true;
  std::optional<double> task_seconds{};
  std::optional<int> task_trials{};
  std::optional<int> session_early_stop{};
  std::vector<std::string> from{};
  std::string weights{};
  std::vector<std::string> without{};
  std::vector<std::string> workers{};
  std::optional<double> launch_timeout_s{};
  std::optional<double> build_timeout_s{};
  bool confirm = true;
  std::optional<double> tolerance{};
  std::string samples{};

  // Only Runnel itself sets these.
  bool final_races = true;
  /// If there are any, the run does these in place of a search.
  std::vector<ManualRequest> manual_requests{};
  bool stands_by = false;  ///< In place of a search, it serves requests until it is stopped.

  bool searches() const { return manual_requests.empty() && !stands_by; }
  /// With each budget given so many times more.
  TuneSettings extended(int times) const;
  /// Without one, the run ends when it has stopped gaining.
  bool has_budget() const { return seconds || trials || task_seconds || task_trials; }
  /// Whether a part of the search is on.
  bool uses(const std::string& part) const { return std::ranges::find(without, part) == without.end(); }
  CostModelKind cost_model_kind() const;
};

/// Declares one setting. The flags of `tune`, its manual page and completion, the dialog's fields and
/// `command_line` are all made from these.
struct Setting {
  template <class... Types>
  using FieldOf = std::variant<Types TuneSettings::*...>;

  std::string flag;
  /// An optional number is above 0, and a list may be given several times.
  FieldOf<std::optional<double>, std::optional<int>, uint64_t, bool, std::string, std::vector<std::string>>
      field;
  std::string tab;  ///< Of the dialog. One without a tab is for the command line alone.
  std::string label;
  std::string meaning;
  std::string unset{};  ///< What holds if it is not given.
  /// Of text that has no choices, where all but a `COMMAND` is a path. A number that is a `SHARE` lies
  /// below 1.
  std::string value_name{};
  std::vector<std::string> choices{};
  bool is_repeated = true;  ///< By a later run that goes on as the last one did.

  bool is_command() const { return value_name == "COMMAND"; }
};

const std::vector<Setting>& all_settings();

/// The record that lets a later run go on in the same way.
RunStart run_start(const TuneSettings& settings, double elapsed_s);
/// Those of the session's last search, without its workers. Nothing if the log lacks them.
std::optional<TuneSettings> last_settings(const SessionState& state);

/// For a run that does only these requests, and times and searches as one with `usual` does.
TuneSettings serving(TuneSettings usual, std::vector<ManualRequest> requests);

/// Throws `InputError` if the settings contradict each other, and `SystemError` if they need a library that
/// is missing.
void check_settings(const TuneSettings& settings);

/// What a run knows before its first trial: the files that its settings name.
struct WarmStart {
  /// Throws `InputError` if one is unusable.
  explicit WarmStart(const TuneSettings& settings);

  bool is_for(const TuneSettings& settings) const {
    return from == settings.from && weights == settings.weights;
  }
  /// Throws `InputError` unless the sessions are for this kind of device.
  void check_fits(const Target& target) const;

  std::vector<std::string> from;
  std::string weights;
  std::vector<SessionState> sessions;
  Ensemble networks;
};

/// Which session to open, or to start.
struct SessionRequest {
  std::filesystem::path folder;
  std::optional<Workload> workload{};  ///< May be left out for a session that exists.
  TargetRequest target{};
  bool predict_only = false;  ///< Ignored without a workload: the session then goes on as it began.
};

/// `word`, in quotes if a shell needs them.
std::string for_shell(const std::string& word);

/// The `runnel tune` command that does the same, quoted for a POSIX shell. Defaults are left out.
std::string command_line(const SessionRequest& request, const TuneSettings& settings);

}  // namespace runnel
