#pragma once

#include "sessions/log/state.h"

/// From the text of a log to a session's state. `name` is for messages.
namespace runnel {

/// Editors and tools end lines with LF, CR LF or CR. JSON holds neither as it is.
constexpr std::string_view kLineEnds = "\r\n";
size_t count_line_ends(std::string_view content);

/// `content` without a last line that a crash cut short, which is the start of a JSON object and nothing
/// else.
std::string_view intact_part(std::string_view content);

/// Whether `content` is no more than the start of a first line. Such a session has nothing to lose.
bool ends_in_header(std::string_view content);

/// Hears of each line that is kept, with its record unless it is the header or of an unknown kind.
using OnLine = std::function<void(std::string_view text, const Record* record)>;

/// A damaged line is skipped, and noted in the state. Throws `InputError` if that is the first line.
SessionState parse_log(std::string_view content, const std::string& name, const OnLine& on_line = {});

/// Applies later lines, of which the first has this number.
void parse_more(std::string_view content, size_t first_number, SessionState& state, const OnLine& on_line);

}  // namespace runnel
