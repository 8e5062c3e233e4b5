#include "engine/schedule/fuse_in_tile.h"

#include <algorithm>

#include "engine/formula/rewrite.h"
#include "engine/schedule/contraction.h"
#include "engine/schedule/structure.h"
#include "engine/tensor/typing.h"

namespace runnel {
namespace {

/// No cut stores more between two groups. Attention's memory then grows with the length, and not its square.
constexpr int64_t kMaxStoredBytes = 16 << 20;

bool is_read_by(std::span<const Stage> readers, const std::string& tensor) {
  return std::ranges::any_of(readers, [&](const Stage& reader) {
    return std::ranges::count(reader.loads(), tensor, &Access::tensor) > 0;
  });
}

bool can_cut(const Computation& computation, size_t at) {
  const std::span stages(computation.stages);
  const auto is_needed_later = [&](const Stage& earlier) {
    return is_read_by(stages.subspan(at), earlier.target.tensor);
  };
  return (has_reuse(stages[at - 1]) || has_reuse(stages[at])) &&
         computation.tensor(stages[at - 1].target.tensor).bytes().largest() <= kMaxStoredBytes &&
         std::ranges::none_of(stages.first(at - 1), is_needed_later);
}

std::vector<Group> cut_at(const Computation& computation, const std::vector<size_t>& cuts) {
  std::vector<Group> groups(1);
  for (size_t s = 0; s < computation.stages.size(); ++s) {
    if (std::ranges::count(cuts, s) > 0) groups.emplace_back();
    groups.back().push_back(computation.stages[s].target.tensor);
  }
  return groups;
}

/// A box of the same type that the member is the last to read, and reads just where it writes.
std::optional<std::string> dead_box(const Computation& computation, std::span<const Stage> group,
                                    size_t member) {
  const Stage& stage = group[member];
  if (stage.reduces()) return {};
  for (const Access& read : stage.loads()) {
    const bool is_box = std::ranges::count(group, read, &Stage::target) > 0;
    if (is_box && read.indices == stage.target.indices &&
        std::ranges::count(stage.loads(), read.tensor, &Access::tensor) == 1 &&
        computation.tensor(read.tensor).type == computation.tensor(stage.target.tensor).type &&
        !is_read_by(group.subspan(member + 1), read.tensor))
      return read.tensor;
  }
  return {};
}

}  // namespace

std::vector<Group> single_stages(const Computation& computation) {
  std::vector<Group> groups;
  groups.reserve(computation.stages.size());
  for (const Stage& stage : computation.stages) groups.push_back({stage.target.tensor});
  return groups;
}

std::vector<Cut> ways_to_cut(const Computation& computation) {
  std::vector<size_t> places;
  for (size_t at = 1; at < computation.stages.size(); ++at) {
    if (can_cut(computation, at)) places.push_back(at);
  }
  std::vector<Cut> cuts{{"fused", cut_at(computation, {})}};
  for (const size_t at : places.size() > 1 ? places : std::vector<size_t>{})
    cuts.push_back({"cut_after_" + computation.stages[at - 1].target.tensor, cut_at(computation, {at})});
  if (!places.empty()) cuts.push_back({"unfused", cut_at(computation, places)});
  return cuts;
}

std::vector<Stage> stages_of(const Computation& computation, const Group& group) {
  std::vector<Stage> stages;
  stages.reserve(group.size());
  for (const std::string& name : group) stages.push_back(computation.stage(name));
  return stages;
}

void fuse_in_tile(Sketch& sketch, const Computation& computation, const Group& group,
                  const std::function<ComputeAt(const Stage&)>& tile_member) {
  const std::vector<Stage> stages = stages_of(computation, group);
  for (size_t member = 0; member + 1 < stages.size(); ++member) {
    const ComputeAt site = tile_member(stages[member]);
    sketch.steps.emplace_back(site);
    // Threads that share a box would overwrite what the others have yet to read.
    if (const std::optional<std::string> dead =
            site.shared ? std::nullopt : dead_box(computation, stages, member))
      sketch.steps.emplace_back(Overwrite{site.stage, *dead});
  }
}

bool can_inline(const Computation& computation, const Access& read) {
  // The taps are unrolled.
  constexpr double kMaxTaps = 25;
  if (!computation.has_tensor(read.tensor) || computation.tensor(read.tensor).role != Role::Temporary ||
      read.checked != 0 || read_count(computation, read.tensor) != 1)
    return false;
  const Stage& producer = computation.stage(read.tensor);
  return point_count(producer.reduce_axes) <= kMaxTaps && !varies(shape_of(producer.reduce_axes)) &&
         stores_plainly(producer) && !producer.gathers() && !matrices_of(computation, producer);
}

Stage with_inlined(Stage reader, const Computation& computation, const Stage& producer) {
  Bindings point;
  // The reader may have axes of the same names.
  for (const Axis& axis : producer.reduce_axes)
    point[axis.name] = reader.reduce_axes.emplace_back(Axis{"tap_" + axis.name, axis.extent}).symbol();
  const auto written_out = [&, result = stored_result(computation, producer)](const Access& read) {
    if (read.tensor != producer.target.tensor) return Value::load(read);
    for (size_t d = 0; d < read.indices.size(); ++d)
      point[producer.target.indices[d].name()] = read.indices[d];
    return map_formulas(result, substitution(point));
  };
  reader.result = map_loads(reader.result, written_out);
  reader.term = producer.reduces() ? map_formulas(producer.term, substitution(point))
                                   : map_loads(reader.term, written_out);
  if (producer.reduces()) reader.reducer = producer.reducer;
  return reader;
}

void remove_stage(Computation& computation, std::string name) {
  std::erase_if(computation.tensors, [&](const Tensor& tensor) { return tensor.name == name; });
  std::erase_if(computation.stages, [&](const Stage& stage) { return stage.target.tensor == name; });
}

}  // namespace runnel
