// What keeps the reader's time, memory and stack bounded, whatever the file.
#pragma once

#include <cstddef>
#include <string_view>

#include "format/prototxt/tree.hpp"
#include "lungo/shape.hpp"

namespace lungo::prototxt {

constexpr Index kMaxTextBytes = Index{64} << 20;  ///< A file together with its imports.
constexpr std::size_t kMaxLayers = 100'000;
constexpr std::size_t kMaxValuesRead = 4'000'000;
constexpr std::size_t kMaxValuesMade = 8'000'000;
constexpr std::size_t kMaxComputedBytes = 4096;  ///< One string, after `${ }` is filled in.
constexpr std::size_t kMaxListItems = 100'000;
constexpr int kMaxDepth = 100;

/// Throws if `depth` is past the limit. `things` is a plural, such as "imports".
void require_depth(int depth, std::string_view things, const Location& at);

Error too_many_layers(const Location& at);

/// Counts what one stage has taken on so far, and throws once that is past a limit.
class Budget {
 public:
  explicit Budget(std::size_t max_values) : max_values_(max_values) {}

  void spend_text(const SourceFile& file);
  /// Work that makes no value is charged as the number of values that would take as long.
  void spend_values(std::size_t count, const Location& at);
  /// For copying a name or a string.
  void spend_bytes(std::size_t count, const Location& at) {
    spend_values(count / kBytesPerValue, at);
  }
  void spend_field(const Field& field) {
    spend_values(1 + (field.name.size() + field.text.size()) / kBytesPerValue, field.at);
  }

 private:
  static constexpr std::size_t kBytesPerValue = 64;

  std::size_t max_values_;
  Index text_bytes_ = 0;
  std::size_t values_ = 0;
};

}  // namespace lungo::prototxt
