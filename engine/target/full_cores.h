#pragma once

namespace runnel {

/// The physical cores that this process may run on, without efficiency cores if it has others. Kernels keep a
/// core's arithmetic busy, so a hyperthread adds little, and a slow core holds up the rest.
int count_full_cores();

}  // namespace runnel
