#include "engine/tensor/difference.h"

#include <cmath>
#include <cstring>

namespace runnel {
namespace {

std::vector<float> floats_in(const HostTensor& tensor) {
  if (tensor.type != DataType::Float32) return tensor.floats();
  std::vector<float> values(tensor.bytes.size() / sizeof(float));
  tensor.bytes.copy(reinterpret_cast<char*>(values.data()), tensor.bytes.size());
  return values;
}

}  // namespace

double error_against(const HostTensor& found, const HostTensor& exact) {
  if (found.bytes == exact.bytes) return 0;
  if (found.type != exact.type || found.bytes.size() != exact.bytes.size()) return HUGE_VAL;
  if (!is_floating(exact.type)) {
    const auto width = static_cast<size_t>(size_of(exact.type));
    size_t changed = 0;
    for (size_t at = 0; at < exact.bytes.size(); at += width)
      changed += std::memcmp(&found.bytes[at], &exact.bytes[at], width) != 0 ? width : 0;
    return static_cast<double>(changed) / static_cast<double>(exact.bytes.size());
  }
  const std::vector<float> ours = floats_in(found), theirs = floats_in(exact);
  double differences = 0, squares = 0;
  for (size_t at = 0; at < ours.size(); ++at) {
    const double value = ours[at], wanted = theirs[at];
    if (value != wanted && !(std::isnan(value) && std::isnan(wanted)))
      differences += (value - wanted) * (value - wanted);
    if (std::isfinite(wanted)) squares += wanted * wanted;
  }
  return differences == 0 ? 0 : std::isnan(differences) ? HUGE_VAL : std::sqrt(differences / squares);
}

}  // namespace runnel
