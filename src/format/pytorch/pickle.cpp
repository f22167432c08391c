#include "format/pytorch/pickle.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>

#include "lungo/error.hpp"

namespace lungo::pytorch {
namespace {

// By their names in Python's `pickletools`.
enum class Opcode : unsigned char {
  kMark = '(',
  kEmptyTuple = ')',
  kStop = '.',
  kPop = '0',
  kPopMark = '1',
  kBinBytes = 'B',
  kShortBinBytes = 'C',
  kBinFloat = 'G',
  kBinInt = 'J',
  kBinInt1 = 'K',
  kBinInt2 = 'M',
  kNone = 'N',
  kBinPersId = 'Q',
  kReduce = 'R',
  kBinString = 'T',
  kShortBinString = 'U',
  kBinUnicode = 'X',
  kEmptyList = ']',
  kAppend = 'a',
  kBuild = 'b',
  kGlobal = 'c',
  kAppends = 'e',
  kBinGet = 'h',
  kLongBinGet = 'j',
  kBinPut = 'q',
  kLongBinPut = 'r',
  kSetItem = 's',
  kTuple = 't',
  kSetItems = 'u',
  kEmptyDict = '}',
  kProto = 0x80,
  kNewObj = 0x81,
  kTuple1 = 0x85,
  kTuple2 = 0x86,
  kTuple3 = 0x87,
  kNewTrue = 0x88,
  kNewFalse = 0x89,
  kLong1 = 0x8a,
  kShortBinUnicode = 0x8c,
  kEmptySet = 0x8f,
  kAddItems = 0x90,
  kFrozenSet = 0x91,
  kNewObjEx = 0x92,
  kStackGlobal = 0x93,
  kMemoize = 0x94,
  kFrame = 0x95,
  kByteArray8 = 0x96,
};

class Unpickler {
 public:
  Unpickler(std::string_view bytes, const std::string& path, std::deque<Pickled>& values)
      : rest_(bytes), size_(bytes.size()), path_(path), values_(values) {}

  const Pickled* run() {
    for (Opcode code{}; (code = number<Opcode>()) != Opcode::kStop;) {
      if (!push_scalar(code) && !build_container(code) && !build_object(code) && !keep_books(code))
        throw damaged(fmt::format("it has the unknown instruction {:#x}", static_cast<int>(code)));
    }
    return pop();
  }

 private:
  using Kind = Pickled::Kind;
  using Items = std::vector<const Pickled*>;

  bool push_scalar(Opcode code) {
    switch (code) {
      case Opcode::kNone:
        push({});
        break;
      case Opcode::kNewFalse:
        push({Kind::kInteger, 0});
        break;
      case Opcode::kNewTrue:
        push({Kind::kInteger, 1});
        break;
      case Opcode::kBinInt1:
        push({Kind::kInteger, number<std::uint8_t>()});
        break;
      case Opcode::kBinInt2:
        push({Kind::kInteger, number<std::uint16_t>()});
        break;
      case Opcode::kBinInt:
        push({Kind::kInteger, number<std::int32_t>()});
        break;
      case Opcode::kLong1:
        push_long(take(number<std::uint8_t>()));
        break;
      case Opcode::kBinFloat:
        push({Kind::kReal, 0, std::bit_cast<double>(__builtin_bswap64(number<std::uint64_t>()))});
        break;
      case Opcode::kShortBinBytes:
      case Opcode::kShortBinString:
      case Opcode::kShortBinUnicode:
        push_text(Kind::kText, take(number<std::uint8_t>()));
        break;
      case Opcode::kBinBytes:
      case Opcode::kBinString:
      case Opcode::kBinUnicode:
        push_text(Kind::kText, take(number<std::uint32_t>()));
        break;
      case Opcode::kByteArray8:
        push_text(Kind::kText, take(number<std::uint64_t>()));
        break;
      default:
        return false;
    }
    return true;
  }

  bool build_container(Opcode code) {
    switch (code) {
      case Opcode::kEmptyDict:
        push({Kind::kDict});
        break;
      case Opcode::kEmptyList:
      case Opcode::kEmptySet:
      case Opcode::kEmptyTuple:
        push({Kind::kSequence});
        break;
      case Opcode::kTuple1:
        push({.kind = Kind::kSequence, .items = pop(1)});
        break;
      case Opcode::kTuple2:
        push({.kind = Kind::kSequence, .items = pop(2)});
        break;
      case Opcode::kTuple3:
        push({.kind = Kind::kSequence, .items = pop(3)});
        break;
      case Opcode::kFrozenSet:
      case Opcode::kTuple:
        push({.kind = Kind::kSequence, .items = pop_to_mark()});
        break;
      case Opcode::kAppend:
        append(pop(1));
        break;
      case Opcode::kAddItems:
      case Opcode::kAppends:
        append(pop_to_mark());
        break;
      case Opcode::kSetItem:
        set_entries(pop(2));
        break;
      case Opcode::kSetItems:
        set_entries(pop_to_mark());
        break;
      default:
        return false;
    }
    return true;
  }

  bool build_object(Opcode code) {
    switch (code) {
      case Opcode::kGlobal: {
        const std::string_view module = line();
        push_name(module, line());
        break;
      }
      case Opcode::kStackGlobal: {
        const Items parts = pop(2);
        push_name(parts[0]->text, parts[1]->text);
        break;
      }
      case Opcode::kNewObj:
      case Opcode::kReduce:
        push_call(pop(2));
        break;
      case Opcode::kNewObjEx:
        push_call(pop(3));
        break;
      case Opcode::kBinPersId:
        push({.kind = Kind::kReference, .items = items_of(*pop())});
        break;
      case Opcode::kBuild: {
        const Pickled* state = pop();
        top()->state = state;
        break;
      }
      default:
        return false;
    }
    return true;
  }

  bool keep_books(Opcode code) {
    switch (code) {
      case Opcode::kProto:
        take(1);
        break;
      case Opcode::kFrame:
        take(sizeof(std::uint64_t));
        break;
      case Opcode::kPop:
        pop();
        break;
      case Opcode::kPopMark:
        pop_to_mark();
        break;
      case Opcode::kBinPut:
        remember(number<std::uint8_t>());
        break;
      case Opcode::kLongBinPut:
        remember(number<std::uint32_t>());
        break;
      case Opcode::kMemoize:
        remember(memo_.size());
        break;
      case Opcode::kBinGet:
        recall(number<std::uint8_t>());
        break;
      case Opcode::kLongBinGet:
        recall(number<std::uint32_t>());
        break;
      case Opcode::kMark:
        if (std::ssize(marks_) == Pickle::kMostNesting)
          throw beyond(fmt::format("nests deeper than {} levels", Pickle::kMostNesting));
        marks_.push_back(stack_.size());
        break;
      default:
        return false;
    }
    return true;
  }

  // No size or count needs more than 64 bits, so a longer number stands as None.
  void push_long(std::string_view bytes) {
    if (bytes.size() > sizeof(Index)) return push({});
    Index value = !bytes.empty() && (bytes.back() & 0x80) != 0 ? -1 : 0;
    std::ranges::copy(bytes, reinterpret_cast<char*>(&value));
    push({Kind::kInteger, value});
  }

  void push_text(Kind kind, std::string_view text) { push({kind, 0, 0, std::string(text)}); }

  void push_name(std::string_view module, std::string_view name) {
    constexpr std::size_t kLongest = 256;
    if (module.size() + name.size() > kLongest) throw damaged("a class has too long a name");
    push_text(Kind::kName, fmt::format("{}.{}", module, name));
  }

  void push_call(const Items& parts) {
    push({.kind = Kind::kCall, .items = items_of(*parts[1]), .function = parts[0]});
  }

  Items items_of(const Pickled& tuple) {
    spend(std::ssize(tuple.items));
    return tuple.items;
  }

  void append(const Items& items) {
    Items& list = top()->items;
    list.insert(list.end(), items.begin(), items.end());
  }

  void set_entries(const Items& pairs) {
    if (pairs.size() % 2 != 0) throw damaged("a key has no value");
    Pickled& dict = *top();
    for (std::size_t i = 0; i < pairs.size(); i += 2)
      dict.entries.push_back({pairs[i], pairs[i + 1]});
  }

  void remember(std::size_t place) {
    spend(1);
    memo_[place] = top();
  }

  void recall(std::size_t place) {
    const auto found = memo_.find(place);
    if (found == memo_.end()) throw damaged("it refers to a value that it has not given");
    spend(1);
    stack_.push_back(found->second);
  }

  void spend(Index values) {
    if ((spent_ += values) > Pickle::kMostValues)
      throw beyond(fmt::format("has more than {} values", Pickle::kMostValues));
  }

  void push(Pickled value) {
    spend(1);
    stack_.push_back(&values_.emplace_back(std::move(value)));
  }

  std::size_t above_mark() const { return stack_.size() - (marks_.empty() ? 0 : marks_.back()); }

  Pickled* top() const {
    if (above_mark() == 0) throw damaged("a value is missing");
    return stack_.back();
  }

  const Pickled* pop() { return pop(1)[0]; }

  Items pop(std::size_t count) {
    if (above_mark() < count) throw damaged("a value is missing");
    Items items(stack_.end() - static_cast<Index>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }

  Items pop_to_mark() {
    if (marks_.empty()) throw damaged("a list has no start");
    Items items = pop(above_mark());
    marks_.pop_back();
    return items;
  }

  std::string_view take(std::size_t bytes) {
    if (bytes > rest_.size()) throw damaged("it ends early");
    const std::string_view taken = rest_.substr(0, bytes);
    rest_.remove_prefix(bytes);
    return taken;
  }

  std::string_view line() {
    const std::string_view text = take(rest_.find('\n'));
    take(1);
    return text;
  }

  template <typename Number>
  Number number() {
    Number value{};
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }

  Error damaged(std::string_view how) const {
    return Error(fmt::format("the pickle in `{}` is damaged at byte {}: {}", path_,
                             size_ - rest_.size(), how),
                 "copy or download the file again");
  }

  Error beyond(std::string_view how) const {
    return Error(fmt::format("the pickle in `{}` {}", path_, how),
                 "save the model or its `state_dict` alone");
  }

  std::string_view rest_;
  std::size_t size_;
  const std::string& path_;
  std::deque<Pickled>& values_;
  std::vector<Pickled*> stack_;
  std::vector<std::size_t> marks_;
  std::map<std::size_t, Pickled*> memo_;
  Index spent_ = 0;
};

}  // namespace

const Pickled* Pickled::find(std::string_view key) const {
  for (const Entry& entry : entries.empty() && state != nullptr ? state->entries : entries) {
    if (entry.key->kind == Kind::kText && entry.key->text == key)
      return entry.value->kind == Kind::kNone ? nullptr : entry.value;
  }
  return nullptr;
}

std::string_view Pickled::callee() const {
  return function != nullptr && function->kind == Kind::kName ? function->text : std::string_view();
}

Pickle::Pickle(std::string_view bytes, const std::string& path)
    : root_(Unpickler(bytes, path, values_).run()) {}

}  // namespace lungo::pytorch
