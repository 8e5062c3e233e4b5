#include "engine/features/naming.h"

#include <fmt/format.h>

#include "engine/support/error.h"

namespace runnel {
namespace {

thread_local TermRecorder* active_recorder = nullptr;

}  // namespace

TermRecorder::TermRecorder()
    : spelling_([this](const Formula& node, auto /*operands*/) -> std::optional<Formula> {
        const auto found = spelled_.find(node);
        if (found == spelled_.end()) return {};
        return found->second;
      }) {
  ensure(active_recorder == nullptr, "a thread records one set of terms at a time");
  active_recorder = this;
}

TermRecorder::~TermRecorder() { active_recorder = nullptr; }

Formula TermRecorder::add(Term term) {
  Formula whole = spelled_out(term.formula);
  if (whole.is(0) || whole.is(1)) return whole;
  for (;; term.name += "'") {
    const auto [place, is_new] = by_name_.try_emplace({term.owner, term.name}, terms_.size());
    if (is_new) break;
    if (terms_[place->second].formula == term.formula) return terms_[place->second].symbol;
  }
  term.symbol = Formula::symbol(fmt::format("term {}", terms_.size()));
  spelled_.emplace(term.symbol, whole);
  return terms_.emplace_back(std::move(term)).symbol;
}

Namer Namer::at(const SiteLoop& loop) const {
  Namer namer(owner_);
  namer.loop_ = loop.counter.var;
  return namer;
}

Namer Namer::per_step(const Site& site, size_t depth) const {
  Namer namer = depth == 0 ? Namer(owner_) : at(site.loops[depth - 1]);
  namer.is_per_step_ = true;
  return namer;
}

Formula Namer::operator()(Unit unit, const Phrase& name, const Formula& formula) const {
  if (active_recorder == nullptr) return formula;
  std::string text = fmt::format(fmt::runtime(name.text), name.words[0], name.words[1], name.words[2]);
  if (is_per_step_) text += loop_.empty() ? " per run" : fmt::format(" per {} step", loop_);
  return active_recorder->add({std::move(text), unit, std::string(owner_), std::string(loop_), formula});
}

Formula Namer::extent(const SiteLoop& loop) const {
  const Counter& counter = loop.counter;
  if (counter.extent.operands().empty()) return counter.extent;
  return at(loop).count({"length of {}", counter.var}, counter.extent);
}

}  // namespace runnel
