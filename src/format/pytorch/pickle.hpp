// Python's pickle, read as data. A class or a function is only its name, and a call is only its
// arguments: nothing is looked up, and nothing is run.
#pragma once

#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "lungo/shape.hpp"

namespace lungo::pytorch {

/// Values may be shared, and may hold themselves.
struct Pickled {
  enum class Kind { kNone, kInteger, kReal, kText, kSequence, kDict, kName, kCall, kReference };
  struct Entry {
    const Pickled* key;
    const Pickled* value;
  };

  /// In its entries or, for an object, in its attributes. Null if it is absent or None.
  const Pickled* find(std::string_view key) const;
  /// For a call, what was called, as "collections.OrderedDict". Otherwise empty.
  std::string_view callee() const;

  Kind kind = Kind::kNone;
  Index integer = 0;  ///< Also of a truth value.
  double real = 0;
  std::string text;                   ///< Also of bytes, and of a name.
  std::vector<const Pickled*> items;  ///< Also the arguments of a call, or of a reference.
  std::vector<Entry> entries;
  const Pickled* function = nullptr;
  const Pickled* state = nullptr;
};

class Pickle {
 public:
  static constexpr Index kMostBytes = Index{64} << 20;
  static constexpr Index kMostValues = 2'000'000;
  static constexpr Index kMostNesting = 1000;

  /// Of protocol 2 to 5. Throws Error, naming `path`, if it is damaged or past a limit.
  Pickle(std::string_view bytes, const std::string& path);

  const Pickled& root() const { return *root_; }

 private:
  std::deque<Pickled> values_;
  const Pickled* root_;
};

}  // namespace lungo::pytorch
