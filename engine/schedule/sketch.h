#pragma once

#include "engine/schedule/knob.h"
#include "engine/schedule/steps.h"
#include "engine/target/target.h"
#include "engine/tensor/computation.h"

namespace runnel {

/// A limit that a legal schedule keeps: `used <= allowed`. Both are positive formulas of the knobs.
struct Constraint {
  std::string name;
  Formula used;
  Formula allowed;
};

/// A loop structure whose tile sizes are still symbols. stored_sketch.h has the form that logs keep.
struct Sketch {
  std::string name;
  std::vector<Step> steps{};
  std::vector<Knob> knobs{};
  std::vector<Constraint> constraints{};  ///< Those of the rule; the loop nest implies more.

  /// If set, the steps apply to this, which computes the same output from the same arguments in another way.
  std::optional<Computation> restated{};
  /// The multiplications that it needs, over those of the computation as written.
  double arithmetic_share = 1;
  /// How many times as fast as float32's its multiply-adds are, at best.
  double arithmetic_rate = 1;
  /// Whether the back end's shipped networks were trained on this structure.
  bool pretrained = true;

  /// Adds a knob that takes one of `values`, and returns its symbol.
  Formula add_choice(const std::string& knob, const std::string& meaning, const std::vector<int64_t>& values,
                     int64_t preferred);
  std::vector<std::string> knob_names() const;
  Bindings bind(const KnobValues& values) const;
};

/// The parts of a sketch's name, which underscores divide. Each names one choice, or an axis or a stage of
/// it.
std::vector<std::string> words_in(const std::string& sketch);

}  // namespace runnel
