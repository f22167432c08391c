#include "format/prototxt/repeat.hpp"

#include <fmt/core.h>

#include "format/prototxt/numbers.hpp"

namespace lungo::prototxt {
namespace {

int count_of(const Field& repeat) {
  const std::string& text = repeat.as_text();
  const double count = parse_flag(text).value_or(-1);
  if (count > kMaxLayers) throw too_many_layers(repeat.at);
  if (count < 0 || !as_whole(count)) {
    throw Error(repeat.at, fmt::format("`repeat` takes a whole number from 0, not `{}`", text),
                "give the number of copies");
  }
  return static_cast<int>(count);
}

bool holds(const Field& condition) {
  if (const std::optional<double> value = parse_flag(condition.as_text())) return *value != 0;
  throw Error(condition.at,
              fmt::format("`if` takes `true`, `false` or a number, not `{}`", condition.text),
              "write those in lower case, or a test inside `${ }`, as in `if: \"${depth > 18}\"`");
}

std::vector<Field*> fields_named(Message& message, std::string_view name) {
  std::vector<Field*> found;
  for (Field& field : message.fields) {
    if (field.name == name) found.push_back(&field);
  }
  return found;
}

}  // namespace

Copies::Copies(const Message& layer, Scope& scope, Budget& budget)
    : layer_(layer), scope_(budget, &scope), repeat_(layer.single("repeat")) {
  // Neither sees the copies' `index`.
  if (layer.find("if") != nullptr && !holds(*part({"if"}).single("if"))) {
    count_ = 0;
  } else if (repeat_ != nullptr) {
    count_ = count_of(*part({"repeat"}).single("repeat"));
  }
  if (count_ > 1 && layer.find("name") == nullptr) {
    throw Error(layer.at, "a layer that is repeated needs a `name`",
                "its copies are named after it");
  }
  if (count_ < 2) return;
  const Message second = at(1).part({"name", "top"});
  for (const Field& field : at(0).part({"name", "top"}).fields) {
    const std::size_t i = uses_index_.size();
    uses_index_.push_back(i >= second.fields.size() || field.text != second.fields[i].text);
  }
}

Message Copies::make(int index) {
  Message copy{.at = layer_.at};
  for (at(index); const Field& field : layer_.fields) {
    if (&field != repeat_ && field.name != "if") scope_.fill(field, copy.fields);
  }
  if (count_ > 1) chain(copy, index);
  return copy;
}

Message Copies::part(std::initializer_list<const char*> names) {
  Message copy{.at = layer_.at};
  for (const char* name : names) {
    for (const Field* field : layer_.all(name)) scope_.fill(*field, copy.fields);
  }
  return copy;
}

Copies& Copies::at(int index) {
  if (repeat_ != nullptr) {
    scope_.set("index", {make_field("index", Kind::kNumber, std::to_string(index), repeat_->at)});
  }
  return *this;
}

void Copies::chain(Message& copy, int index) {
  std::string& name = fields_named(copy, "name").front()->text;
  if (!uses_index_[0]) name += fmt::format(".{}", index);

  const std::vector<Field*> bottoms = fields_named(copy, "bottom");
  const std::vector<Field*> tops = fields_named(copy, "top");
  uses_index_.resize(std::max(uses_index_.size(), 1 + tops.size()), true);
  previous_tops_.resize(tops.size());
  for (std::size_t i = 0; i < tops.size(); ++i) {
    std::string& top = tops[i]->text;
    const bool has_bottom = i < bottoms.size();
    const bool in_place = has_bottom && bottoms[i]->text == top;
    if (index + 1 < count_ && !in_place && !uses_index_[1 + i]) {
      top = tops.size() == 1 ? name : fmt::format("{}/{}", name, top);
    }
    if (index > 0 && has_bottom && !in_place) bottoms[i]->text = previous_tops_[i];
    previous_tops_[i] = top;
  }
}

}  // namespace lungo::prototxt
