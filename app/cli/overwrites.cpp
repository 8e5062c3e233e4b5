#include "app/cli/overwrites.h"

#include <fmt/format.h>

#include "engine/support/earlier_output.h"

namespace runnel::cli {
namespace {

/// `item` is "[NAME=]FILE", and both of those may hold the sign.
bool names_file(std::string_view item, const std::filesystem::path& file) {
  std::error_code error;
  if (std::filesystem::equivalent(item, file, error)) return true;
  const size_t sign = item.find('=');
  return sign != std::string_view::npos && names_file(item.substr(sign + 1), file);
}

}  // namespace

void check_run_output(const Options& options) {
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(options.output, error)) {
    const std::filesystem::path& file = entry.path();
    if (!file.filename().string().starts_with("output_") || file.extension() != ".npy") continue;
    check_replaceable(file, "a tensor", {"\x93NUMPY"});
    for (const std::string& item : options.inputs) {
      if (!names_file(item, file)) continue;
      throw InputError(
          fmt::format("'{}' is an input of this run; choose another folder for the outputs", file.string()));
    }
  }
}

void check_train_output(const Options& options) {
  check_replaceable(options.output, "a cost model", {"runnel weights "});
}

}  // namespace runnel::cli
