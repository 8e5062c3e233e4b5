#include "engine/graph/caption.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace runnel {
namespace {

constexpr size_t kMaxOperatorsLength = 44;
constexpr std::string_view kThen = " + ";
constexpr std::string_view kMore = " + ...";

std::string operator_word(const std::string& kind) {
  static const std::map<std::string, std::string> words{
      {"matmul", "MatMul"},        {"relu", "ReLU"},        {"gelu", "GELU"},
      {"quick_gelu", "GELU"},      {"silu", "SiLU"},        {"prelu", "PReLU"},
      {"layer_norm", "LayerNorm"}, {"rms_norm", "RMSNorm"}, {"avg_pool", "Average pool"}};
  if (words.contains(kind)) return words.at(kind);
  if (kind.starts_with("conv")) return kind.ends_with("transpose") ? "Transposed conv" : "Conv";
  std::string word = kind;
  std::ranges::replace(word, '_', ' ');
  word.front() = static_cast<char>(std::toupper(static_cast<unsigned char>(word.front())));
  return word;
}

/// A batch of one is left out.
std::string sides_text(std::span<const Size> sizes) {
  while (sizes.size() > 1 && sizes.front() == 1) sizes = sizes.subspan(1);
  return sizes.empty() ? "1" : fmt::format("{}", fmt::join(sizes, "x"));
}

std::string change_text(const std::string& from, const std::string& to) {
  return from == to ? to : from + " to " + to;
}

/// What `later` adds to `earlier`, with a plus sign in front. Both may hold a part of the same operator.
std::string further_operators(const std::string& earlier, const std::string& later) {
  const size_t first_end = std::min(later.find(kThen), later.size());
  const bool goes_on =
      (std::string(kThen) + earlier).ends_with(std::string(kThen) + later.substr(0, first_end));
  return goes_on ? later.substr(first_end) : std::string(kThen) + later;
}

/// The same of `earlier`, with the sign behind.
std::string earlier_operators(const std::string& earlier, const std::string& later) {
  const std::string both = earlier + further_operators(earlier, later);
  return both.substr(0, both.size() - later.size());
}

}  // namespace

Caption caption_of(const std::string& kind, const Computation& computation) {
  const std::string word = operator_word(kind);
  const std::vector<Tensor> arguments = computation.arguments();
  const Shape& y = computation.output().shape;
  const Shape& x = arguments.empty() ? y : arguments.front().shape;
  const auto image = [](const Shape& shape) {
    return fmt::format("{}", fmt::join(std::span(shape).subspan(2), "x"));
  };
  if (kind.starts_with("conv") && arguments.size() == 2 &&
      std::min({x.size(), y.size(), arguments[1].shape.size()}) > 2) {
    const Shape& w = arguments[1].shape;
    const std::string name = word != "Conv" || w[1] == x[1] ? word
                             : w[1] == 1                    ? "Depthwise conv"
                                                            : "Grouped conv";
    return {name,
            fmt::format("{} {}, {} to {}, {}", name, image(w), x[1], y[1], change_text(image(x), image(y)))};
  }
  const bool reduces = std::ranges::any_of(computation.stages, &Stage::reduces);
  return {word, word + ", " + (reduces ? change_text(sides_text(x), sides_text(y)) : sides_text(y))};
}

Caption fused_caption(Caption main, const Caption& other, bool other_comes_first) {
  for (const std::string& node : other.nodes) {
    if (std::ranges::count(main.nodes, node) == 0) main.nodes.push_back(node);
  }
  if (main.module.empty()) main.module = other.module;
  if (other.operators.empty() || other.operators == "Bias" || main.operators.ends_with(other.operators))
    return main;
  const bool has_room = main.operators.size() + other.operators.size() < kMaxOperatorsLength;
  std::string before, after;
  if (other_comes_first) {
    if (has_room) before = earlier_operators(other.operators, main.operators);
  } else if (!main.operators.ends_with(kMore)) {
    after = has_room ? further_operators(main.operators, other.operators) : std::string(kMore);
  }
  for (std::string* text : {&main.operators, &main.label}) text->insert(0, before).append(after);
  return main;
}

}  // namespace runnel
