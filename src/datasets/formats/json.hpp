// Values in JSON annotations, as exporters write them. Errors say "has ...", as Annotation::add
// wants.
#pragma once

#include <nlohmann/json.hpp>

#include "datasets/annotation.hpp"
#include "lungo/error.hpp"

namespace lungo::datasets {

using Json = nlohmann::json;

/// "it is not valid JSON: ...", with the line and the column.
Error json_fault(const Json::exception& fault);
Json read_json(const std::string& path);

/// Null if there is none, or if `object` is no object.
const Json& member(const Json& object, const char* name);

/// A string as it is, and a number as its digits, so that 7, 7.0 and "7" are alike. Else empty.
std::string text_of(const Json& value);

/// A number may be in quotes.
double number_of(const Json& value, std::string_view what);
std::vector<double> numbers_of(const Json& list, std::string_view what);
/// Of a list of pairs of x and y.
Polygon points_in(const Json& list);

/// Gives each member of `object` to apply_attribute.
void apply_attributes(const Json& object, MarkedObject& marked);

ImageSize size_in(const Json& object, const char* width, const char* height);

}  // namespace lungo::datasets
