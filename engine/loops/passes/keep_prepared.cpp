#include "engine/loops/passes/passes.h"

namespace runnel::passes {

// A workspace is dead between runs. So one that a `prepare` region fills for the runs becomes a packed
// buffer.
void keep_prepared(LoopNest& nest) {
  std::set<std::string> prepared;
  std::set<std::string> read;
  for (const Region& region : nest.prepare) prepared.merge(buffers_used(region.body));
  for (const Region& region : nest.compute) read.merge(buffers_used(region.body));
  for (Buffer& buffer : nest.buffers) {
    if (buffer.scope == Scope::Workspace && prepared.contains(buffer.name) && read.contains(buffer.name))
      buffer.scope = Scope::Packed;
  }
}

}  // namespace runnel::passes
