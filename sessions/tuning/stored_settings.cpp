#include <nlohmann/json.hpp>

#include "engine/support/overloaded.h"
#include "sessions/tuning/settings.h"

namespace runnel {

RunStart run_start(const TuneSettings& settings, double elapsed_s) {
  const TuneSettings defaults;
  nlohmann::json stored = nlohmann::json::object();
  for (const Setting& setting : all_settings()) {
    if (setting.is_command() || !setting.is_repeated) continue;
    const auto in_full = [&](const std::string& text) {
      return setting.value_name.empty() ? text : std::filesystem::absolute(text).string();
    };
    const Overloaded write{
        [&]<class Number>(const std::optional<Number>& number) { stored[setting.flag] = number.value(); },
        [&](const std::string& text) { stored[setting.flag] = in_full(text); },
        [&](const std::vector<std::string>& items) {
          for (const std::string& item : items) stored[setting.flag].push_back(in_full(item));
        },
        [&](const auto& value) { stored[setting.flag] = value; }};
    std::visit(
        [&](auto field) {
          if (settings.*field != defaults.*field) write(settings.*field);
        },
        setting.field);
  }
  return {elapsed_s, std::make_shared<const nlohmann::json>(std::move(stored))};
}

std::optional<TuneSettings> last_settings(const SessionState& state) {
  if (!state.last_run()) return {};
  const nlohmann::json& stored = *state.last_run()->settings;
  TuneSettings settings;
  try {
    for (const Setting& setting : all_settings()) {
      if (setting.is_command() || !stored.contains(setting.flag)) continue;
      const nlohmann::json& value = stored.at(setting.flag);
      const Overloaded read{
          [&]<class Number>(std::optional<Number>& number) { number = value.get<Number>(); },
          [&](auto& other) { value.get_to(other); }};
      std::visit([&](auto field) { read(settings.*field); }, setting.field);
    }
  } catch (const nlohmann::json::exception&) {
    return {};
  }
  return settings;
}

}  // namespace runnel
