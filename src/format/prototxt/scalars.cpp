#include "format/prototxt/scalars.hpp"

#include <fmt/core.h>
#include <google/protobuf/descriptor.h>

#include <cstdint>
#include <limits>

#include "base/spelling.hpp"
#include "base/text.hpp"
#include "format/prototxt/numbers.hpp"

namespace lungo::prototxt {
namespace {

using google::protobuf::FieldDescriptor;
using Fault = std::optional<Diagnostic>;

Fault misfit(const Field& field, std::string_view wanted, std::string help) {
  constexpr std::size_t kLongestShown = 60;
  const std::string shown = field.text.substr(0, kLongestShown);
  return Diagnostic{
      fmt::format("`{}` takes {}, not {}", field.name, wanted,
                  field.kind == Kind::kString ? fmt::format("the string \"{}\"", shown)
                                              : fmt::format("`{}`", shown)),
      field.at,
      {},
      std::move(help)};
}

Fault accept(Field& field, Kind kind, std::string text) {
  field.kind = kind;
  field.text = std::move(text);
  return std::nullopt;
}

Fault fit_string(Field& field) {
  if (field.kind == Kind::kNumber || field.kind == Kind::kWord) {
    return misfit(field, "a string", "put it in quotes");
  }
  field.kind = Kind::kString;
  return std::nullopt;
}

// Arithmetic and --set know no octal, and may write a whole number as 1e5.
std::optional<Index> integer_of(const Field& field) {
  if (field.kind != Kind::kComputed) return parse_integer(field.text);
  const std::optional<double> real = parse_real(field.text);
  const std::optional<Index> whole = real ? as_whole(*real) : std::nullopt;
  return whole ? whole : parse_integer(field.text);
}

template <typename T>
Fault fit_integer(Field& field, T lowest = std::numeric_limits<T>::min()) {
  constexpr Index kHighest = std::numeric_limits<T>::max();
  const std::optional<Index> value = integer_of(field);
  if (value && *value >= lowest && *value <= kHighest) {
    return accept(field, Kind::kNumber, std::to_string(*value));
  }
  if (value ||
      (!field.text.empty() && field.text.find_first_not_of("-0123456789") == std::string::npos)) {
    return misfit(field, fmt::format("a number from {} to {}", lowest, kHighest),
                  "choose one in that range");
  }
  return misfit(field, "a whole number",
                field.kind == Kind::kComputed
                    ? "give it one; in `${ }`, `//` divides and rounds down"
                    : "write it with digits alone");
}

Fault fit_real(Field& field) {
  const std::optional<double> value = parse_real(field.text);
  if (!value) return misfit(field, "a number", "write it as in `12`, `0.5` or `1e-5`");
  return accept(field, Kind::kNumber, fmt::format("{}", *value));
}

Fault fit_bool(Field& field) {
  const std::string& text = field.text;
  if (text == "true" || text == "True" || text == "t" || text == "1") {
    return accept(field, Kind::kWord, "true");
  }
  if (text == "false" || text == "False" || text == "f" || text == "0") {
    return accept(field, Kind::kWord, "false");
  }
  return misfit(field, "`true` or `false`", suggest(text, {"true", "false"}, "use one of the two"));
}

Fault fit_enum(Field& field, const google::protobuf::EnumDescriptor& type) {
  std::vector<std::string> names;
  const std::optional<Index> number = integer_of(field);
  for (int i = 0; i < type.value_count(); ++i) {
    names.emplace_back(type.value(i)->name());
    if (names.back() == field.text || number == type.value(i)->number()) {
      return accept(field, Kind::kWord, names.back());
    }
  }
  return misfit(field, quoted_list(names), suggest(field.text, names, "use one of those"));
}

}  // namespace

Fault fit_scalar(Field& field, const FieldDescriptor& schema) {
  if (schema.cpp_type() == FieldDescriptor::CPPTYPE_STRING) return fit_string(field);
  if (field.kind == Kind::kString) {
    return misfit(field, "a value without quotes",
                  field.text.find("${") == std::string::npos
                      ? "remove the quotes"
                      : "`${ }` is filled in only in a file that has `var`, `block`, `import`, "
                        "`repeat` or `if`");
  }
  switch (schema.cpp_type()) {
    case FieldDescriptor::CPPTYPE_BOOL:
      return fit_bool(field);
    case FieldDescriptor::CPPTYPE_ENUM:
      return fit_enum(field, *schema.enum_type());
    case FieldDescriptor::CPPTYPE_INT32:
      return fit_integer<std::int32_t>(field);
    case FieldDescriptor::CPPTYPE_UINT32:
      return fit_integer<std::uint32_t>(field);
    case FieldDescriptor::CPPTYPE_INT64:
      return fit_integer<Index>(field);
    case FieldDescriptor::CPPTYPE_UINT64:
      return fit_integer<Index>(field, 0);
    default:
      return fit_real(field);
  }
}

}  // namespace lungo::prototxt
