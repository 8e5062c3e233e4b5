#pragma once

#include "engine/target/target.h"

namespace runnel {

/// The best rates that any probe of this machine's `device` has found, `probed` included. They are kept in
/// the user's cache folder, so that a session on a busy machine still has the roofs of a quiet one. A cache
/// that cannot be read or written changes nothing.
DeviceLimits remember_limits(const Target& device, const DeviceLimits& probed);

}  // namespace runnel
