#include "sessions/log/checksum.h"

#include <fmt/format.h>
#include <zlib.h>

#include <nlohmann/json.hpp>

#include "engine/support/error.h"
#include "engine/support/json.h"

namespace runnel {
namespace {

/// Of an object's text, given without its closing brace.
std::string checksum(std::string_view open_object) {
  uLong crc = 0;
  for (const std::string_view part : {open_object, std::string_view("}")})
    crc = crc32_z(crc, reinterpret_cast<const Bytef*>(part.data()), part.size());
  return fmt::format("{:08x}", crc);
}

std::string ending(std::string_view open_object) { return R"(,"crc":")" + checksum(open_object) + R"("})"; }

std::string open_text(const nlohmann::json& object) {
  std::string text = dump_json(object);
  text.pop_back();
  return text;
}

/// Whether a line is byte for byte as `sealed_line` made it.
bool is_sealed_as_written(std::string_view line) {
  return line.ends_with(ending(line.substr(0, line.rfind(','))));
}

}  // namespace

std::string sealed_line(const nlohmann::json& object) {
  const std::string text = open_text(object);
  return text + ending(text);
}

void check_seal(std::string_view line, const nlohmann::json& parsed) {
  if (!parsed.contains("crc") || is_sealed_as_written(line)) return;
  nlohmann::json content = parsed;
  content.erase("crc");
  if (parsed["crc"] != checksum(open_text(content))) throw InputError("its checksum does not match");
}

}  // namespace runnel
