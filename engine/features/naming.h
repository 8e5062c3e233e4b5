#pragma once

#include "engine/features/site.h"
#include "engine/formula/rewrite.h"

/// The analysis and the priors say what each part of a formula means, where they make it:
///
///     const Formula bytes = name.bytes({"bytes of {}", buffer.name}, elements * 4);
///
/// In a search that just gives the formula back. While a `TermRecorder` lives, it gives a new symbol that
/// stands for the formula. Each recorded term is then a short formula of other terms and of the knobs, which
/// simplification can neither flatten nor take for an equal one of another meaning.
namespace runnel {

/// A share is shown in percent, and a ratio as a factor.
enum class Unit : uint8_t { Count, Bytes, Cycles, Milliseconds, Share, Ratio };

struct Term {
  std::string name;  ///< Unique among those of its owner.
  Unit unit;
  std::string owner;  ///< A statement's label, or words for a GPU's kernel. Empty for the whole schedule.
  std::string loop;   ///< The variable of the loop that it describes, if it describes one.
  Formula formula;
  Formula symbol{};  ///< Stands for it in other terms.
};

/// Collects the terms that its thread names.
class TermRecorder {
 public:
  TermRecorder();
  ~TermRecorder();
  TermRecorder(const TermRecorder&) = delete;
  TermRecorder& operator=(const TermRecorder&) = delete;

  /// Gives the term's symbol. A term that is always 0 or 1 stays that number, since the analysis tests for
  /// both. A second term of one name, as for a second read of a buffer, gets a prime.
  Formula add(Term term);
  /// Each comes after those that it mentions.
  const std::vector<Term>& terms() const { return terms_; }
  /// In terms of the knobs and the sizes alone, as a search would have made it.
  Formula spelled_out(const Formula& formula) { return spelling_(formula); }

 private:
  std::vector<Term> terms_;
  std::map<std::pair<std::string, std::string>, size_t> by_name_;  ///< By owner and name.
  std::unordered_map<Formula, Formula> spelled_;                   ///< By symbol.
  Rewriter spelling_;
};

/// A name, with up to three words to put in its braces. They are only joined for a recorder.
struct Phrase {
  Phrase(const char* pattern, std::string_view first = {}, std::string_view second = {},
         std::string_view third = {})
      : text(pattern), words{first, second, third} {}

  const char* text;
  std::array<std::string_view, 3> words;
};

/// Names the terms of one owner. It refers to the strings that it is given, so they must outlive it.
class Namer {
 public:
  explicit Namer(std::string_view owner = {}) : owner_(owner) {}
  explicit Namer(const Site& site) : owner_(site.store->label) {}

  /// For terms that describe a loop.
  Namer at(const SiteLoop& loop) const;
  /// For terms of one pass through the loops from `depth` inward. Their names end in "per k0 step", after the
  /// loop just outside, or in "per run".
  Namer per_step(const Site& site, size_t depth) const;

  Formula operator()(Unit unit, const Phrase& name, const Formula& formula) const;
  Formula count(const Phrase& name, const Formula& x) const { return (*this)(Unit::Count, name, x); }
  Formula bytes(const Phrase& name, const Formula& x) const { return (*this)(Unit::Bytes, name, x); }
  Formula cycles(const Phrase& name, const Formula& x) const { return (*this)(Unit::Cycles, name, x); }
  Formula share(const Phrase& name, const Formula& x) const { return (*this)(Unit::Share, name, x); }
  Formula ratio(const Phrase& name, const Formula& x) const { return (*this)(Unit::Ratio, name, x); }
  /// A loop's extent. A knob or a number needs no name.
  Formula extent(const SiteLoop& loop) const;

 private:
  std::string_view owner_;
  std::string_view loop_;
  bool is_per_step_ = false;
};

}  // namespace runnel
