#include "base/unicode.hpp"

#include <fmt/core.h>
#include <unicode/normalizer2.h>
#include <unicode/ucnv.h>
#include <unicode/unistr.h>

#include "base/full_library.hpp"
#include "base/text.hpp"

namespace lungo {
namespace {

std::string as_utf8(const icu::UnicodeString& text) {
  std::string bytes;
  return text.toUTF8String(bytes);
}

std::string normalized_by(const icu::Normalizer2* (*form)(UErrorCode&), std::string_view text) {
  UErrorCode status = U_ZERO_ERROR;
  return as_utf8(form(status)->normalize(icu::UnicodeString::fromUTF8(text), status));
}

}  // namespace

std::string marked_encoding(std::string_view bytes) {
  UErrorCode status = U_ZERO_ERROR;
  const char* name = ucnv_detectUnicodeSignature(
      bytes.data(), static_cast<int>(std::min<std::size_t>(bytes.size(), 4)), nullptr, &status);
  return name == nullptr ? "" : name;
}

std::string to_utf8(std::string bytes, std::string encoding) {
  if (std::string marked = marked_encoding(bytes); !marked.empty()) encoding = std::move(marked);
  if (encoding.empty() || ucnv_compareNames(encoding.c_str(), "UTF-8") == 0) return bytes;
  const icu::UnicodeString text(bytes.data(), static_cast<int>(bytes.size()), encoding.c_str());
  if (text.isBogus() != 0)
    throw Error(fmt::format("it is in the unknown encoding `{}`", visible(encoding)));
  return as_utf8(text);
}
LUNGO_OFFER(to_utf8);

std::string composed(std::string_view text) {
  return normalized_by(icu::Normalizer2::getNFCInstance, text);
}

std::string case_folded(std::string_view text) {
  return normalized_by(icu::Normalizer2::getNFKCCasefoldInstance, text);
}

}  // namespace lungo
