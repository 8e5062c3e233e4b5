#include "sessions/command_line.h"

#include <fmt/format.h>

#include <algorithm>

namespace runnel {

std::string for_shell(const std::string& word) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("_-+=:,./").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return word;
  std::string text = "'";
  for (const char letter : word) text += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  return text + "'";
}

std::string command_line(const SessionRequest& request, const TuneSettings& settings) {
  const Workload workload = request.workload.value_or(Workload{});
  std::string line = "runnel tune " + for_shell(workload.text);
  const auto add = [&](const char* flag, const auto& value) {
    line += fmt::format(" {} {}", flag, for_shell(fmt::format("{}", value)));
  };
  const auto add_if_set = [&](const char* flag, const auto& value) {
    if (value) add(flag, *value);
  };
  add("--session", request.folder.string());
  for (const auto& [name, size] : workload.dimensions) add("--dim", fmt::format("{}={}", name, size));
  if (request.target.name != "auto") add("--target", request.target.name);
  add_if_set("--device", request.target.device);
  if (request.target.threads > 0) add("--threads", request.target.threads);
  if (request.predict_only) line += " --predict-only";
  add_if_set("--time", settings.seconds);
  add_if_set("--trials", settings.trials);
  add_if_set("--task-time", settings.task_seconds);
  add_if_set("--task-trials", settings.task_trials);
  add_if_set("--early-stop", settings.early_stop);
  add_if_set("--session-early-stop", settings.session_early_stop);
  if (settings.seed != 0) add("--seed", settings.seed);
  if (settings.search != TuneSettings{}.search) add("--search", settings.search);
  if (settings.cost_model != CostModelKind::Neural) {
    add("--cost-model", settings.cost_model == CostModelKind::Xgboost ? "xgboost" : "analytic");
  }
  if (!settings.refine) line += " --no-refine";
  if (!settings.weights.empty()) add("--weights", settings.weights);
  for (const std::string& source : settings.from) add("--from", source);
  if (settings.number > 0) add("--number", settings.number);
  if (settings.repeat > 0) add("--repeat", settings.repeat);
  add_if_set("--timeout", settings.timeout_s);
  add_if_set("--build-timeout", settings.build_timeout_s);
  for (const std::string& command : settings.workers) add("--worker", command);
  add_if_set("--launch-timeout", settings.launch_timeout_s);
  for (const auto& [name, is_on] : {std::pair{"prior", settings.model_parts.prior},
                                    {"pretraining", settings.model_parts.pretraining},
                                    {"refits", settings.model_parts.refits},
                                    {"smoothing", settings.descent.smooths},
                                    {"log-scaling", settings.descent.steps_in_logarithms}}) {
    if (!is_on) add("--without", name);
  }
  return line;
}

}  // namespace runnel
