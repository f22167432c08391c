// Converting a dataset with objects, and reading back what came of it.
#pragma once

#include <fmt/format.h>

#include <cmath>
#include <filesystem>
#include <set>

#include "data/annotated_record.hpp"
#include "data/class_names.hpp"
#include "data/fixtures.hpp"

namespace lungo::test {

class ConvertedObjects : public testing::Test {
 protected:
  using Strings = std::vector<std::string>;

  static std::vector<AnnotatedRecord> records_of(const std::string& path) {
    const Database database(path);
    std::vector<AnnotatedRecord> records;
    for (Index i = 0; i < database.size(); ++i)
      records.push_back(parse_annotated(database.record(i).value));
    return records;
  }

  /// Returns each record as "a.png: cat [1,2,3,4]; dog [5,6,7,8]", or else the error.
  Strings convert(const std::string& arguments) {
    outcome = run_lungo("convert --overwrite --threads=1 " + arguments + " db");
    if (outcome.status != 0) return {outcome.err};
    records = records_of("db");
    const Strings names = class_names_of("db");
    Strings described;
    for (const AnnotatedRecord& record : records) {
      Strings objects;
      for (const Object& object : record.objects) {
        const Box box = object.box.scaled(record.width, record.height);
        std::vector<float> corners = {box.xmin, box.ymin, box.xmax, box.ymax};
        for (float& corner : corners) corner = std::round(corner * 100) / 100;
        objects.push_back(
            fmt::format("{} [{:g}]", names.at(object.label), fmt::join(corners, ",")));
      }
      described.push_back(fmt::format("{}: {}", record.file_name, fmt::join(objects, "; ")));
    }
    return described;
  }

  /// The names of the images, without folder and ending, sorted and with spaces between.
  std::string stems_of(const std::string& arguments) {
    const Strings described = convert(arguments);
    return outcome.status == 0 ? stems_in("db") : described[0];
  }

  static std::string stems_in(const std::string& database) {
    std::multiset<std::string> stems;
    for (const AnnotatedRecord& record : records_of(database))
      stems.insert(std::filesystem::path(record.file_name).stem());
    return fmt::format("{}", fmt::join(stems, " "));
  }

  static void expect_refusal(const std::string& arguments, const Strings& parts) {
    const Outcome refused = run_lungo("convert --threads=1 " + arguments + " refused");
    EXPECT_EQ(refused.status, 1) << arguments;
    EXPECT_TRUE(mentions(refused.err, parts));
    EXPECT_EQ(run_shell("find . -name 'refused*'").out, "");
  }

  ScratchFolder scratch;
  Outcome outcome;
  std::vector<AnnotatedRecord> records;
};

}  // namespace lungo::test
