#pragma once

#include <set>

#include "engine/formula/interval.h"
#include "engine/tensor/shape.h"
#include "engine/tensor/value.h"

namespace runnel {

/// `Derived` is a temporary that depends on constants alone, and so is computed once. Only sketches make one.
enum class Role : uint8_t { Input, Constant, Temporary, Output, Derived };

/// How far a product with some float32 weights may stray from the sum as written.
enum class Leeway : uint8_t {
  None,
  Even,   ///< They are dense and even, so it may take any method that keeps float32's bound.
  Round,  ///< They are even enough, and it may be as far off as TF32 would leave it.
};

/// A dense row-major array.
struct Tensor {
  std::string name;
  Shape shape;
  Role role;
  DataType type = DataType::Float32;
  Leeway leeway = Leeway::None;

  Size bytes() const { return element_count(shape) * size_of(type); }
};

struct Axis {
  std::string name;
  Size extent;

  Formula symbol() const { return Formula::symbol(name); }
  int64_t largest() const { return extent.largest(); }
};

/// At the largest sizes.
double point_count(std::span<const Axis> axes);
Shape shape_of(std::span<const Axis> axes);
/// Whether an index anywhere in `value` moves with `axis`.
bool mentions(const Value& value, const Axis& axis);

/// `Max` gives NaN if any term is NaN.
enum class Reducer : uint8_t { Sum, Max };

/// The value that `reducer` starts from.
float identity_of(Reducer reducer);

/// For every point of `axes`: `target = result`, where `Value::reduced()` in `result` stands for
/// `term` reduced over `reduce_axes`. The target's indices reach each element exactly once, and
/// the result is converted to the target's type.
struct Stage {
  Access target;
  std::vector<Axis> axes;
  std::vector<Axis> reduce_axes{};
  Reducer reducer = Reducer::Sum;
  Value term{};
  Value result = Value::reduced();
  /// Only in a sketch's restatement: points at which a position has reached its limit store nothing.
  struct Guard {
    Formula position;
    Size limit;
  };
  std::vector<Guard> guards{};

  bool reduces() const { return !reduce_axes.empty(); }
  bool gathers() const;
  /// The spatial axes, then the reduction axes.
  std::vector<Axis> all_axes() const;
  std::set<std::string> axis_names() const;
  /// At the largest sizes.
  Ranges ranges() const;
  Bindings extents() const;
  /// Whether `index` stays inside a dimension of `size`.
  bool keeps_within(const Formula& index, const Size& size) const;
  /// The distinct loads of `term`, then those of `result`.
  std::vector<Access> loads() const;
};

/// A tensor expression: stages in dependency order, of which the last writes the only output.
struct Computation {
  std::vector<Tensor> tensors;
  std::vector<Stage> stages;

  const Tensor& tensor(const std::string& name) const;
  Tensor& tensor(const std::string& name);
  /// The one that writes `tensor`.
  const Stage& stage(const std::string& tensor) const;
  Stage& stage(const std::string& tensor);
  bool has_tensor(const std::string& name) const;
  const Tensor& output() const { return tensor(stages.back().target.tensor); }
  /// The inputs and constants, in the order that a kernel takes them.
  std::vector<Tensor> arguments() const;
  /// `wanted`, or that with a number added if a tensor has the name already.
  std::string fresh_name(const std::string& wanted) const;
  /// Those that a kernel takes, after its buffers.
  NamedSizes sizes() const;
};

/// With numbers in place of the named sizes. Its axes and tensors may then be empty.
Computation at_sizes(Computation computation, const SizeValues& values);

/// The mean of a stage's terms, from their sum.
Value mean_of(const Stage& stage, bool by_reciprocal);

/// Throws `InputError` if a size is zero or absurd, a name is unknown, an unchecked index can leave
/// its tensor, or a stage does not write each element of its target once.
void validate(const Computation& computation);

/// Arithmetic operations in one evaluation; a multiply-add counts as two. It takes the largest sizes.
double flop_count(const Computation& computation);

/// How many elements the access moves for one step along `axis`, if that is the same everywhere.
std::optional<Size> stride_along(const Access& access, const Shape& shape, const std::string& axis);
/// How far that step goes, in either direction and at the largest sizes, or else `fallback`.
int64_t step_length(const Access& access, const Shape& shape, const std::string& axis,
                    int64_t fallback = kMaxElements);

/// Rewrites every access of a stage, its target included.
void map_accesses(Stage& stage, const std::function<Access(Access)>& rewrite);
/// Rewrites every formula of a stage.
void map_formulas(Stage& stage, const std::function<Formula(const Formula&)>& rewrite);

/// Index notation, one line for each stage.
std::string to_string(const Computation& computation);

}  // namespace runnel
