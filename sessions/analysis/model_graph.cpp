#include "sessions/analysis/model_graph.h"

#include <sstream>

#include "engine/support/text.h"

namespace runnel {
namespace {

/// The module that most of a repetition's calls lie in: the path up to the first number in which it differs
/// from its neighbour's.
std::string module_of_repetition(const std::vector<KernelCall>& calls, const RepeatedBlock& block, size_t own,
                                 size_t other) {
  std::map<std::string, int> votes;
  for (size_t at = 0; at < block.length; ++at) {
    const std::string& module = calls[block.first + own * block.length + at].module;
    const auto common = static_cast<size_t>(
        std::ranges::mismatch(module, calls[block.first + other * block.length + at].module).in1 -
        module.begin());
    if (common < module.size()) ++votes[module.substr(0, module.find('.', common))];
  }
  return votes.empty()
             ? ""
             : std::ranges::max_element(votes, {}, [](const auto& vote) { return vote.second; })->first;
}

}  // namespace

std::vector<KernelCall> calls_in(const SessionHeader& header) {
  std::vector<KernelCall> calls = header.calls;
  for (size_t task = 0; header.calls.empty() && task < header.tasks.size(); ++task)
    calls.push_back({task, {}});
  return calls;
}

std::string call_name(const SessionHeader& header, const KernelCall& call) {
  return call.nodes.empty() ? header.tasks[call.task].name : printable(call.nodes.front());
}

std::vector<std::string> layers_of(const SessionHeader& header, size_t task) {
  std::vector<std::string> names;
  for (const KernelCall& call : header.calls) {
    if (call.task == task && !call.nodes.empty()) names.push_back(call_name(header, call));
  }
  return names;
}

bool call_matches(const SessionHeader& header, const KernelCall& call, const std::string& search) {
  std::string names = call.module + " " + header.tasks[call.task].name + " " + header.tasks[call.task].label;
  for (const std::string& node : call.nodes) names += " " + node;
  names = as_keyword(names);
  std::istringstream words(as_keyword(search));
  for (std::string word; words >> word;) {
    if (names.find(word) == std::string::npos) return false;
  }
  return true;
}

// From each position, the block that hides most calls wins.
std::vector<RepeatedBlock> repeated_blocks(const std::vector<KernelCall>& calls) {
  constexpr size_t kMaxBlockLength = 400;
  constexpr size_t kMinHidden = 2;
  const auto best_from = [&](size_t first) {
    RepeatedBlock best{first, 1, 1};
    for (size_t length = 1; length <= kMaxBlockLength && first + 2 * length <= calls.size(); ++length) {
      size_t end = first + length;
      while (end < calls.size() && calls[end].task == calls[end - length].task) ++end;
      const size_t times = (end - first) / length;
      if (length * (times - 1) > best.length * (best.times - 1)) best = {first, length, times};
      if (end == calls.size()) break;
    }
    return best;
  };
  const auto hidden = [](const RepeatedBlock& block) { return block.length * (block.times - 1); };
  std::vector<RepeatedBlock> blocks;
  for (size_t first = 0; first < calls.size();) {
    const RepeatedBlock block = best_from(first);
    if (hidden(block) >= kMinHidden) blocks.push_back(block);
    first = hidden(block) >= kMinHidden ? block.end() : first + 1;
  }
  return blocks;
}

std::string block_modules(const std::vector<KernelCall>& calls, const RepeatedBlock& block) {
  const std::string first = module_of_repetition(calls, block, 0, 1);
  const std::string last = module_of_repetition(calls, block, block.times - 1, block.times - 2);
  return first.empty() || last.empty() ? "" : printable(first + " to " + last);
}

}  // namespace runnel
