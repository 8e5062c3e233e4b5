#include "engine/import/text/tokens.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "engine/support/error.h"

namespace runnel::text {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr std::string_view kNoBreakSpace = "\xC2\xA0";

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
bool is_word_letter(char letter) {
  return is_digit(letter) || letter == '_' || (letter >= 'a' && letter <= 'z') ||
         (letter >= 'A' && letter <= 'Z');
}
bool continues_character(char byte) { return (static_cast<unsigned char>(byte) & 0xc0U) == 0x80U; }

class Scanner {
 public:
  explicit Scanner(std::string_view source) : rest_(source) {}

  std::vector<Token> run() {
    while (!rest_.empty()) step();
    if (!open_.empty()) fail(open_.back().at, fmt::format("this '{}' is never closed", open_.back().text));
    tokens_.push_back({Token::Kind::LineEnd, at_, "the end of the line"});
    tokens_.push_back({Token::Kind::FileEnd, at_, "the end of the file"});
    return tokens_;
  }

 private:
  std::string_view take(size_t bytes) {
    const std::string_view taken = rest_.substr(0, bytes);
    rest_.remove_prefix(taken.size());
    at_.column += static_cast<int>(std::ssize(taken) - std::ranges::count_if(taken, continues_character));
    return taken;
  }

  Token& add(Token::Kind kind, size_t bytes) {
    const Position start = at_;
    return tokens_.emplace_back(Token{kind, start, std::string(take(bytes))});
  }

  void end_line() {
    const bool goes_on = !tokens_.empty() && tokens_.back().kind == Token::Kind::Sign &&
                         tokens_.back().text != ")" && tokens_.back().text != "]";
    if (open_.empty() && !goes_on) tokens_.push_back({Token::Kind::LineEnd, at_, "the end of the line"});
    take(rest_.starts_with("\r\n") ? 2 : 1);
    at_ = {at_.line + 1, 1};
  }

  void add_number() {
    double number = 0;
    constexpr size_t kMaxDigits = 24;  // Of the start of a range, where "1..8" must not read as "1.".
    const std::string_view before_range = rest_.substr(0, rest_.substr(0, kMaxDigits).find(".."));
    const auto [end, error] = std::from_chars(before_range.begin(), before_range.end(), number);
    if (error != std::errc()) fail(at_, "this number is unreadable, or out of range");
    uint64_t whole = 0;
    const auto [whole_end, whole_error] = std::from_chars(before_range.begin(), end, whole);
    const bool is_whole = whole_error == std::errc() && whole_end == end;
    add(Token::Kind::Number, static_cast<size_t>(end - rest_.data())).number =
        is_whole ? static_cast<long double>(whole) : number;
  }

  void add_sign() {
    const auto is_next = [&](std::string_view sign) { return rest_.starts_with(sign); };
    const bool is_pair = std::ranges::any_of(
        std::initializer_list<std::string_view>{"**", "//", "<=", ">=", "==", "!=", ".."}, is_next);
    if (!is_pair && std::string_view("+-*/%^<>=,;()[]").find(rest_.front()) == std::string_view::npos) {
      const std::string character(rest_.begin(),
                                  std::find_if_not(rest_.begin() + 1, rest_.end(), continues_character));
      fail(at_, static_cast<unsigned char>(character.front()) < ' '
                    ? "unexpected control character"
                    : fmt::format("unexpected character '{}'", character));
    }
    const Token& sign = add(Token::Kind::Sign, is_pair ? 2 : 1);
    if (sign.text == "(" || sign.text == "[") open_.push_back(sign);
    if (sign.text != ")" && sign.text != "]") return;
    if (open_.empty()) fail(sign.at, fmt::format("this '{}' closes nothing", sign.text));
    open_.pop_back();
  }

  void step() {
    const char first = rest_.front();
    if (first == '\n' || first == '\r') {
      end_line();
    } else if (rest_.starts_with(kByteOrderMark)) {
      rest_.remove_prefix(kByteOrderMark.size());
    } else if (first == ' ' || first == '\t' || rest_.starts_with(kNoBreakSpace)) {
      take(first == ' ' || first == '\t' ? 1 : kNoBreakSpace.size());
    } else if (first == '#') {
      take(rest_.find_first_of("\r\n"));
    } else if (is_digit(first) || (first == '.' && !rest_.starts_with(".."))) {
      add_number();
    } else if (is_word_letter(first)) {
      add(Token::Kind::Word,
          static_cast<size_t>(std::ranges::find_if_not(rest_, is_word_letter) - rest_.begin()));
    } else {
      add_sign();
    }
  }

  std::string_view rest_;
  Position at_;
  std::vector<Token> tokens_;
  std::vector<Token> open_;
};

}  // namespace

TextError::TextError(Position where, const std::string& why)
    : InputError(fmt::format("line {}, column {}: {}", where.line, where.column, why)),
      at(where),
      reason(why) {}

void fail(Position at, const std::string& message) { throw TextError(at, message); }

std::vector<Token> tokenize(std::string_view source) { return Scanner(source).run(); }

}  // namespace runnel::text
