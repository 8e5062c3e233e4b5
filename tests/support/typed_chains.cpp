#include "tests/support/typed_chains.h"

#include <fmt/format.h>

#include "tests/support/chain_cases.h"

namespace runnel::testing {
namespace {

// In these, {x} and {w} are the types, and {narrow} opens the brackets that make a sum fit {x} again.

constexpr const char* kLayers = R"(size H = {length}
input {x} x[H, 11, 7]
const {w} up[7, 35], {w} taps[3, 3, 35], {w} down[35, 13]
wide[h, w, k] = sum(c; x[h, w, c] * up[c, k])
mixed[h < H, w < 6, k] = {narrow}sum(r, s; (wide[h + r - 1, 2 * w + s - 1, k] else 0) * taps[r, s, k]){narrowed}
y[h, w, c] = sum(k; mixed[h, w, k] * down[k, c]))";

constexpr const char* kBeforeWindows = R"(size H = {length}
input {x} x[H, 13, 18]
const {w} down[18, 10], {w} taps[3, 3, 10, 9]
thin[h, w, k] = {narrow}sum(c; x[h, w, c] * down[c, k]){narrowed}
y[h < H, w < 13, n] = sum(r, s, k; (thin[h + r - 1, w + s - 1, k] else 0) * taps[r, s, k, n]))";

constexpr const char* kProductsOfInputs = R"(size L = {length}
input {x} q[L, 2, 17], {w} k[L, 2, 17], {w} v[L, 2, 19]
dot[h, i, j] = {narrow}sum(d; q[i, h, d] * k[j, h, d]){narrowed}
y[i, h, d] = sum(j; dot[h, i, j] * v[j, h, d]))";

constexpr const char* kChannelsFirst = R"(input {x} x[{length}, 7, 21]
const {w} taps[19, {length}, 3, 3]
y[h < 4, w < 11, n] = sum(c, r, s; (x[c, 2 * h + r - 1, 2 * w + s - 1] else 0) * taps[n, c, r, s]))";

Computation typed(const char* text, FactorTypes types, const char* length) {
  // No file can name Runnel's own type for small weights.
  const DataType named = types.w == DataType::Int7 ? DataType::Int8 : types.w;
  const std::string_view x = facts_of(types.x).name;
  const bool is_whole = is_integer(types.x);
  Computation chain = chain_of_text(fmt::format(
      fmt::runtime(text), fmt::arg("x", x), fmt::arg("w", facts_of(named).name), fmt::arg("length", length),
      fmt::arg("narrow", fmt::format("{}({}", x, is_whole ? "bit_and(" : "")),
      fmt::arg("narrowed", is_whole ? ", 63))" : ")")));
  for (Tensor& tensor : chain.tensors) {
    if (tensor.role == Role::Constant) tensor.type = types.w;
  }
  return chain;
}

}  // namespace

std::map<std::string, Computation> typed_chains(FactorTypes types) {
  const auto two_products = [&](const char* length, const char* score) {
    if (is_integer(types.x)) return typed(kProductsOfInputs, types, length);
    return chain_of_text(
        attention(score, length, "L", 17, {19, facts_of(types.x).name, facts_of(types.w).name}));
  };
  return {{"layers", typed(kLayers, types, "9")},
          {"layers over a range", typed(kLayers, types, "1..9")},
          {"before windows", typed(kBeforeWindows, types, "7")},
          {"before windows over a range", typed(kBeforeWindows, types, "1..7")},
          {"attention", two_products("32", "dot[h, i, j] * 0.5")},
          {"causal attention", two_products("53", kCausal)},
          {"attention over a range", two_products("1..40", kCausal)},
          {"few channels first", typed(kChannelsFirst, types, "3")},
          {"channels first", typed(kChannelsFirst, types, "37")}};
}

}  // namespace runnel::testing
