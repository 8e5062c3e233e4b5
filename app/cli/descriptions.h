#pragma once

#include <CLI/CLI.hpp>

/// The commands and their flags for other programs. These are made from the parser, so they keep up with it.
namespace runnel::cli {

/// In roff.
std::string manual_page(const CLI::App& app);
std::string bash_completion(const CLI::App& app);

}  // namespace runnel::cli
