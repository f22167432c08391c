// Variables, and the strings that use them.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "format/prototxt/limits.hpp"
#include "format/prototxt/tree.hpp"

namespace lungo::prototxt {

/// Whether every block has this variable without declaring it: `name`, `bottom`, `top0` and so on.
bool is_built_in(std::string_view name);

/// What each `var` or `with` of `owner` gives, by name. Throws Error for a name that comes twice.
std::map<std::string, Items> variables_in(const Message& owner, std::string_view group);

/// The variables of a file, a block's use or a copy. They hide those of the scope around it.
class Scope {
 public:
  explicit Scope(Budget& budget, Scope* outer = nullptr) : budget_(budget), outer_(outer) {}

  /// Adds the variables of each `var` in `owner`. They may use each other in any order.
  void declare(const Message& owner);
  /// Adds or replaces a variable, with a value that is final.
  void set(const std::string& name, Items value);
  /// Works out the declared variables, so that a fault shows even in one that is not used.
  void settle();

  bool has(std::string_view name) const { return variables_.contains(name); }
  std::vector<std::string> names() const;

  /// Adds a copy of the field, and of all that is in it, with each `${ }` filled in. A list makes a
  /// field for each item.
  void fill(const Field& field, std::vector<Field>& filled, int depth = 0);

 private:
  enum class State { kDeclared, kInProgress, kFinal };
  struct Variable {
    Items value;
    State state = State::kDeclared;
  };

  void fill_string(Field field, std::vector<Field>& filled, int depth);
  const Items& value_of(Variable& variable, int depth);
  const Items& look_up(std::string_view name, const Location& at, int depth);
  Error unknown(std::string_view name, const Location& at) const;

  Budget& budget_;
  Scope* outer_;
  std::map<std::string, Items> constants_;
  std::map<std::string, Variable, std::less<>> variables_;
};

}  // namespace lungo::prototxt
