#pragma once

namespace runnel::bench {

/// Measures this CPU's multiply-add rate, and how fast it reads its last cache and its memory. Prints JSON.
int report_limits(int threads);

}  // namespace runnel::bench
