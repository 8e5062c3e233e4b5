#pragma once

#include <cstddef>
#include <functional>

namespace runnel {

/// Calls `work` with each index below `count`, on all allowed cores, and returns when all calls have. If
/// some throw, so does this.
void for_each_on_all_cores(size_t count, const std::function<void(size_t)>& work);

}  // namespace runnel
