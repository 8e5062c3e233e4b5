#include "engine/support/json.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "engine/support/error.h"

namespace runnel {
namespace {

bool nests_deeper(std::string_view text, int deepest) {
  int64_t depth = 0;
  bool quoted = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '\\') ++at;
    if (letter == '"') quoted = !quoted;
    if (quoted) continue;
    if (letter == ']' || letter == '}') --depth;
    if ((letter == '[' || letter == '{') && ++depth > deepest) return true;
  }
  return false;
}

}  // namespace

nlohmann::json parse_json(std::string_view text, int deepest) {
  if (std::ssize(text) > deepest && nests_deeper(text, deepest)) {
    throw InputError(fmt::format("it nests more than {} levels deep", deepest));
  }
  // The parser would take a zero byte for the end.
  const size_t zero = text.find('\0');
  if (zero != std::string_view::npos)
    throw InputError(fmt::format("it is not JSON, from byte {} on", zero + 1));
  try {
    return nlohmann::json::parse(text);
  } catch (const nlohmann::json::parse_error& error) {
    throw InputError(fmt::format("it is not JSON, from byte {} on", error.byte));
  } catch (const nlohmann::json::out_of_range&) {
    throw InputError("it holds a number that is out of range");
  }
}

std::string dump_json(const nlohmann::json& json) {
  return json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace runnel
