#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace runnel {

/// Throws `InputError` if `text` is not JSON, or nests more than `deepest` levels: those who read it recurse.
nlohmann::json parse_json(std::string_view text, int deepest);

/// One line, with sorted keys and no spaces. A path or a compiler's message need not be valid UTF-8.
std::string dump_json(const nlohmann::json& json);

}  // namespace runnel
