#pragma once

#include "engine/tensor/host_tensor.h"

namespace runnel {

/// For floats, the RMS of the differences over that of `exact`. Elements that are not finite there must be
/// the same, or the error is infinite. For other types, the share of the elements that differ.
double error_against(const HostTensor& found, const HostTensor& exact);

}  // namespace runnel
