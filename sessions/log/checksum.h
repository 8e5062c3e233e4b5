#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

/// A log line ends in the field "crc": the CRC-32 of the object without it, in the form of `dump_json`.
namespace runnel {

/// The line for an object that is not empty.
std::string sealed_line(const nlohmann::json& object);

/// Whether a line is byte for byte as `sealed_line` made it.
bool is_sealed_as_written(std::string_view line);

/// `parsed` is the JSON of `line`. Throws `InputError` if it has a checksum that does not match. Spaces and
/// the order of keys do not matter.
void check_seal(std::string_view line, const nlohmann::json& parsed);

}  // namespace runnel
