#pragma once

#include <functional>

#include "engine/loops/nest.h"

/// From a line of generated code back to the statement of the nest that it came from.
namespace runnel {

/// Where a statement stands, in words that mean the same before and after the back end's passes.
struct Place {
  std::string region;
  std::set<std::string> loops;    ///< The variables of the loops around it, and its own.
  std::string label;              ///< Of the store, or of the first one inside it.
  std::set<std::string> buffers;  ///< Those that it touches itself.
};

/// Numbers the statements of a nest, from 1. The nest must outlive it.
class Places {
 public:
  explicit Places(const LoopNest& nest);

  int number_of(const Statement& statement) const { return numbers_.at(&statement); }
  const std::vector<Place>& all() const { return places_; }

 private:
  void add(const Block& block, const Place& outer);

  std::map<const Statement*, int> numbers_;
  std::vector<Place> places_;
};

/// Generated code for people to read.
struct Code {
  std::string text;
  std::vector<Place> places{};
  std::vector<int> numbers{};  ///< For each line, the number of its place, or 0.

  const Place* place_of(size_t line) const {
    return line < numbers.size() && numbers[line] > 0 ? &places.at(numbers[line] - 1) : nullptr;
  }
};

/// Says whether a line is a directive. One that marks the place of the lines after it also sets `number`.
using DirectiveReader = std::function<bool(std::string_view line, int& number)>;
/// `text` without its directives.
Code read_directives(std::string_view text, std::vector<Place> places, const DirectiveReader& reader);

/// The number that follows the last `word` in `line`, after any blanks; 0 if there is none.
int number_after(std::string_view line, std::string_view word);

}  // namespace runnel
