#include "engine/schedule/knob.h"

#include <algorithm>
#include <bit>

namespace runnel {
namespace {

/// Sizes pair up with tile counts, so the even splits are the numbers up to the square root and their
/// partners.
std::vector<int64_t> even_splits(int64_t room) {
  std::vector<int64_t> sizes;
  for (int64_t size = 1; size <= room;) {
    sizes.push_back(size);
    const int64_t tiles = tiles_needed(room, size);
    if (tiles == 1) break;
    size = tiles_needed(room, tiles - 1);
  }
  return sizes;
}

/// No tile splits every length of a range evenly. So the choices are all the small sizes, four in each later
/// doubling, and the one that covers the axis.
std::vector<int64_t> round_sizes(int64_t largest, int64_t room) {
  std::vector<int64_t> sizes;
  for (int64_t size = 1; size <= largest && size < room;
       size += std::max<int64_t>(static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(size))) / 4, 1))
    sizes.push_back(size);
  if (room <= largest) sizes.push_back(room);
  return sizes;
}

int64_t nearest(const std::vector<int64_t>& choices, double wanted) {
  const auto above =
      std::ranges::find_if(choices, [&](int64_t choice) { return static_cast<double>(choice) >= wanted; });
  if (above == choices.begin()) return choices.front();
  if (above == choices.end()) return choices.back();
  const int64_t below = *(above - 1);
  return wanted * wanted < static_cast<double>(below) * static_cast<double>(*above) ? below : *above;
}

}  // namespace

int64_t room_for(std::span<const Knob> knobs, size_t index, const KnobValues& values) {
  const std::optional<size_t> inner = knobs[index].inner;
  return inner ? tiles_needed(room_for(knobs, *inner, values), values[*inner]) : knobs[index].units;
}

int64_t exact_room(std::span<const Knob> knobs, size_t index, const KnobValues& values) {
  const Knob& knob = knobs[index];
  if (!knob.common_units) return room_for(knobs, index, values);
  if (!knob.inner) return *knob.common_units;
  const int64_t room = exact_room(knobs, *knob.inner, values);
  return room % values[*knob.inner] == 0 ? room / values[*knob.inner] : 1;
}

std::vector<int64_t> choices_for(std::span<const Knob> knobs, size_t index, const KnobValues& values,
                                 Snap snap) {
  const Knob& knob = knobs[index];
  if (!knob.only.empty()) return knob.only;
  const int64_t room = knob.must_divide ? exact_room(knobs, index, values) : room_for(knobs, index, values);
  if (knob.common_units && !knob.must_divide) return round_sizes(std::min(room, knob.largest), room);
  const bool divisors_only = knob.must_divide || snap == Snap::Divisors;
  std::vector<int64_t> choices = even_splits(room);
  std::erase_if(choices,
                [&](int64_t size) { return size > knob.largest || (divisors_only && room % size != 0); });
  return choices;
}

KnobValues round_knobs(std::span<const Knob> knobs, std::span<const double> wanted, Snap snap) {
  KnobValues values;
  for (size_t k = 0; k < knobs.size(); ++k) {
    values.push_back(nearest(choices_for(knobs, k, values, snap), wanted[k]));
  }
  return values;
}

std::vector<KnobValues> neighbours_of(std::span<const Knob> knobs, const KnobValues& values, size_t stride) {
  std::vector<KnobValues> neighbours;
  for (size_t k = 0; k < knobs.size(); ++k) {
    for (const Snap snap : {Snap::EvenSplits, Snap::Divisors}) {
      const std::vector<int64_t> choices = choices_for(knobs, k, values, snap);
      const auto [below, above] = std::ranges::equal_range(choices, values[k]);
      const auto reach = static_cast<ptrdiff_t>(stride);
      std::vector<int64_t> reached;
      if (below != choices.begin()) reached.push_back(*(below - std::min(reach, below - choices.begin())));
      if (above != choices.end()) reached.push_back(*(above + std::min(reach, choices.end() - above) - 1));
      for (const int64_t choice : reached) {
        std::vector<double> wanted(values.begin(), values.end());
        wanted[k] = static_cast<double>(choice);
        neighbours.push_back(round_knobs(knobs, wanted, Snap::EvenSplits));
      }
    }
  }
  return neighbours;
}

KnobValues preferred_knobs(std::span<const Knob> knobs) {
  std::vector<double> wanted(knobs.size());
  std::ranges::transform(knobs, wanted.begin(),
                         [](const Knob& knob) { return static_cast<double>(knob.preferred); });
  return round_knobs(knobs, wanted, Snap::EvenSplits);
}

KnobValues random_knobs(std::span<const Knob> knobs, std::mt19937_64& random) {
  KnobValues values;
  for (size_t k = 0; k < knobs.size(); ++k) {
    const std::vector<int64_t> choices = choices_for(knobs, k, values, Snap::EvenSplits);
    values.push_back(choices[random() % choices.size()]);
  }
  return values;
}

bool knobs_in_range(std::span<const Knob> knobs, const KnobValues& values) {
  if (values.size() != knobs.size()) return false;
  for (size_t k = 0; k < knobs.size(); ++k) {
    const int64_t room = room_for(knobs, k, values);
    if (values[k] < 1 || values[k] > std::min(room, knobs[k].largest)) return false;
    if (!knobs[k].only.empty() && !std::ranges::binary_search(knobs[k].only, values[k])) return false;
    if (knobs[k].must_divide && exact_room(knobs, k, values) % values[k] != 0) return false;
  }
  return true;
}

}  // namespace runnel
