#include "datasets/formats/json.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "data/lines.hpp"

namespace lungo::datasets {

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

Polygon points_in(const Json& list) {
  Polygon points;
  for (const Json& point : list) {
    const std::vector<double> xy = numbers_of(point, "a point");
    if (xy.size() != 2)
      throw Error(fmt::format("has a point of {}", counted(std::ssize(xy), "number")));
    points.insert(points.end(), xy.begin(), xy.end());
  }
  return points;
}

void apply_attributes(const Json& object, MarkedObject& marked) {
  if (!object.is_object()) return;
  for (const auto& [name, value] : object.items())
    apply_attribute(name, value.is_boolean() ? value.dump() : text_of(value), marked);
}

ImageSize size_in(const Json& object, const char* width, const char* height) {
  return stated_size(number_in(text_of(member(object, width))),
                     number_in(text_of(member(object, height))));
}

}  // namespace lungo::datasets
