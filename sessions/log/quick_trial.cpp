#include <charconv>
#include <climits>
#include <cmath>

#include "sessions/log/checksum.h"
#include "sessions/log/records.h"

namespace runnel {
namespace {

/// Once something is not as expected, it reads nothing more.
class Cursor {
 public:
  explicit Cursor(std::string_view text) : rest_(text) {}

  bool skip(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  Cursor& after(std::string_view text) {
    if (!skip(text)) rest_ = {};
    return *this;
  }

  template <class Number>
  Number number() {
    Number value{};
    const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), value);
    rest_ = error == std::errc() && std::isfinite(value) ? std::string_view(end, rest_.end())
                                                         : std::string_view();
    return value;
  }

  /// In quotes, and without escapes.
  std::string text() {
    after("\"");
    std::string found(rest_.substr(0, rest_.find_first_of("\"\\")));
    rest_.remove_prefix(found.size());
    after("\"");
    return found;
  }

 private:
  std::string_view rest_;
};

}  // namespace

std::optional<Trial> quick_trial(std::string_view line) {
  Cursor at(line);
  Trial trial;
  trial.build_ms = at.after(R"({"build_ms":)").number<double>();
  trial.elapsed_s = at.after(R"(,"elapsed_s":)").number<double>();
  trial.id = at.after(R"(,"id":)").number<int>();
  at.after(R"(,"kind":"trial","knobs":{)");
  do {
    std::string name = at.text();
    trial.knobs.insert_or_assign(trial.knobs.end(), std::move(name), at.after(":").number<int64_t>());
  } while (at.skip(","));
  at.after(R"(},"latency_ms":)").number<double>();
  if (at.skip(R"(,"message":)")) trial.result.message = at.text();
  trial.origin = at.after(R"(,"origin":)").text();
  trial.predicted_ms = at.after(R"(,"predicted_ms":)").number<double>();
  if (at.skip(R"(,"revision":)")) trial.revision = at.number<int>();
  at.after(R"(,"samples_ms":[)");
  do {
    trial.result.samples_ms.push_back(at.number<double>());
  } while (at.skip(","));
  trial.sketch = at.after(R"(],"sketch":)").text();
  trial.task = at.after(R"(,"status":"ok","task":)").text();
  const bool is_sound = at.skip(R"(,"crc":)") && is_sealed_as_written(line) && trial.id >= 1 &&
                        trial.id < INT_MAX && trial.revision >= 1 &&
                        std::ranges::min(trial.result.samples_ms) > 0;
  return is_sound ? std::optional(std::move(trial)) : std::nullopt;
}

}  // namespace runnel
