#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "engine/import/text/tokens.h"

namespace runnel::text {
namespace {

using Kind = Expression::Kind;

/// Later passes recurse over an expression, so both are bounded.
constexpr int kMaxJsonDepth = 100;
constexpr int kMaxTerms = 1000;

class Parser {
 public:
  explicit Parser(std::vector<Token> tokens) : tokens_(std::move(tokens)) {}

  Program run() {
    static const std::set<std::string> keywords{"size", "input", "const", "output"};
    Program program;
    while (peek().kind != Token::Kind::FileEnd) {
      terms_ = 0;
      if (peek().kind != Token::Kind::LineEnd) {
        const Token& first = word("a declaration or a definition");
        if (keywords.contains(first.text) && peek().kind == Token::Kind::Word) {
          declare(first.text, program);
        } else {
          program.definitions.push_back(define(first));
        }
      }
      if (peek().kind != Token::Kind::LineEnd) unexpected("the end of the line");
      ++next_;
    }
    return program;
  }

 private:
  const Token& peek() const { return tokens_[next_]; }

  [[noreturn]] void unexpected(const std::string& wanted) const {
    const bool is_end = peek().kind == Token::Kind::LineEnd || peek().kind == Token::Kind::FileEnd;
    fail(peek().at,
         fmt::format(fmt::runtime(is_end ? "expected {}, but found {}" : "expected {}, but found '{}'"),
                     wanted, peek().text));
  }

  bool accept(const std::string& text) {
    if (peek().text != text) return false;
    ++next_;
    return true;
  }

  void expect(const std::string& text) {
    if (!accept(text)) unexpected("'" + text + "'");
  }

  const Token& word(const std::string& wanted) {
    if (peek().kind != Token::Kind::Word) unexpected(wanted);
    return tokens_[next_++];
  }

  std::vector<Expression> list_until(const std::string& closing) {
    std::vector<Expression> list;
    while (!accept(closing)) {
      if (!list.empty() && !accept(",")) unexpected("',' or '" + closing + "'");
      list.push_back(expression());
    }
    return list;
  }

  void declare(const std::string& keyword, Program& program) {
    do {
      const Token* name = &word("a name");
      const bool has_type = (keyword == "input" || keyword == "const") && peek().kind == Token::Kind::Word;
      Declaration declaration{keyword, has_type ? name->text : "", {}};
      if (has_type) name = &word("a name");
      declaration.binding = {name->at, name->text, {}};
      if (keyword == "size" && accept("=")) {
        declaration.binding.sizes.push_back(expression());
        if (accept("..")) declaration.binding.sizes.push_back(expression());
      }
      if ((keyword == "input" || keyword == "const") && accept("[")) {
        declaration.binding.sizes = list_until("]");
      }
      program.declarations.push_back(std::move(declaration));
    } while (accept(","));
  }

  std::vector<Binding> axes() {
    std::vector<Binding> list;
    do {
      const Token& name = word("an index name");
      list.push_back({name.at, name.text, {}});
      if (accept("<")) list.back().sizes.push_back(expression());
    } while (accept(","));
    return list;
  }

  Definition define(const Token& name) {
    std::vector<Binding> target;
    if (accept("[") && !accept("]")) {
      target = axes();
      expect("]");
    }
    expect("=");
    Definition definition{name.at, name.text, std::move(target), expression()};
    if (!accept("for")) return definition;
    for (Binding& range : axes()) {
      const auto axis = std::ranges::find(definition.axes, range.name, &Binding::name);
      if (axis == definition.axes.end() || !axis->sizes.empty()) {
        fail(range.at, fmt::format("'{}' is no open index of '{}'", range.name, name.text));
      }
      axis->sizes = std::move(range.sizes);
    }
    return definition;
  }

  static Expression call(const Token& sign, Expression left, Expression right) {
    Expression result{Kind::Call, sign.at, sign.text};
    result.operands.push_back(std::move(left));
    result.operands.push_back(std::move(right));
    return result;
  }

  Expression expression(size_t level = 0) {
    static const std::array<std::set<std::string>, 3> signs{
        {{"<", ">", "<=", ">=", "==", "!="}, {"+", "-"}, {"*", "/", "//", "%"}}};
    if (level == signs.size()) return factor();
    Expression left = expression(level + 1);
    for (int count = 0; signs[level].contains(peek().text); ++count) {
      if (level == 0 && count > 0) fail(peek().at, "comparisons do not chain; multiply them instead");
      const Token& sign = tokens_[next_++];
      left = call(sign, std::move(left), expression(level + 1));
    }
    return left;
  }

  Expression factor() {
    const Token& first = peek();
    if (++terms_ > kMaxTerms) fail(first.at, fmt::format("a line may have {} terms at most", kMaxTerms));
    if (++depth_ > kMaxJsonDepth) {
      fail(first.at, fmt::format("expressions may nest {} deep at most", kMaxJsonDepth));
    }
    Expression result = accept("-")
                            ? call({first.kind, first.at, "*"}, factor(), {Kind::Number, first.at, "", -1})
                            : primary();
    if (const Token& sign = peek(); accept("^") || accept("**"))
      result = call({sign.kind, sign.at, "^"}, std::move(result), factor());
    --depth_;
    return result;
  }

  /// Whether the bracket that was just opened has a semicolon of its own.
  bool has_semicolon() const {
    for (size_t at = next_, depth = 1; depth > 0; ++at) {
      const std::string& text = tokens_[at].text;
      if (text == ";" && depth == 1) return true;
      if (text == "(" || text == "[") ++depth;
      if (text == ")" || text == "]") --depth;
    }
    return false;
  }

  Expression primary() {
    if (peek().kind == Token::Kind::Number) {
      const Token& number = tokens_[next_++];
      return {Kind::Number, number.at, "", number.number};
    }
    if (accept("(")) {
      Expression inner = expression();
      expect(")");
      return inner;
    }
    const Token& name = word("a value");
    if (accept("[")) {
      Expression element{Kind::Element, name.at, name.text, 0, list_until("]")};
      if (!accept("else")) return element;
      Expression padded = call(name, std::move(element), factor());
      padded.kind = Kind::Padded;
      return padded;
    }
    if (!accept("(")) return {Kind::Name, name.at, name.text};
    if (!has_semicolon()) return {Kind::Call, name.at, name.text, 0, list_until(")")};
    Expression reduction{Kind::Reduction, name.at, name.text, 0, {}, axes()};
    expect(";");
    reduction.operands.push_back(expression());
    expect(")");
    return reduction;
  }

  std::vector<Token> tokens_;
  size_t next_ = 0;
  int depth_ = 0;
  int terms_ = 0;
};

}  // namespace

Program parse(std::string_view source) { return Parser(tokenize(source)).run(); }

}  // namespace runnel::text
