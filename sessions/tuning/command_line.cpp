#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "engine/support/overloaded.h"
#include "sessions/tuning/settings.h"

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
  const auto add = [&](const std::string& flag, const auto& value) {
    line += fmt::format(" --{} {}", flag, for_shell(fmt::format("{}", value)));
  };
  add("session", request.folder.string());
  for (const auto& [name, size] : workload.dimensions)
    add("dim", fmt::format("{}={}", name, to_string(size)));
  for (const auto& [name, sizes] : workload.typical)
    add("typical", fmt::format("{}={}", name, fmt::join(sizes, ",")));
  if (workload.precision) add("precision", name_of(*workload.precision));
  if (request.target.name != "auto") add("target", request.target.name);
  if (request.target.device) add("device", *request.target.device);
  if (request.target.threads > 0) add("threads", request.target.threads);
  if (request.predict_only) line += " --predict-only";

  const TuneSettings defaults;
  for (const Setting& setting : all_settings()) {
    const Overloaded write{
        [&](bool is_on) { line += (is_on ? " --" : " --no-") + setting.flag; },
        [&]<class Number>(const std::optional<Number>& number) { add(setting.flag, number.value()); },
        [&](const std::vector<std::string>& items) {
          for (const std::string& item : items) add(setting.flag, item);
        },
        [&](const auto& value) { add(setting.flag, value); }};
    std::visit(
        [&](auto field) {
          if (settings.*field != defaults.*field) write(settings.*field);
        },
        setting.field);
  }
  return line;
}

}  // namespace runnel
