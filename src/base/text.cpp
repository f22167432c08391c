#include "base/text.hpp"

#include <fmt/core.h>

#include "base/files.hpp"
#include "base/full_library.hpp"
#include "base/unicode.hpp"

namespace lungo {
namespace {

// The length of the UTF-8 character that `text` starts with, or 0 if it starts with none.
std::size_t character_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return 1;
  if (lead < 0xC2 || lead > 0xF4) return 0;
  const std::size_t length = 2 + static_cast<int>(lead >= 0xE0) + static_cast<int>(lead >= 0xF0);
  if (text.size() < length) return 0;
  for (std::size_t i = 1; i < length; ++i) {
    if ((static_cast<unsigned char>(text[i]) & 0xC0) != 0x80) return 0;
  }
  return length;
}

}  // namespace

std::string decode_text(std::string bytes, std::string encoding) {
  // No byte-order mark that files have starts with a byte of ASCII text.
  if (!encoding.empty() || (!bytes.empty() && static_cast<signed char>(bytes[0]) <= 0))
    bytes = LUNGO_FULL(to_utf8, "decode this text")(std::move(bytes), std::move(encoding));
  std::size_t kept = 0;
  for (std::size_t i = bytes.starts_with("\xEF\xBB\xBF") ? 3 : 0; i < bytes.size(); ++i) {
    if (bytes[i] == '\r' && i + 1 < bytes.size() && bytes[i + 1] == '\n') continue;
    bytes[kept++] = bytes[i] == '\r' ? '\n' : bytes[i];
  }
  bytes.resize(kept);
  return bytes;
}

std::shared_ptr<const SourceFile> read_text_file(const std::string& path, std::string_view what,
                                                 Index max_bytes) {
  return std::make_shared<SourceFile>(
      SourceFile{path, decode_text(read_file(path, what, max_bytes))});
}

std::string visible(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const auto lead = static_cast<unsigned char>(text[0]);
    const std::size_t length = lead < 0x20 || lead == 0x7F ? 0 : character_length(text);
    if (length > 0) {
      result += text.substr(0, length);
    } else if (lead == '\n' || lead == '\r' || lead == '\t') {
      result += lead == '\n' ? "\\n" : (lead == '\r' ? "\\r" : "\\t");
    } else {
      result += fmt::format("\\x{:02x}", lead);
    }
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result;
}

std::string_view trimmed(std::string_view text) {
  while (text.starts_with(' ') || text.starts_with('\t')) text.remove_prefix(1);
  while (text.ends_with(' ') || text.ends_with('\t')) text.remove_suffix(1);
  return text;
}

std::vector<std::string> split_list(std::string_view text) {
  std::vector<std::string> entries;
  while (!text.empty()) {
    const std::string_view entry = text.substr(0, text.find(','));
    if (!trimmed(entry).empty()) entries.emplace_back(trimmed(entry));
    text.remove_prefix(std::min(entry.size() + 1, text.size()));
  }
  return entries;
}

std::string quoted_list(const std::vector<std::string>& names, std::string_view conjunction) {
  std::string result;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (i > 0) result += i + 1 == names.size() ? fmt::format(" {} ", conjunction) : ", ";
    result += fmt::format("`{}`", names[i]);
  }
  return result;
}

std::string counted(Index count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace lungo
