// The fuzzers link no layer, so they take each layer's `schema` from the text of its file.
#include <filesystem>

#include "base/text.hpp"
#include "format/prototxt/schema.hpp"

namespace {

// From the end of `opening`, where it last starts no later than `limit`, up to `closing`.
std::string last_between(const std::string& text, std::size_t limit, std::string_view opening,
                         std::string_view closing) {
  const std::size_t first = text.rfind(opening, limit) + opening.size();
  return text.substr(first, text.find(closing, first) - first);
}

bool add_options_of_layers() {
  constexpr std::string_view kSchema = ".schema = R\"(";
  for (const auto& entry : std::filesystem::recursive_directory_iterator(LUNGO_LAYERS)) {
    if (entry.path().extension() != ".cpp") continue;
    const std::string text = lungo::read_text_file(entry.path(), "layer", 1 << 20)->text;
    for (auto at = text.find(kSchema); at != std::string::npos; at = text.find(kSchema, at + 1)) {
      lungo::prototxt::add_layer_options({last_between(text, at, ".name = \"", "\""),
                                          last_between(text, at, ".options = {\"", "\""),
                                          last_between(text, at, kSchema, ")\"")});
    }
  }
  return true;
}

const bool kAdded = add_options_of_layers();

}  // namespace
