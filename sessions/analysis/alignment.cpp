#include "sessions/analysis/alignment.h"

#include <algorithm>
#include <cctype>
#include <ranges>
#include <span>
#include <unordered_map>

#include "engine/support/text.h"

namespace runnel {
namespace {

using Symbols = std::span<const int>;
/// Positions in two sequences, both rising.
using Counterparts = std::vector<std::pair<size_t, size_t>>;

/// For each start of `columns`, by its length, the length of its longest common subsequence with `rows`. A
/// row of the usual table rises by 0 or 1 from cell to cell, so it is held as bits, with a 0 at each rise,
/// and one long addition gives the next row.
template <class Sequence>
std::vector<size_t> common_lengths(const Sequence& rows, const Sequence& columns) {
  constexpr size_t kBits = 64;
  const size_t words = columns.size() / kBits + 1;
  std::unordered_map<int, std::vector<uint64_t>> places;
  for (size_t at = 0; const int symbol : columns) {
    places.try_emplace(symbol, words).first->second[at / kBits] |= uint64_t{1} << (at % kBits);
    ++at;
  }
  std::vector<uint64_t> flat(words, ~uint64_t{0});
  for (const int symbol : rows) {
    const auto found = places.find(symbol);
    if (found == places.end()) continue;
    bool carry = false;
    for (size_t word = 0; word < words; ++word) {
      const uint64_t before = flat[word];
      const uint64_t matches = before & found->second[word];
      const uint64_t sum = before + matches + (carry ? 1 : 0);
      carry = carry ? sum <= before : sum < before;
      flat[word] = sum | (before ^ matches);
    }
  }
  std::vector<size_t> lengths(columns.size() + 1);
  for (size_t at = 0; at < columns.size(); ++at)
    lengths[at + 1] = lengths[at] + (~flat[at / kBits] >> (at % kBits) & 1U);
  return lengths;
}

/// Where a longest common subsequence crosses `second`, when it goes from `upper` on to `lower`.
size_t best_crossing(Symbols upper, Symbols lower, Symbols second) {
  const std::vector<size_t> before = common_lengths(upper, second);
  const std::vector<size_t> after = common_lengths(std::views::reverse(lower), std::views::reverse(second));
  const auto length_through = [&](size_t cut) { return before[cut] + after[second.size() - cut]; };
  size_t best = 0;
  for (size_t cut = 1; cut <= second.size(); ++cut) {
    if (length_through(cut) > length_through(best)) best = cut;
  }
  return best;
}

/// Hirschberg's halving, which needs no table. The sequences start at these positions of the whole ones.
void add_counterparts(Symbols first, Symbols second, size_t first_at, size_t second_at, Counterparts& found) {
  while (!first.empty() && !second.empty() && first.front() == second.front()) {
    found.emplace_back(first_at++, second_at++);
    first = first.subspan(1);
    second = second.subspan(1);
  }
  if (first.empty() || second.empty()) return;
  if (first.size() == 1) {
    const auto twin = std::ranges::find(second, first.front());
    if (twin != second.end())
      found.emplace_back(first_at, second_at + static_cast<size_t>(twin - second.begin()));
    return;
  }
  const size_t half = first.size() / 2;
  const size_t cut = best_crossing(first.first(half), first.subspan(half), second);
  add_counterparts(first.first(half), second.first(cut), first_at, second_at, found);
  add_counterparts(first.subspan(half), second.subspan(cut), first_at + half, second_at + cut, found);
}

using Texts = std::span<const std::string_view>;
using KeyOf = std::string(std::string_view);

/// A longest common subsequence, by the texts' keys.
Counterparts counterparts_of(Texts first, Texts second, KeyOf* key_of) {
  std::unordered_map<std::string, int> known;
  const auto symbols_for = [&](Texts texts) {
    std::vector<int> symbols;
    symbols.reserve(texts.size());
    for (const std::string_view text : texts)
      symbols.push_back(known.try_emplace(key_of(text), static_cast<int>(known.size())).first->second);
    return symbols;
  };
  const std::vector<int> first_symbols = symbols_for(first);
  const std::vector<int> second_symbols = symbols_for(second);
  Counterparts found;
  add_counterparts(first_symbols, second_symbols, 0, 0, found);
  return found;
}

bool is_in_word(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || letter == '%';
}

/// Words, numbers and registers are one piece each, and so is every other letter but a blank.
std::vector<std::string_view> pieces_of_line(std::string_view line) {
  std::vector<std::string_view> pieces;
  while (!line.empty()) {
    const auto word = static_cast<size_t>(std::ranges::find_if_not(line, is_in_word) - line.begin());
    const std::string_view piece = line.substr(0, std::max<size_t>(word, 1));
    if (piece != " " && piece != "\t") pieces.push_back(piece);
    line.remove_prefix(piece.size());
  }
  return pieces;
}

/// What is left of a word without its numbering. Registers start with % or, like labels, with a capital.
std::string_view stem_of(std::string_view word) {
  const auto initial = static_cast<unsigned char>(word.front());
  if (std::isupper(initial) != 0) return word.substr(0, word.find_last_not_of("0123456789_") + 1);
  return std::isalpha(initial) != 0 || initial == '_' ? word : std::string_view();
}

/// Its words, its brackets and the commas between its operands. So a load still differs from a store.
std::string skeleton_of(std::string_view line) {
  if (trimmed(line).starts_with("/*"))
    line.remove_prefix(std::min(line.find("*/"), line.size()));  // An address.
  std::string skeleton;
  int depth = 0;
  for (const std::string_view piece : pieces_of_line(line)) {
    const bool opens = piece == "(" || piece == "[";
    const bool closes = piece == ")" || piece == "]";
    depth += opens ? 1 : 0;
    depth -= closes ? 1 : 0;
    const bool is_frame = opens || closes || (piece == "," && depth == 0);
    const std::string_view kept = is_frame ? piece : stem_of(piece);
    if (!kept.empty()) skeleton.append(kept).push_back(' ');
  }
  return skeleton;
}

std::string first_word_of(std::string_view line) {
  const std::string skeleton = skeleton_of(line);
  return skeleton.substr(0, skeleton.find(' '));
}

std::vector<std::string_view> lines_in(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    lines.push_back(text.substr(0, text.find('\n')));
    text.remove_prefix(std::min(lines.back().size() + 1, text.size()));
  }
  return lines;
}

class Aligner {
 public:
  Alignment run(Texts first, Texts second) {
    add_lines(first, second, Likeness::Alike);
    return std::move(result_);
  }

 private:
  /// Pairs the lines that are so much alike, and looks for the next lesser likeness between those.
  void add_lines(Texts first, Texts second, Likeness sought) {
    if (sought == Likeness::OnlyFirst || first.empty() || second.empty()) {
      for (const std::string_view line : first) add_row(line, {}, Likeness::OnlyFirst);
      for (const std::string_view line : second) add_row({}, line, Likeness::OnlySecond);
      return;
    }
    const bool is_strict = sought == Likeness::Alike;
    const Likeness lesser = is_strict ? Likeness::Changed : Likeness::OnlyFirst;
    size_t first_done = 0;
    size_t second_done = 0;
    for (const auto& [one, other] : counterparts_of(first, second, is_strict ? skeleton_of : first_word_of)) {
      add_lines(first.first(one).subspan(first_done), second.first(other).subspan(second_done), lesser);
      add_row(first[one], second[other],
              trimmed(first[one]) == trimmed(second[other]) ? Likeness::Same : sought);
      first_done = one + 1;
      second_done = other + 1;
    }
    add_lines(first.subspan(first_done), second.subspan(second_done), lesser);
  }

  void add_row(std::string_view first, std::string_view second, Likeness likeness) {
    const char* separator = result_.rows.empty() ? "" : "\n";
    result_.first.append(separator).append(first);
    result_.second.append(separator).append(second);
    result_.rows.push_back(likeness);
  }

  Alignment result_;
};

}  // namespace

Alignment align_lines(std::string_view first, std::string_view second) {
  return Aligner().run(lines_in(first), lines_in(second));
}

std::vector<Stretch> differing_words(std::string_view line, std::string_view other) {
  std::vector<std::string_view> pieces = pieces_of_line(line);
  const auto as_it_is = [](std::string_view piece) { return std::string(piece); };
  for (const auto& pair : counterparts_of(pieces, pieces_of_line(other), as_it_is)) pieces[pair.first] = {};
  std::vector<Stretch> stretches;
  for (const std::string_view piece : pieces) {
    if (!piece.empty() && is_in_word(piece.front()))
      stretches.push_back({static_cast<size_t>(piece.data() - line.data()), piece.size()});
  }
  return stretches;
}

}  // namespace runnel
