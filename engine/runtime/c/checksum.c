#include "engine/runtime/c/checksum.h"

#include <string.h>

/* Independent sums let a core overlap their multiplications. */
enum { CHECKSUM_LANES = 8 };

/* It is one-to-one in each of its arguments. */
static uint64_t checksum_mix(uint64_t sum, uint64_t word) {
  const uint64_t product = (sum ^ word) * 0x9e3779b97f4a7c15ULL;
  return product ^ (product >> 29);
}

static void checksum_add_block(uint64_t* sums, const char* block) {
#pragma GCC unroll 8
  for (int lane = 0; lane < CHECKSUM_LANES; ++lane) {
    uint64_t word = 0;
    memcpy(&word, block + lane * sizeof word, sizeof word);
    sums[lane] = checksum_mix(sums[lane], word);
  }
}

C_API uint64_t checksum_of(const void* data, size_t bytes) {
  uint64_t sums[CHECKSUM_LANES] = {0};
  const char* next = data;
  size_t left = bytes;
  for (; left >= sizeof sums; left -= sizeof sums, next += sizeof sums) checksum_add_block(sums, next);
  char last[sizeof sums] = {0};
  memcpy(last, next, left);
  checksum_add_block(sums, last);
  uint64_t total = bytes;
  for (int lane = 0; lane < CHECKSUM_LANES; ++lane) total = checksum_mix(total, sums[lane]);
  return total;
}
