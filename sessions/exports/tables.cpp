#include "sessions/exports/tables.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "engine/support/earlier_output.h"
#include "sessions/log/log.h"

namespace runnel {
namespace fs = std::filesystem;
namespace {

using Json = nlohmann::ordered_json;

constexpr std::string_view kCsvColumns =
    "id,task,sketch,origin,status,elapsed_s,predicted_ms,latency_ms,samples_ms,message";
constexpr std::string_view kT4Start = R"({
 "schema_version": "1.0.0",
 "metadata": {
  "timeunit": "milliseconds",
  "task": )";

/// A spreadsheet would run a cell that starts like a formula, so that gets an apostrophe in front.
std::string csv_text(std::string text) {
  text = inert_text(std::move(text));
  if (text.find_first_of(",;\"\t\r\n") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char letter : text) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + "\"";
}

std::string csv_row(const Trial& trial, const std::set<std::string>& knobs) {
  const std::optional<double> latency = trial.result.latency_ms();
  std::string message = trial.result.message;
  if (trial.result.is_disturbed) message.insert(0, message.empty() ? "disturbed" : "disturbed; ");
  std::string row =
      fmt::format("{},{},{},{},{},{},{},{},{},{}", trial.id, csv_text(trial.task), csv_text(trial.sketch),
                  csv_text(trial.origin), status_name(trial.result.status), trial.elapsed_s,
                  trial.predicted_ms, latency ? fmt::to_string(*latency) : "",
                  csv_text(fmt::format("{}", fmt::join(trial.result.samples_ms, " "))), csv_text(message));
  for (const std::string& knob : knobs) {
    row += trial.knobs.contains(knob) ? fmt::format(",{}", trial.knobs.at(knob)) : ",";
  }
  return row + "\r\n";
}

const char* t4_invalidity(TrialStatus status) {
  switch (status) {
    case TrialStatus::Ok: return "correct";
    case TrialStatus::CompileError: return "compile";
    case TrialStatus::Timeout: return "timeout";
    case TrialStatus::WrongResult: return "correctness";
    case TrialStatus::Rejected: return "constraints";
    default: return "runtime";
  }
}

Json t4_result(const Trial& trial) {
  Json configuration{{"sketch", trial.sketch}};
  for (const auto& [name, value] : trial.knobs) configuration[name] = value;
  Json measurements = Json::array();
  const std::optional<double> latency = trial.result.latency_ms();
  // Each objective needs its measurement. Where there is none, Kernel Tuner too writes the failure's name.
  measurements.push_back({{"name", "time"},
                          {"value", latency ? Json(*latency) : Json(status_name(trial.result.status))},
                          {"unit", "ms"}});
  // The schema has the first name for the time to compile, and the tools that write the format have the
  // second.
  Json times{{"runtimes", trial.result.samples_ms}};
  if (trial.build_ms) times.update({{"compilation_time", *trial.build_ms}, {"compilation", *trial.build_ms}});
  return {{"configuration", configuration},
          {"times", times},
          {"invalidity", t4_invalidity(trial.result.status)},
          {"correctness", latency ? 1 : 0},
          {"measurements", measurements},
          {"objectives", {"time"}}};
}

std::string t4_document(const SessionState& state, size_t task) {
  Json document{{"schema_version", "1.0.0"},
                {"metadata",
                 {{"timeunit", "milliseconds"},
                  {"task", state.tasks()[task].name},
                  {"device", state.header().target.description()}}},
                {"results", Json::array()}};
  for (const size_t position : state.progress(task).trials) {
    document["results"].push_back(t4_result(state.trials()[position]));
  }
  return document.dump(1, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::string t4_file_name(const SessionState& state, size_t task) {
  std::string name = state.tasks()[task].name.substr(0, 200);
  std::ranges::replace_if(name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  return fmt::format("{:02}_{}.json", task, name);
}

/// A log looks just like an export of it, so a file with a log's name may only grow.
void check_is_no_other_log(const fs::path& destination, std::string_view lines) {
  std::error_code error;
  if (!fs::is_regular_file(destination, error)) return;
  const fs::path file = fs::canonical(destination, error);
  if (file == log_path(file.parent_path()) && !lines.starts_with(read_file(file)))
    throw InputError(fmt::format("'{}' is another session's log; choose another file", destination.string()));
}

}  // namespace

std::string inert_text(std::string text) {
  const size_t start = text.find_first_not_of(" \t\r\n");
  const bool is_formula =
      start != std::string::npos && std::string_view("=+-@").find(text[start]) != std::string_view::npos;
  if (is_formula || text.starts_with('\t') || text.starts_with('\r')) text.insert(0, "'");
  return text;
}

void check_export_file(const fs::path& session, const fs::path& destination, std::string_view kind,
                       std::initializer_list<std::string_view> starts) {
  std::error_code error;
  if (fs::equivalent(destination, log_path(session), error)) {
    throw InputError(fmt::format("'{}' is the session's own log; choose another file", destination.string()));
  }
  check_replaceable(destination, kind, starts);
}

SessionState export_jsonl(const fs::path& session, const fs::path& destination) {
  std::string lines;
  SessionState state = read_session(session, &lines);
  // A header's keys are sorted, and its `calls` are optional.
  const std::string_view own_header = std::string_view(lines).substr(0, lines.find('\n'));
  check_export_file(session, destination, "a log", {R"({"calls":[)", R"({"device":")", own_header});
  check_is_no_other_log(destination, lines);
  write_file(destination, lines);
  return state;
}

void export_csv(const fs::path& session, const SessionState& state, const fs::path& destination,
                const std::string& task) {
  std::vector<Trial> trials = state.trials();
  if (!task.empty()) {
    const std::string& name = state.tasks()[state.task_named(task)].name;
    std::erase_if(trials, [&](const Trial& trial) { return trial.task != name; });
  }
  std::set<std::string> knobs;
  for (const Trial& trial : trials) {
    for (const auto& [name, value] : trial.knobs) knobs.insert(name);
  }
  std::string text(kCsvColumns);
  for (const std::string& knob : knobs) text += "," + csv_text(knob);
  text += "\r\n";
  for (const Trial& trial : trials) text += csv_row(trial, knobs);
  check_export_file(session, destination, "a table of trials", {kCsvColumns});
  write_file(destination, text);
}

std::vector<fs::path> export_t4(const fs::path& session, const SessionState& state,
                                const fs::path& destination, const std::string& task) {
  if (state.header().predict_only) {
    throw InputError("T4 holds measurements, and this session has only predictions");
  }
  std::map<size_t, fs::path> places;
  if (!task.empty() || state.tasks().size() == 1) {
    places[task.empty() ? 0 : state.task_named(task)] = destination;
  } else {
    for (size_t t = 0; t < state.tasks().size(); ++t) places[t] = destination / t4_file_name(state, t);
  }
  for (const auto& [position, file] : places) check_export_file(session, file, "a T4 document", {kT4Start});
  std::vector<fs::path> files;
  for (const auto& [position, file] : places)
    write_file(files.emplace_back(file), t4_document(state, position));
  return files;
}

}  // namespace runnel
