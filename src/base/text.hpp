// Text as people save it, and as it is safe to show.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "lungo/error.hpp"
#include "lungo/shape.hpp"

namespace lungo {

/// `bytes` as UTF-8 with "\n" for every line end. A byte-order mark says what they are in, or else
/// `encoding`. With neither, they pass through as they are.
std::string decode_text(std::string bytes, std::string encoding = {});

/// Reads and decodes a file. `what` names its role in errors, as in "solver file".
std::shared_ptr<const SourceFile> read_text_file(const std::string& path, std::string_view what,
                                                 Index max_bytes);

/// `text` with control characters and bytes that are not UTF-8 written as escapes.
std::string visible(std::string_view text);

/// `text` without the spaces and tabs at its ends.
std::string_view trimmed(std::string_view text);

/// The entries of "a, b,c" that are not empty.
std::vector<std::string> split_list(std::string_view text);

/// "`a`, `b` or `c`", with `conjunction` before the last.
std::string quoted_list(const std::vector<std::string>& names, std::string_view conjunction = "or");

/// "1 record", "2 records".
std::string counted(Index count, std::string_view noun);

}  // namespace lungo
