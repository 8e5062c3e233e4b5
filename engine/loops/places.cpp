#include "engine/loops/places.h"

#include <charconv>

namespace runnel {

Places::Places(const LoopNest& nest) {
  for (const Region* region : nest.regions()) add(region->body, {region->name, {}, {}, {}});
}

void Places::add(const Block& block, const Place& outer) {
  for (const Statement& statement : block) {
    Place place = outer;
    const auto* store = std::get_if<Store>(&statement.node);
    if (store != nullptr) place.buffers = buffers_used({statement});
    for (const Block* inner : blocks_in(statement)) {
      for_each<Store>(*inner, [&](const Store& inside) { store = store != nullptr ? store : &inside; });
    }
    if (store != nullptr) place.label = store->label;
    if (const auto* loop = std::get_if<Loop>(&statement.node)) {
      for (const Counter& counter : loop->counters) place.loops.insert(counter.var);
    }
    if (const auto* let = std::get_if<Let>(&statement.node)) {
      for (const Let::Binding& binding : let->bindings) place.loops.insert(binding.symbol);
    }
    places_.push_back(place);
    numbers_[&statement] = static_cast<int>(places_.size());
    for (const Block* inner : blocks_in(statement)) add(*inner, place);
  }
}

Code read_directives(std::string_view text, std::vector<Place> places, const DirectiveReader& reader) {
  Code code{{}, std::move(places)};
  for (int number = 0; !text.empty();) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (reader(line, number)) continue;
    code.text.append(line).push_back('\n');
    code.numbers.push_back(line.empty() ? 0 : number);
  }
  return code;
}

int number_after(std::string_view line, std::string_view word) {
  const size_t at = line.rfind(word);
  const size_t start = at == std::string_view::npos ? at : line.find_first_not_of(" \t", at + word.size());
  int number = 0;
  if (start != std::string_view::npos)
    std::from_chars(line.data() + start, line.data() + line.size(), number);
  return number;
}

}  // namespace runnel
