#include "data/sources/json.hpp"

#include <fmt/core.h>
#include <yaml-cpp/binary.h>

#include "base/text.hpp"
#include "data/lines.hpp"
#include "data/sources/text_codes.hpp"

namespace lungo::sources {

std::string json_string(const std::string& text) {
  return Json(text).dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string to_base64(const std::string& bytes) {
  return YAML::EncodeBase64(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
}

std::string from_base64(const std::string& text) {
  // A data URL has a comma before the data.
  const std::vector<unsigned char> bytes = YAML::DecodeBase64(text.substr(text.find(',') + 1));
  return {bytes.begin(), bytes.end()};
}

Error json_fault(const Json::exception& fault) {
  constexpr std::size_t kMostShown = 240;
  std::string_view message = fault.what();
  message.remove_prefix(message.find(' ') + 1);  // The library's code for it.
  return Error(fmt::format("it is not valid JSON: {}", visible(message.substr(0, kMostShown))));
}

Json read_json(const std::string& path) {
  try {
    return Json::parse(read_text_file(path, "annotation", kMaxAnnotationBytes)->text);
  } catch (const Json::exception& fault) {
    throw json_fault(fault);
  }
}

const Json& member(const Json& object, const char* name) {
  static const Json none;
  const auto found = object.find(name);
  return found == object.end() ? none : *found;
}

std::string text_of(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (value.is_number_float()) return fmt::format("{}", value.get<double>());
  return value.is_number() ? value.dump() : "";
}

double number_of(const Json& value, std::string_view what) {
  return value.is_number() ? value.get<double>() : require_number(text_of(value), what);
}

std::vector<double> numbers_of(const Json& list, std::string_view what) {
  if (!list.is_array()) throw Error(fmt::format("has no list of numbers for {}", what));
  const std::string item = fmt::format("number in {}", what);
  std::vector<double> numbers;
  numbers.reserve(list.size());
  for (const Json& value : list) numbers.push_back(number_of(value, item));
  return numbers;
}

bool is_set(const Json& value) {
  if (value.is_boolean()) return value.get<bool>();
  return text_of(value) == "1" || lower_case(text_of(value)) == "true";
}

PictureSize size_in(const Json& object, const char* width, const char* height) {
  return stated_size(number_in(text_of(member(object, width))),
                     number_in(text_of(member(object, height))));
}

}  // namespace lungo::sources
