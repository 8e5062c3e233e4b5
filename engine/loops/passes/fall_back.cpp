// As it is built, a guarded stage has both forms computed, and chooses for each result. Here one branch takes
// the place of those choices, so that tame inputs pay for the test alone.
#include "engine/loops/passes/editing.h"
#include "engine/support/error.h"

namespace runnel::passes {
namespace {

bool belongs_to(const Statement& statement, const std::string& stage) {
  bool found = false;
  const Block block{statement};
  for_each<Store>(block, [&](const Store& store) { found |= store.label.starts_with(stage + "."); });
  return found;
}

const PlacedStage& stage_named(const Placement& placement, const std::string& name) {
  return *std::ranges::find(placement.stages(), name,
                            [](const PlacedStage& stage) { return stage.scheduled->name(); });
}

Store& write_of(LoopNest& nest, const PlacedStage& stage) {
  return std::get<Store>(path_to(nest, stage.label("write")).back().at->node);
}

/// Has the alarms added up in a register, in the place of their box. Returns that.
Access count_alarms(LoopNest& nest, const PlacedStage& alarm) {
  ensure(std::ranges::none_of(alarm.loops, &Loop::in_registers), "alarms are counted one by one");
  Store& write = write_of(nest, alarm);
  write.target.indices.clear();
  write.reducer = Reducer::Sum;
  Buffer& buffer = *std::ranges::find(nest.buffers, write.target.tensor, &Buffer::name);
  buffer = {buffer.name, {}, Scope::Register};
  return write.target;
}

}  // namespace

void fall_back(LoopNest& nest, const Placement& placement, const PlacedStage& stage) {
  if (!stage.scheduled->fall_back) return;
  const FallBack& step = stage.scheduled->fall_back.value();

  Store& fast_write = write_of(nest, stage);
  ensure(fast_write.value.op() == ValueOp::Select, "a stage that falls back must choose its result");
  fast_write.value = Value(fast_write.value[2]);
  const PlacedStage& plain = stage_named(placement, step.plain_stages.back());
  write_of(nest, plain).target = placement.resolve(plain, stage.scheduled->stage.target);
  std::erase_if(nest.buffers, [&](const Buffer& buffer) { return buffer.name == plain.scheduled->name(); });
  const PlacedStage& alarm = stage_named(placement, step.alarm);
  const Access alarms = count_alarms(nest, alarm);

  Block& body = path_of(nest, stage)[stage.scheduled->position_of(step.loop)].loop().body;
  const auto test = std::ranges::find_if(
      body, [&](const Statement& statement) { return belongs_to(statement, step.alarm); });
  Branch branch{.condition = 0, .share = 0, .then = {}, .otherwise = {}, .alarm = alarms};
  for (const Statement& statement : std::span(test + 1, body.end())) {
    const bool is_plain = std::ranges::any_of(
        step.plain_stages, [&](const std::string& name) { return belongs_to(statement, name); });
    (is_plain ? branch.then : branch.otherwise).push_back(statement);
  }
  body = joined({{body.begin(), test}, {{Store{alarm.label("start"), alarms, 0}}, *test, {branch}}});
}

}  // namespace runnel::passes
