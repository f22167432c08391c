#include "format/prototxt/schema_check.hpp"

#include <fmt/core.h>
#include <google/protobuf/descriptor.h>

#include <algorithm>
#include <set>

#include "base/log.hpp"
#include "base/spelling.hpp"
#include "base/text.hpp"
#include "format/prototxt/forks.hpp"
#include "format/prototxt/scalars.hpp"
#include "format/prototxt/schema.hpp"

namespace lungo::prototxt {
namespace {

using google::protobuf::FieldDescriptor;

constexpr std::size_t kMostFaults = 20;
constexpr int kNoNumber = -1;

// The schema's fields, and the ones that expansion removes.
std::vector<std::string> allowed_names(const MessageType& type) {
  std::vector<std::string> names = field_names(type);
  if (type.name() == "LayerParameter") names.insert(names.end(), {"repeat", "if", "with"});
  if (type.name() == "NetParameter" || type.name() == "SolverParameter") {
    names.insert(names.end(), {"import", "var", "block"});
  }
  return names;
}

// The children of `message` that have a field `name`: those that it gives, or else those it could.
std::vector<std::string> children_with(const std::string& name, const Message& message) {
  const MessageType& type = *message.type;
  std::vector<std::string> possible;
  std::vector<std::string> given;
  for (int i = 0; i < type.field_count(); ++i) {
    const MessageType* child = type.field(i)->message_type();
    if (child == nullptr || !has_field(*child, name) || child->name() == "V1LayerParameter")
      continue;
    possible.emplace_back(type.field(i)->name());
    if (message.find(possible.back()) != nullptr) given.push_back(possible.back());
  }
  return given.empty() ? possible : given;
}

class Checker {
 public:
  explicit Checker(bool ignore_unknown_fields) : ignore_unknown_fields_(ignore_unknown_fields) {}

  void check_file(Message& root, const MessageType& type) {
    check(root, type);
    if (!faults_.empty()) throw Error(faults_);
  }

 private:
  struct Level {
    const Message* message;
    std::string name;
  };

  void check(Message& message, const MessageType& type, std::string name = {}) {
    message.type = &type;
    path_.push_back({&message, std::move(name)});
    std::vector<const Field*> first(type.field_count());
    for (Field& field : message.fields) {
      const FieldDescriptor* schema = type.FindFieldByName(field.name);
      if (schema == nullptr) {
        field.number = kNoNumber;
        meet_unknown(field);
        continue;
      }
      field.number = schema->number();
      const Field*& earlier = first[schema->index()];
      if (earlier != nullptr && !schema->is_repeated() && is_new(field.name_at)) {
        report(given_twice(fmt::format("`{}`", field.name), earlier->at, field.at));
      }
      if (earlier == nullptr) earlier = &field;
      check_value(field, *schema);
    }
    for (int i = 0; i < type.field_count(); ++i) {
      if (first[i] == nullptr && type.field(i)->is_required() && is_new(message.at)) {
        report({fmt::format("{} needs `{}`", describe(path_.back()),
                            std::string(type.field(i)->name())),
                message.at,
                {},
                "add it"});
      }
    }
    path_.pop_back();

    std::erase_if(message.fields, [](const Field& field) { return field.number == kNoNumber; });
    const auto by_number = [](const Field& a, const Field& b) { return a.number < b.number; };
    if (!std::is_sorted(message.fields.begin(), message.fields.end(), by_number)) {
      std::stable_sort(message.fields.begin(), message.fields.end(), by_number);
    }
  }

  void check_value(Field& field, const FieldDescriptor& schema) {
    const MessageType* type = schema.message_type();
    if ((type != nullptr) != (field.kind == Kind::kMessage)) {
      if (is_new(field.at)) report(field.wrong_sort());
    } else if (type != nullptr) {
      check(*field.message, *type, field.name);
    } else if (auto fault = fit_scalar(field, schema); fault && is_new(field.at)) {
      if (field.name == "type" && field.kind == Kind::kString && path_.back().name == "layers") {
        fault->help = "write `layer`, for `layers` is the old form, with types such as `RELU`";
      }
      report(std::move(*fault));
    }
  }

  void meet_unknown(const Field& field) {
    const std::optional<std::string> fork = fork_with(*path_.back().message->type, field.name);
    Diagnostic fault{fmt::format("{} has no field `{}`", describe(path_.back()), field.name),
                     field.name_at};
    if (fork) fault.notes.push_back(fmt::format("it belongs to {}'s version of Caffe", *fork));
    if (ignored_.contains(fault.message)) return;
    if (ignore_unknown_fields_ || (is_in_solver() && (fork || !is_slip_in_solver(field.name)))) {
      return ignore(std::move(fault));
    }
    if (!is_new(field.name_at)) return;
    fault.help = (fork ? std::nullopt : advice_for(field.name))
                     .value_or("remove it, or pass `--ignore_unknown_fields` to go on without it");
    report(std::move(fault));
  }

  bool is_in_solver() const { return path_.back().message->type->name() == "SolverParameter"; }

  bool is_slip_in_solver(const std::string& name) const {
    const Message& solver = *path_.back().message;
    const std::vector<std::string> homes = children_with(name, solver);
    return name == "layer" || name == "layers" ||
           (!homes.empty() && solver.find(homes[0]) != nullptr) ||
           nearest(name, allowed_names(*solver.type));
  }

  void ignore(Diagnostic fault) {
    ignored_.insert(fault.message);
    if (ignored_.size() > kMostFaults) return;
    fault.message += ", so it has no effect";
    fault.help = "remove it";
    log_warning(fault);
  }

  // From the likeliest cause to the least likely.
  std::optional<std::string> advice_for(const std::string& name) const {
    constexpr std::size_t kMostHomes = 4;
    for (auto outer = path_.rbegin() + 1; outer != path_.rend(); ++outer) {
      const std::vector<std::string> names = allowed_names(*outer->message->type);
      if (std::find(names.begin(), names.end(), name) != names.end()) {
        return fmt::format("it belongs directly in {}; is a `}}` missing before it?",
                           describe(*outer));
      }
    }
    const Message& here = *path_.back().message;
    const auto match = nearest(name, allowed_names(*here.type));
    for (auto level = path_.rbegin(); level != path_.rend(); ++level) {
      const std::vector<std::string> homes = children_with(name, *level->message);
      if (homes.empty() || homes.size() > kMostHomes) continue;
      return fmt::format("it belongs in {}{}", quoted_list(homes),
                         match ? fmt::format("; or did you mean `{}`?", *match) : "");
    }
    const std::string guess = match ? fmt::format("did you mean `{}`?", *match) : "";
    if (name.ends_with("_param")) {
      return fmt::format(
          "{}if a plugin defines it, load that with `--plugin`; or pass "
          "`--ignore_unknown_fields`",
          match ? guess + " Else, " : "");
    }
    if (match) return guess;
    return std::nullopt;
  }

  static std::string describe(const Level& level) {
    if (!level.name.empty()) return fmt::format("`{}`", level.name);
    return level.message->type->name() == "NetParameter" ? "the net" : "the solver";
  }

  // A fault in a block is met once for each use of the block.
  bool is_new(const Location& at) { return reported_.insert(at.str()).second; }

  void report(Diagnostic fault) {
    if (faults_.size() == kMostFaults) {
      throw Error(faults_).with_note(
          fmt::format("only the first {} faults are shown", kMostFaults));
    }
    for (const Level& level : path_) {
      const Field* name = level.name.starts_with("layer") ? level.message->find("name") : nullptr;
      if (name != nullptr) fault.notes.push_back(fmt::format("in layer `{}`", name->text));
    }
    faults_.push_back(std::move(fault));
  }

  bool ignore_unknown_fields_;
  std::vector<Level> path_;
  std::set<std::string> ignored_;
  std::set<std::string> reported_;
  std::vector<Diagnostic> faults_;
};

}  // namespace

void check_against_schema(Message& root, const MessageType& type, bool ignore_unknown_fields) {
  Checker(ignore_unknown_fields).check_file(root, type);
}

}  // namespace lungo::prototxt
