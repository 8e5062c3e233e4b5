#include "engine/schedule/stored_sketch.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/support/error.h"
#include "engine/support/hash.h"
#include "engine/support/json.h"
#include "engine/support/text.h"
#include "engine/tensor/serialize.h"

namespace runnel {
namespace stored_parts {
namespace {

using Json = nlohmann::json;

/// The stored name of a part of a sketch, and a walk over its fields.
template <class Part>
struct Form;

// The structured binding stops the build if a field is missing from the list.
#define RUNNEL_VISIT_FIELD(field) visit(#field, part.field);
#define RUNNEL_STORED(Part, name, ...)                                           \
  template <>                                                                    \
  struct Form<Part> {                                                            \
    static constexpr std::string_view kName = name;                              \
    static void each_field(auto& part, const auto& visit) {                      \
      [[maybe_unused]] const auto& [__VA_ARGS__] = part;                         \
      NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(RUNNEL_VISIT_FIELD, __VA_ARGS__)) \
    }                                                                            \
  };

// A field at its default is left out. So a new one, whose default changes nothing, keeps every stored key.
RUNNEL_STORED(Split, "split", stage, axis, factors)
RUNNEL_STORED(Reorder, "reorder", stage, loops)
RUNNEL_STORED(Fuse, "fuse", stage, loops)
RUNNEL_STORED(Annotate, "annotate", stage, loop, kind)
RUNNEL_STORED(CacheRead, "cache_read", stage, tensor, copy, type, last_axis)
RUNNEL_STORED(CacheWrite, "cache_write", stage, loop)
RUNNEL_STORED(Pack, "pack", stage, tensor, loop, prefetch_loop, untiled, type)
RUNNEL_STORED(ComputeAt, "compute_at", stage, consumer, loop, shared, row_padding, swizzled, stays_inside,
              borrowed_box)
RUNNEL_STORED(FallBack, "fall_back", stage, plain_stages)
RUNNEL_STORED(Overwrite, "overwrite", stage, tensor)
RUNNEL_STORED(StopAfter, "stop_after", stage, axis, leader, row, reach, multiple, unit)
RUNNEL_STORED(Tensorize, "tensorize", stage, instruction)
RUNNEL_STORED(Pipeline, "pipeline", stage, copies)
RUNNEL_STORED(MergeInRuns, "merge_in_runs", stage, run, row_padding)
RUNNEL_STORED(PrefetchResults, "prefetch_results", stage)
RUNNEL_STORED(AddInTurn, "add_in_turn", stage)
RUNNEL_STORED(JoinRegion, "join_region", stage)
RUNNEL_STORED(HandleTails, "handle_tails", stage, policy)
RUNNEL_STORED(UnrollUpTo, "unroll_up_to", stage, limit)
RUNNEL_STORED(FormTeam, "form_team", stage, threads)

RUNNEL_STORED(Knob, "knob", name, meaning, units, inner, largest, preferred, must_divide, only, common_units)
RUNNEL_STORED(Constraint, "constraint", name, used, allowed)
RUNNEL_STORED(Sketch, "sketch", name, steps, knobs, constraints, restated, arithmetic_share, arithmetic_rate,
              pretrained)

#undef RUNNEL_STORED
#undef RUNNEL_VISIT_FIELD

template <class Part>
concept HasForm = requires { Form<Part>::kName; };

// In the order of the enumerators.
std::vector<std::string> names_of(LoopKind /*kind*/) {
  return {"serial", "unrolled",    "vector",    "parallel", "block",
          "thread", "cooperative", "pipelined", "matrix"};
}
std::vector<std::string> names_of(TailPolicy /*policy*/) { return {"guard", "peel", "overrun"}; }

template <class Choice>
concept HasNames = requires(Choice choice) { names_of(choice); };

template <class Number>
concept IsNumber = std::is_arithmetic_v<Number>;

/// The members of a class may call each other in any order, as these overloads must.
struct Writer {
  static Json write(IsNumber auto number) { return number; }
  static Json write(const std::string& text) { return text; }
  static Json write(const Formula& formula) { return store_formula(formula); }
  static Json write(DataType type) { return facts_of(type).name; }
  static Json write(const Computation& computation) { return computation_to_json(computation); }
  static Json write(HasNames auto choice) { return names_of(choice).at(static_cast<size_t>(choice)); }

  static Json write(const MatrixInstruction* row) {
    return row == nullptr ? Json() : Json::array({row->isa, row->name, write(row->x), write(row->w)});
  }

  template <class Item>
  static Json write(const std::optional<Item>& item) {
    return item ? write(*item) : Json();
  }

  template <class Item>
  static Json write(const std::vector<Item>& items) {
    Json list = Json::array();
    for (const Item& item : items) list.push_back(write(item));
    return list;
  }

  static Json all_fields(const auto& part) {
    Json fields = Json::object();
    Form<std::remove_cvref_t<decltype(part)>>::each_field(
        part, [&](const char* name, const auto& field) { fields[name] = write(field); });
    return fields;
  }

  template <HasForm Part>
  static Json write(const Part& part) {
    static const Json defaults = all_fields(Part{});
    Json fields = all_fields(part);
    for (const auto& [name, value] : defaults.items()) {
      if (fields.at(name) == value) fields.erase(name);
    }
    return fields;
  }

  static Json write(const Step& step) {
    return std::visit(
        []<class Part>(const Part& part) { return Json::array({Form<Part>::kName, write(part)}); }, step);
  }
};

[[noreturn]] void refuse(std::string_view what, const Json& stored) {
  throw InputError(fmt::format("this release knows no {} {:.60}", what, printable(dump_json(stored))));
}

struct Reader {
  static void read(const Json& stored, IsNumber auto& number) { stored.get_to(number); }
  static void read(const Json& stored, std::string& text) { text = printable(stored.get<std::string>()); }
  static void read(const Json& stored, Formula& formula) { formula = read_formula(stored, Numbers::Real); }
  static void read(const Json& stored, Computation& computation) {
    computation = restatement_from_json(stored);
  }

  static void read(const Json& stored, DataType& type) {
    const std::optional<DataType> named = type_named(stored.get<std::string>());
    if (!named) refuse("type", stored);
    type = *named;
  }

  template <HasNames Choice>
  static void read(const Json& stored, Choice& choice) {
    const std::vector<std::string> names = names_of(choice);
    const auto found = std::ranges::find(names, stored.get<std::string>());
    if (found == names.end()) refuse("choice", stored);
    choice = static_cast<Choice>(found - names.begin());
  }

  static void read(const Json& stored, const MatrixInstruction*& row) {
    const auto found = std::ranges::find_if(matrix_instructions(), [&](const MatrixInstruction& known) {
      return Writer::write(&known) == stored;
    });
    if (found == matrix_instructions().end()) refuse("instruction", stored);
    row = &*found;
  }

  template <class Item>
  static void read(const Json& stored, std::optional<Item>& item) {
    read(stored, item.emplace());
  }

  template <class Item>
  static void read(const Json& stored, std::vector<Item>& items) {
    for (const Json& item : stored.get_ref<const Json::array_t&>()) read(item, items.emplace_back());
  }

  template <HasForm Part>
  static void read(const Json& stored, Part& part) {
    Json::object_t rest = stored;
    Form<Part>::each_field(part, [&](const char* name, auto& field) {
      if (rest.erase(name) > 0) read(stored.at(name), field);
    });
    if (!rest.empty()) refuse(fmt::format("{} with the field", Form<Part>::kName), rest.begin()->first);
  }

  template <size_t Index = 0>
  static void read(const Json& stored, Step& step) {
    if constexpr (Index == std::variant_size_v<Step>) {
      refuse("step", stored.at(0));
    } else if (stored.at(0).get<std::string>() == Form<std::variant_alternative_t<Index, Step>>::kName) {
      read(stored.at(1), step.emplace<Index>());
    } else {
      read<Index + 1>(stored, step);
    }
  }
};

/// What rounding relies on.
void check_knobs(const std::vector<Knob>& knobs) {
  const auto is_count = [](int64_t count) { return count >= 1 && count <= kMaxElements; };
  for (size_t position = 0; const Knob& knob : knobs) {
    const bool has_counts = is_count(knob.units) && is_count(knob.largest) &&
                            is_count(knob.common_units.value_or(1)) &&
                            std::ranges::all_of(knob.only, is_count);
    if (!has_counts || !std::ranges::is_sorted(knob.only) || (knob.inner && *knob.inner >= position))
      throw InputError(fmt::format("the knob '{}' has an impossible range", identifier(knob.name)));
    ++position;
  }
}

}  // namespace
}  // namespace stored_parts

nlohmann::json sketch_to_json(const Sketch& sketch) { return stored_parts::Writer::write(sketch); }

Sketch sketch_from_json(const nlohmann::json& stored) try {
  Sketch sketch;
  stored_parts::Reader::read(stored, sketch);
  stored_parts::check_knobs(sketch.knobs);
  if (!(sketch.arithmetic_share > 0 && sketch.arithmetic_rate > 0))
    throw InputError("a sketch's arithmetic has no positive share and rate");
  return sketch;
} catch (const nlohmann::json::exception& error) {
  throw InputError(error.what());
}

std::string sketch_key(const Sketch& sketch) { return stored_sketch_key(sketch_to_json(sketch)); }

std::string stored_sketch_key(const nlohmann::json& stored) {
  std::string loops;
  for (const char* field : {"steps", "restated"})
    loops += stored.contains(field) ? dump_json(stored[field]) : "";
  return fmt::format("{:016x}", stable_hash(loops));
}

}  // namespace runnel
