#include "sessions/log/log_text.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "engine/support/error.h"
#include "engine/support/parallel.h"
#include "engine/support/text.h"

namespace runnel {
namespace {

struct Line {
  size_t number;
  std::string_view text;
};

/// Blank lines are left out.
std::vector<Line> lines_of(std::string_view content, size_t first_number) {
  std::vector<Line> lines;
  for (size_t number = first_number; !content.empty(); ++number) {
    const std::string_view whole(content.begin(), std::ranges::find_if(content, [](char letter) {
                                   return letter == '\n' || letter == '\r';
                                 }));
    content.remove_prefix(whole.size());
    content.remove_prefix(std::min<size_t>(content.starts_with("\r\n") ? 2 : 1, content.size()));
    if (const std::string_view text = trimmed(whole); !text.empty()) lines.push_back({number, text});
  }
  return lines;
}

/// What a sound record says of the other trials still holds when one of its own was lost.
void forget_lost_trials(Record& record, const SessionState& state) {
  if (auto* race = std::get_if<Race>(&record)) {
    std::erase_if(race->entries, [&](const Race::Entry& entry) { return !state.has_trial(entry.trial); });
    if (race->winner && !state.has_trial(*race->winner)) race->winner.reset();
  }
  if (auto* pass = std::get_if<Retiming>(&record)) {
    std::erase_if(pass->latency_ms, [&](const auto& timing) { return !state.has_trial(timing.first); });
  }
}

/// Whether the parser finds nothing wrong with `line` but that it ends too soon.
bool is_cut_short(std::string_view line) {
  try {
    std::ignore = nlohmann::json::parse(line);
  } catch (const nlohmann::json::parse_error& error) {
    return line.starts_with('{') && error.byte > line.size();
  } catch (const nlohmann::json::out_of_range&) {
    return false;
  }
  return false;
}

struct Parsed {
  std::optional<Record> record;
  std::string fault;
};

void take(const Line& line, Parsed parsed, SessionState& state, const OnLine& on_line) {
  std::optional<Record>& record = parsed.record;
  try {
    if (record && state.damaged_lines() > 0) forget_lost_trials(*record, state);
    if (record) state.apply(on_line ? Record(*record) : Record(std::move(*record)));
  } catch (const InputError& error) {
    parsed.fault = error.what();
  }
  if (!parsed.fault.empty()) {
    state.note_damage(fmt::format("line {}: {}", line.number, printable(parsed.fault)));
  } else if (on_line) {
    on_line(line.text, record ? &*record : nullptr);
  }
}

/// A long log is parsed on all cores, a stretch at a time.
void apply_lines(std::span<const Line> lines, SessionState& state, const OnLine& on_line) {
  constexpr size_t kStretch = 8192;
  constexpr size_t kShare = 256;
  while (!lines.empty()) {
    const std::span stretch = lines.first(std::min(kStretch, lines.size()));
    lines = lines.subspan(stretch.size());
    std::vector<Parsed> parsed(stretch.size());
    for_each_on_all_cores((stretch.size() + kShare - 1) / kShare, [&](size_t share) {
      for (size_t at = share * kShare; at < std::min((share + 1) * kShare, stretch.size()); ++at) {
        try {
          parsed[at].record = parse_record(stretch[at].text);
        } catch (const InputError& error) {
          parsed[at].fault = error.what();
        }
      }
    });
    for (size_t at = 0; at < stretch.size(); ++at) take(stretch[at], std::move(parsed[at]), state, on_line);
  }
}

}  // namespace

size_t count_line_ends(std::string_view content) {
  size_t count = 0;
  for (size_t at = 0; at < content.size(); ++at) {
    count += content[at] == '\n' || (content[at] == '\r' && !content.substr(at).starts_with("\r\n")) ? 1 : 0;
  }
  return count;
}

std::string_view intact_part(std::string_view content) {
  const size_t last_start = content.find_last_of(kLineEnds) + 1;
  return last_start > 0 && is_cut_short(content.substr(last_start)) ? content.substr(0, last_start) : content;
}

bool ends_in_header(std::string_view content) {
  constexpr std::string_view kStart = R"({"calls":[)";
  return kStart.starts_with(content) ||
         (content.starts_with(kStart) && content.find_first_of(kLineEnds) == std::string_view::npos &&
          is_cut_short(content));
}

SessionState parse_log(std::string_view content, const std::string& name, const OnLine& on_line) {
  const std::vector<Line> lines = lines_of(content, 1);
  if (lines.empty()) throw InputError(fmt::format("'{}' is empty", name));
  SessionState state;
  try {
    state = SessionState(parse_header(lines.front().text));
  } catch (const InputError& error) {
    throw InputError(
        fmt::format("cannot read line {} of '{}': {}", lines.front().number, name, printable(error.what())));
  }
  if (on_line) on_line(lines.front().text, nullptr);
  apply_lines(std::span(lines).subspan(1), state, on_line);
  return state;
}

void parse_more(std::string_view content, size_t first_number, SessionState& state, const OnLine& on_line) {
  apply_lines(lines_of(content, first_number), state, on_line);
}

}  // namespace runnel
