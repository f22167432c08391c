#include "format/prototxt/arithmetic.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <list>
#include <utility>

#include "base/spelling.hpp"
#include "base/text.hpp"
#include "format/prototxt/numbers.hpp"

namespace lungo::prototxt {
namespace {

bool is_name_character(char c) {
  return (c >= '0' && c <= '9') || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

// Fifteen digits make 0.1 * 30 whole, as the person who wrote it expects.
std::string spell(double value) {
  const std::optional<Index> whole = as_whole(value);
  return whole ? std::to_string(*whole) : fmt::format("{:.15g}", value);
}

class Calculator {
 public:
  Calculator(std::string_view expression, const LookUp& look_up, Budget& budget, const Location& at)
      : expression_(expression), rest_(expression), look_up_(look_up), budget_(budget), at_(at) {}

  Items result(int depth) {
    const Term term = choice(depth);
    if (!trimmed(rest_).empty()) throw expected("an operator");
    if (!term.items.empty()) return {term.items.begin(), term.items.end()};
    return {Field{.text = text(term)}};
  }

 private:
  // A number that was worked out, or else the items that `name` stands for.
  struct Term {
    double value = 0;
    std::span<const Field> items;
    std::string_view name;
  };
  using Rule = Term (Calculator::*)(int);

  // A branch that is not taken is only parsed, so a test can guard an index or a division.
  Term branch(bool is_taken, Rule rule, int depth) {
    const bool was_skipping = std::exchange(skipping_, skipping_ || !is_taken);
    const Term term = (this->*rule)(depth);
    skipping_ = was_skipping;
    return term;
  }

  Term choice(int depth) {
    const Term test = either(depth);
    if (!take("?")) return test;
    const bool holds = number(test) != 0;
    const Term first = branch(holds, &Calculator::choice, depth + 1);
    require(":");
    const Term second = branch(!holds, &Calculator::choice, depth + 1);
    return holds ? first : second;
  }

  Term either(int depth) { return logic("||", true, &Calculator::all, depth); }
  Term all(int depth) { return logic("&&", false, &Calculator::comparison, depth); }

  Term logic(std::string_view symbol, bool decisive, Rule side, int depth) {
    Term left = (this->*side)(depth);
    while (take(symbol)) {
      const bool is_open = (number(left) != 0) != decisive;
      const Term right = branch(is_open, side, depth);
      left = truth(is_open ? number(right) != 0 : decisive);
    }
    return left;
  }

  Term comparison(int depth) {
    const Term left = sum(depth);
    if (take("==")) return truth(equal(left, sum(depth)));
    if (take("!=")) return truth(!equal(left, sum(depth)));
    if (take("<=")) return truth(exact(left) <= exact(sum(depth)));
    if (take(">=")) return truth(exact(left) >= exact(sum(depth)));
    if (take("<")) return truth(exact(left) < exact(sum(depth)));
    return take(">") ? truth(exact(left) > exact(sum(depth))) : left;
  }

  Term sum(int depth) {
    for (Term left = product(depth);;) {
      if (take("+")) {
        left = {number(left) + number(product(depth))};
      } else if (take("-")) {
        left = {number(left) - number(product(depth))};
      } else {
        return left;
      }
    }
  }

  Term product(int depth) {
    for (Term left = operand(depth);;) {
      if (take("*")) {
        left = {number(left) * number(operand(depth))};
      } else if (take("//")) {
        left = {std::floor(number(left) / divisor(depth))};
      } else if (take("/")) {
        left = {number(left) / divisor(depth)};
      } else if (take("%")) {
        const double modulus = divisor(depth);
        left = {number(left) - modulus * std::floor(number(left) / modulus)};
      } else {
        return left;
      }
    }
  }

  double divisor(int depth) {
    const double value = number(operand(depth));
    if (value == 0) throw fault("it divides by zero", "check the variables in it");
    return value;
  }

  Term operand(int depth) {
    if (rest_.size() < expression_.size()) require_depth(depth, "expressions", at_);
    if (take("-")) return {-number(operand(depth + 1))};
    if (take("!")) return truth(number(operand(depth + 1)) == 0);
    if (take("(")) {
      const Term term = choice(depth + 1);
      require(")");
      return term.items.size() == 1 && parse_flag(text(term)) ? Term{number(term)} : term;
    }
    if (rest_.starts_with('\'') || rest_.starts_with('"')) return quotation();
    if (rest_.substr(0, 1).find_first_of(".0123456789") == 0) return numeral();
    const std::string_view name =
        cut(std::ranges::find_if_not(rest_, is_name_character) - rest_.begin());
    if (name.empty()) throw expected("a number or a variable");
    if (take("(")) return {call(name, depth + 1)};
    const Term term = skipping_ ? Term{} : Term{0, look_up_(name, depth), name};
    if (!take("[")) return term;
    return take(":") ? first_items(term, depth + 1) : item(term, depth + 1);
  }

  Term numeral() {
    double value = 0;
    const auto read = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (read.ec != std::errc()) throw expected("a number");
    cut(read.ptr - rest_.data());
    return {value};
  }

  Term quotation() {
    const std::string_view quote = cut(1);
    const std::string_view words = cut(std::min(rest_.find(quote), rest_.size()));
    require(quote);
    budget_.spend_values(1, at_);
    return {0, {&quotations_.emplace_back(Field{.text = std::string(words)}), 1}, words};
  }

  Term item(const Term& list, int depth) {
    const double index = exact(choice(depth));
    require("]");
    if (skipping_) return {};
    if (const Index size = std::ssize(list.items); !as_whole(index) || index < 0 || index >= size) {
      throw fault(fmt::format("`{}` has no item {}", list.name, spell(index)),
                  fmt::format("use a whole number from 0 to {}", size - 1));
    }
    return {0, list.items.subspan(static_cast<std::size_t>(index), 1), list.name};
  }

  Term first_items(const Term& list, int depth) {
    const double count = exact(choice(depth));
    require("]");
    if (skipping_) return {};
    if (const Index size = std::ssize(list.items); !as_whole(count) || count < 1 || count > size) {
      throw fault(fmt::format("`{}` has no first {} items", list.name, spell(count)),
                  fmt::format("use a whole number from 1 to {}", size));
    }
    return {0, list.items.first(static_cast<std::size_t>(count)), list.name};
  }

  double call(std::string_view name, int depth) {
    static const std::vector<std::string> kNames = {"ceil", "floor", "round", "len",
                                                    "min",  "max",   "find"};
    if (std::ranges::count(kNames, name) == 0) {
      throw fault(fmt::format("there is no function `{}`", name),
                  suggest(name, kNames, "use " + quoted_list(kNames)));
    }
    const Term first = choice(depth);
    double value = 0;
    if (name == "find") {
      require(",");
      value = position(first, choice(depth));
    } else if (name == "len") {
      value = std::max<double>(first.items.size(), 1);
    } else if (name == "min" || name == "max") {
      for (value = number(first); take(",");)
        value = (name == "min" ? ::fmin : ::fmax)(value, number(choice(depth)));
    } else {
      value = (name == "ceil" ? ::ceil : name == "floor" ? ::floor : ::rint)(exact(first));
    }
    require(")");
    return value;
  }

  double position(const Term& list, const Term& wanted) {
    constexpr std::size_t kMostShown = 12;
    std::vector<std::string> shown;
    for (const Field& each : list.items) {
      budget_.spend_values(1, at_);
      if (equal({0, {&each, 1}}, wanted)) return static_cast<double>(&each - list.items.data());
      if (shown.size() < kMostShown) shown.push_back(each.text);
    }
    if (skipping_) return 0;
    throw fault(fmt::format("`{}` is not in the list `{}`", text(wanted), list.name),
                shown.empty() ? "give the list first" : "use an item, as " + quoted_list(shown));
  }

  static Term truth(bool holds) { return {holds ? 1.0 : 0.0}; }

  bool equal(const Term& left, const Term& right) {
    const std::optional<double> value = parse_flag(text(left));
    return value ? value == parse_flag(text(right)) : text(left) == text(right);
  }

  std::string text(const Term& term) {
    if (term.items.size() > 1) {
      throw fault(fmt::format("`{}` is a list, where one value is needed", term.name),
                  fmt::format("pick an item, as in `{}[0]`", term.name));
    }
    if (!std::isfinite(term.value)) throw fault("the result is too large", "use smaller numbers");
    if (term.items.empty()) return spell(term.value);
    budget_.spend_bytes(term.items[0].text.size(), at_);
    return term.items[0].text;
  }

  double number(const Term& term) {
    if (skipping_) return 1;
    if (term.items.empty()) return term.value;
    if (const std::optional<double> value = parse_flag(text(term))) return *value;
    throw fault(
        fmt::format("`{}` is `{}`, which is no number", term.name, text(term)),
        "give it a number; to join text, write it outside the braces, as in `${name}/conv`");
  }

  // Without the noise of binary fractions, which would tip a comparison or a rounding.
  double exact(const Term& term) { return parse_real(text({number(term)})).value_or(number(term)); }

  std::string_view cut(std::size_t length) {
    return std::exchange(rest_, rest_.substr(length)).substr(0, length);
  }

  bool take(std::string_view symbol) {
    cut(std::min(rest_.find_first_not_of(" \t"), rest_.size()));
    return rest_.starts_with(symbol) && !cut(symbol.size()).empty();
  }

  void require(std::string_view symbol) {
    if (!take(symbol)) throw expected(fmt::format("`{}`", symbol));
  }

  Error expected(std::string_view wanted) const {
    return fault(fmt::format("expected {} {}", wanted,
                             rest_.empty() ? "at the end" : fmt::format("before `{}`", rest_)),
                 "an expression has numbers, 'text', variables, `list[i]`, functions, brackets and "
                 "`+ - * / // % == != < <= > >= ! && || ? :`");
  }

  Error fault(std::string_view what, std::string help) const {
    return {at_, fmt::format("cannot work out `${{{}}}`: {}", expression_, what), std::move(help)};
  }

  std::string_view expression_;
  std::string_view rest_;
  const LookUp& look_up_;
  Budget& budget_;
  const Location& at_;
  std::list<Field> quotations_;
  bool skipping_ = false;
};

}  // namespace

Items calculate(std::string_view expression, const LookUp& look_up, Budget& budget,
                const Location& at, int depth) {
  return Calculator(expression, look_up, budget, at).result(depth);
}

}  // namespace lungo::prototxt
