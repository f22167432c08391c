#include "format/prototxt/tokens.hpp"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/stubs/common.h>

#include <algorithm>
#include <cctype>

namespace lungo::prototxt {
namespace {

namespace io = google::protobuf::io;

// Protobuf counts from 0, and a tab takes its column to the next multiple of 8. Positions only
// move forward, so one pass over the text converts them all.
class Cursor {
 public:
  explicit Cursor(std::string_view text) : text_(text) {}

  void move_to(int line, int column) {
    constexpr int kTabWidth = 8;
    for (; offset_ < text_.size() && (line_ < line || column_ < column); ++offset_) {
      if (text_[offset_] == '\n') {
        ++line_;
        column_ = 0;
        line_start_ = offset_ + 1;
      } else {
        column_ += text_[offset_] == '\t' ? kTabWidth - column_ % kTabWidth : 1;
      }
    }
  }
  int line() const { return line_ + 1; }
  int byte_column() const { return static_cast<int>(offset_ - line_start_) + 1; }
  std::string_view rest() const { return text_.substr(offset_); }

 private:
  std::string_view text_;
  std::size_t offset_ = 0;
  std::size_t line_start_ = 0;
  int line_ = 0;
  int column_ = 0;
};

struct FirstLexicalFault : io::ErrorCollector {
#if GOOGLE_PROTOBUF_VERSION >= 4022000
  void RecordError(int at_line, io::ColumnNumber at_column, absl::string_view text) override {
#else
  void AddError(int at_line, io::ColumnNumber at_column, const std::string& text) override {
#endif
    if (!message.empty()) return;
    line = at_line;
    column = at_column;
    message = std::string(text);
  }

  int line = 0;
  int column = 0;
  std::string message;
};

// What web pages and word processors put in place of plain characters.
Error foreign_character(const Location& at, std::string_view rest) {
  const auto starts_with_any = [&](std::initializer_list<std::string_view> characters) {
    return std::any_of(characters.begin(), characters.end(),
                       [&](std::string_view character) { return rest.starts_with(character); });
  };
  if (starts_with_any({"\u2018", "\u2019", "\u201C", "\u201D", "\u201E"})) {
    return {at, "this is a curly quote", "replace it with a straight one: \""};
  }
  if (starts_with_any({"\u00A0", "\u2009", "\u202F", "\u3000", "\u200B", "\uFEFF"})) {
    return {at, "this is a no-break space or another invisible character",
            "replace it with a plain space"};
  }
  if (starts_with_any({"\u2212", "\u2013", "\u2014"})) {
    return {at, "this is a typographic dash", "replace it with a plain `-`"};
  }
  return {at, "only strings and comments may hold characters outside ASCII",
          "type this one again in ASCII, or put the text in quotes"};
}

Error explain(const Location& at, std::string message, std::string_view rest) {
  const auto says = [&](const char* words) { return message.find(words) != std::string::npos; };
  if (says("non ascii")) return foreign_character(at, rest);
  if (says("escape")) {
    return {at, "this is no escape that a string may hold",
            R"(write a backslash as `\\`, and separate folders with `/`)"};
  }
  if (says("line boundaries") || says("end of string")) {
    return {at, "this string has no closing quote", "add one on the same line"};
  }
  if (says("control")) return {at, "this is a control character", "delete it"};
  if (message.ends_with('.')) message.pop_back();
  message[0] = static_cast<char>(std::tolower(static_cast<unsigned char>(message[0])));
  return {at, message, "write a number as in `12`, `0.5` or `1e-5`, and put text in quotes"};
}

}  // namespace

struct Tokens::Lexer {
  explicit Lexer(const std::string& text)
      : stream(text.data(), static_cast<int>(text.size())),
        tokenizer(&stream, &fault),
        cursor(text) {
    tokenizer.set_comment_style(io::Tokenizer::SH_COMMENT_STYLE);
    tokenizer.set_allow_f_after_float(true);
  }

  io::ArrayInputStream stream;
  FirstLexicalFault fault;
  io::Tokenizer tokenizer;
  Cursor cursor;
};

Tokens::Tokens(std::shared_ptr<const SourceFile> file)
    : lexer_(std::make_unique<Lexer>(file->text)), at_{std::move(file)} {
  next();
}

Tokens::~Tokens() = default;

Tokens::Type Tokens::type() const {
  switch (lexer_->tokenizer.current().type) {
    case io::Tokenizer::TYPE_END:
      return Type::kEnd;
    case io::Tokenizer::TYPE_IDENTIFIER:
      return Type::kWord;
    case io::Tokenizer::TYPE_INTEGER:
    case io::Tokenizer::TYPE_FLOAT:
      return Type::kNumber;
    case io::Tokenizer::TYPE_STRING:
      return Type::kString;
    default:
      return Type::kSymbol;
  }
}

const std::string& Tokens::text() const {
  return lexer_->tokenizer.current().text;
}

std::string Tokens::unquoted() const {
  std::string result;
  io::Tokenizer::ParseString(text(), &result);
  return result;
}

void Tokens::next() {
  lexer_->tokenizer.Next();
  const FirstLexicalFault& fault = lexer_->fault;
  const io::Tokenizer::Token& token = lexer_->tokenizer.current();
  const bool failed = !fault.message.empty();
  Cursor& cursor = lexer_->cursor;
  cursor.move_to(failed ? fault.line : token.line, failed ? fault.column : token.column);
  at_.line = cursor.line();
  at_.column = cursor.byte_column();
  if (failed) throw explain(at_, fault.message, cursor.rest());
}

bool Tokens::take(std::string_view symbol) {
  if (text() != symbol) return false;
  next();
  return true;
}

}  // namespace lungo::prototxt
