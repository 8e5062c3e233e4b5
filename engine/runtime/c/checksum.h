/* What a library holds of each constant, to tell that the weights file is undamaged. */
#ifndef RUNNEL_CHECKSUM_H
#define RUNNEL_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>

#include "engine/support/c_api.h"

/* It keeps up with main memory. A change within one aligned word of 8 bytes always changes the result. */
C_API uint64_t checksum_of(const void* data, size_t bytes);

#endif
