#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

/// A log line ends in the field "crc": the CRC-32 of the object without it, in the form of `dump_json`.
namespace runnel {

/// The line for an object that is not empty.
std::string sealed_line(const nlohmann::json& object);

/// `parsed` is the JSON of `line`. Throws `InputError` if it has a checksum that does not match. Spaces and
/// the order of keys do not matter.
void check_seal(std::string_view line, const nlohmann::json& parsed);

}  // namespace runnel
