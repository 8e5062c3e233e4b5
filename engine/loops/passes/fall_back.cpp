// As it is built, a guarded stage has both forms computed, and chooses for each result. Here it writes the
// fast form alone, and the plain form then overwrites the results that have an alarm. So tame inputs pay for
// the test alone, and no result depends on where the work items part.
#include <ranges>

#include "engine/formula/rewrite.h"
#include "engine/loops/passes/editing.h"
#include "engine/support/error.h"

namespace runnel::passes {
namespace {

auto belongs_to(const PlacedStage& stage) {
  return [prefix = stage.label("")](const Statement& statement) {
    bool found = false;
    const std::span one(&statement, 1);
    for_each<Store>(one, [&](const Store& store) { found |= store.label.starts_with(prefix); });
    return found;
  };
}

Store& write_of(LoopNest& nest, const PlacedStage& stage) {
  return std::get<Store>(path_to(nest, stage.label("write")).back().at->node);
}

void write_over(LoopNest& nest, const Placement& placement, const PlacedStage& plain,
                const PlacedStage& fast) {
  const Access& own = plain.scheduled->stage.target;
  Access target = fast.scheduled->stage.target;
  Store& write = write_of(nest, plain);
  if (fast.scheduled->site) {
    // The two boxes start at the same place.
    for (Formula& index : target.indices)
      index = write.target.indices[std::ranges::find(own.indices, index) - own.indices.begin()];
  } else {
    target = placement.resolve(plain, target);
  }
  write.target = target;
  std::erase_if(nest.buffers, [&](const Buffer& buffer) { return buffer.name == own.tensor; });
}

/// The stage's statements, with a branch just inside the loops that move the alarm.
Block only_on_alarm(Block statements, const PlacedStage& stage, const Access& alarm) {
  const auto moves_alarm = [&](const Loop& loop) { return alarm.mentions(loop.counters.front().var); };
  Block* inside = &statements;
  for (std::span loops(stage.loops); std::ranges::any_of(loops, moves_alarm); loops = loops.subspan(1))
    inside = &std::get<Loop>(inside->front().node).body;
  *inside = {{Branch{.condition = 0, .share = 0, .then = *inside, .otherwise = {}, .alarm = alarm}}};
  return statements;
}

}  // namespace

void fall_back(LoopNest& nest, const Placement& placement, const PlacedStage& stage) {
  if (!stage.scheduled->fall_back) return;
  const std::vector<std::string>& names = stage.scheduled->fall_back.value().plain_stages;
  const Value& choice = stage.scheduled->stage.result;
  ensure(choice.op() == ValueOp::Select && choice[0].op() == ValueOp::Load && !names.empty(),
         "a stage that falls back must choose its result by an alarm");
  Store& fast_write = write_of(nest, stage);
  fast_write.value = Value(fast_write.value[2]);
  write_over(nest, placement, *placement.producer_of(names.back()), stage);

  for (const std::string& name : std::views::reverse(names)) {
    const PlacedStage& plain = *placement.producer_of(name);
    Block& body = *path_of(nest, plain).front().block;
    Block moved;
    std::ranges::copy_if(body, std::back_inserter(moved), belongs_to(plain));
    std::erase_if(body, belongs_to(plain));
    moved = only_on_alarm(std::move(moved), plain, placement.resolve(plain, choice[0].access()));
    body.insert(std::ranges::find_if(std::views::reverse(body), belongs_to(stage)).base(), moved.begin(),
                moved.end());
  }
}

}  // namespace runnel::passes
