/* Debian's LLVM and libstdc++ call this function, which glibc has only from 2.36 on. With it here, the wheel
 * suits 2.35. */
#include <stdint.h>
#include <sys/random.h>

__attribute__((visibility("hidden"))) uint32_t arc4random(void) {
  uint32_t bits = 0;
  return getrandom(&bits, sizeof bits, 0) > 0 ? bits : 0;
}
