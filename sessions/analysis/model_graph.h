#pragma once

#include "sessions/log/state.h"

/// A workload's kernels, as people know them from their model.
namespace runnel {

/// The header's calls, or for a log that has none, one for each task.
std::vector<KernelCall> calls_in(const SessionHeader& header);

/// The name of a call's main node in the model, or else its task's name.
std::string call_name(const SessionHeader& header, const KernelCall& call);

/// The name of each layer that runs a task, as far as the model names them.
std::vector<std::string> layers_of(const SessionHeader& header, size_t task);

/// Whether each word of `search` is in one of the call's names, whatever its letter case.
bool call_matches(const SessionHeader& header, const KernelCall& call, const std::string& search);

/// Calls that run the same tasks several times in a row, as the layers of a transformer do.
struct RepeatedBlock {
  size_t first;
  size_t length;
  size_t times;

  size_t end() const { return first + length * times; }
};
/// In running order; they do not overlap.
std::vector<RepeatedBlock> repeated_blocks(const std::vector<KernelCall>& calls);
/// The modules that its repetitions are, as in "layer3.1 to layer3.5"; empty if the model does not say.
std::string block_modules(const std::vector<KernelCall>& calls, const RepeatedBlock& block);

}  // namespace runnel
