#pragma once

#include <cstdint>
#include <string>
#include <vector>

/// Two loop nests or listings, line beside line.
namespace runnel {

enum class Likeness : uint8_t {
  Same,     ///< But for the indentation.
  Alike,    ///< But for registers, labels and numbers.
  Changed,  ///< They start with the same word: the instruction, the kind of loop or the buffer.
  OnlyFirst,
  OnlySecond
};

struct Alignment {
  /// Each has a line for each row, which is empty where the row is only the other's.
  std::string first;
  std::string second;
  std::vector<Likeness> rows;
};

/// As many lines as possible are alike, and in the stretches between those, as many as possible are changed.
Alignment align_lines(std::string_view first, std::string_view second);

/// So many bytes of a line, from `start` on.
struct Stretch {
  size_t start;
  size_t length;

  bool operator==(const Stretch&) const = default;
};
/// The words and numbers of `line` that have no counterpart in `other`.
std::vector<Stretch> differing_words(std::string_view line, std::string_view other);

}  // namespace runnel
