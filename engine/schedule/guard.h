#pragma once

#include "engine/tensor/computation.h"

/// A fast form of a product mixes values that the sum as written keeps apart. A NaN, an infinity or a value
/// that dwarfs the others would then spoil results that do not depend on it. The guard tests for those, and
/// gives such results by the plain sum.
namespace runnel {

/// How a stage gets its results where an alarm is raised.
struct PlainForm {
  std::string stage;
  Access alarm;
  std::string input;  ///< It reads no more of this tensor than the fast form does.
  Stage sum{};        ///< It has no target yet.
};

/// Adds that as an ordinary stage, whose result the fast stage then takes wherever the alarm is not 0. So the
/// computation is right under any schedule, and a `FallBack` step makes it fast.
Stage add_plain_form(Computation& computation, const PlainForm& form);

/// What a fast form that mixes neighbours tells the guard of itself.
struct FastForm {
  /// The sum as written, in the axes of the last stage: `result` of the sum of `input` times `weights`.
  struct PlainSum {
    std::vector<Axis> reduce_axes;
    Access input;  ///< Of the copy that the form prepares.
    Access weights;
    Value result;
  };
  /// A part of the input that a group takes in.
  struct Member {
    std::vector<Formula> indices;  ///< Along `part_axes`, in terms of `group_axes`.
    Formula is_needed = 1;         ///< Whether any result inside the output depends on it.
  };

  std::string stage;  ///< The form's last.
  PlainSum plain;
  Axis filter;                   ///< Only the weights vary along it.
  std::vector<Axis> mixed_axes;  ///< The reduction axes along which it mixes the weights.

  /// The input is cut into parts, such that each result depends on the whole of at least one.
  std::vector<Axis> part_axes{};
  /// What a part has of the prepared copy, at one point of the other reduction axes.
  std::vector<Access> part{};
  /// Axes of the last stage. At each of their points it mixes one group of parts.
  std::vector<Axis> group_axes{};
  std::vector<Member> group{};
};

/// The stages that test such a form, and that sum as it was written.
struct GuardStages {
  std::vector<Stage> constants;  ///< They keep the plain weights, test them, and weigh the channels by them.
  Stage energy;                  ///< For each part, its weighted sum of squares.
  Stage alarm;                   ///< For each group, 1 if it is wild, and otherwise 0.
  Stage plain_sum;               ///< Its last reduction axis counts the channels, as that of `energy` does.
  PlainForm plain;               ///< It is yet to be added.
};

GuardStages add_guard(Computation& computation, const FastForm& form);

}  // namespace runnel
