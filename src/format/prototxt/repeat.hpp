// `repeat` and `if`: the names and blobs of a chain of copies.
#pragma once

#include <string>
#include <vector>

#include "format/prototxt/limits.hpp"
#include "format/prototxt/scope.hpp"
#include "format/prototxt/tree.hpp"

namespace lungo::prototxt {

/// Makes the copies of one `layer`, in order. It has one without `repeat`, and none if its `if`
/// is false.
class Copies {
 public:
  Copies(const Message& layer, Scope& scope, Budget& budget);

  int count() const { return count_; }

  /// Copy number `index`, filled in, without those two, and fed by the copy before it.
  Message make(int index);

  /// The blobs and rules of a layer that has no copies. The rest of it may make no
  /// sense, and is not worked out.
  Message outline() { return at(0).part({"bottom", "top", "include", "exclude"}); }

 private:
  Copies& at(int index);
  Message part(std::initializer_list<const char*> names);
  void chain(Message& copy, int index);

  const Message& layer_;
  Scope scope_;
  const Field* repeat_;
  int count_ = 1;
  std::vector<bool> uses_index_;  // The name, then each top.
  std::vector<std::string> previous_tops_;
};

}  // namespace lungo::prototxt
