#pragma once

namespace runnel {

/// Whether this machine's cores can start a vector addition beside each multiply-add. It takes about a
/// millisecond.
bool probe_adders();

}  // namespace runnel
