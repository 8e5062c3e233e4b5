#include "tests/bench/timing_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <sstream>

#include "engine/search/space.h"
#include "engine/support/error.h"
#include "engine/support/files.h"
#include "engine/tensor/canonical.h"
#include "engine/tensor/compose.h"
#include "engine/tensor/operators.h"

namespace runnel::bench {
namespace {

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text + separator);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

class Row {
 public:
  Row(const std::vector<std::string>& columns, const std::vector<std::string>& cells) {
    if (cells.size() != columns.size()) {
      throw InputError(fmt::format("it has {} cells, and the header {}", cells.size(), columns.size()));
    }
    for (size_t c = 0; c < cells.size(); ++c) cells_[columns[c]] = cells[c];
  }

  bool has(const std::string& column) const { return cells_.contains(column); }
  int64_t whole(const std::string& column, int64_t smallest = 1) const {
    return parse(column, cell(column), smallest);
  }
  double real(const std::string& column) const { return parse(column, cell(column), 1e-9); }

  /// A cell such as "2x8x4", which must multiply to `extent`.
  Shape factors(const std::string& column, size_t count, int64_t extent) const {
    Shape values;
    double total = 1;
    for (const std::string& part : split(cell(column), 'x')) {
      total *= static_cast<double>(values.emplace_back(parse(column, part, int64_t{1})));
    }
    if (values.size() != count || total != static_cast<double>(extent)) {
      throw InputError(fmt::format("{} = {} is not {} factors of {}", column, cell(column), count, extent));
    }
    return values;
  }

 private:
  const std::string& cell(const std::string& column) const {
    if (!has(column)) throw InputError(fmt::format("the table has no column '{}'", column));
    return cells_.at(column);
  }

  template <class Number>
  static Number parse(const std::string& column, const std::string& text, Number smallest) {
    Number value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc() || end != text.data() + text.size() || !(value >= smallest) || value > 1e12) {
      throw InputError(fmt::format("{} cannot be '{}'", column, text));
    }
    return value;
  }

  std::map<std::string, std::string> cells_;
};

Computation computation_of(const Row& row) {
  const auto window = [&](const char* size) {
    return operators::Window{row.whole(size), row.whole("stride"), 1, row.whole("pad", 0),
                             row.whole("pad", 0)};
  };
  Computation convolution = operators::convolution({1, row.whole("c"), row.whole("h"), row.whole("w")},
                                                   row.whole("k"), {window("r"), window("s")});
  convolution.tensor("w").role = Role::Constant;
  const Computation epilogue =
      operators::elementwise({{"x", convolution.output().shape}, {"bias", {row.whole("k"), 1, 1}}},
                             [&](const std::vector<Value>& v) {
                               return row.whole("relu", 0) != 0 ? max(v[0] + v[1], 0) : v[0] + v[1];
                             });
  return append_epilogue(convolution, epilogue, "x").value();
}

KnobValues knobs_of(const Row& row, const Shape& output, const Sketch& sketch) {
  std::map<std::string, int64_t> named{{"x_fetch", row.whole("fetch_input")},
                                       {"w_fetch", row.whole("fetch_weight")},
                                       {"x_pad", 1},
                                       {"w_pad", 1},
                                       {"unroll_limit", std::max<int64_t>(row.whole("unroll", 0), 1)}};
  const auto take = [&](const std::string& axis, const char* column, int64_t extent,
                        const std::vector<const char*>& levels) {
    const Shape factors = row.factors(column, levels.size() + 1, extent);
    for (size_t level = 0; level < levels.size(); ++level) named[axis + levels[level]] = factors[level + 1];
  };
  const std::vector spatial{"_virtual", "_thread", "_inner", "_reg"};
  take("k", "tile_k", output[1], spatial);
  take("h", "tile_y", output[2], spatial);
  take("w", "tile_x", output[3], spatial);
  for (const std::string axis : {"c", "r", "s"}) {
    take(axis, ("tile_" + axis).c_str(), row.whole(axis), {"_panel", "_unroll"});
  }
  KnobValues values;
  for (const Knob& knob : sketch.knobs) values.push_back(named.at(knob.name));
  return values;
}

/// A shape while its rows are gathered.
struct Group {
  TimedShape shape;
  Shape output;
  std::unique_ptr<SketchSpace> space;
  std::vector<KnobValues> points;
};

void add_row(const Row& row, size_t position, const Target& target, std::vector<Group>& groups) {
  const std::string name =
      fmt::format("{}x{}x{} to {}, {}x{}, stride {}, pad {}{}", row.whole("c"), row.whole("h"),
                  row.whole("w"), row.whole("k"), row.whole("r"), row.whole("s"), row.whole("stride"),
                  row.whole("pad", 0), row.whole("relu", 0) != 0 ? ", relu" : "");
  auto group = std::ranges::find_if(groups, [&](const Group& known) { return known.shape.name == name; });
  if (group == groups.end()) {
    // The table tiles rows and columns apart, so they must not be merged.
    const Computation original = computation_of(row);
    const Computation computation = canonicalize(original, false);
    const std::vector<Sketch> sketches = generate_sketches(computation, target);
    const auto sketch = std::ranges::find(sketches, "shared_tiles", &Sketch::name);
    if (sketch == sketches.end()) {
      throw InputError("the shape is too small to be tiled through shared memory");
    }
    group = groups.insert(group, {{name, {}, {}, {}},
                                  original.output().shape,
                                  std::make_unique<SketchSpace>(computation, *sketch, target, false),
                                  {}});
  }
  group->points.push_back(knobs_of(row, group->output, group->space->sketch()));
  group->shape.rows.push_back(position);
  if (row.has("us")) group->shape.latency_ms.push_back(row.real("us") / 1e3);
}

}  // namespace

std::vector<TimedShape> read_timing_table(const std::filesystem::path& path, const Target& target) {
  std::vector<std::string> columns;
  std::vector<Group> groups;
  size_t number = 0;
  size_t position = 0;
  std::string text = read_file(path);
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  for (std::string line : split(text, text.find('\n') == std::string::npos ? '\r' : '\n')) {
    ++number;
    // No cell holds text, so spaces, quotes and letter case carry no meaning.
    std::erase_if(line, [](char letter) { return letter == ' ' || letter == '\r' || letter == '"'; });
    std::ranges::transform(line, line.begin(), [](unsigned char letter) { return std::tolower(letter); });
    if (line.find_first_not_of(",;\t") == std::string::npos) continue;
    const size_t separator = line.find_first_of(";\t");
    const std::vector<std::string> cells =
        split(line, separator == std::string::npos ? ',' : line[separator]);
    try {
      if (columns.empty()) {
        columns = cells;
      } else {
        add_row(Row(columns, cells), position++, target, groups);
      }
    } catch (const InputError& error) {
      throw InputError(fmt::format("line {} of '{}': {}", number, path.string(), error.what()));
    }
  }
  if (groups.empty()) throw InputError(fmt::format("'{}' has no rows", path.string()));
  std::vector<TimedShape> shapes;
  for (Group& group : groups) {
    group.shape.candidates = group.space->model_inputs(group.points);
    shapes.push_back(std::move(group.shape));
  }
  return shapes;
}

}  // namespace runnel::bench
