// Encodings and normal forms, from ICU.
#pragma once

#include <string>
#include <string_view>

namespace lungo {

/// The encoding that the byte-order mark at the start of `bytes` names, as "UTF-16LE"; or empty.
std::string marked_encoding(std::string_view bytes);

/// A byte-order mark says what `bytes` are in, or else `encoding`.
std::string to_utf8(std::string bytes, std::string encoding);

/// Unicode's NFC, in which an accent has one spelling. `text` is UTF-8.
std::string composed(std::string_view text);
/// The same for all texts that differ only in case or in the width of their letters.
std::string case_folded(std::string_view text);

}  // namespace lungo
