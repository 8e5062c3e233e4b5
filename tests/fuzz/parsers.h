#pragma once

#include <map>
#include <string>
#include <string_view>

namespace runnel::testing {

/// True if it takes the bytes, and false if it refuses them properly. Anything else is a bug.
using Parser = bool (*)(std::string_view bytes);

/// Each has a folder of the same name under `inputs/`, with seeds and with what the fuzzer has found.
const std::map<std::string, Parser>& parsers();

}  // namespace runnel::testing
