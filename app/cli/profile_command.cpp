#include <fmt/format.h>

#include <ranges>
#include <sstream>

#include "app/cli/commands.h"
#include "app/cli/output.h"
#include "app/cli/signals.h"
#include "engine/loops/print.h"
#include "sessions/analysis/time_shares.h"
#include "sessions/log/resolution.h"
#include "sessions/tuning/kernel_profile.h"
#include "sessions/tuning/session.h"

namespace runnel::cli {
namespace {

constexpr size_t kInstructionsShown = 10;
/// A longer statement is cut short in the table.
constexpr size_t kWidestStatement = 85;

std::vector<int> trials_to_profile(const SessionState& state, const Options& options) {
  if (options.trial != 0) {
    if (!state.has_trial(options.trial))
      throw InputError(fmt::format("the session has no trial {}", options.trial));
    const Trial& trial = state.trial_numbered(options.trial);
    if (!options.task.empty() && state.task_named(options.task) != state.task_named(trial.task))
      throw InputError(
          fmt::format("trial {} is of the task '{}', not '{}'", trial.id, trial.task, options.task));
    if (!trial.figure_ms())
      throw InputError(fmt::format("trial {} failed with {}", trial.id, status_name(trial.result.status)));
    return {trial.id};
  }
  std::vector<int> trials;
  for (const size_t task :
       options.task.empty() ? state.current_tasks() : std::vector{state.task_named(options.task)}) {
    if (const Trial* best = state.best_trial(task)) trials.push_back(best->id);
  }
  if (trials.empty()) throw InputError("there is no schedule to profile, since no trial has passed");
  return trials;
}

/// Adds a profile of each trial to the log. Where the rules have changed, it is of the nearest schedule,
/// which gets a trial of its own. Gives the trials that have the profiles.
std::vector<int> sample_trials(SessionState& state, const std::vector<int>& trials, const Options& options) {
  TuneSettings settings = options.tune;
  for (const int id : trials) {
    const Trial& trial = state.trial_numbered(id);
    const SearchSpace space = space_of(state.tasks()[state.task_named(trial.task)], state.header().target);
    const Schedule schedule = nearest_to(trial, space);
    ManualRequest request;
    request.task = trial.task;
    request.schedules = {{space[schedule.sketch].sketch().name, space.named_knobs(schedule)}};
    request.profiles = true;
    settings.manual_requests.push_back(std::move(request));
  }
  Control& control = stop_on_signals();
  Session session({options.session}, settings, [&control] { return control.stopped(); });
  std::vector<int> sampled;
  const Ending ending = session.tune(settings, control, [&](const Record& record) {
    if (const auto* notice = std::get_if<Notice>(&record))
      fmt::print(stderr, "{}\n", printable(notice->text));
    if (const auto* profile = std::get_if<SampledProfile>(&record)) sampled.push_back(profile->trial);
  });
  if (ending == Ending::Stopped) throw Interrupted();
  state = session.state();
  return sampled;
}

/// Lists a row and those inside it. The text leaves out the insides of one that takes no time.
void list_rows(const OutlineRow& row, size_t depth, Json& rows, std::string& text) {
  if (!row.estimated_share) return;
  std::string line = row.headline();
  rows.push_back({{"depth", depth},
                  {"text", line},
                  {"kind", row.kind ? loop_word(*row.kind) : ""},
                  {"measured_share", optional_json(row.measured_share)},
                  {"estimated_share", *row.estimated_share},
                  {"hottest", row.is_hot}});
  line.insert(0, 2 * depth, ' ');
  if (line.size() > kWidestStatement) line = line.substr(0, kWidestStatement) + "...";
  text += fmt::format("{:>8}  {:>9}  {}{}\n", row.measured_share ? share_text(*row.measured_share) : "-",
                      share_text(*row.estimated_share), line, row.is_hot ? "  <- hottest" : "");
  std::string inside;
  for (const OutlineRow& child : row.children) list_rows(child, depth + 1, rows, inside);
  if (std::max(row.measured_share.value_or(0), *row.estimated_share) >= kLeastShare) text += inside;
}

std::string list_instructions(const Subject& subject, const SampledProfile& profile, Json& entry) {
  entry["instructions"] = Json::array();
  const Code code = code_of(subject.nest(), subject.target, backend_of(subject.target).listings.size() - 1);
  const LineShares lines = line_shares(profile, code);
  if (!lines.is_by_instruction)
    return "\nThis release compiles other instructions than those that were sampled.\n";
  std::vector<std::string> texts;
  std::istringstream listing(code.text);
  for (std::string line; std::getline(listing, line);) texts.push_back(line);
  std::string text = fmt::format("\n{:>8}  {:>9}  instruction\n", "measured", "line");
  for (const int line : lines.hottest() | std::views::take(kInstructionsShown)) {
    const auto at = static_cast<size_t>(line);
    std::string instruction(trimmed(texts[at]));
    std::ranges::replace(instruction, '\t', ' ');
    entry["instructions"].push_back({{"line", line + 1}, {"text", instruction}, {"share", lines.shares[at]}});
    text += fmt::format("{:>8}  {:>9}  {}\n", share_text(lines.shares[at]), line + 1, instruction);
  }
  return text;
}

/// Adds a trial's entry to `entries`, and gives the same as text.
std::string describe_profile(const SessionState& state, const Trial& trial, Json& entries) {
  const size_t task = state.task_named(trial.task);
  const Subject subject = subject_of(state, trial, std::make_shared<const SessionModel>());
  const std::shared_ptr<const SampledProfile> profile = profile_of(state, task, subject);
  std::vector<OutlineRow> outline = outline_of(subject, false);
  if (profile) add_samples(outline, *profile);
  outline.push_back(row_outside(outline, profile.get()));

  Json entry{{"name", trial.task},     {"label", state.tasks()[task].label},
             {"trial", trial.id},      {"sketch", trial.sketch},
             {"sizes", subject.sizes}, {"sampled", profile != nullptr}};
  std::string text = fmt::format("== {} ({}): trial {}, sketch {}\n", trial.task, state.tasks()[task].label,
                                 trial.id, trial.sketch);
  if (profile) {
    entry.update({{"samples", profile->samples()},
                  {"threads", profile->threads},
                  {"runs", profile->runs},
                  {"disturbed", profile->is_disturbed()},
                  {"counters", profile->counts.by_name}});
    if (profile->counts.by_name.empty()) entry["why_no_counters"] = profile->counts.why_none;
    text += fmt::format("{}.\n{}.\n", sampling_text(*profile), counters_text(profile->counts));
  } else {
    std::string reason = why_no_profile(state.header());
    if (reason.empty()) reason = "The session has no profile of it, so the shares are the model's estimate.";
    entry["why_not_sampled"] = reason;
    text += reason + "\n";
  }
  text += fmt::format("\n{:>8}  {:>9}\n", "measured", "estimated");
  for (const OutlineRow& row : outline) list_rows(row, 0, entry["loops"], text);
  if (profile) text += list_instructions(subject, *profile, entry);
  entries.push_back(std::move(entry));
  return text;
}

}  // namespace

int profile_command(const Options& options) {
  SessionState state = open_session(options.session);
  const std::vector<int> wanted = trials_to_profile(state, options);
  const bool samples = !options.is_stored && why_no_profile(state.header()).empty();
  const std::vector<int> trials = samples ? sample_trials(state, wanted, options) : wanted;
  Json json{{"device", state.header().target.description()}, {"tasks", Json::array()}};
  for (const int trial : trials) {
    const std::string text = describe_profile(state, state.trial_numbered(trial), json["tasks"]);
    if (!options.json) fmt::print("{}{}", trial == trials.front() ? "" : "\n", text);
  }
  if (options.json) print_json(json);
  return trials.size() == wanted.size() ? 0 : kExitFailure;
}

}  // namespace runnel::cli
