#include "sessions/log/checksum.h"

#include <fmt/format.h>

#include <array>
#include <nlohmann/json.hpp>

#include "engine/support/error.h"
#include "engine/support/json.h"

namespace runnel {
namespace {

constexpr std::array<uint32_t, 256> kRemainders = [] {
  constexpr uint32_t kPolynomial = 0xedb88320;  // That of zlib, so that any script can check a line.
  std::array<uint32_t, 256> table{};
  for (uint32_t byte = 0; byte < table.size(); ++byte) {
    table[byte] = byte;
    for (int bit = 0; bit < 8; ++bit) table[byte] = (table[byte] >> 1U) ^ (table[byte] % 2 * kPolynomial);
  }
  return table;
}();

/// Of an object's text, given without its closing brace.
std::string checksum(std::string_view open_object) {
  uint32_t crc = UINT32_MAX;
  for (const std::string_view part : {open_object, std::string_view("}")}) {
    for (const char letter : part)
      crc = (crc >> 8U) ^ kRemainders[(crc ^ static_cast<uint8_t>(letter)) & 0xffU];
  }
  return fmt::format("{:08x}", ~crc);
}

std::string ending(std::string_view open_object) { return R"(,"crc":")" + checksum(open_object) + R"("})"; }

std::string open_text(const nlohmann::json& object) {
  std::string text = dump_json(object);
  text.pop_back();
  return text;
}

}  // namespace

std::string sealed_line(const nlohmann::json& object) {
  const std::string text = open_text(object);
  return text + ending(text);
}

bool is_sealed_as_written(std::string_view line) {
  return line.ends_with(ending(line.substr(0, line.rfind(','))));
}

void check_seal(std::string_view line, const nlohmann::json& parsed) {
  if (!parsed.contains("crc") || is_sealed_as_written(line)) return;
  nlohmann::json content = parsed;
  content.erase("crc");
  if (parsed["crc"] != checksum(open_text(content))) throw InputError("its checksum does not match");
}

}  // namespace runnel
