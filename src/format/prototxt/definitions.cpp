#include "format/prototxt/definitions.hpp"

#include <fmt/core.h>
#include <google/protobuf/compiler/parser.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include "lungo/error.hpp"

namespace lungo::prototxt {
namespace {

namespace protobuf = google::protobuf;

// Protobuf 22 renamed both callbacks.
#if GOOGLE_PROTOBUF_VERSION >= 4022000
#define LUNGO_ON_ERROR RecordError
using Text = absl::string_view;
#else
#define LUNGO_ON_ERROR AddError
using Text = const std::string&;
#endif

class FirstFault : public protobuf::io::ErrorCollector,
                   public protobuf::DescriptorPool::ErrorCollector {
 public:
  void LUNGO_ON_ERROR(int /*line*/, int /*column*/, Text message) override { keep(message); }
  void LUNGO_ON_ERROR(Text /*file*/, Text element, const protobuf::Message* /*descriptor*/,
                      ErrorLocation /*location*/, Text message) override {
    if (first_.empty()) element_ = std::string(element);
    keep(message);
  }

  Error as_error(const std::string& field) const {
    return Error(
        fmt::format("the schema of `{}` is faulty: {}", field.empty() ? element_ : field, first_),
        "write each field as in `optional float gamma = 1 [default = 2];`");
  }

 private:
  void keep(Text message) {
    if (first_.empty()) first_ = std::string(message);
  }

  std::string first_;
  std::string element_;
};

}  // namespace

void parse_into(protobuf::FileDescriptorProto& file, const std::string& field,
                const std::string& text) {
  const std::string whole = "syntax = 'proto2';\n" + text;
  protobuf::io::ArrayInputStream stream(whole.data(), static_cast<int>(whole.size()));
  FirstFault fault;
  protobuf::io::Tokenizer tokens(&stream, &fault);
  protobuf::compiler::Parser parser;
  parser.RecordErrorsTo(&fault);
  protobuf::SourceCodeInfo comments = std::move(*file.mutable_source_code_info());
  if (!parser.Parse(&tokens, &file)) throw fault.as_error(field);
  // The parser has put the place of every word of `text` there, and nothing from before.
  for (auto& place : *file.mutable_source_code_info()->mutable_location()) {
    if (place.has_leading_comments() || place.has_trailing_comments())
      *comments.add_location() = std::move(place);
  }
  *file.mutable_source_code_info() = std::move(comments);
  file.set_name("lungo.proto");
  file.set_package("lungo.pb");
}

std::unique_ptr<protobuf::DescriptorPool> build_pool(const protobuf::FileDescriptorProto& file,
                                                     const std::string& field) {
  auto pool = std::make_unique<protobuf::DescriptorPool>();
  FirstFault fault;
  if (pool->BuildFileCollectingErrors(file, &fault) == nullptr) throw fault.as_error(field);
  return pool;
}

}  // namespace lungo::prototxt
