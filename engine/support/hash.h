#pragma once

#include <cstdint>
#include <string_view>

namespace runnel {

/// Spreads every bit of `x` over the result (the SplitMix64 finaliser).
constexpr uint64_t scramble(uint64_t x) {
  x = (x ^ (x >> 30U)) * 0xbf58476d1ce4e5b9ULL;
  x = (x ^ (x >> 27U)) * 0x94d049bb133111ebULL;
  return x ^ (x >> 31U);
}

constexpr uint64_t hash_combine(uint64_t seed, uint64_t value) {
  return scramble(seed * 0x9e3779b97f4a7c15ULL + value + 1);
}

/// The same on every machine and in every release, so it may be stored.
constexpr uint64_t stable_hash(std::string_view text) {
  uint64_t hash = text.size();
  for (const char letter : text) hash = hash_combine(hash, static_cast<unsigned char>(letter));
  return hash;
}

}  // namespace runnel
