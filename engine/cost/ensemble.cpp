#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "engine/cost/network.h"
#include "engine/features/features.h"
#include "engine/support/error.h"
#include "engine/support/files.h"
#include "engine/support/text.h"

namespace runnel {
namespace {

constexpr size_t kMaxFirstLineLength = 60;

std::string first_line() {
  return fmt::format("runnel weights 1, features {} x {}\n", kFeatureVersion, feature_list().size());
}

}  // namespace

void save_ensemble(const Ensemble& networks, const std::filesystem::path& path) {
  std::string file = first_line();
  for (const Network& network : networks) {
    const std::vector<float>& weights = network.weights();
    file.append(reinterpret_cast<const char*>(weights.data()), weights.size() * sizeof(float));
  }
  write_file(path, file);
}

Ensemble load_ensemble(const std::filesystem::path& path) {
  const std::string file = read_file(path);
  if (file.starts_with("runnel weights ") && !file.starts_with(first_line())) {
    throw InputError(fmt::format(
        "'{}' is another release's: it says '{}', and this one reads '{}'", path.string(),
        printable(file.substr(0, std::min(file.find('\n'), kMaxFirstLineLength))), trimmed(first_line())));
  }
  if (!file.starts_with(first_line())) {
    throw InputError(fmt::format("'{}' holds no weights for this release's features", path.string()));
  }
  std::string_view rest = std::string_view(file).substr(first_line().size());
  Ensemble networks;
  do {
    std::vector<float> weights(Network::weight_count());
    const size_t bytes = weights.size() * sizeof(float);
    if (rest.size() < bytes) throw InputError(fmt::format("'{}' is cut short", path.string()));
    std::memcpy(weights.data(), rest.data(), bytes);
    if (!std::ranges::all_of(weights, [](float weight) { return std::isfinite(weight); })) {
      throw InputError(fmt::format("'{}' is damaged: a weight is not a finite number", path.string()));
    }
    networks.emplace_back(std::move(weights));
    rest.remove_prefix(bytes);
  } while (!rest.empty());
  return networks;
}

}  // namespace runnel
