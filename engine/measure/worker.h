#pragma once

#include "engine/measure/channel.h"

namespace runnel {

/// Answers requests until the channel closes.
void serve_requests(const Channel& channel);

}  // namespace runnel
